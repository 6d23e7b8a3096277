package kernel

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func gaussian(r *rand.Rand, n int, spread float64) []float32 {
	x := make([]float32, n)
	for i := range x {
		x[i] = float32(r.NormFloat64() * spread)
	}
	return x
}

func wantClose(t *testing.T, name string, got, want []float32, tolerance float32) {
	t.Helper()
	for i := range want {
		if !(abs(got[i]-want[i]) <= tolerance*(1+abs(want[i]))) {
			t.Fatalf("%s: value %d is %g, want %g", name, i, got[i], want[i])
		}
	}
}

func TestRowKernelsMatchPortable(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for _, n := range []int{16, 48, 384} {
		for _, spread := range []float64{0, 0.01, 1, 4, 1000} {
			x, y, gain, bias := gaussian(r, n, spread), gaussian(r, n, spread), gaussian(r, n, 1), gaussian(r, n, 1)
			compare := func(name string, fast, portable func([]float32)) {
				got, want := slices.Clone(x), slices.Clone(x)
				fast(got)
				portable(want)
				wantClose(t, name, got, want, 4e-5)
			}
			compare("GELU", GELU, geluGo)
			compare("AddNorm", func(x []float32) { AddNorm(x, y, gain, bias, 1e-12) }, func(x []float32) { addNormGo(x, y, gain, bias, 1e-12) })
			x[n-1] = -math.MaxFloat32
			compare("Softmax", func(x []float32) { Softmax(x, 0.2) }, func(x []float32) { softmaxGo(x, 0.2) })
		}
	}
}

func TestMultiplyMatchesPortable(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for _, depth := range []int{1, 7, 32, 255} {
		a, b := gaussian(r, TileRows*300, 1), gaussian(r, depth*40, 1)
		got, want := make([]float32, TileRows*50), make([]float32, TileRows*50)
		Multiply(got, 50, a, 300, b, 40, depth, 2*TileCols)
		floatTileGo(want, 50, a, 300, b, 40, depth)
		floatTileGo(want[TileCols:], 50, a, 300, b[TileCols:], 40, depth)
		wantClose(t, "Multiply", got, want, 1e-4)
	}
}

// Inputs that equal the weights make the largest sums that the 16-bit lanes can meet.
func TestLinearIsCloseAndNeverOverflows(t *testing.T) {
	const in, out = 3 * Group, 2 * TileCols
	r := rand.New(rand.NewPCG(3, 3))
	for round := range 40 {
		w, bias := gaussian(r, in*out, 1), gaussian(r, out, 1)
		for k := range in {
			w[k], w[in+k], w[2*in+k] = 1, -1, 0
			w[3*in+k] = 1 // a few large values together
			if k%Group > round {
				w[3*in+k] = 0
			}
		}
		w[4*in+round] = 300
		l, got := NewLinear(w, bias), make([]float32, out*out)
		blocks := make([]Block, len(w)/Group/TileRows)
		l.Apply(got, w, blocks)

		for i, v := range got {
			var dot, xx, ww float64
			for k := range in {
				a, b := float64(w[i/out*in+k]), float64(w[i%out*in+k])
				dot, xx, ww = dot+a*b, xx+a*a, ww+b*b
			}
			if want := dot + float64(bias[i%out]); !(math.Abs(float64(v)-want) <= 0.03*math.Sqrt(xx*ww)) {
				t.Fatalf("round %d: output %d is %g, want %g", round, i, v, want)
			}
		}
		for row := 0; row < out; row += TileRows {
			x, want := blocks[row/TileRows*l.groups:][:l.groups], make([]float32, TileRows*out)
			byteTileGo(want, out, x, l.weights, &l.outputs[0])
			byteTileGo(want[TileCols:], out, x, l.weights[l.groups:], &l.outputs[1])
			wantClose(t, "byteTile", got[row*out:], want, 1e-4)
		}
	}
}

func TestQuantiseMatchesPortable(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 4))
	got, want := make([]Block, 5), make([]Block, 5)
	for row, spread := range []float64{0, 1e-3, 1, 1e4} {
		x := gaussian(r, len(got)*Group, spread)
		x[70] *= 50
		quantise(got, row, x)
		quantiseGo(want, row, x)
		for g := range got {
			wantClose(t, "step", []float32{got[g].step[row] / want[g].step[row]}, []float32{1}, 1e-6)
			for k, q := range got[g].q[row] {
				if d := int(q) - int(want[g].q[row][k]); d*d > 1 {
					t.Fatalf("row %d, group %d: byte %d is off by %d", row, g, k, d)
				}
			}
		}
	}
}

// BenchmarkTile gives the rate of each kind of product, with its operands in cache.
func BenchmarkTile(b *testing.B) {
	const depth = 6 * Group
	r := rand.New(rand.NewPCG(5, 5))
	x, w, dst := gaussian(r, TileRows*depth, 1), gaussian(r, depth*TileCols, 1), make([]float32, TileRows*TileCols)
	l, blocks := NewLinear(w, make([]float32, TileCols)), make([]Block, depth/Group)
	l.Apply(dst, x, blocks)
	run := func(name string, tile func()) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				tile()
			}
			b.ReportMetric(float64(b.N*2*depth*len(dst))/float64(b.Elapsed().Nanoseconds()), "Gop/s")
		})
	}
	run("bytes", func() { byteTile(dst, TileCols, blocks, l.weights, &l.outputs[0]) })
	run("floats", func() { floatTile(dst, TileCols, x, depth, w, TileCols, depth) })
	run("portable", func() { byteTileGo(dst, TileCols, blocks, l.weights, &l.outputs[0]) })
}
