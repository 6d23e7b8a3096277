package ingest

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ringfence/ringfence/labels"
)

// A document is one line, as it is sent.
type document struct {
	ExternalID string       `json:"external_id"`
	Title      string       `json:"title,omitzero"`
	Text       string       `json:"text"`
	URL        string       `json:"url,omitzero"`
	Label      labels.Label `json:"label,omitzero"`
	at         place
}

// A parser reads the lines of one file. Its errors never quote a value.
type parser struct {
	file
	ignore []string
	// repeats counts the lines without an id that had each content.
	repeats map[string]int
}

func (p parser) parse(line []byte) (d document, err error) {
	var fields map[string]jsontext.Value
	if err := json.Unmarshal(line, &fields); err != nil {
		return d, malformed(line, err)
	}
	var underscoreID, plainID, externalID id
	var compartment labels.Compartment
	known := map[string]any{"_id": &underscoreID, "id": &plainID, "external_id": &externalID,
		"title": &d.Title, "text": &d.Text, "url": &d.URL, "label": &d.Label, "compartment": &compartment}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		value := fields[name]
		switch into, isKnown := known[name]; {
		case isKnown:
			if err := json.Unmarshal(value, into, json.RejectUnknownMembers(true)); err != nil {
				return d, badField(name, err)
			}
		// An unknown field may be a label under a wrong name. An empty one says nothing either way.
		case !slices.Contains(p.ignore, name) && string(value) != "null" && string(value) != "{}":
			return d, fmt.Errorf("has the unknown field %.60q: correct it or, if it says nothing about who may read, pass --ignore-field", name)
		}
	}
	if d.Label, err = combine(d.Label, labels.Label{Compartment: compartment}); err != nil {
		return d, fmt.Errorf("its label and its compartment field %w", err)
	}
	if field, err := d.Label.Check(); err != nil {
		return d, fmt.Errorf("label.%s: %w", field, err)
	}
	if d.Label, err = combine(d.Label, p.label); err != nil {
		return d, fmt.Errorf("its label and the command's %w", err)
	}
	switch local := cmp.Or(underscoreID, plainID); {
	case externalID != "":
		d.ExternalID = string(externalID)
	case local != "":
		d.ExternalID = p.externalID + "#id:" + string(local)
	default: // not the line's number, which an insertion above would give to another document
		sum := sha256.Sum256([]byte(d.Title + "\x00" + d.URL + "\x00" + d.Text))
		content := fmt.Sprintf("%x", sum[:16])
		p.repeats[content]++
		d.ExternalID = fmt.Sprintf("%s#text:%s.%d", p.externalID, content, p.repeats[content])
	}
	return d, nil
}

// combine returns the label that does what both ask. Each fills in what the other leaves out.
func combine(a, b labels.Label) (labels.Label, error) {
	both := labels.Label{Classification: max(a.Classification, b.Classification), Compartment: cmp.Or(a.Compartment, b.Compartment), Owners: a.Owners}
	switch {
	case b.Compartment != "" && b.Compartment != both.Compartment:
		return both, errors.New("name different compartments")
	case a.Owners == nil:
		both.Owners = b.Owners
	case b.Owners == nil, labels.Label{Owners: a.Owners}.Narrows(labels.Label{Owners: b.Owners}):
	case labels.Label{Owners: b.Owners}.Narrows(labels.Label{Owners: a.Owners}):
		both.Owners = b.Owners
	default:
		return both, errors.New("name different owners")
	}
	return both, nil
}

// An id is a string, or a number as it was written.
type id string

func (i *id) UnmarshalJSON(value []byte) error {
	if jsontext.Value(value).Kind() == '0' {
		*i = id(value)
		return nil
	}
	return json.Unmarshal(value, (*string)(i))
}

func malformed(line []byte, err error) error {
	syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
	_, inFirstValue := jsontext.NewDecoder(bytes.NewReader(line)).ReadValue()
	switch {
	case !utf8.Valid(line):
		return errors.New("is not UTF-8; save the file in that encoding")
	case isSyntax && errors.Is(err, jsontext.ErrDuplicateName):
		return fmt.Errorf("gives the field %.60q twice", syntax.JSONPointer.LastToken())
	case line[0] == '{' && inFirstValue == nil:
		return errors.New("has more after its object, such as a comma, or a carriage return without a line feed")
	case isSyntax && line[0] == '{':
		return fmt.Errorf("is not valid JSON, at byte %d", syntax.ByteOffset+1)
	}
	return errors.New("is not a JSON object; JSON Lines has one whole object on each line")
}

func badField(name string, err error) error {
	why := "has the wrong type"
	if e, ok := errors.AsType[*json.SemanticError](err); ok {
		name += strings.ReplaceAll(string(e.JSONPointer), "/", ".")
		switch {
		case errors.Is(e.Err, json.ErrUnknownName):
			why = "is not a field of a label, which has classification, compartment and owners"
		case e.JSONKind == '"' && e.Err != nil:
			why = e.Err.Error()
		case name == "label":
			why = "must be an object"
		case name == "label.owners":
			why = "must be a list"
		default:
			why = "must be a string"
		}
	}
	return fmt.Errorf("%.80s: %s", name, why)
}
