package embed

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"slices"

	"github.com/x448/float16"
)

// weights reads a safetensors file. After the first failure, kept in err, reads return nothing.
type weights struct {
	file    *os.File
	data    *io.SectionReader
	tensors map[string]tensor
	raw     []byte
	err     error
}

type tensor struct {
	Type    string   `json:"dtype"`
	Shape   []int    `json:"shape"`
	Offsets [2]int64 `json:"data_offsets"`
}

var valueSize = map[string]int{"F32": 4, "F16": 2, "I8": 1}

func openWeights(path string) (*weights, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	w := &weights{file: file}
	var header int64
	if binary.Read(file, binary.LittleEndian, &header) != nil || header > info.Size()-8 ||
		json.NewDecoder(io.LimitReader(file, header)).Decode(&w.tensors) != nil {
		file.Close()
		return nil, fmt.Errorf("%s is not a safetensors file (is it a Git LFS pointer?)", weightsFile)
	}
	w.data = io.NewSectionReader(file, 8+header, info.Size()-8-header)
	return w, nil
}

// has reports whether the file holds the whole tensor, with at least that many rows of that width.
func (w *weights) has(name string, rows, width int) bool {
	if w.err != nil {
		return false
	}
	t, ok := w.tensors[name]
	shape := t.Shape
	if len(shape) == 1 {
		shape = []int{1, shape[0]}
	}
	switch size := valueSize[t.Type]; {
	case !ok:
		w.err = fmt.Errorf("%s has no tensor %s", weightsFile, name)
	case size == 0:
		w.err = fmt.Errorf("tensor %s holds %s values: only F32, F16 and I8 are supported", name, t.Type)
	case len(shape) != 2 || shape[0] < rows || shape[1] != width || width < 1:
		w.err = fmt.Errorf("tensor %s has shape %v, but the model needs [%d %d]", name, t.Shape, rows, width)
	case t.Offsets[0] < 0 || t.Offsets[1] > w.data.Size() || (t.Offsets[1]-t.Offsets[0])/int64(size)/int64(width) != int64(shape[0]):
		w.err = fmt.Errorf("%s is cut short or damaged at tensor %s", weightsFile, name)
	}
	return w.err == nil
}

// read fills dst from a tensor that the file has, starting at the given value.
func (w *weights) read(dst []float32, name string, from int) {
	t := w.tensors[name]
	size := valueSize[t.Type]
	w.raw = slices.Grow(w.raw[:0], len(dst)*size)[:len(dst)*size]
	if _, err := w.data.ReadAt(w.raw, t.Offsets[0]+int64(from*size)); err != nil {
		w.err = fmt.Errorf("tensor %s: %w", name, err)
	}
	for i := range dst {
		switch size {
		case 4:
			dst[i] = math.Float32frombits(binary.LittleEndian.Uint32(w.raw[4*i:]))
		case 2:
			dst[i] = float16.Frombits(binary.LittleEndian.Uint16(w.raw[2*i:])).Float32()
		default:
			dst[i] = float32(int8(w.raw[i]))
		}
		if dst[i]-dst[i] != 0 {
			w.err = fmt.Errorf("tensor %s holds a value that is not finite", name)
			return
		}
	}
}

// matrix appends the first rows of a tensor to dst.
func (w *weights) matrix(dst []float32, name string, rows, width int) []float32 {
	if !w.has(name, rows, width) {
		return nil
	}
	dst = slices.Grow(dst, rows*width)[:len(dst)+rows*width]
	w.read(dst[len(dst)-rows*width:], name, 0)
	return dst
}

// table holds a vector for each token, in 16 bits a value: it is most of a model's size.
type table struct {
	width  int
	values []int16
	steps  []float32
}

func (w *weights) table(name string, rows, width int) table {
	if !w.has(name, rows, width) {
		return table{}
	}
	t := table{width, make([]int16, 0, rows*width), make([]float32, rows)}
	row := make([]float32, width)
	for r := range rows {
		w.read(row, name, r*width)
		peak := 1e-20
		for _, v := range row {
			if size := math.Abs(float64(v)); size > peak {
				peak = size
			}
		}
		t.steps[r] = float32(peak / math.MaxInt16)
		inverse := math.MaxInt16 / peak
		for _, v := range row {
			t.values = append(t.values, int16(math.RoundToEven(float64(v)*inverse)))
		}
	}
	return t
}

// addTo adds a token's vector to dst.
func (t table) addTo(dst []float32, token int32) {
	step := t.steps[token]
	for i, v := range t.values[int(token)*t.width:][:len(dst)] {
		dst[i] += float32(v) * step
	}
}
