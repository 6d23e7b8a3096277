package embed

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// wordPiece is BERT's tokenizer, as Hugging Face's tokenizers library runs it, except that "[SEP]" and
// its kind in a text are only text.
type wordPiece struct {
	starts, continuations map[string]int32
	size                  int // one more than the highest token
	unknown               int32
	maxWord               int // in characters
	lower, stripAccents   bool
	splitChinese          bool
}

func readWordPiece(dir string) (*wordPiece, error) {
	var file struct {
		Added []struct {
			Content string
			Special bool
		} `json:"added_tokens"`
		Normalizer struct {
			Type         string
			Lowercase    bool
			Clean        bool  `json:"clean_text"`
			Chinese      bool  `json:"handle_chinese_chars"`
			StripAccents *bool `json:"strip_accents"`
		}
		Splitter struct{ Type string } `json:"pre_tokenizer"`
		Model    struct {
			Type    string
			Unknown string `json:"unk_token"`
			Prefix  string `json:"continuing_subword_prefix"`
			MaxWord int    `json:"max_input_chars_per_word"`
			Vocab   json.RawMessage
		}
	}
	if err := readJSON(dir, tokenizerFile, &file); err != nil {
		return nil, err
	}
	n, m := file.Normalizer, file.Model
	if m.MaxWord < 1 || m.Prefix == "" || n.Type != "BertNormalizer" || !n.Clean || file.Splitter.Type != "BertPreTokenizer" {
		return nil, fmt.Errorf("a %q tokenizer with %q and %q is not supported: only WordPiece with BertNormalizer (cleaning text) and BertPreTokenizer is", m.Type, n.Type, file.Splitter.Type)
	}
	for _, added := range file.Added {
		if !added.Special {
			return nil, fmt.Errorf("a tokenizer with added words, such as %q, is not supported", added.Content)
		}
	}
	w := &wordPiece{continuations: map[string]int32{}, maxWord: m.MaxWord, lower: n.Lowercase, stripAccents: n.Lowercase, splitChinese: n.Chinese}
	if n.StripAccents != nil {
		w.stripAccents = *n.StripAccents
	}
	if err := json.Unmarshal(m.Vocab, &w.starts); err != nil {
		return nil, fmt.Errorf("%s: %w", tokenizerFile, err)
	}
	for piece, token := range w.starts {
		if token < 0 {
			return nil, errors.New(tokenizerFile + " has a negative token")
		}
		w.size = max(w.size, int(token)+1)
		if rest, ok := strings.CutPrefix(piece, m.Prefix); ok {
			w.continuations[rest] = token
		}
	}
	var err error
	w.unknown, err = w.special(m.Unknown)
	return w, err
}

func (w *wordPiece) special(name string) (int32, error) {
	token, ok := w.starts[name]
	if !ok {
		return 0, fmt.Errorf("%s has no token %q", tokenizerFile, name)
	}
	return token, nil
}

// appendTokens appends the first limit tokens of text, and reads no further than it must.
func (w *wordPiece) appendTokens(tokens []int32, text string, limit int) []int32 {
	limit += len(tokens)
	word := make([]byte, 0, 128)
	endWord := func() {
		tokens, word = w.appendWord(tokens, word), word[:0]
	}
	add := func(r rune, alone bool) {
		if alone = alone || isPunctuation(r); alone {
			endWord()
		}
		if w.lower && r == 'İ' { // the one letter whose lower case is two characters
			word, r = append(word, 'i'), '\u0307'
		} else if w.lower {
			r = unicode.ToLower(r)
		}
		if len(word) <= w.maxWord*utf8.UTFMax { // past this it is unknown whatever follows
			word = utf8.AppendRune(word, r)
		}
		if alone {
			endWord()
		}
	}
	var parts []byte
	for i, r := range text {
		switch {
		case len(tokens) >= limit:
			return tokens[:limit]
		case ' ' < r && r <= '~':
			add(r, false)
		case r == ' ' || r == '\t' || r == '\n' || r == '\r' || unicode.Is(unicode.Z, r):
			endWord()
		case r == utf8.RuneError || unicode.In(r, unicode.Cc, unicode.Cf, unicode.Co):
		case w.stripAccents:
			parts = norm.NFD.AppendString(parts[:0], text[i:i+utf8.RuneLen(r)])
			for _, part := range string(parts) {
				if !unicode.Is(unicode.Mn, part) {
					add(part, w.splitChinese && isChinese(r))
				}
			}
		default:
			add(r, w.splitChinese && isChinese(r))
		}
	}
	endWord()
	return tokens[:min(len(tokens), limit)]
}

// appendWord takes the longest piece each time. A word with any part left over is unknown as a whole.
func (w *wordPiece) appendWord(tokens []int32, word []byte) []int32 {
	if len(word) > w.maxWord && utf8.RuneCount(word) > w.maxWord {
		return append(tokens, w.unknown)
	}
	before, pieces := len(tokens), w.starts
	for end := len(word); len(word) > 0; {
		if end == 0 {
			return append(tokens[:before], w.unknown)
		}
		if token, ok := pieces[string(word[:end])]; ok {
			tokens, word, pieces = append(tokens, token), word[end:], w.continuations
			end = len(word)
		} else {
			end--
		}
	}
	return tokens
}

func isPunctuation(r rune) bool {
	return unicode.IsPunct(r) || r < utf8.RuneSelf && unicode.IsSymbol(r)
}

var chineseRanges = [][2]rune{
	{0x3400, 0x4DBF}, {0x4E00, 0x9FFF}, {0xF900, 0xFAFF}, {0x20000, 0x2A6DF},
	{0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF}, {0x2F800, 0x2FA1F},
}

func isChinese(r rune) bool {
	return slices.ContainsFunc(chineseRanges, func(span [2]rune) bool { return span[0] <= r && r <= span[1] })
}
