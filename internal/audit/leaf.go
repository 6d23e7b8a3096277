package audit

import (
	"encoding/binary"
	"encoding/hex"
	"encoding/json/jsontext"
	"strconv"
	"uuid"
)

// appendLeaf writes the bytes that are hashed for the entry at a position: one JSON object, with strings escaped
// as RFC 8785 has it. Leaves are not stored but made again from the events, so this form must never change.
//
// The salt keeps whoever is given only a leaf's hash from confirming a guess at its few, predictable fields.
func (l *Log) appendLeaf(b []byte, index int64, e *Entry) []byte {
	var salt [16]byte
	binary.BigEndian.PutUint64(salt[:], uint64(e.ID))
	l.salter.Encrypt(salt[:], salt[:])
	b = strconv.AppendInt(append(b, `{"index":`...), index, 10)
	b = e.At.AppendFormat(append(b, `,"at":"`...), "2006-01-02T15:04:05.000000Z")
	b = strconv.AppendInt(append(b, `","epoch":`...), e.Epoch, 10)
	b = appendString(append(b, `,"person":`...), e.Person)
	b = appendString(append(b, `,"action":`...), e.Action)
	b = appendString(append(b, `,"outcome":`...), e.Outcome)
	b = appendString(append(b, `,"compartment":`...), e.Compartment)
	b = appendList(append(b, `,"items":`...), e.Items)
	b = appendList(append(b, `,"walls":`...), e.Walls)
	b = appendString(append(b, `,"detail":`...), e.Detail)
	return append(hex.AppendEncode(append(b, `,"salt":"`...), salt[:]), `"}`...)
}

func appendString[T ~string | ~[]byte](b []byte, s T) []byte {
	b, _ = jsontext.AppendQuote(b, s) // its only complaint is of invalid UTF-8, which Postgres does not hold
	return b
}

func appendList(b []byte, ids []uuid.UUID) []byte {
	b = append(b, '[')
	for i := range ids {
		if i > 0 {
			b = append(b, ',')
		}
		id := ids[i][:]
		b = hex.AppendEncode(append(b, '"'), id[:4])
		for _, group := range [...][]byte{id[4:6], id[6:8], id[8:10], id[10:]} {
			b = hex.AppendEncode(append(b, '-'), group)
		}
		b = append(b, '"')
	}
	return append(b, ']')
}
