#include "go_asm.h"
#include "textflag.h"

// Both tiles keep row r of their sums in V(4r) to V(4r+3).

// Go's assembler lacks these instructions. Each takes register numbers and works on four 32-bit lanes.
#define OP(code, m, n, d) WORD $(code | (m)<<16 | (n)<<5 | (d))
#define LANE(i) (((i)&1)<<21 | ((i)>>1)<<11)
#define SDOT_LANE(m, i, n, d) OP(0x4f80e000 | LANE(i), m, n, d)
#define FMLA_LANE(m, i, n, d) OP(0x4f801000 | LANE(i), m, n, d)
#define MUL4(m, n, d) OP(0x4ea09c00, m, n, d)
#define FMUL4(m, n, d) OP(0x6e20dc00, m, n, d)
#define FADD4(m, n, d) OP(0x4e20d400, m, n, d)
#define SCVTF4(n, d) OP(0x4e21d800, 0, n, d)

#define ZERO_ROW(a, b, c, d) VMOVI $0, a.B16; VMOVI $0, b.B16; VMOVI $0, c.B16; VMOVI $0, d.B16
#define ZERO_TILE \
	ZERO_ROW(V0, V1, V2, V3); ZERO_ROW(V4, V5, V6, V7); \
	ZERO_ROW(V8, V9, V10, V11); ZERO_ROW(V12, V13, V14, V15)

// STORE_TILE writes the sums at R0, with rows R1 bytes apart.
#define STORE_TILE \
	MOVD R0, R7; \
	VST1 [V0.S4, V1.S4, V2.S4, V3.S4], (R7); ADD R1, R7; \
	VST1 [V4.S4, V5.S4, V6.S4, V7.S4], (R7); ADD R1, R7; \
	VST1 [V8.S4, V9.S4, V10.S4, V11.S4], (R7); ADD R1, R7; \
	VST1 [V12.S4, V13.S4, V14.S4, V15.S4], (R7)

#define BYTE_ROW(r, i) \
	SDOT_LANE(16+r, i, 20, 4*r); SDOT_LANE(16+r, i, 21, 4*r+1); \
	SDOT_LANE(16+r, i, 22, 4*r+2); SDOT_LANE(16+r, i, 23, 4*r+3)

#define BYTE_STEP(i) \
	VLD1.P 64(R4), [V20.B16, V21.B16, V22.B16, V23.B16]; \
	BYTE_ROW(0, i); BYTE_ROW(1, i); BYTE_ROW(2, i); BYTE_ROW(3, i)

// WIDEN_ROW scales a group's sums and adds them to the running totals, which are kept in dst.
#define WIDEN(r, c) MUL4(20+c, 4*r+c, 4*r+c); SCVTF4(4*r+c, 4*r+c); FMLA_LANE(24, r, 4*r+c, 16+c)
#define WIDEN_ROW(r) \
	VLD1 (R7), [V16.S4, V17.S4, V18.S4, V19.S4]; \
	WIDEN(r, 0); WIDEN(r, 1); WIDEN(r, 2); WIDEN(r, 3); \
	VST1 [V16.S4, V17.S4, V18.S4, V19.S4], (R7); \
	ADD  R1, R7

#define FINISH(r, c) FMUL4(20+c, 16+c, 4*r+c); FADD4(24+c, 4*r+c, 4*r+c)
#define FINISH_ROW(r) \
	VLD1 (R7), [V16.S4, V17.S4, V18.S4, V19.S4]; \
	FINISH(r, 0); FINISH(r, 1); FINISH(r, 2); FINISH(r, 3); \
	ADD  R1, R7

TEXT ·byteTileNEON(SB), NOSPLIT, $0-88
	MOVD  dst_base+0(FP), R0
	MOVD  stride+24(FP), R1
	MOVD  x_base+32(FP), R2
	MOVD  x_len+40(FP), R3
	MOVD  w_base+56(FP), R5
	LSL   $2, R1
	VMOVI $const_zeroPoint, V31.B16
	ZERO_TILE
	STORE_TILE

group:
	ZERO_TILE
	MOVD R2, R8
	MOVD R5, R4
	MOVD $(const_Group/16), R6

sixteen:
	FMOVQ (R8), F16
	FMOVQ 64(R8), F17
	FMOVQ 128(R8), F18
	FMOVQ 192(R8), F19
	VEOR  V31.B16, V16.B16, V16.B16
	VEOR  V31.B16, V17.B16, V17.B16
	VEOR  V31.B16, V18.B16, V18.B16
	VEOR  V31.B16, V19.B16, V19.B16
	BYTE_STEP(0); BYTE_STEP(1); BYTE_STEP(2); BYTE_STEP(3)
	ADD   $16, R8
	SUB   $1, R6
	CBNZ  R6, sixteen

	ADD   $weightBlock_step, R5, R4
	VLD1  (R4), [V20.S4, V21.S4, V22.S4, V23.S4]
	VUSHR $16, V20.S4, V20.S4
	VUSHR $16, V21.S4, V21.S4
	VUSHR $16, V22.S4, V22.S4
	VUSHR $16, V23.S4, V23.S4
	FMOVQ Block_step(R2), F24
	MOVD  R0, R7
	WIDEN_ROW(0); WIDEN_ROW(1); WIDEN_ROW(2); WIDEN_ROW(3)
	ADD   $Block__size, R2
	ADD   $weightBlock__size, R5
	SUB   $1, R3
	CBNZ  R3, group

	MOVD   out+80(FP), R4
	VLD1.P 64(R4), [V20.S4, V21.S4, V22.S4, V23.S4]
	VLD1   (R4), [V24.S4, V25.S4, V26.S4, V27.S4]
	MOVD   R0, R7
	FINISH_ROW(0); FINISH_ROW(1); FINISH_ROW(2); FINISH_ROW(3)
	STORE_TILE
	RET

#define FLOAT_ROW(r, from) \
	FMOVS.P 4(from), F16; \
	FMLA_LANE(16, 0, 20, 4*r); FMLA_LANE(16, 0, 21, 4*r+1); \
	FMLA_LANE(16, 0, 22, 4*r+2); FMLA_LANE(16, 0, 23, 4*r+3)

TEXT ·floatTileNEON(SB), NOSPLIT, $0-104
	MOVD dst_base+0(FP), R0
	MOVD dstStride+24(FP), R1
	MOVD a_base+32(FP), R8
	MOVD aStride+56(FP), R2
	MOVD b_base+64(FP), R4
	MOVD bStride+88(FP), R5
	MOVD depth+96(FP), R3
	LSL  $2, R1
	ADD  R2<<2, R8, R9
	ADD  R2<<2, R9, R10
	ADD  R2<<2, R10, R11
	ZERO_TILE

step:
	VLD1 (R4), [V20.S4, V21.S4, V22.S4, V23.S4]
	ADD  R5<<2, R4
	FLOAT_ROW(0, R8); FLOAT_ROW(1, R9); FLOAT_ROW(2, R10); FLOAT_ROW(3, R11)
	SUB  $1, R3
	CBNZ R3, step
	STORE_TILE
	RET
