package web

import (
	"html/template"
	"slices"
	"uuid"

	"github.com/ringfence/ringfence/internal/database"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/retrieval"
	"github.com/ringfence/ringfence/retrieval/answer"
)

func (p *Pages) askRoutes() {
	p.handle("GET /", (*visit).askPage)
	p.handle("POST /ask", (*visit).ask)
	p.handle("GET /conversations/{id}", func(v *visit) error { return v.showConversation("conversation") })
	p.handle("GET /conversations/{id}/sharing", func(v *visit) error { return v.showConversation("sharing") })
	p.handle("POST /conversations/{id}/sharing", func(v *visit) error {
		shared, err := p.api.Library.Share(v.ctx, v.c, v.id(), retrieval.Sharing{Shared: new(v.ticked("shared"))})
		return v.then("/conversations/"+shared.ID.String(), err)
	})
	p.handle("GET /turns/{id}", func(v *visit) error { return v.showTurn("turn") })
	p.handle("GET /turns/{id}/continue", func(v *visit) error { return v.showTurn("continue") })
}

func (v *visit) askPage() error {
	const listed = 15
	own, err := v.api.Library.Headings(v.ctx, v.c, true, v.paging("own", listed))
	if err != nil {
		return err
	}
	shared, err := v.api.Library.Headings(v.ctx, v.c, false, v.paging("shared", listed))
	if err != nil {
		return err
	}
	return v.show("ask", data{"Own": own, "Shared": shared})
}

// ask answers a question. A page with script gets the events label, delta and done; one without is redirected.
func (v *visit) ask() error {
	q := answer.Question{Question: v.Get("question"), ConversationID: v.Get("conversation"), Compartment: v.matter()}
	opening := retrieval.NewConversation{ForkFrom: v.Get("from"), Audience: one[labels.Owner](&v.form, "audience")}
	if v.bad != nil {
		return v.bad
	}
	conversation := retrieval.Conversation{Asker: v.Me.ID}
	var err error
	switch {
	case q.ConversationID != "":
		var s retrieval.Situation
		s, err = v.api.Library.Situation(v.ctx, v.c, q.ConversationID)
		conversation = s.Conversation
	case opening.ForkFrom != "" || opening.Audience != "":
		conversation, err = v.api.Library.OpenConversation(v.ctx, v.c, opening)
		q.ConversationID = conversation.ID.String()
	}
	if err != nil {
		return err
	}
	if v.streams() {
		v.api.SendEvents(v.w, v.r, func(send func(string, any) error) error {
			address, err := v.answer(q, conversation, send)
			if err != nil {
				return plainly(err)
			}
			return send("done", address)
		})
		return nil
	}
	return v.then(v.answer(q, conversation, func(string, any) error { return nil }))
}

// answer returns the address of the stored turn. One that was cut short is stored too, and says so itself.
func (v *visit) answer(q answer.Question, in retrieval.Conversation, send func(event string, data any) error) (string, error) {
	var conversation string
	turn, err := v.api.Answerer().Ask(v.ctx, v.c, q, &answer.Listener{
		Begin: func(o retrieval.Outlook) error {
			conversation = o.ConversationID.String()
			return send("label", v.turnBadge(o.Label, o.Notice, in))
		},
		Text: func(text string) error { return send("delta", text) },
	})
	if turn.Status == "" {
		return "", err
	}
	s, err := v.api.Library.Situation(v.ctx, v.c, conversation)
	address := "/conversations/" + conversation
	if s.LastPage != "" {
		address += "?cursor=" + s.LastPage
	}
	return address + "#turn-" + turn.ID.String(), err
}

// A shownTurn is a turn as a page has it. A withheld one has only its id and time.
type shownTurn struct {
	retrieval.Turn
	Badge badge
	// Audience is who could read it if its conversation were shared.
	Audience string
}

func (v *visit) shownTurn(t retrieval.Turn, in retrieval.Conversation) shownTurn {
	if t.TurnContent == nil {
		return shownTurn{Turn: t}
	}
	return shownTurn{t, v.turnBadge(t.Label, t.Notice, in), capital(v.audience(t.Label))}
}

func (t shownTurn) citations() []retrieval.Citation {
	if t.Answering == nil {
		return nil
	}
	return t.Citations
}

// HTML is the answer, formatted.
func (t shownTurn) HTML() template.HTML { return renderAnswer(t.Answer, t.citations()) }

// A reference is a line in the list of a turn's sources.
type reference struct {
	Number         int
	Words, Address string
}

// Cited lists the passages that the answer cites, then any other sources that it cites.
func (t shownTurn) Cited() (cited []reference) {
	citations := t.citations()
	for _, c := range citations {
		if at := slices.IndexFunc(t.Sources, func(s retrieval.TurnSource) bool { return s.ID == c.ItemID }); at >= 0 {
			words := answer.Reference(retrieval.Result{Title: t.Sources[at].Title, Page: c.Page, Paragraph: c.Paragraph})
			cited = append(cited, reference{c.Number, words, passageAddress(c.PassageID)})
		}
	}
	for _, s := range t.Sources {
		if s.Cited && !slices.ContainsFunc(citations, func(c retrieval.Citation) bool { return c.ItemID == s.ID }) {
			cited = append(cited, reference{Words: answer.Reference(retrieval.Result{Title: s.Title}), Address: "/items/" + s.ID.String()})
		}
	}
	return cited
}

// Uncited counts the sources that the answer was given and does not cite.
func (t shownTurn) Uncited() (n int) {
	for _, s := range t.Sources {
		if !s.Cited {
			n++
		}
	}
	return n
}

func (v *visit) showConversation(page string) error {
	s, err := v.api.Library.Situation(v.ctx, v.c, v.id())
	if err != nil {
		return err
	}
	if page == "sharing" && !s.Mine {
		return v.redirect("/conversations/" + s.ID.String())
	}
	transcript, err := v.api.Library.Reload(v.ctx, v.c, v.id(), v.paging("cursor", database.MaxPage))
	if err != nil {
		return err
	}
	s.Conversation = transcript.Conversation
	turns := make([]shownTurn, len(transcript.Turns))
	var matter labels.Compartment // of the next question, unless the asker says otherwise
	for i, t := range transcript.Turns {
		if turns[i] = v.shownTurn(t, s.Conversation); t.TurnContent != nil {
			matter = matterOf(t)
		}
	}
	return v.show(page, data{"Situation": s, "Turns": turns, "Next": transcript.NextCursor, "Matter": matter})
}

func matterOf(t retrieval.Turn) labels.Compartment {
	if t.Notice != nil {
		return ""
	}
	return t.Label.Compartment
}

func (v *visit) showTurn(page string) error {
	turn, err := v.api.Library.Turn(v.ctx, v.c, v.id())
	if err != nil {
		return err
	}
	if turn.TurnContent == nil {
		return v.show("turn", data{"Turn": shownTurn{Turn: turn}, "Conversation": uuid.Nil()})
	}
	s, err := v.api.Library.Situation(v.ctx, v.c, turn.ConversationID.String())
	if err != nil {
		return err
	}
	d := data{"Turn": v.shownTurn(turn, s.Conversation), "Conversation": s.ID, "Matter": matterOf(turn)}
	if page == "turn" {
		ancestry, err := v.api.Library.Ancestry(v.ctx, v.c, v.id())
		if err != nil {
			return err
		}
		d["Lineage"] = v.drawLineage(ancestry, false)
	}
	return v.show(page, d)
}
