#include "go_asm.h"
#include "textflag.h"

// Both tiles keep row r of their sums in Y(2r) and Y(2r+1).

#define ZERO_TILE \
	VXORPS Y0, Y0, Y0; VXORPS Y1, Y1, Y1; VXORPS Y2, Y2, Y2; VXORPS Y3, Y3, Y3; \
	VXORPS Y4, Y4, Y4; VXORPS Y5, Y5, Y5; VXORPS Y6, Y6, Y6; VXORPS Y7, Y7, Y7

#define STORE_ROW(to, left, right) VMOVUPS left, (to); VMOVUPS right, 32(to)

// STORE_TILE writes the sums at DI, with rows DX bytes apart.
#define STORE_TILE \
	STORE_ROW(DI, Y0, Y1); ADDQ DX, DI; STORE_ROW(DI, Y2, Y3); ADDQ DX, DI; \
	STORE_ROW(DI, Y4, Y5); ADDQ DX, DI; STORE_ROW(DI, Y6, Y7)

#define BYTE_ROW(at, left, right) \
	VPBROADCASTD (at)(SI), Y10; \
	VPMADDUBSW   Y8, Y10, Y11;  \
	VPMADDUBSW   Y9, Y10, Y12;  \
	VPADDW       Y11, left, left; \
	VPADDW       Y12, right, right

#define BYTE_STEP(k) \
	VMOVDQU (k*64)(BX), Y8;     \
	VMOVDQU (k*64+32)(BX), Y9;  \
	BYTE_ROW(k*4, Y0, Y1);      \
	BYTE_ROW(k*4+64, Y2, Y3);   \
	BYTE_ROW(k*4+128, Y4, Y5);  \
	BYTE_ROW(k*4+192, Y6, Y7)

// WIDEN_ROW scales a group's 16-bit sums and adds them to the running totals at R8.
#define WIDEN_ROW(r, left, right) \
	VBROADCASTSS (Block_step+r*4)(SI), Y10; \
	VPMADDWD     Y8, left, left;            \
	VPMADDWD     Y9, right, right;          \
	VCVTDQ2PS    left, left;                \
	VCVTDQ2PS    right, right;              \
	VFMADD213PS  (r*64)(R8), Y10, left;     \
	VFMADD213PS  (r*64+32)(R8), Y10, right

#define SAVE_TOTALS \
	VMOVAPS Y0, (R8); VMOVAPS Y1, 32(R8); VMOVAPS Y2, 64(R8); VMOVAPS Y3, 96(R8); \
	VMOVAPS Y4, 128(R8); VMOVAPS Y5, 160(R8); VMOVAPS Y6, 192(R8); VMOVAPS Y7, 224(R8)

#define FINISH_ROW(left, right) VFMADD213PS Y10, Y8, left; VFMADD213PS Y11, Y9, right

TEXT ·byteTileAVX2(SB), NOSPLIT, $288-88
	MOVQ x_base+32(FP), SI
	MOVQ x_len+40(FP), CX
	MOVQ w_base+56(FP), BX
	LEAQ 31(SP), R8
	ANDQ $-32, R8
	ZERO_TILE

group:
	SAVE_TOTALS
	VMOVDQU weightBlock_start(BX), Y0
	VMOVDQU (weightBlock_start+32)(BX), Y1
	VMOVDQA Y0, Y2
	VMOVDQA Y1, Y3
	VMOVDQA Y0, Y4
	VMOVDQA Y1, Y5
	VMOVDQA Y0, Y6
	VMOVDQA Y1, Y7
	BYTE_STEP(0); BYTE_STEP(1); BYTE_STEP(2); BYTE_STEP(3)
	BYTE_STEP(4); BYTE_STEP(5); BYTE_STEP(6); BYTE_STEP(7)
	BYTE_STEP(8); BYTE_STEP(9); BYTE_STEP(10); BYTE_STEP(11)
	BYTE_STEP(12); BYTE_STEP(13); BYTE_STEP(14); BYTE_STEP(15)
	VMOVDQU weightBlock_step(BX), Y8
	VMOVDQU (weightBlock_step+32)(BX), Y9
	WIDEN_ROW(0, Y0, Y1)
	WIDEN_ROW(1, Y2, Y3)
	WIDEN_ROW(2, Y4, Y5)
	WIDEN_ROW(3, Y6, Y7)
	ADDQ $Block__size, SI
	ADDQ $weightBlock__size, BX
	DECQ CX
	JNZ  group

	MOVQ    out+80(FP), AX
	VMOVUPS outputs_scale(AX), Y8
	VMOVUPS (outputs_scale+32)(AX), Y9
	VMOVUPS outputs_bias(AX), Y10
	VMOVUPS (outputs_bias+32)(AX), Y11
	FINISH_ROW(Y0, Y1)
	FINISH_ROW(Y2, Y3)
	FINISH_ROW(Y4, Y5)
	FINISH_ROW(Y6, Y7)
	MOVQ dst_base+0(FP), DI
	MOVQ stride+24(FP), DX
	SHLQ $2, DX
	STORE_TILE
	VZEROUPPER
	RET

#define FLOAT_ROW(from, left, right) \
	VBROADCASTSS from, Y10; VFMADD231PS Y8, Y10, left; VFMADD231PS Y9, Y10, right

TEXT ·floatTileAVX2(SB), NOSPLIT, $0-104
	MOVQ a_base+32(FP), SI
	MOVQ aStride+56(FP), R8
	MOVQ b_base+64(FP), BX
	MOVQ bStride+88(FP), R10
	MOVQ depth+96(FP), CX
	SHLQ $2, R8
	SHLQ $2, R10
	LEAQ (R8)(R8*2), R9
	ZERO_TILE
	PCALIGN $32

step:
	VMOVUPS (BX), Y8
	VMOVUPS 32(BX), Y9
	FLOAT_ROW((SI), Y0, Y1)
	FLOAT_ROW((SI)(R8*1), Y2, Y3)
	FLOAT_ROW((SI)(R8*2), Y4, Y5)
	FLOAT_ROW((SI)(R9*1), Y6, Y7)
	ADDQ $4, SI
	ADDQ R10, BX
	DECQ CX
	JNZ  step

	MOVQ dst_base+0(FP), DI
	MOVQ dstStride+24(FP), DX
	SHLQ $2, DX
	STORE_TILE
	VZEROUPPER
	RET
