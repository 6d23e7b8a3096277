#include "go_asm.h"
#include "textflag.h"

#define SPLAT(value, to) VBROADCASTSS value, to

// FOLD leaves op of all eight lanes in each lane of v.
#define FOLD(op, v, tmp) \
	VPERM2F128 $1, v, v, tmp; op tmp, v, v; \
	VPERMILPS  $0x4e, v, tmp; op tmp, v, v; \
	VPERMILPS  $0xb1, v, tmp; op tmp, v, v

#define FLOAT(name, value) DATA name<>(SB)/4, $value; GLOBL name<>(SB), RODATA|NOPTR, $4

FLOAT(one, 1.0)
FLOAT(log2e, 1.44269504)
FLOAT(lowestPower, -60.0)
FLOAT(exp1, 0.69312420)
FLOAT(exp2, 0.24024099)
FLOAT(exp3, 0.05590643)
FLOAT(exp4, 0.00958285)

#define EXP2_SETUP \
	SPLAT(one<>(SB), Y11); SPLAT(exp1<>(SB), Y12); SPLAT(exp2<>(SB), Y13); \
	SPLAT(exp3<>(SB), Y14); SPLAT(exp4<>(SB), Y15)

// EXP2 sets Y1 to 2 to the power Y0, within 4e-6: a polynomial for the fraction, and the whole part
// added to the exponent. Callers keep the power far from where floats go subnormal, and slow.
#define EXP2 \
	VCVTPS2DQ   Y0, Y2;      \
	VCVTDQ2PS   Y2, Y1;      \
	VSUBPS      Y1, Y0, Y0;  \
	VMOVAPS     Y15, Y1;     \
	VFMADD213PS Y14, Y0, Y1; \
	VFMADD213PS Y13, Y0, Y1; \
	VFMADD213PS Y12, Y0, Y1; \
	VFMADD213PS Y11, Y0, Y1; \
	VPSLLD      $23, Y2, Y2; \
	VPADDD      Y2, Y1, Y1

// EACH_START and EACH_NEXT step AX through the CX floats of a vector, eight at a time.
#define EACH_START XORL AX, AX
#define EACH_NEXT(label) ADDQ $8, AX; CMPQ AX, CX; JLT label

// GELU(x) is within 3e-5 of x / (1 + 2^(x·p(x²))), with x clamped inside the power.
FLOAT(gelu0, -2.30112134)
FLOAT(gelu1, -0.10677572)
FLOAT(gelu2, 0.00101426)
FLOAT(geluHigh, 7.0)
FLOAT(geluLow, -7.0)

TEXT ·geluAVX2(SB), NOSPLIT, $0-24
	MOVQ x_base+0(FP), SI
	MOVQ x_len+8(FP), CX
	EXP2_SETUP
	SPLAT(gelu0<>(SB), Y6)
	SPLAT(gelu1<>(SB), Y7)
	SPLAT(gelu2<>(SB), Y8)
	SPLAT(geluHigh<>(SB), Y9)
	SPLAT(geluLow<>(SB), Y10)
	EACH_START

next:
	VMOVUPS     (SI)(AX*4), Y3
	VMINPS      Y9, Y3, Y0
	VMAXPS      Y10, Y0, Y0
	VMULPS      Y0, Y0, Y1
	VMOVAPS     Y8, Y2
	VFMADD213PS Y7, Y1, Y2
	VFMADD213PS Y6, Y1, Y2
	VMULPS      Y2, Y0, Y0
	EXP2
	VADDPS      Y11, Y1, Y1
	VDIVPS      Y1, Y3, Y3
	VMOVUPS     Y3, (SI)(AX*4)
	EACH_NEXT(next)
	VZEROUPPER
	RET

TEXT ·softmaxAVX2(SB), NOSPLIT, $0-28
	MOVQ    x_base+0(FP), SI
	MOVQ    x_len+8(FP), CX
	EXP2_SETUP
	SPLAT(lowestPower<>(SB), Y10)
	SPLAT(log2e<>(SB), Y9)
	VMOVSS  scale+24(FP), X0
	SPLAT(X0, Y0)
	VMULPS  Y0, Y9, Y9
	VMOVUPS (SI), Y8
	EACH_START

peak:
	VMAXPS (SI)(AX*4), Y8, Y8
	EACH_NEXT(peak)
	FOLD(VMAXPS, Y8, Y0)
	VXORPS Y7, Y7, Y7
	EACH_START

power:
	VMOVUPS (SI)(AX*4), Y0
	VSUBPS  Y8, Y0, Y0
	VMULPS  Y9, Y0, Y0
	VMAXPS  Y10, Y0, Y0
	EXP2
	VADDPS  Y1, Y7, Y7
	VMOVUPS Y1, (SI)(AX*4)
	EACH_NEXT(power)
	FOLD(VADDPS, Y7, Y0)
	VDIVPS  Y7, Y11, Y7
	EACH_START

share:
	VMULPS  (SI)(AX*4), Y7, Y0
	VMOVUPS Y0, (SI)(AX*4)
	EACH_NEXT(share)
	VZEROUPPER
	RET

TEXT ·addNormAVX2(SB), NOSPLIT, $0-100
	MOVQ       x_base+0(FP), SI
	MOVQ       x_len+8(FP), CX
	MOVQ       y_base+24(FP), DI
	MOVQ       gain_base+48(FP), R8
	MOVQ       bias_base+72(FP), R9
	VXORPS     Y1, Y1, Y1
	VXORPS     Y2, Y2, Y2
	VCVTSI2SSQ CX, X1, X3
	SPLAT(X3, Y3)
	EACH_START

mean:
	VMOVUPS (SI)(AX*4), Y0
	VADDPS  (DI)(AX*4), Y0, Y0
	VMOVUPS Y0, (SI)(AX*4)
	VADDPS  Y0, Y1, Y1
	EACH_NEXT(mean)
	FOLD(VADDPS, Y1, Y0)
	VDIVPS  Y3, Y1, Y1
	EACH_START

variance:
	VSUBPS      (SI)(AX*4), Y1, Y0
	VFMADD231PS Y0, Y0, Y2
	EACH_NEXT(variance)
	FOLD(VADDPS, Y2, Y0)
	VDIVPS      Y3, Y2, Y2
	VMOVSS      epsilon+96(FP), X0
	SPLAT(X0, Y0)
	VADDPS      Y0, Y2, Y2
	VSQRTPS     Y2, Y2
	SPLAT(one<>(SB), Y0)
	VDIVPS      Y2, Y0, Y2
	EACH_START

scale:
	VMOVUPS     (SI)(AX*4), Y0
	VSUBPS      Y1, Y0, Y0
	VMULPS      (R8)(AX*4), Y2, Y3
	VFMADD213PS (R9)(AX*4), Y3, Y0
	VMOVUPS     Y0, (SI)(AX*4)
	EACH_NEXT(scale)
	VZEROUPPER
	RET

FLOAT(minStep, 1e-20)

// The packing instructions work within 128-bit halves; this puts their output back in order.
DATA unpack<>(SB)/8, $0x0703060205010400
GLOBL unpack<>(SB), RODATA|NOPTR, $8

#define SPLAT_INT(value, x, y) MOVL $value, AX; VMOVD AX, x; VPBROADCASTD x, y

#define MEASURE(i, v) \
	VMOVUPS (i*32)(SI), v; VFMADD231PS v, v, Y8; VANDPS Y15, v, Y10; VMAXPS Y10, Y9, Y9

#define ROUND(v) VMULPS Y9, v, v; VCVTPS2DQ v, v

#define PACK(at, a, b, c, d) \
	ROUND(a); ROUND(b); ROUND(c); ROUND(d); \
	VPACKSSDW b, a, a; VPACKSSDW d, c, c; VPACKSSWB c, a, a; \
	VPERMD a, Y14, a; VPXOR Y13, a, a; VMOVDQU a, at(DI)(R8*1)

TEXT ·quantiseAVX2(SB), NOSPLIT, $0-56
	MOVQ      dst_base+0(FP), DI
	MOVQ      dst_len+8(FP), CX
	MOVQ      row+24(FP), DX
	MOVQ      x_base+32(FP), SI
	IMUL3Q    $const_Group, DX, R8
	SPLAT_INT(0x7fffffff, X15, Y15)
	VPMOVZXBD unpack<>(SB), Y14
	SPLAT_INT(0x80808080, X13, Y13)
	SPLAT_INT(const_maxLength, X12, Y12)
	SPLAT_INT(const_maxByte, X11, Y11)
	VCVTDQ2PS Y12, Y12
	VCVTDQ2PS Y11, Y11

group:
	VXORPS Y8, Y8, Y8
	VXORPS Y9, Y9, Y9
	MEASURE(0, Y0); MEASURE(1, Y1); MEASURE(2, Y2); MEASURE(3, Y3)
	MEASURE(4, Y4); MEASURE(5, Y5); MEASURE(6, Y6); MEASURE(7, Y7)

	// Lanes 0, 1, 4 and 5 hold one half of the group, and the others hold the other.
	VPERM2F128 $1, Y8, Y8, Y10
	VADDPS     Y10, Y8, Y8
	VPERMILPS  $0xb1, Y8, Y10
	VADDPS     Y10, Y8, Y8
	VSQRTPS    Y8, Y8
	VDIVPS     Y12, Y8, Y8
	VDIVPS     Y11, Y9, Y9
	VMAXPS     Y9, Y8, Y8
	FOLD(VMAXPS, Y8, Y10)
	VMAXSS     minStep<>(SB), X8, X8
	VMOVSS     X8, Block_step(DI)(DX*4)
	VMOVSS     one<>(SB), X9
	VDIVSS     X8, X9, X9
	SPLAT(X9, Y9)
	PACK(0, Y0, Y1, Y2, Y3)
	PACK(32, Y4, Y5, Y6, Y7)
	ADDQ       $(const_Group*4), SI
	ADDQ       $Block__size, DI
	DECQ       CX
	JNZ        group
	VZEROUPPER
	RET
