package embed

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/ringfence/ringfence/retrieval/embed/internal/kernel"
)

// The files of a model folder, as sentence-transformers and Model2Vec save them.
const (
	configFile    = "config.json"
	modulesFile   = "modules.json"
	sentenceFile  = "sentence_bert_config.json"
	poolingFile   = "1_Pooling/config.json"
	tokenizerFile = "tokenizer.json"
	weightsFile   = "model.safetensors"
)

// design is everything outside the weights and the tokenizer that decides a model's vectors.
type design struct {
	Type       string  `json:"model_type"`
	Activation string  `json:"hidden_act"`
	Positions  string  `json:"position_embedding_type"`
	Decoder    bool    `json:"is_decoder"`
	Width      int     `json:"hidden_size"`
	Inner      int     `json:"intermediate_size"`
	Heads      int     `json:"num_attention_heads"`
	Layers     int     `json:"num_hidden_layers"`
	Epsilon    float32 `json:"layer_norm_eps"`
	MaxTokens  int     `json:"max_seq_length"`
	Lower      bool    `json:"do_lower_case"`
}

func (d design) isStatic() bool { return d.Type == "model2vec" }

func readJSON(dir, name string, into any) error {
	data, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// describe reads a folder's small files, and refuses a model that this package would run wrongly.
func describe(dir string) (d design, err error) {
	if err := readJSON(dir, configFile, &d); err != nil {
		return d, err
	}
	for _, name := range []string{tokenizerFile, weightsFile} {
		if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
			return d, err
		}
	}
	switch {
	case d.isStatic():
		d.MaxTokens, err = staticLimit(dir)
		return d, err
	case d.Type != "bert" || d.Decoder:
		return d, fmt.Errorf("model_type %q is not supported: only bert encoders and model2vec are; serve others through an endpoint", d.Type)
	case d.Activation != "gelu":
		return d, fmt.Errorf("hidden_act %q is not supported: only gelu is", d.Activation)
	case cmp.Or(d.Positions, "absolute") != "absolute":
		return d, fmt.Errorf("position_embedding_type %q is not supported: only absolute is", d.Positions)
	case min(d.Width, d.Inner, d.Heads, d.Layers) < 1 || d.Heads > d.Width ||
		d.Width%kernel.Group != 0 || d.Inner%kernel.Group != 0 || d.Width%(d.Heads*kernel.TileCols) != 0:
		return d, fmt.Errorf("hidden_size and intermediate_size must be multiples of %d, and the size of a head a multiple of %d", kernel.Group, kernel.TileCols)
	}
	if err := readJSON(dir, sentenceFile, &d); err != nil {
		return d, err
	}
	if d.MaxTokens < 3 {
		return d, errors.New(sentenceFile + " gives no usable max_seq_length")
	}
	return d, checkMeanPooling(dir)
}

func checkMeanPooling(dir string) error {
	var modules []struct{ Type string }
	if err := readJSON(dir, modulesFile, &modules); err != nil {
		return err
	}
	for _, m := range modules {
		if kind := filepath.Ext(m.Type); kind != ".Transformer" && kind != ".Pooling" && kind != ".Normalize" {
			return fmt.Errorf("the module %q is not supported", m.Type)
		}
	}
	var pooling map[string]any
	if err := readJSON(dir, poolingFile, &pooling); err != nil {
		return err
	}
	var modes []string
	for key, value := range pooling {
		if key == "pooling_mode" {
			modes = append(modes, fmt.Sprint(value))
		} else if mode, ok := strings.CutPrefix(key, "pooling_mode_"); ok && value == true {
			modes = append(modes, strings.TrimSuffix(mode, "_tokens"))
		}
	}
	if len(modes) != 1 || modes[0] != "mean" {
		return fmt.Errorf("pooling by %q is not supported: only mean is", modes)
	}
	return nil
}

func openFolder(dir string) (Embedder, error) {
	d, err := describe(dir)
	if err != nil {
		return nil, err
	}
	id, err := folderID(dir, d)
	if err != nil {
		return nil, err
	}
	words, err := readWordPiece(dir)
	if err != nil {
		return nil, err
	}
	words.lower = words.lower || d.Lower
	w, err := openWeights(filepath.Join(dir, weightsFile))
	if err != nil {
		return nil, err
	}
	defer w.file.Close()
	if d.isStatic() {
		return newStatic(id, words, d.MaxTokens, w)
	}
	model, err := newBERT(d, words.size, w)
	if err != nil {
		return nil, err
	}
	return newEncoder(id, words, model)
}

// folderID depends on content alone, so a folder can move, and a copy of Default is Default.
func folderID(dir string, d design) (string, error) {
	content := fmt.Sprint(d.Heads, d.Layers, d.Epsilon, d.MaxTokens, d.Lower)
	for _, name := range []string{tokenizerFile, weightsFile} {
		sum, err := fileSHA256(filepath.Join(dir, name))
		if err != nil {
			return "", err
		}
		content += " " + sum
	}
	return fmt.Sprintf("%s:%.8x", d.Type, sha256.Sum256([]byte(content))), nil
}
