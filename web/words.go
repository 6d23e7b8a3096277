package web

import (
	"cmp"
	"encoding/json/v2"
	"fmt"
	"html/template"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
	"uuid"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/internal/terminal"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/retrieval"
	"github.com/ringfence/ringfence/retrieval/review"
)

var phrases = template.FuncMap{
	"moment":  func(at time.Time) string { return at.UTC().Format("2 Jan 2006, 15:04 UTC") },
	"day":     func(at time.Time) string { return at.UTC().Format("2 Jan 2006") },
	"short":   short,
	"options": options,
	"tally":   tally,
	"count":   terminal.Count,
	"clip":    clip,
	"cap":     capital,
	"plain":   plain,
	"action":  review.ActionWords,
	"set":     func(id uuid.UUID) bool { return id != uuid.Nil() },
	"lines":   func(lines []string) string { return strings.Join(lines, "\n") },
	"list":    func(values ...any) []any { return values },
	"json": func(value any) (string, error) {
		encoded, err := json.Marshal(value)
		return string(encoded), err
	},
	"classifications": labels.Classification(0).Values,
	"roles":           compartments.Role("").Values,
}

// plainWords has the codes that do not read well with only their underscores taken out.
var plainWords = map[string]string{
	"turn": "answer", "quote_attributed": "quote, with attribution", "use_as_fact": "use as fact", "hypothesise": "treat as a lead",
	"personalise": "personalise a choice that can be undone", "verify": "verify before relying on it", "deny": "do not use",
	"opposing_side": "on an opposing side", "no_clearance": "not cleared", "inactive": "not active",
	"above_ceiling": "it is above their ceiling", "not_shared": "its conversation is not shared", "not_an_owner": "they are not an owner",
}

func plain(code any) string {
	text := fmt.Sprint(code)
	return cmp.Or(plainWords[text], strings.ReplaceAll(text, "_", " "))
}

func short(id uuid.UUID) string { return id.String()[:8] }

func capital(words any) string {
	text := fmt.Sprint(words)
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return text
	}
	return string(unicode.ToUpper(first)) + text[size:]
}

// clip gives the first n characters of text, on one line.
func clip(n int, text string) string {
	for at := range text {
		if n--; n < 0 {
			text = strings.TrimSpace(text[:at]) + "…"
			break
		}
	}
	return strings.Join(strings.Fields(text), " ")
}

// series joins words as a sentence would.
func series(words []string) string {
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:len(words)-1], ", ") + " and " + words[len(words)-1]
}

// tally counts items, and leaves out the kinds of which there are none.
func tally(documents, notes, turns int) string {
	var counts []string
	for i, n := range []int{documents, notes, turns} {
		if n > 0 {
			counts = append(counts, terminal.Count(n, []string{"document", "note", "answer"}[i]))
		}
	}
	return cmp.Or(series(counts), "nothing")
}

// Matter names a compartment.
func (v *visit) Matter(id any) string { return v.Compartments.Of(fmt.Sprint(id)) }

// Who names a person.
func (v *visit) Who(id string) string {
	if id == compartments.Operator {
		return "the operator"
	}
	return v.People.Of(id)
}

func (v *visit) owner(o labels.Owner) string {
	switch kind, id, _ := strings.Cut(string(o), ":"); {
	case kind == "key":
		return "holders of the key “" + v.Keys.Of(id) + "”"
	case kind != "person":
		return "everyone"
	case id == v.Me.ID:
		return "you"
	default:
		return v.Who(id)
	}
}

// Owners names a label's owners.
func (v *visit) Owners(l labels.Label) string {
	words := make([]string, len(l.Owners))
	for i, o := range l.Owners {
		words[i] = v.owner(o)
	}
	return series(words)
}

func (v *visit) onlyMine(l labels.Label) bool {
	return slices.Equal(l.Owners, []labels.Owner{labels.Person(v.Me.ID)})
}

func isEveryones(l labels.Label) bool { return slices.Contains(l.Owners, labels.Everyone) }

// audience says whom a label admits. It describes them and never lists them, since who is missing from a
// list would show who is screened.
func (v *visit) audience(l labels.Label) string {
	switch {
	case v.onlyMine(l):
		return "only you"
	case isEveryones(l) && l.Compartment == "":
		return "everyone in the firm"
	case isEveryones(l):
		return "everyone cleared for this matter"
	case l.Compartment == "":
		return v.Owners(l)
	}
	return v.Owners(l) + ", if cleared for this matter"
}

// A badge is a label in words.
type badge struct {
	Classification string `json:"classification"`
	Matter         string `json:"matter"`
	Who            string `json:"who"`
	Why            string `json:"why"`
	// Alone is set if sharing would let nobody in.
	Alone bool `json:"-"`
}

// Badge puts the label of a document or note in words.
func (v *visit) Badge(l labels.Label, notice *labels.Notice) badge {
	b := badge{Classification: capital(l.Classification), Matter: v.Matter(l.Compartment), Who: capital(v.audience(l)), Alone: v.onlyMine(l) || notice != nil}
	if notice != nil {
		b.Who, b.Why = "Only you", fmt.Sprintf("it drew on %d matters", notice.Count)
		b.Matter += " and " + terminal.Count(notice.Count-1, "other")
	}
	return b
}

// ItemBadge is Badge for a stored item. A note's author can read it without being an owner.
func (v *visit) ItemBadge(item retrieval.Item) badge {
	b := v.Badge(item.Label, item.Notice)
	if b.Alone && item.Kind == retrieval.Note && item.Author != v.Me.ID {
		b.Who = "Only you and its author"
	}
	return b
}

// turnBadge is Badge for a turn of a conversation, with the main reason for its label.
func (v *visit) turnBadge(l labels.Label, notice *labels.Notice, in retrieval.Conversation) badge {
	b := v.Badge(l, notice)
	switch {
	case notice != nil:
		b.Why = fmt.Sprintf("this answer drew on %d matters", notice.Count)
	case b.Alone && in.Asker != v.Me.ID:
		b.Who, b.Why = "Only you and its asker", "you are the one owner of this answer"
	case b.Alone:
		b.Why = "this answer has no source, or its sources have no other owner in common"
	case !in.Shared:
		b.Who, b.Why = "Only you", "not shared. Sharing would open it to "+v.audience(l)
	case !isEveryones(l):
		b.Why = "they own everything that this answer drew on"
	case l.Compartment != "":
		b.Why = "this answer drew on it"
	default:
		b.Why = "this answer drew on no matter and nothing private"
	}
	return b
}

// A choice is an option of a list, or a box to tick.
type choice struct {
	compartments.Named
	Chosen bool
}

// choices always has the chosen id, so that a form cannot drop one that the caller has no name for.
func choices(names compartments.Names, chosen string, keep func(id string) bool) []choice {
	all := make([]choice, 0, len(names.All)+1)
	if chosen != "" && !names.Has(chosen) {
		all = append(all, choice{compartments.Named{ID: chosen, Name: chosen}, true})
	}
	for _, n := range names.All {
		if n.ID == chosen || keep == nil || keep(n.ID) {
			all = append(all, choice{n, n.ID == chosen})
		}
	}
	return all
}

// MyMatters offers the compartments that the caller is cleared for.
func (v *visit) MyMatters(chosen any) []choice {
	return choices(v.Compartments, fmt.Sprint(chosen), func(id string) bool { return v.c.Cleared(labels.Compartment(id)) })
}

// AllMatters offers every compartment that the caller may know of.
func (v *visit) AllMatters(chosen any) []choice {
	return choices(v.Compartments, fmt.Sprint(chosen), nil)
}

// AllPeople offers everyone whom the caller may know of.
func (v *visit) AllPeople(chosen string) []choice { return choices(v.People, chosen, nil) }

// OwnerChoices offers a label's owners, then everyone, the caller and the keys that the caller may know of.
func (v *visit) OwnerChoices(l labels.Label) (all []choice) {
	owners := append(slices.Clone(l.Owners), labels.Everyone, labels.Person(v.Me.ID))
	for _, key := range v.Keys.All {
		owners = append(owners, labels.Key(key.ID))
	}
	for i, o := range owners {
		if given := i < len(l.Owners); given || !slices.Contains(l.Owners, o) {
			all = append(all, choice{compartments.Named{ID: string(o), Name: capital(v.owner(o))}, given})
		}
	}
	return all
}

// options writes a list's options. A template takes many times as long over thousands of them.
func options(all []choice) template.HTML {
	var out strings.Builder
	for _, c := range all {
		out.WriteString(`<option value="` + template.HTMLEscapeString(c.ID) + `"`)
		if c.Chosen {
			out.WriteString(" selected")
		}
		out.WriteString(">" + template.HTMLEscapeString(c.Name) + "</option>")
	}
	return template.HTML(out.String())
}
