package index

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"sync"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
)

// A term is a hash of a stem or of a short sequence of them. Its two lowest bits give its kind.
type term uint64

const (
	plainTerm    term = iota
	stopTerm          // a stop word
	citationTerm      // a number with the words or subdivisions around it
	pairTerm          // two characters of an unspaced script

	termBytes = 6
	termBits  = 8 * termBytes
)

func (t term) kind() term { return t & 3 }

func newTerm(hash uint64, kind term) term { return term(scramble(hash)>>(64-termBits))&^3 | kind }

// followedBy returns the citation term for t and then next.
func (t term) followedBy(next term) term {
	return newTerm(scramble(uint64(t))+uint64(next), citationTerm)
}

// scramble is the SplitMix64 mixing function. Stored terms and vectors depend on it.
func scramble(z uint64) uint64 {
	z += 0x9e3779b97f4a7c15
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

// An analyser turns text into terms. It remembers stems by the word's hash, so it keeps no text.
type analyser struct {
	stems map[uint64]term
	terms []term
}

const (
	rememberedStems = 1 << 17
	longestStemmed  = 40
	citationReach   = 2 // words that may stand between two numbers of one citation
)

var analysers = sync.Pool{New: func() any { return &analyser{stems: map[uint64]term{}} }}

// hashWord is 64-bit FNV-1a, without the allocation that hash/fnv costs for each word.
func hashWord(word string) uint64 {
	h := uint64(14695981039346656037)
	for i := range len(word) {
		h = (h ^ uint64(word[i])) * 1099511628211
	}
	return h
}

func (a *analyser) stem(word string) term {
	key := hashWord(word)
	t, ok := a.stems[key]
	if ok {
		return t
	}
	switch {
	case stopWords[word]:
		t = newTerm(key, stopTerm)
	case len(word) > longestStemmed:
		t = newTerm(key, plainTerm)
	default:
		env := snowballstem.NewEnv(word)
		english.Stem(env)
		t = newTerm(hashWord(env.Current()), plainTerm)
	}
	if len(a.stems) == rememberedStems {
		clear(a.stems)
	}
	a.stems[key] = t
	return t
}

// read appends the terms of text. Beside its words, "[1998] UKHL 52" gives "ukhl 52" and
// "1998 ukhl 52", and "s. 21(1)(b)" gives "section 21", "21 1" and "21 1 b".
func (a *analyser) read(text string) {
	var (
		previous  term // the last word, unless it was a stop word
		character bool // whether that was of an unspaced script
		provision term // the number just read, with its subdivisions so far
		citation  term // the last number and the words since
		reach     int  // how many more words citation may take
	)
	for w := range words(fold(text)) {
		t := a.stem(w.spelled())
		a.terms = append(a.terms, t)
		switch {
		case provision != 0 && w.subdivides():
			provision = provision.followedBy(t)
			a.terms = append(a.terms, provision)
			citation = 0
		case isDigit(w.text[0]):
			if previous != 0 {
				a.terms = append(a.terms, previous.followedBy(t))
			}
			if citation != 0 && reach < citationReach {
				a.terms = append(a.terms, citation.followedBy(t))
			}
			provision, citation, reach = t, t, citationReach
		case citation != 0 && reach > 0 && t.kind() == plainTerm && !w.unspaced:
			provision, citation, reach = 0, citation.followedBy(t), reach-1
		default:
			if w.unspaced && character && w.before == "" {
				a.terms = append(a.terms, previous.followedBy(t)|pairTerm)
			}
			provision, citation = 0, 0
		}
		if previous, character = t, w.unspaced; t.kind() == stopTerm {
			previous = 0
		}
	}
}

// A mention is a term and how often it occurs.
type mention struct {
	term  term
	count int
}

// mentions returns the distinct terms of the texts, in ascending order.
func mentions(texts ...string) []mention {
	a := analysers.Get().(*analyser)
	defer analysers.Put(a)
	for _, text := range texts {
		a.read(text)
	}
	slices.Sort(a.terms)
	found := make([]mention, 0, len(a.terms))
	for i, t := range a.terms {
		if i == 0 || t != a.terms[i-1] {
			found = append(found, mention{term: t})
		}
		found[len(found)-1].count++
	}
	clear(a.terms)
	a.terms = a.terms[:0]
	return found
}

// A stored mention is its term, little-endian, then its count in one byte.
const mentionBytes = termBytes + 1

// Terms analyses a passage, with its item's title, into the form that Put takes. The result
// holds hashes and counts, and neither words nor their order.
func Terms(title, text string) []byte {
	found := mentions(title, text)
	stored := make([]byte, 0, len(found)*mentionBytes+1)
	for _, m := range found {
		stored = binary.LittleEndian.AppendUint64(stored, uint64(m.term)|uint64(min(m.count, math.MaxUint8))<<termBits)
		stored = stored[:len(stored)-1]
	}
	return stored
}

func storedMention(b []byte) mention {
	return mention{term(binary.LittleEndian.Uint32(b)) | term(binary.LittleEndian.Uint16(b[4:]))<<32, int(b[termBytes])}
}

var errTerms = errors.New("its terms were not made by Terms")

func checkTerms(stored []byte) error {
	if len(stored)%mentionBytes != 0 {
		return errTerms
	}
	var last term
	for i := 0; i < len(stored); i += mentionBytes {
		m := storedMention(stored[i:])
		if m.count == 0 || i > 0 && m.term <= last {
			return errTerms
		}
		last = m.term
	}
	return nil
}
