package terminal

import (
	"encoding/json/v2"
	"strings"
	"testing"
)

const hostile = "a\x1b]0;title\a b\u009b2J c\rd\u202ee\x7f\u2028 £5 مرحبا"

func TestAnAnswerLosesItsEscapesWhereverItIsSplit(t *testing.T) {
	const text = `12\. Clause \#4 of a\_b, in C:\\Deeds\\\* and D:\x\`
	for cut := range len(text) {
		var shown strings.Builder
		answer := Answer{Out: &shown}
		for _, piece := range []string{text[:cut], text[cut:]} {
			data, _ := json.Marshal(map[string]string{"text": piece})
			if err := answer.Event("delta", data); err != nil {
				t.Fatal(err)
			}
		}
		if err := answer.Event("turn", []byte("{}")); err != nil || !strings.HasPrefix(shown.String(), `12. Clause #4 of a_b, in C:\Deeds\* and D:\x\`+"\n") {
			t.Errorf("split at %d: %q, %v", cut, shown.String(), err)
		}
	}
}

func TestResultsShowTextAsText(t *testing.T) {
	reply, err := json.Marshal(map[string]any{"conversation_id": "c1", "mode": "keyword", "results": []any{map[string]any{
		"item_id": "i1", "kind": "document", "page": 4, "paragraph": "12.3", "title": "Advice\n\x1b[31m", "url": hostile,
		"text":  hostile + "\n\n 2. A forged result\n" + strings.Repeat("word ", 40),
		"label": map[string]any{"classification": "privileged", "compartment": "ashdown", "owners": []string{"everyone"}}}}})
	if err != nil {
		t.Fatal(err)
	}
	shown, err := Results(reply)
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{" 1. Advice \ufffd[31m, page 4, paragraph 12.3\n", "\n    privileged, in ashdown, owned by everyone\n",
		"\n    | 2. A forged result\n", "word\n    | word", "£5 مرحبا", "1 passage by keyword search"} {
		if !strings.Contains(shown, want) {
			t.Errorf("no %q in\n%s", want, shown)
		}
	}
	escaped := JSON(reply)
	if strings.ContainsAny(shown+escaped, "\x1b\a\u009b\r\u202e\x7f\u2028") {
		t.Errorf("control characters in %q or %q", shown, escaped)
	}
	var back struct {
		Results []struct {
			URL string `json:"url"`
		} `json:"results"`
	}
	if err := json.Unmarshal([]byte(escaped), &back); err != nil || back.Results[0].URL != hostile {
		t.Errorf("escaping changed the JSON: %v, %v", back, err)
	}
}
