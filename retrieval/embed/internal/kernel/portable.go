package kernel

import "math"

// These start as the portable versions; a CPU with faster ones replaces them at start-up. The
// lengths of their vectors must be multiples of TileCols.
var (
	// GELU applies the Gaussian error linear unit in place.
	GELU = geluGo
	// Softmax replaces x with the softmax of scale times x.
	Softmax = softmaxGo
	// AddNorm replaces x with the layer normalisation of x plus y.
	AddNorm = addNormGo

	quantise  = quantiseGo
	byteTile  = byteTileGo
	floatTile = floatTileGo
)

func geluGo(x []float32) {
	for i, v := range x {
		x[i] = v / 2 * float32(1+math.Erf(float64(v)*(1/math.Sqrt2)))
	}
}

func softmaxGo(x []float32, scale float32) {
	peak, sum := x[0], float32(0)
	for _, v := range x {
		peak = max(peak, v)
	}
	for i, v := range x {
		x[i] = float32(math.Exp(float64((v - peak) * scale)))
		sum += x[i]
	}
	for i := range x {
		x[i] /= sum
	}
}

func addNormGo(x, y, gain, bias []float32, epsilon float32) {
	var mean, variance float32
	for i := range x {
		x[i] += y[i]
		mean += x[i]
	}
	mean /= float32(len(x))
	for _, v := range x {
		variance += (v - mean) * (v - mean)
	}
	inverse := float32(1 / math.Sqrt(float64(variance/float32(len(x))+epsilon)))
	for i, v := range x {
		x[i] = (v-mean)*inverse*gain[i] + bias[i]
	}
}

func quantiseGo(dst []Block, row int, x []float32) {
	for g := range dst {
		group := x[g*Group:][:Group]
		step := inputStep(group)
		dst[g].step[row] = step
		inverse := 1 / step
		for k, v := range group {
			dst[g].q[row][k] = uint8(int32(v*inverse + (zeroPoint + 0.5)))
		}
	}
}

// byteTileGo packs two input rows into one 64-bit word, so that each multiplication serves both.
func byteTileGo(dst []float32, stride int, x []Block, w []weightBlock, out *outputs) {
	var sums [TileRows][TileCols]float32
	var packed [Group / 4][4][2]int64
	for g := range x {
		a, b := &x[g], &w[g]
		for k := range Group {
			for pair := range 2 {
				packed[k/4][k%4][pair] = int64(a.q[2*pair][k]) - zeroPoint + (int64(a.q[2*pair+1][k])-zeroPoint)<<32
			}
		}
		for c := range TileCols {
			var upper, lower int64
			for k := range packed {
				p, q := &packed[k], &b.q[k][c]
				q0, q1, q2, q3 := int64(q[0]), int64(q[1]), int64(q[2]), int64(q[3])
				upper += p[0][0]*q0 + p[1][0]*q1 + p[2][0]*q2 + p[3][0]*q3
				lower += p[0][1]*q0 + p[1][1]*q1 + p[2][1]*q2 + p[3][1]*q3
			}
			for r, dot := range [TileRows]int32{int32(upper), int32((upper + 1<<31) >> 32), int32(lower), int32((lower + 1<<31) >> 32)} {
				sums[r][c] += float32(dot*int32(b.step[c][0])) * a.step[r]
			}
		}
	}
	for r := range sums {
		for c, sum := range sums[r] {
			dst[r*stride+c] = sum*out.scale[c] + out.bias[c]
		}
	}
}

func floatTileGo(dst []float32, dstStride int, a []float32, aStride int, b []float32, bStride, depth int) {
	for r := range TileRows {
		for c := 0; c < TileCols; c += 4 {
			var s0, s1, s2, s3 float32
			for k, v := range a[r*aStride:][:depth] {
				row := (*[4]float32)(b[k*bStride+c:])
				s0, s1, s2, s3 = s0+v*row[0], s1+v*row[1], s2+v*row[2], s3+v*row[3]
			}
			*(*[4]float32)(dst[r*dstStride+c:]) = [4]float32{s0, s1, s2, s3}
		}
	}
}
