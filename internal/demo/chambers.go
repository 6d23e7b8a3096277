package demo

import (
	"github.com/ringfence/ringfence/compartments"
	"github.com/ringfence/ringfence/labels"
	"github.com/ringfence/ringfence/retrieval"
)

// A person is one of the fictional members of chambers.
type person struct{ id, name, about string }

var (
	ann   = person{"ann", "Ann", "barrister, on Ashdown and Brightwell"}
	bob   = person{"bob", "Bob", "barrister, on Ashdown and Brightwell"}
	cara  = person{"cara", "Cara", "barrister, on neither matter"}
	clerk = person{"dev", "Dev", "senior clerk: keeps the walls, and can read none of the papers"}
)

const (
	ashdown    labels.Compartment = "ashdown"
	brightwell labels.Compartment = "brightwell"
	setKey                        = "set"
)

// A paper is a document that the chambers holds when the scenes begin.
type paper struct {
	author      person
	title, text string
	label       labels.Label
}

var knowHow = labels.Label{Classification: labels.Internal, Owners: []labels.Owner{labels.Key(setKey)}}

var (
	limitationGuide = &paper{ann, "Know-how: limitation in contract",
		"A claim on a simple contract must be brought within six years of the breach: Limitation Act 1980, s. 5. " +
			"Time runs whether or not the claimant knows of the breach. Where the defendant has deliberately concealed a fact " +
			"relevant to the claim, s. 32(1)(b) postpones the limitation period until the claimant discovers it, or could " +
			"with reasonable diligence have done so.", knowHow}
	standstillGuide = &paper{bob, "Know-how: drafting a standstill agreement",
		"A standstill agreement should say whether it suspends time or extends the limitation period, because the two " +
			"give different last days for issue. Name every party and every claim. End it by written notice of a stated length.", knowHow}
	privateNote = &paper{cara, "Cara's own note on standstill agreements",
		"The set's standstill precedent is silent on contribution claims. I nearly missed that last spring and have told " +
			"nobody. Add a clause for them every time.", labels.Label{}}
	ashdownAdvice = &paper{ann, "Ashdown Mills: advice on limitation",
		"The supplier delivered the faulty turbine bearings more than six years ago, so the claim is out of time unless " +
			"s. 32 applies. Its engineer's report, kept from Ashdown Mills until last March, is good evidence of deliberate " +
			"concealment. The client would accept a settlement of £410,000.",
		labels.Label{Classification: labels.Privileged, Compartment: ashdown}}
	brightwellNote = &paper{bob, "Brightwell Foods: note of conference",
		"The cold store failed five years and nine months ago. The limitation period ends this quarter, and the installer " +
			"has refused a standstill. The board will issue a claim, but would take a settlement of £95,000.",
		labels.Label{Classification: labels.Confidential, Compartment: brightwell}}
)

// seed sets up the chambers through the API, as its clerk and its barristers would.
func (s *stage) seed() {
	s.say("", "Larkspur Chambers is fictional, as are its people, clients and papers. No language model is called: "+
		"the answers were written in advance. Every search, label and refusal comes from the running server.")
	s.print("\n")
	s.call(clerk, "PUT /v1/people/"+clerk.id, compartments.PersonFields{Name: clerk.name + " (fictional)",
		Classification: labels.Privileged, Roles: []compartments.Role{compartments.Admin, compartments.Reviewer}}, nil)
	s.call(clerk, "PUT /v1/keys/"+setKey, compartments.KeyFields{Name: "Larkspur Chambers (fictional)"}, nil)
	for _, p := range []person{ann, bob, cara} {
		s.call(clerk, "PUT /v1/people/"+p.id, compartments.PersonFields{Name: p.name + " (fictional)", Classification: labels.Privileged}, nil)
		s.call(clerk, "PUT /v1/keys/"+setKey+"/holders/"+p.id, nil, nil)
		s.say(p.name, p.about)
	}
	s.say(clerk.name, clerk.about)
	for id, matter := range map[labels.Compartment]compartments.CompartmentFields{
		ashdown:    {Name: "Ashdown Mills v Corvane Engineering (fictional)", Sensitivity: 2},
		brightwell: {Name: "Brightwell Foods v Norrow Cooling (fictional)", Sensitivity: 1},
	} {
		s.call(clerk, "PUT /v1/compartments/"+string(id), matter, nil)
		for _, p := range []person{ann, bob} {
			s.call(clerk, "PUT /v1/compartments/"+string(id)+"/clearances/"+p.id, nil, nil)
		}
	}
	for _, p := range []*paper{limitationGuide, standstillGuide, privateNote, ashdownAdvice, brightwellNote} {
		var added retrieval.Added
		s.call(p.author, "POST /v1/items", retrieval.NewItem{Title: p.title, Text: p.text, Label: &p.label}, &added)
		s.papers[p] = added.ID
	}
}
