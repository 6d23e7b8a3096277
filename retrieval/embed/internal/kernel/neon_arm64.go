package kernel

import "golang.org/x/sys/cpu"

func init() {
	floatTile = floatTileNEON
	if cpu.ARM64.HasASIMDDP {
		byteTile = byteTileNEON
	}
}

func byteTileNEON(dst []float32, stride int, x []Block, w []weightBlock, out *outputs)
func floatTileNEON(dst []float32, dstStride int, a []float32, aStride int, b []float32, bStride, depth int)
