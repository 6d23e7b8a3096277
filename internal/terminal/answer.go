package terminal

import (
	"cmp"
	"encoding/json/v2"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/yuin/goldmark/util"

	"github.com/ringfence/ringfence/labels"
)

// Answer shows a streamed answer. Every line of it is marked, so none can pose as a label.
type Answer struct {
	Out io.Writer
	// escape is a backslash that ended the last piece, and may be Markdown's for the start of the next.
	escape string
}

// unescape leaves out the backslashes that only keep Markdown from acting on a character.
func (a *Answer) unescape(piece string) string {
	text := a.escape + piece
	whole := len(text) - (len(text)-len(strings.TrimRight(text, `\`)))%2
	a.escape = text[whole:]
	return string(util.UnescapePunctuations([]byte(text[:whole])))
}

// Event writes one event of the stream.
func (a *Answer) Event(event string, data []byte) error {
	type source struct {
		ID    string `json:"id"`
		Title string `json:"title"`
	}
	var e struct {
		ID             string         `json:"id"`
		ConversationID string         `json:"conversation_id"`
		Status         string         `json:"status"`
		Text           string         `json:"text"`
		Label          labels.Label   `json:"label"`
		Notice         *labels.Notice `json:"notice"`
		Sources        []source       `json:"sources"`
		Citations      []struct {
			Number int    `json:"number"`
			ItemID string `json:"item_id"`
		} `json:"citations"`
	}
	if err := json.Unmarshal(data, &e); err != nil {
		return fmt.Errorf("read the server's reply: %w", err)
	}
	var out string
	switch {
	case event == "label" && e.Notice != nil:
		out = Line(Label(e.Label)) + fmt.Sprintf("\nOnly you can read this answer: it draws on %d matters.\n\n| ", e.Notice.Count)
	case event == "label":
		out = Line(Label(e.Label)) + "\n\n| "
	case event == "delta":
		lines := strings.Split(a.unescape(e.Text), "\n")
		for i := range lines {
			lines[i] = Line(lines[i])
		}
		out = strings.Join(lines, "\n| ")
	case e.Status == "withheld":
		out = "\n\nYou have lost access to something that this answer drew on. It is stored, and withheld.\n"
	default:
		out = a.escape + "\n\n"
		for _, c := range e.Citations {
			if i := slices.IndexFunc(e.Sources, func(s source) bool { return s.ID == c.ItemID }); i >= 0 {
				out += Wrap(fmt.Sprintf("[%d] ", c.Number), cmp.Or(e.Sources[i].Title, "Untitled")+" ("+c.ItemID+")")
			}
		}
		out += "Stored as turn " + Line(e.ID) + "\nin conversation " + Line(e.ConversationID) + "\n"
	}
	_, err := io.WriteString(a.Out, out)
	return err
}
