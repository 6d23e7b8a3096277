package oracletest_test

import (
	"cmp"
	"slices"
	"strings"

	oracle "github.com/ringfence/ringfence/internal/oracletest"
)

// asked makes a label for a turn or conversation, with fields left out.
func (h *history) asked(person string) (oracle.Label, JSON) {
	l := h.label(person)
	if h.chance(50) {
		l.Owners = nil
	}
	sent := wire(l)
	if h.chance(50) {
		delete(sent, "classification")
		l.Classification = 0
	}
	return l, sent
}

func (h *history) openConversation() {
	c := &oracle.Conversation{Asker: pick(h, people), Shared: h.chance(75)}
	body := JSON{"shared": c.Shared}
	var rules []rule
	if h.chance(30) {
		label, sent := h.asked(c.Asker)
		c.Asked, c.Scope, body["label"], rules = []oracle.Label{label}, label.Compartment, sent, h.naming(c.Asker, label)
	}
	if h.chance(15) {
		c.Audience = pick(h, owners)
		body["audience"] = c.Audience
	}
	if now := h.Now(); h.chance(35) {
		from := mostly(h, h.Items, func(i *oracle.Item) bool { return i.Kind == "turn" && now.Reads(c.Asker, i) })
		c.Given, body["fork_from"] = []*oracle.Item{from}, from.ID
		if parent := from.Conversation; parent != nil {
			c.Before = slices.Concat(parent.Before, parent.Turns[:slices.Index(parent.Turns, from)+1])
		}
		rules = append(rules, rule{from.Kind != "turn" || !now.Reads(c.Asker, from), 404})
	}
	if reply, ok := h.write(c.Asker, "POST /v1/conversations", body, statusOf(201, rules...)); ok {
		c.ID = reply.Str("id")
		h.Conversations, h.threads = append(h.Conversations, c), append(h.threads, c)
	}
}

// sees reports whether a conversation exists for a person.
func sees(now oracle.Moment, person string, c *oracle.Conversation) bool {
	return person == c.Asker || slices.ContainsFunc(c.Turns, func(turn *oracle.Item) bool { return now.Reads(person, turn) })
}

func owning(now oracle.Moment, person string, c *oracle.Conversation) []rule {
	return []rule{{!sees(now, person, c), 404}, {person != c.Asker, 403}}
}

// thread picks a conversation, most often one that can go on, and someone to act in it, most often its asker.
func (h *history) thread() (*oracle.Conversation, string) {
	for len(h.threads) == 0 {
		h.openConversation()
	}
	now := h.Now()
	c := mostly(h, h.threads, func(c *oracle.Conversation) bool { return !now.Sealed(c) && len(c.Turns) < 4 })
	return c, mostly(h, people, func(person string) bool { return person == c.Asker })
}

func (h *history) share() {
	h.thread()
	c := mostly(h, h.threads, func(c *oracle.Conversation) bool { return len(c.Turns) > 0 })
	actor, shared := mostly(h, people, func(person string) bool { return person == c.Asker }), !c.Shared
	if _, ok := h.write(actor, "PATCH /v1/conversations/"+c.ID, JSON{"shared": shared}, statusOf(200, owning(h.Now(), actor, c)...)); ok {
		c.Shared = shared
	}
}

func (h *history) retrieve() {
	c, actor := h.thread()
	h.search(actor, c, pick(h, modes), 1+h.rand.IntN(2))
}

var modes = []string{"keyword", "vector", "hybrid"}

// search retrieves with random filters in a conversation, or in a new one if c is nil. The results must be
// among what the oracle allows, and as many as the limit and the oracle allow.
func (h *history) search(person string, c *oracle.Conversation, mode string, limit int) {
	now, topic, s := h.Now(), pick(h, topics), oracle.Search{Kinds: []string{"document", "note"}}
	body := JSON{"query": topic, "mode": mode, "limit": limit}
	if h.chance(60) {
		s.Kinds = pick(h, [][]string{{"document"}, {"note"}, {"turn"}, {"note", "turn"}, {"document", "note", "turn"}, {"document", "note", "turn"}})
		body["kinds"] = s.Kinds
	}
	if h.chance(20) {
		s.Compartment = pick(h, walled)
		body["compartment"] = s.Compartment
	}
	if h.chance(20) {
		s.Audiences = []string{pick(h, append(slices.Clone(owners), oracle.Everyone))}
		body["audience"] = s.Audiences[0]
	}
	scoped := oracle.Label{Compartment: s.Compartment}
	var reply JSON
	var ok bool
	if c == nil {
		c = &oracle.Conversation{Asker: person}
		r := h.retrieveAfresh(now, person, body, statusOf(200, h.naming(person, scoped)...))
		if reply, ok = r.JSON, r.Status == 200; ok {
			c.ID, h.Conversations = reply.Str("conversation_id"), append(h.Conversations, c)
		}
	} else {
		body["conversation_id"], s.Compartment = c.ID, cmp.Or(s.Compartment, c.Scope)
		if c.Audience != "" {
			s.Audiences = append(s.Audiences, c.Audience)
		}
		rules := slices.Concat(owning(now, person, c), []rule{{now.Sealed(c), 409}}, h.naming(person, scoped))
		reply, ok = h.write(person, "POST /v1/retrieve", body, statusOf(200, rules...))
	}
	if !ok {
		return
	}
	allowed := where(h.Items, func(i *oracle.Item) bool {
		return now.Finds(person, s, i) && (mode != "keyword" || strings.Contains(i.Title+i.Text, topic))
	})
	results := reply.List("results")
	if reply.Str("mode") != mode || len(results) != min(limit, len(allowed)) {
		h.fail("%s searching %v: got %v, want %d of %v", person, body, reply, limit, ids(allowed))
	}
	for _, result := range results {
		at := slices.Index(allowed, h.byID[result.Str("item_id")])
		if at < 0 {
			h.fail("%s searching %v: got %v, which is not among %v", person, body, result, ids(allowed))
		}
		h.same("a result's label", result.Get("label"), wire(now.InForce(allowed[at])))
		h.same("a result's title", result.Str("title"), allowed[at].Title)
		c.Give(allowed[at])
		h.show(person, allowed[at])
		allowed = slices.Delete(allowed, at, at+1)
	}
	c.Asked = append(c.Asked, scoped)
}

func (h *history) addTurn() {
	c, actor := h.thread()
	if len(c.Given) == 0 && h.chance(85) {
		h.search(c.Asker, c, pick(h, modes), 1+h.rand.IntN(2))
	}
	now, turn := h.Now(), h.draft("turn", actor)
	body, asked := JSON{"question": turn.Title, "answer": turn.Text}, slices.Clone(c.Asked)
	rules := append(owning(now, actor, c), rule{slices.ContainsFunc(c.Given, func(i *oracle.Item) bool { return i.Erased }), 409})
	var added []*oracle.Item
	// What a sealed conversation's turn may name beyond what it was given is left to the tests of sealing.
	if h.chance(25) && !now.Sealed(c) {
		added = []*oracle.Item{h.readable(actor)}
		body[pick(h, []string{"sources", "cited"})], rules = ids(added), append(rules, rule{!now.ReadsAll(actor, added), 404})
	}
	if h.chance(20) && !now.Sealed(c) {
		label, sent := h.asked(actor)
		body["label"], asked, rules = sent, append(asked, label), append(rules, h.naming(actor, label)...)
	}
	reply, ok := h.write(actor, "POST /v1/conversations/"+c.ID+"/turns", body, statusOf(201, rules...))
	if !ok {
		return
	}
	c.Give(added...)
	h.keepTurn(c, turn, asked, reply)
}

func (h *history) keepTurn(c *oracle.Conversation, turn *oracle.Item, asked []oracle.Label, reply JSON) {
	turn.Conversation, turn.Sources, turn.Added = c, slices.Clone(c.Given), c.Fresh
	c.Given, c.Fresh, c.Turns = append(c.Given, turn), nil, append(c.Turns, turn)
	h.Now().Fix(turn, asked...)
	h.keep(turn, reply)
	h.sameTurn(h.Now(), turn.Author, reply, turn)
}

// ask has the service retrieve, answer with quotations and store the turn. Whatever it quotes must be in the lineage.
func (h *history) ask() {
	c, actor := h.thread()
	now, turn := h.Now(), h.draft("turn", actor)
	turn.Title = turn.Text
	reply, ok := h.write(actor, "POST /v1/ask", JSON{"question": turn.Title, "conversation_id": c.ID, "limit": 2},
		statusOf(201, append(owning(now, actor, c), rule{now.Sealed(c), 409})...))
	if ok {
		h.keepAnswer(c, turn, reply)
	}
}

// chat asks a first question through the chat route, and reads the turn back.
func (h *history) chat() {
	c := &oracle.Conversation{Asker: pick(h, people)}
	turn := h.draft("turn", c.Asker)
	turn.Title = turn.Text
	reply, ok := h.write(c.Asker, "POST /v1/chat/completions", JSON{"model": "ringfence", "messages": []JSON{{"role": "user", "content": turn.Title}}}, 200)
	if !ok {
		return
	}
	c.ID = reply.Str("ringfence.conversation_id")
	h.Conversations, h.threads = append(h.Conversations, c), append(h.threads, c)
	stored := h.call(c.Asker, "GET /v1/turns/"+reply.Str("ringfence.turn_id"), nil, 200).JSON
	h.same("what the front end was sent", markers.FindAllString(reply.Each("choices", "message.content")[0], -1), markers.FindAllString(stored.Str("answer"), -1))
	h.keepAnswer(c, turn, stored)
	h.show(c.Asker, turn) // once in the reply, and once read back
}

func (h *history) keepAnswer(c *oracle.Conversation, turn *oracle.Item, reply JSON) {
	now, actor := h.Now(), turn.Author
	s := oracle.Search{Kinds: []string{"document", "note"}, Compartment: c.Scope, Audiences: strings.Fields(c.Audience)}
	for _, id := range reply.Each("citations", "item_id") {
		h.same("whether "+actor+" may be quoted "+id, now.Finds(actor, s, h.byID[id]), true)
		c.Give(h.byID[id])
		h.show(actor, h.byID[id])
	}
	earlier := slices.Concat(c.Before, c.Turns) // the latest 20 are read as history
	for _, exchange := range earlier[max(0, len(earlier)-20):] {
		h.show(actor, exchange)
	}
	turn.Text = reply.Str("answer")
	h.keepTurn(c, turn, c.Asked, reply)
	for _, marker := range markers.FindAllString(turn.Text, -1) {
		h.same(marker+" is in the lineage", slices.ContainsFunc(turn.Lineage(), marked(marker)), true)
	}
}
