package embed

import (
	"fmt"
	"math"

	"github.com/ringfence/ringfence/retrieval/embed/internal/kernel"
)

// stripRows is how many tokens go through a layer's products together: enough to repay reading the
// weights, and few enough to stay in a core's own cache.
const stripRows = 32

// bert is a BERT encoder with mean pooling. It is never changed after loading.
type bert struct {
	design
	words     table
	positions []float32 // with the first segment's vector added
	norm      layerNorm
	layers    []layer
}

type layer struct {
	qkv, mix, up, down *kernel.Linear
	mixNorm, downNorm  layerNorm
}

type layerNorm struct{ gain, bias []float32 }

func newBERT(d design, vocabulary int, w *weights) (*bert, error) {
	norm := func(name string) layerNorm {
		return layerNorm{w.matrix(nil, name+".LayerNorm.weight", 1, d.Width), w.matrix(nil, name+".LayerNorm.bias", 1, d.Width)}
	}
	var matrix []float32
	linear := func(in, out int, names ...string) *kernel.Linear {
		var bias []float32
		matrix = matrix[:0]
		for _, name := range names {
			matrix, bias = w.matrix(matrix, name+".weight", out, in), w.matrix(bias, name+".bias", 1, out)
		}
		if w.err != nil {
			return nil
		}
		return kernel.NewLinear(matrix, bias)
	}
	m := &bert{
		design:    d,
		words:     w.table("embeddings.word_embeddings.weight", vocabulary, d.Width),
		positions: w.matrix(nil, "embeddings.position_embeddings.weight", d.MaxTokens, d.Width),
		norm:      norm("embeddings"),
	}
	for i, v := range w.matrix(nil, "embeddings.token_type_embeddings.weight", 1, d.Width) {
		for at := i; at < len(m.positions); at += d.Width {
			m.positions[at] += v
		}
	}
	for i := 0; i < d.Layers && w.err == nil; i++ {
		p := fmt.Sprintf("encoder.layer.%d.", i)
		m.layers = append(m.layers, layer{
			qkv:      linear(d.Width, d.Width, p+"attention.self.query", p+"attention.self.key", p+"attention.self.value"),
			mix:      linear(d.Width, d.Width, p+"attention.output.dense"),
			mixNorm:  norm(p + "attention.output"),
			up:       linear(d.Width, d.Inner, p+"intermediate.dense"),
			down:     linear(d.Inner, d.Width, p+"output.dense"),
			downNorm: norm(p + "output"),
		})
	}
	return m, w.err
}

// pass is the memory for one trip through the model, which takes up to MaxTokens tokens of one text
// or several. Rows that only pad a tile hold leftovers, which reach no real row.
type pass struct {
	*bert
	tokens []int32
	ends   []int // where each text's tokens end

	state, qkv, attended []float32 // a row for each token
	inner, change        []float32 // a row for each token of a strip
	keys, values, scores []float32 // one head of one text
	blocks               []kernel.Block
}

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }

func (m *bert) newPass() *pass {
	rows, head := roundUp(m.MaxTokens, kernel.TileCols)+kernel.TileCols, m.Width/m.Heads
	floats := func(rows, width int) []float32 { return make([]float32, rows*width) }
	return &pass{
		bert:  m,
		state: floats(rows, m.Width), qkv: floats(rows, 3*m.Width), attended: floats(rows, m.Width),
		inner: floats(stripRows, m.Inner), change: floats(stripRows, m.Width),
		keys: floats(head, rows), values: floats(rows, head), scores: floats(kernel.TileRows, rows),
		blocks: make([]kernel.Block, stripRows/kernel.TileRows*max(m.Width, m.Inner)/kernel.Group),
	}
}

// run writes each text's vector to out, which must be zero. It calls pause every millisecond or so,
// and stops if that fails.
func (p *pass) run(out [][]float32, pause func() error) error {
	w := p.Width
	clear(p.state[:roundUp(len(p.tokens), kernel.TileRows)*w])
	start := 0
	for _, end := range p.ends {
		for t := start; t < end; t++ {
			row := p.state[t*w:][:w]
			p.words.addTo(row, p.tokens[t])
			kernel.AddNorm(row, p.positions[(t-start)*w:][:w], p.norm.gain, p.norm.bias, p.Epsilon)
		}
		start = end
	}
	for i := range p.layers {
		if err := p.runLayer(&p.layers[i], pause); err != nil {
			return err
		}
	}
	start = 0
	for i, end := range p.ends {
		for t := start; t < end; t++ {
			for j, v := range p.state[t*w:][:w] {
				out[i][j] += v
			}
		}
		if err := normalise(out[i]); err != nil {
			return err
		}
		start = end
	}
	return nil
}

func (p *pass) runLayer(l *layer, pause func() error) error {
	w, rows := p.Width, roundUp(len(p.tokens), kernel.TileRows)
	for r := 0; r < rows; r += stripRows {
		l.qkv.Apply(p.qkv[r*3*w:], p.state[r*w:min(r+stripRows, rows)*w], p.blocks)
		if err := pause(); err != nil {
			return err
		}
	}
	// In order, because a text's last tile spills into the rows of the next.
	start := 0
	for _, end := range p.ends {
		for head := range p.Heads {
			p.attend(start, end, head)
			if end-start > 4*stripRows { // shorter texts are over too soon to need it
				if err := pause(); err != nil {
					return err
				}
			}
		}
		start = end
	}
	for r := 0; r < rows; r += stripRows {
		if err := pause(); err != nil {
			return err
		}
		n := min(stripRows, rows-r)
		state, inner := p.state[r*w:][:n*w], p.inner[:n*p.Inner]
		l.mix.Apply(p.change, p.attended[r*w:][:n*w], p.blocks)
		p.addChange(state, l.mixNorm)
		l.up.Apply(inner, state, p.blocks)
		kernel.GELU(inner)
		l.down.Apply(p.change, inner, p.blocks)
		p.addChange(state, l.downNorm)
	}
	return nil
}

func (p *pass) addChange(state []float32, norm layerNorm) {
	for at := 0; at < len(state); at += p.Width {
		kernel.AddNorm(state[at:][:p.Width], p.change[at:][:p.Width], norm.gain, norm.bias, p.Epsilon)
	}
}

// attend runs one head of attention within one text.
func (p *pass) attend(start, end, head int) {
	w, size, n := p.Width, p.Width/p.Heads, end-start
	padded := roundUp(n, kernel.TileCols)
	stride := padded | kernel.TileCols // an odd number of cache lines, so that rows fall in different sets
	qkv, attended := p.qkv[start*3*w+head*size:], p.attended[start*w+head*size:]
	for t := range n {
		for i, v := range qkv[t*3*w+w:][:size] {
			p.keys[i*stride+t] = v
		}
		copy(p.values[t*size:][:size], qkv[t*3*w+2*w:])
	}
	scale := float32(1 / math.Sqrt(float64(size)))
	for t := 0; t < n; t += kernel.TileRows {
		kernel.Multiply(p.scores, padded, qkv[t*3*w:], 3*w, p.keys, stride, size, padded)
		for r := range kernel.TileRows {
			scores := p.scores[r*padded:][:padded]
			for i := n; i < padded; i++ {
				scores[i] = -math.MaxFloat32
			}
			kernel.Softmax(scores, scale)
		}
		kernel.Multiply(attended[t*w:], w, p.scores, padded, p.values, size, n, size)
	}
}
