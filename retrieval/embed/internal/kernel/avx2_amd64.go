package kernel

import "golang.org/x/sys/cpu"

func init() {
	if cpu.X86.HasAVX2 && cpu.X86.HasFMA {
		GELU, Softmax, AddNorm = geluAVX2, softmaxAVX2, addNormAVX2
		quantise, byteTile, floatTile = quantiseAVX2, byteTileAVX2, floatTileAVX2
	}
}

func geluAVX2(x []float32)
func softmaxAVX2(x []float32, scale float32)
func addNormAVX2(x, y, gain, bias []float32, epsilon float32)
func quantiseAVX2(dst []Block, row int, x []float32)
func byteTileAVX2(dst []float32, stride int, x []Block, w []weightBlock, out *outputs)
func floatTileAVX2(dst []float32, dstStride int, a []float32, aStride int, b []float32, bStride, depth int)
