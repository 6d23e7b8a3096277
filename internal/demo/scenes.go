package demo

import (
	"slices"
	"time"

	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/labels/use"
	"github.com/ringfence/ringfence/retrieval"
)

// scenes are played in order. None depends on how results are ranked, so each holds with any embedder or none.
var scenes = []struct {
	title string
	play  func(*stage)
}{
	{"A model is given only what the asker may read", filtering},
	{"An answer from the set's know-how belongs to the set", sharing},
	{"Add a private note, and the answer is the asker's alone", privacy},
	{"An answer that draws on two matters is shared with nobody", twoMatters},
	{"A screen takes an old answer away", screening},
	{"Reading an item is not relying on it", threeModes},
}

func onlyFor(p person, turn retrieval.Turn) bool {
	return slices.Equal(turn.Label.Owners, []labels.Owner{labels.Person(p.id)})
}

func filtering(s *stage) {
	q := retrieval.Query{Query: "Does deliberate concealment save the Ashdown claim?", Compartment: ashdown}
	s.search(ann, q, ashdownAdvice, limitationGuide)
	q.Compartment = ""
	found := s.search(cara, q, limitationGuide)
	s.show(!s.gave(found, ashdownAdvice) && !s.gave(found, brightwellNote), "Cara", "gets nothing from either matter.")
}

func sharing(s *stage) {
	turn := s.ask(ann, retrieval.Query{Query: "What is the limitation period in contract?", Audience: labels.Key(setKey)},
		"Six years from the breach, under s. 5 of the Limitation Act 1980.", limitationGuide)
	s.show(s.reads(cara, turn), "Cara", "reads the answer. Ann asked with the set as her audience, which kept her matters out of the search.")
}

func privacy(s *stage) {
	turn := s.ask(cara, retrieval.Query{Query: "What should a standstill agreement cover?"},
		"Say whether time is suspended or extended, name the parties, and cover contribution claims.", standstillGuide, privateNote)
	s.show(onlyFor(cara, turn) && s.reads(cara, turn), "Cara", "reads the answer, and has shared the conversation.")
	s.show(s.absent(bob, turn), "Bob", "holds the set's key, but gets the same 404 as for a made-up id.")
}

func twoMatters(s *stage) {
	turn := s.ask(ann, retrieval.Query{Query: "What settlement would each of my clients take?"},
		"Ashdown Mills would accept £410,000, and Brightwell Foods £95,000.", ashdownAdvice, brightwellNote)
	s.show(turn.Notice != nil && turn.Notice.Count == 2 && onlyFor(ann, turn), "Notice", "multiple_compartments, count 2")
	s.show(s.absent(bob, turn), "Bob", "is on both matters, and still gets a 404. Only Ann can read it.")
	s.check(s.reads(ann, turn), "Ann reads her own answer")
}

func screening(s *stage) {
	q := retrieval.Query{Query: "Is the Ashdown claim out of time?", Compartment: ashdown}
	turn := s.ask(bob, q, "It is, unless s. 32 applies. The engineer's report suggests that it does.", ashdownAdvice)
	s.show(s.reads(ann, turn) && s.absent(cara, turn), "Ann", "reads the answer, being on the matter. Cara gets a 404.")

	s.call(clerk, "PUT /v1/compartments/"+string(ashdown)+"/screens/"+bob.id, compartments.Terms{Reason: "Once advised the supplier"}, nil)
	s.say("Dev", "learns that Bob once advised the other side, and screens him from Ashdown.")
	stub := s.reload(bob, turn)
	s.show(stub.Status == retrieval.Withheld && stub.TurnContent == nil, "Bob", `reloads, and his own question and answer are now a stub: "withheld".`)
	refused := s.try(bob, "POST /v1/retrieve", retrieval.Query{Query: q.Query, ConversationID: turn.ConversationID.String()}, nil)
	s.show(refused.Code == "conversation_sealed", "Bob", "tries to carry on, and gets 409 conversation_sealed.")
	s.show(s.reads(ann, turn), "Ann", "still reads the answer.")
}

func threeModes(s *stage) {
	const said = "Video hearings tend to suit me best."
	var item retrieval.Added
	s.call(cara, "POST /v1/items", retrieval.NewItem{Title: "A witness's remark (fictional)", Text: said, Claim: &use.Claim{Subject: "witness", Kind: use.Preference,
		Purposes: []string{"diary", "listing", "special_measures"}, Basis: "contract", ValidFrom: new(time.Now().Add(-time.Hour))}}, &item)
	s.say("Cara notes", said)
	for _, setting := range []struct {
		use  use.Use
		want use.Mode
		what string
	}{
		{use.Use{Purpose: "diary", Mode: use.Personalise, Consequence: use.Low}, use.Personalise, "to book a call, which is easily undone"},
		{use.Use{Purpose: "listing", Mode: use.Hypothesise, Consequence: use.Material}, use.Hypothesise, "as a lead, in choosing a hearing centre"},
		{use.Use{Purpose: "special_measures", Mode: use.Fact, Consequence: use.High}, use.Verify, "before telling a court that the witness cannot attend: a preference is not a fact"},
	} {
		var answer retrieval.Decisions
		setting.use.Subject = "witness"
		s.call(cara, "POST /v1/uses", retrieval.Uses{Items: []string{item.ID.String()}, Use: &setting.use}, &answer)
		s.show(len(answer.Decisions) == 1 && answer.Decisions[0].Mode == setting.want, "Gate", string(setting.want)+", "+setting.what+".")
	}
}
