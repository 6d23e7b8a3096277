package index

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// A vector is padded, turned by a fixed rotation and rounded to 12 bits a component. The rotation
// keeps dot products, and makes any model's components look alike and normally distributed, so one
// scale suits all vectors and each sign tells as much as the next.
//
// A row holds the top four bits of each component, with the second half of the components in the
// high nibbles, and then the low eight bits of each. A packed vector is its dimension and its row.
const (
	maxDimension = 4096
	packedHeader = 2
	levels       = 1 << 12
	deviations   = 5.5 // the range of a component, either side of zero
	rotationSpan = 128
)

func paddedWidth(dimension int) int {
	return max(2, (dimension+rotationSpan-1)/rotationSpan) * rotationSpan
}

func rowBytes(width int) int  { return width / 2 * 3 }
func rowWidth(row []byte) int { return len(row) / 3 * 2 }

// levelsPerUnit is the scale of a row's components.
func levelsPerUnit(width int) float64 { return levels / 2 / deviations * math.Sqrt(float64(width)) }

// Pack returns a unit vector in the form that Put takes, at 12 bits a component. Put refuses the
// result if v is empty, has more than 4096 components or is not finite.
func Pack(v []float32) []byte {
	turned, err := rotated(v)
	if err != nil {
		return make([]byte, packedHeader)
	}
	width := len(turned)
	packed := make([]byte, packedHeader+rowBytes(width))
	binary.LittleEndian.PutUint16(packed, uint16(len(v)))
	coarse, fine := packed[packedHeader:][:width/2], packed[packedHeader+width/2:]
	scale := levelsPerUnit(width)
	for i, c := range turned {
		level := min(max(int(c*scale+levels/2), 0), levels-1)
		coarse[i%len(coarse)] |= byte(level>>8) << (i / len(coarse) * 4)
		fine[i] = byte(level)
	}
	return packed
}

// checkPacked returns a packed vector's dimension, which must be want unless that is zero.
func checkPacked(packed []byte, want int) (int, error) {
	dimension := 0
	if len(packed) >= packedHeader {
		dimension = int(binary.LittleEndian.Uint16(packed))
	}
	if dimension == 0 || dimension > maxDimension || len(packed) != packedHeader+rowBytes(paddedWidth(dimension)) {
		return 0, fmt.Errorf("%w: Pack needs 1 to %d finite components", ErrVector, maxDimension)
	}
	if want != 0 && dimension != want {
		return 0, dimensionError(dimension, want)
	}
	return dimension, nil
}

// ErrVector is wrapped by errors for a vector that is not finite or has the wrong dimension.
var ErrVector = errors.New("unusable vector")

func dimensionError(got, want int) error {
	return fmt.Errorf("%w: it has %d dimensions and the index has %d", ErrVector, got, want)
}

// rotated returns v padded, scaled to unit length and rotated: three rounds of dealing the
// components out to spans with pseudo-random signs, and a Hadamard transform of each span.
func rotated(v []float32) ([]float64, error) {
	if len(v) == 0 || len(v) > maxDimension {
		return nil, fmt.Errorf("%w: it has %d dimensions, not 1 to %d", ErrVector, len(v), maxDimension)
	}
	width := paddedWidth(len(v))
	from, to := make([]float64, width), make([]float64, width)
	squares := 0.0
	for i, c := range v {
		from[i] = float64(c)
		squares += from[i] * from[i]
	}
	if math.IsNaN(squares) || math.IsInf(squares, 0) {
		return nil, fmt.Errorf("%w: it is not finite", ErrVector)
	}
	if squares == 0 {
		return from, nil
	}
	const rounds = 3
	scale := 1 / math.Sqrt(squares*math.Pow(rotationSpan, rounds))
	spans := width / rotationSpan
	for round := range rounds {
		for s := range spans {
			span := (*[rotationSpan]float64)(to[s*rotationSpan:])
			for i := range span {
				flip := scramble(uint64(round<<16|s<<1|i/64)) << (i % 64) & (1 << 63)
				span[i] = math.Float64frombits(math.Float64bits(from[i*spans+s]*scale) ^ flip)
			}
			hadamard(span)
		}
		from, to, scale = to, from, 1
	}
	return from, nil
}

func hadamard(span *[rotationSpan]float64) {
	for step := 1; step < rotationSpan; step *= 2 {
		for pair := range rotationSpan / 2 {
			i := (pair + pair&-step) & (rotationSpan - 1)
			j := (i + step) & (rotationSpan - 1)
			span[i], span[j] = span[i]+span[j], span[i]-span[j]
		}
	}
}
