package terminal

import (
	"cmp"
	"encoding/json/v2"
	"fmt"
	"strings"

	"github.com/ringfence/ringfence/labels"
)

// Results lays out the reply to a retrieval.
func Results(reply []byte) (string, error) {
	var found struct {
		ConversationID string `json:"conversation_id"`
		Mode           string `json:"mode"`
		Results        []struct {
			ItemID    string       `json:"item_id"`
			Kind      string       `json:"kind"`
			Page      int          `json:"page"`
			Paragraph string       `json:"paragraph"`
			Title     string       `json:"title"`
			URL       string       `json:"url"`
			Text      string       `json:"text"`
			Label     labels.Label `json:"label"`
		} `json:"results"`
	}
	if err := json.Unmarshal(reply, &found); err != nil {
		return "", fmt.Errorf("read the server's reply: %w", err)
	}
	if len(found.Results) == 0 {
		return "Nothing that you may read and use matches.\n", nil
	}
	var out strings.Builder
	for i, r := range found.Results {
		heading := cmp.Or(r.Title, "(untitled)")
		if r.Page != 0 {
			heading += fmt.Sprintf(", page %d", r.Page)
		}
		if r.Paragraph != "" {
			heading += ", paragraph " + r.Paragraph
		}
		number := fmt.Sprintf("%2d. ", i+1)
		margin := strings.Repeat(" ", len(number))
		out.WriteString(Wrap(number, heading) + Wrap(margin, Label(r.Label)))
		out.WriteString(Wrap(margin, r.Kind+" "+r.ItemID+" "+r.URL))
		// Every line of the passage is marked, so none can pose as a heading or a label.
		for paragraph := range strings.Lines(r.Text) {
			if strings.TrimSpace(paragraph) != "" {
				for line := range strings.Lines(Wrap(margin+"  ", paragraph)) {
					out.WriteString(margin + "|" + line[len(margin)+1:])
				}
			}
		}
		out.WriteByte('\n')
	}
	fmt.Fprintf(&out, "%s by %s search, in conversation %s\n", Count(len(found.Results), "passage"), Line(found.Mode), Line(found.ConversationID))
	return out.String(), nil
}
