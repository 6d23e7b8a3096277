// Package kernel is the arithmetic of a transformer layer, in assembly where the CPU allows and in
// plain Go elsewhere. Each row of a result depends on the same row of the input alone, bit for bit,
// so rows of different texts can share a call.
package kernel

import "math"

// Products are computed a tile of TileRows by TileCols at a time, so buffers are padded to whole
// tiles. The inputs of a Linear come in groups of Group values that share a scale.
const (
	TileRows = 4
	TileCols = 16
	Group    = 64
)

// AVX2 multiplies bytes into 16-bit lanes, and a lane collects half a group: the values whose index
// has bit 1 clear, or set. Scaling each such half, of inputs and of weights, to a length of at most
// maxLength (plus √32/2 for rounding) keeps their dot product below 2¹⁵ by Cauchy-Schwarz. So a whole
// group is summed without widening, and no input can overflow it.
const (
	maxLength = 178
	maxByte   = 127
	zeroPoint = 128
	minStep   = 1e-20
)

// Block is one group of TileRows input rows, as bytes around zeroPoint.
type Block struct {
	q    [TileRows][Group]uint8
	step [TileRows]float32
}

// weightBlock is one group of the weights of TileCols outputs.
type weightBlock struct {
	q     [Group / 4][TileCols][4]int8
	start [TileCols][2]int16 // cancels the inputs' zeroPoint in each half, modulo 2¹⁶
	step  [TileCols][2]int16 // in units of the output's scale; the same for both halves
}

// outputs finishes TileCols sums.
type outputs struct {
	scale, bias [TileCols]float32
}

// Linear is a fully connected layer with 8-bit weights.
type Linear struct {
	groups  int
	weights []weightBlock
	outputs []outputs
}

// NewLinear quantises w, which has a row for each bias. The length of a row must be a multiple of
// Group, and the number of rows a multiple of TileCols.
func NewLinear(w, bias []float32) *Linear {
	in := len(w) / len(bias)
	l := &Linear{groups: in / Group, outputs: make([]outputs, len(bias)/TileCols)}
	l.weights = make([]weightBlock, l.groups*len(l.outputs))
	steps := make([]float32, l.groups)
	for o := range bias {
		row, panel, col := w[o*in:][:in], o/TileCols, o%TileCols
		var scale float32
		for g := range steps {
			steps[g] = weightStep(row[g*Group:][:Group])
			scale = max(scale, steps[g]/(math.MaxInt16-1))
		}
		l.outputs[panel].scale[col], l.outputs[panel].bias[col] = scale, bias[o]
		for g, step := range steps {
			b := &l.weights[panel*l.groups+g]
			units := int16(step/scale) + 1
			b.step[col] = [2]int16{units, units}
			inverse := 1 / (float32(units) * scale)
			for k, v := range row[g*Group:][:Group] {
				q := int8(math.RoundToEven(float64(v * inverse)))
				b.q[k/4][col][k%4] = q
				b.start[col][k/2%2] -= zeroPoint * int16(q)
			}
		}
	}
	return l
}

// inputStep is the finest step at which a group fits bytes and maxLength.
func inputStep(group []float32) float32 {
	var squares [2]float32
	var peak float32
	for k, v := range group {
		squares[k/2%2] += v * v
		peak = max(peak, abs(v))
	}
	length := float32(math.Sqrt(float64(max(squares[0], squares[1]))))
	return max(length/maxLength, peak/maxByte, minStep)
}

// weightStep also fits each pair of neighbours in a byte, because VPMADDUBSW saturates their sum.
func weightStep(group []float32) float32 {
	step := inputStep(group)
	for k := 0; k < Group; k += 2 {
		step = max(step, (abs(group[k])+abs(group[k+1]))/maxByte)
	}
	return step
}

func abs(v float32) float32 { return math.Float32frombits(math.Float32bits(v) &^ (1 << 31)) }

// Apply writes the layer's output for each row of x to dst. The rows must be a multiple of TileRows,
// and scratch must hold as many values as x.
func (l *Linear) Apply(dst, x []float32, scratch []Block) {
	in, out := l.groups*Group, len(l.outputs)*TileCols
	rows := len(x) / in
	for r := range rows {
		quantise(scratch[r/TileRows*l.groups:][:l.groups], r%TileRows, x[r*in:][:in])
	}
	for p := range l.outputs {
		weights := l.weights[p*l.groups:][:l.groups]
		for r := 0; r < rows; r += TileRows {
			tile := dst[r*out+p*TileCols:][:(TileRows-1)*out+TileCols]
			byteTile(tile, out, scratch[r/TileRows*l.groups:][:l.groups], weights, &l.outputs[p])
		}
	}
}

// Multiply sets TileRows rows of dst, cols wide, to the product of a (TileRows by depth) and b (depth
// by cols). Each stride is the distance between rows, and cols must be a multiple of TileCols.
func Multiply(dst []float32, dstStride int, a []float32, aStride int, b []float32, bStride, depth, cols int) {
	a = a[:(TileRows-1)*aStride+depth]
	for c := 0; c < cols; c += TileCols {
		floatTile(dst[c:][:(TileRows-1)*dstStride+TileCols], dstStride, a, aStride,
			b[c:][:(depth-1)*bStride+TileCols], bStride, depth)
	}
}
