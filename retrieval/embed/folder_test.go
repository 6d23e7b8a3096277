package embed

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// folder is a model's files by name.
type folder map[string]string

const tinyTokenizer = `{"added_tokens":[{"content":"[UNK]","special":true}],
	"normalizer":{"type":"BertNormalizer","clean_text":true,"lowercase":true},"pre_tokenizer":{"type":"BertPreTokenizer"},
	"model":{"type":"WordPiece","unk_token":"[UNK]","continuing_subword_prefix":"##","max_input_chars_per_word":100,
	"vocab":{"[UNK]":0,"[CLS]":1,"[SEP]":2,"lease":3,"trust":4,"##s":5}}}`

func safetensors(shapes map[string][]int, value func(name string, i int) float32) string {
	header, data := map[string]tensor{}, []byte{}
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		shape := shapes[name]
		start, count := len(data), 1
		for _, n := range shape {
			count *= n
		}
		for i := range count {
			data = binary.LittleEndian.AppendUint32(data, math.Float32bits(value(name, i)))
		}
		header[name] = tensor{"F32", shape, [2]int64{int64(start), int64(len(data))}}
	}
	text, _ := json.Marshal(header)
	return string(binary.LittleEndian.AppendUint64(nil, uint64(len(text)))) + string(text) + string(data)
}

// tinyBERT has arbitrary weights: it shows how texts flow through the encoder, not what they mean.
func tinyBERT() folder {
	shapes := map[string][]int{"embeddings.word_embeddings.weight": {6, 64},
		"embeddings.position_embeddings.weight": {50, 64}, "embeddings.token_type_embeddings.weight": {2, 64}}
	const p = "encoder.layer.0."
	for _, name := range []string{"attention.self.query", "attention.self.key", "attention.self.value",
		"attention.output.dense", "intermediate.dense", "output.dense"} {
		shapes[p+name+".weight"], shapes[p+name+".bias"] = []int{64, 64}, []int{64}
	}
	for _, name := range []string{"embeddings", p + "attention.output", p + "output"} {
		shapes[name+".LayerNorm.weight"], shapes[name+".LayerNorm.bias"] = []int{64}, []int{64}
	}
	return folder{
		configFile: `{"model_type":"bert","hidden_act":"gelu","hidden_size":64,"intermediate_size":64,
			"num_attention_heads":2,"num_hidden_layers":1,"layer_norm_eps":1e-12}`,
		modulesFile:   `[{"type":"sentence_transformers.models.Transformer"},{"type":"sentence_transformers.models.Pooling"}]`,
		sentenceFile:  `{"max_seq_length":47}`,
		poolingFile:   `{"pooling_mode_cls_token":false,"pooling_mode_mean_tokens":true}`,
		tokenizerFile: tinyTokenizer,
		weightsFile:   safetensors(shapes, func(name string, i int) float32 { return float32(math.Sin(float64(i*i + len(name)))) }),
	}
}

func (f folder) open(t *testing.T) (Embedder, error) {
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, filepath.Dir(poolingFile)), 0o755))
	for name, content := range f {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	return Open(t.Context(), Config{Source: dir})
}

func (f folder) with(name, old, replacement string) folder {
	f[name] = strings.Replace(f[name], old, replacement, 1)
	return f
}

func (f folder) mustOpen(t *testing.T) Embedder {
	e, err := f.open(t)
	must(t, err)
	return e
}

func TestVectorIgnoresItsNeighbours(t *testing.T) {
	e := tinyBERT().mustOpen(t)
	var callers sync.WaitGroup
	for seed := range uint64(4) {
		callers.Go(func() {
			r, texts := rand.New(rand.NewPCG(seed, 0)), make([]string, 100)
			for i := range texts {
				for range r.IntN(1 << r.IntN(7)) {
					texts[i] += []string{"Lease ", "trusts ", "\xff?"}[r.IntN(3)]
				}
			}
			together, err := e.Embed(t.Context(), texts)
			if err != nil {
				t.Error(err)
				return
			}
			for i, text := range texts {
				alone, err := e.EmbedQuery(t.Context(), text)
				if err != nil || !slices.Equal(alone, together[i]) || math.Abs(float64(dot(alone, alone)-1)) > 1e-5 {
					t.Errorf("seed %d: text %d differs when alone, or is not of unit length (error %v)", seed, i, err)
				}
			}
		})
	}
	callers.Wait()
}

func TestQueryPassesBulkWorkAndCancellingEndsTheWait(t *testing.T) {
	e := tinyBERT().mustOpen(t).(*encoder)
	for range cap(e.bulk) {
		e.bulk <- struct{}{}
	}
	ctx, cancel := context.WithCancel(t.Context())
	waiting := make(chan error)
	go func() {
		_, err := e.Embed(ctx, []string{"lease"})
		waiting <- err
	}()
	_, err := e.EmbedQuery(ctx, "trust")
	must(t, err)
	cancel()
	_, err = e.EmbedQuery(ctx, "trust")
	if bulkErr := <-waiting; !errors.Is(bulkErr, context.Canceled) || !errors.Is(err, context.Canceled) {
		t.Errorf("after cancelling: %v and %v", bulkErr, err)
	}
}

func TestIDFollowsContent(t *testing.T) {
	id := tinyBERT().mustOpen(t).ID()
	if again := tinyBERT().mustOpen(t).ID(); again != id {
		t.Errorf("a copy of %s is %s", id, again)
	}
	retrained := tinyBERT()
	retrained[weightsFile] = retrained[weightsFile][:len(retrained[weightsFile])-4] + "\x00\x00\x00\x40"
	for i, f := range []folder{retrained, tinyBERT().with(sentenceFile, "47", "40"), tinyBERT().with(tokenizerFile, "lease", "deed")} {
		if f.mustOpen(t).ID() == id {
			t.Errorf("change %d kept the ID", i)
		}
	}
}

func TestRefusesWhatItCannotRun(t *testing.T) {
	whole := tinyBERT()[weightsFile]
	for _, c := range [][4]string{
		{configFile, `"bert"`, `"mpnet"`, `model_type "mpnet"`},
		{configFile, `"gelu"`, `"relu"`, `hidden_act "relu"`},
		{configFile, `{`, `{"position_embedding_type":"relative_key",`, "relative_key"},
		{configFile, `heads":2`, `heads":0`, "size of a head"},
		{configFile, `layers":1`, `layers":2`, "no tensor encoder.layer.1"},
		{configFile, `hidden_size":64`, `hidden_size":128`, "has shape"},
		{configFile, `{`, `[`, configFile},
		{sentenceFile, "47", "null", "max_seq_length"},
		{sentenceFile, "47", "9000000000", "has shape"},
		{poolingFile, "false", "true", "pooling by"},
		{modulesFile, "Pooling", "Dense", "Dense"},
		{tokenizerFile, "BertNormalizer", "Precompiled", "Precompiled"},
		{tokenizerFile, `"special":true`, `"special":false`, "added words"},
		{tokenizerFile, "[CLS]", "<s>", `no token "[CLS]"`},
		{tokenizerFile, `"##s":5`, `"##s":6`, "has shape"},
		{weightsFile, whole, "version https://git-lfs.github.com/spec/v1", "not a safetensors file"},
		{weightsFile, whole, whole[:len(whole)/2], "cut short"},
		{weightsFile, `"F32"`, `"F64"`, "F64"},
	} {
		_, err := tinyBERT().with(c[0], c[1], c[2]).open(t)
		wantError(t, err, c[3])
	}
}

func TestStaticModel(t *testing.T) {
	// Token i lies along axis i, and weighs i.
	e := folder{configFile: `{"model_type":"model2vec","max_length":3}`, tokenizerFile: tinyTokenizer,
		weightsFile: safetensors(map[string][]int{"embeddings": {6, 7}, "weights": {6}}, func(name string, i int) float32 {
			if name == "weights" {
				return float32(max(i, 1))
			}
			return map[bool]float32{true: 1}[i/7 == i%7]
		})}.mustOpen(t)
	for text, want := range map[string][]float32{
		"Lease deed TRUST trusts": {0, 0, 0, 0.6, 0.8, 0, 0},
		"deed":                    {0, 0, 0, 0, 0, 0, 1},
	} {
		got, err := e.EmbedQuery(t.Context(), text)
		if err != nil || math.Abs(float64(dot(got, want)-1)) > 1e-6 {
			t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestConfig(t *testing.T) {
	for c, words := range map[Config]string{
		{Source: ""}:                         "is not " + Default,
		{Source: "all-minilm"}:               "is not " + Default,
		{Source: "localhost:11434"}:          "is not " + Default,
		{Source: "htp://localhost"}:          "must look like",
		{Source: "http://"}:                  "must look like",
		{Source: t.TempDir()}:                configFile,
		{Source: Default, Model: "bge-base"}: "is for an endpoint",
	} {
		wantError(t, c.Check(), words)
	}
	for source, remote := range map[string]bool{
		Default: false, "http://LOCALHOST:1/v1": false, "http://127.0.0.2": false, "http://[::1]:1": false,
		"https://models.example/v1": true, "http://localhost.example": true, "http://localhost@models.example": true,
	} {
		if c := (Config{Source: source}); c.Check() != nil || c.Remote() != remote {
			t.Errorf("%s: Check gives %v and Remote %t", source, c.Check(), c.Remote())
		}
	}
}
