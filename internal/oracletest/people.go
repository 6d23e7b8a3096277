// Package oracletest says who may read what by brute force, and its tests hold the running service to it.
// It imports nothing of the service and shares none of its machinery: every answer is worked out afresh,
// by recursion over flat lists of sources.
package oracletest

import (
	"maps"
	"slices"
)

// Classifications rise from left to right. The model holds a classification as its index here.
var Classifications = []string{"public", "internal", "confidential", "privileged"}

// World is one tenant.
type World struct {
	People                                map[string]Person
	Compartments                          map[string]Compartment
	Holders, Clearances, Screens, Waivers map[Tie]Period
	// Ever has everyone who has ever been cleared for each compartment.
	Ever          map[Tie]bool
	Items         []*Item
	Conversations []*Conversation
}

// NewWorld has nobody and nothing in it.
func NewWorld() *World {
	return &World{
		People: map[string]Person{}, Compartments: map[string]Compartment{}, Ever: map[Tie]bool{},
		Holders: map[Tie]Period{}, Clearances: map[Tie]Period{}, Screens: map[Tie]Period{}, Waivers: map[Tie]Period{},
	}
}

// Person is a member of the tenant.
type Person struct {
	Ceiling int
	Active  bool
	Roles   []string
}

// Compartment is a matter or a client.
type Compartment struct {
	Sensitivity           int
	Open                  bool
	Client, Dispute, Side string
	Manager               string
}

// Tie joins a person to a key or a compartment.
type Tie struct{ To, Person string }

// Period is when a tie holds.
type Period int

// The periods. Screens and waivers are always current.
const (
	Never Period = iota
	Past
	Current
	Future
)

// Has reports whether a person holds a role.
func (w *World) Has(person, role string) bool { return slices.Contains(w.People[person].Roles, role) }

// covered reports whether a tie to a compartment, or to its client, is in force.
func (w *World) covered(ties map[Tie]Period, person, compartment string) bool {
	return ties[Tie{compartment, person}] == Current || ties[Tie{w.Compartments[compartment].Client, person}] == Current
}

// Screened reports whether a screen keeps a person from a compartment.
func (w *World) Screened(person, compartment string) bool {
	return w.covered(w.Screens, person, compartment)
}

// Conflicted reports whether a person has been on another side of a compartment's dispute, unwaived.
func (w *World) Conflicted(person, compartment string) bool {
	c := w.Compartments[compartment]
	for id, other := range w.Compartments {
		waived := w.Waivers[Tie{compartment, person}] == Current || w.Waivers[Tie{id, person}] == Current
		if w.Ever[Tie{id, person}] && c.Dispute != "" && other.Dispute == c.Dispute && other.Side != c.Side && !waived {
			return true
		}
	}
	return false
}

// Cleared reports whether a person is inside a compartment now. Everyone is inside "", which is none.
func (w *World) Cleared(person, compartment string) bool {
	if compartment == "" {
		return true
	}
	admitted := w.Compartments[compartment].Open || w.covered(w.Clearances, person, compartment)
	return admitted && !w.Screened(person, compartment) && !w.Conflicted(person, compartment)
}

// Remember records, for good, who is cleared for what now, or has a past clearance on record. Call it after
// each change. Someone who gains two opposing sides at once gets the one with the smaller id.
func (w *World) Remember() {
	for _, id := range slices.Sorted(maps.Keys(w.Compartments)) {
		for person := range w.People {
			once := w.Clearances[Tie{id, person}] == Past && !w.Screened(person, id) && !w.Conflicted(person, id)
			if once || w.Cleared(person, id) {
				w.Ever[Tie{id, person}] = true
			}
		}
	}
}

// ActsAs reports whether a person holds a role and is screened from none of the compartments.
func (w *World) ActsAs(person, role string, compartments ...string) bool {
	return w.Has(person, role) && !slices.ContainsFunc(compartments, func(c string) bool { return w.Screened(person, c) })
}

// Owns reports whether a person is one of the owners or holds one of their keys.
func (w *World) Owns(person string, owners []string) bool {
	for tie, period := range w.Holders {
		if period == Current && tie.Person == person && slices.Contains(owners, "key:"+tie.To) {
			return true
		}
	}
	return slices.Contains(owners, Everyone) || slices.Contains(owners, "person:"+person)
}

// Passes reports whether a person passes a label.
func (w *World) Passes(person string, l Label) bool {
	p := w.People[person]
	return p.Active && p.Ceiling >= l.Classification && w.Cleared(person, l.Compartment) && w.Owns(person, l.Owners)
}
