#include "go_asm.h"
#include "textflag.h"

// Y0 to Y7 are the binary digits of 256 counts, and Y15 is all ones.

// FULL adds a and b to digit, and leaves the carry in a.
#define FULL(digit, a, b) \
	VPXOR a, digit, a;  \
	VPXOR b, digit, Y14; \
	VPXOR b, a, digit;  \
	VPOR  Y14, a, a;    \
	VPXOR digit, a, a

// HALF adds in to digit, and leaves the carry in out.
#define HALF(digit, in, out) \
	VPAND in, digit, out; \
	VPXOR in, digit, digit

// TWO adds a pair of the ballot's planes. It prefetches one plane of the next block, so that the
// two halves of this block prefetch them all.
#define TWO(pair, carry) \
	MOVL       (8*pair)(BX), AX;   \
	MOVL       (8*pair+4)(BX), DX; \
	MOVL       (4*pair)(R9), R10;  \
	PREFETCHT0 (R8)(R10*1);        \
	VMOVDQU    (SI)(DX*1), Y13;    \
	VPXOR      (SI)(AX*1), Y0, carry; \
	VPXOR      Y13, Y0, Y14;       \
	VPXOR      Y13, carry, Y0;     \
	VPOR       Y14, carry, carry;  \
	VPXOR      Y0, carry, carry

#define FOUR(pair, carry) \
	TWO(pair, carry);    \
	TWO((pair+1), Y12);  \
	FULL(Y1, carry, Y12)

#define EIGHT(pair, carry) \
	FOUR(pair, carry);    \
	FOUR((pair+2), Y11);  \
	FULL(Y2, carry, Y11)

// ADD adds the ballot's next n planes.
#define ADD(n, loop) \
	MOVQ  $(n/16), CX;  \
loop:                   \
	EIGHT(0, Y8);       \
	EIGHT(4, Y9);       \
	FULL(Y3, Y8, Y9);   \
	HALF(Y4, Y8, Y9);   \
	HALF(Y5, Y9, Y8);   \
	HALF(Y6, Y8, Y9);   \
	VPXOR Y9, Y7, Y7;   \
	ADDQ  $64, BX;      \
	ADDQ  $32, R9;      \
	DECQ  CX;           \
	JNZ   loop

#define COMPLEMENT \
	VPXOR Y15, Y0, Y0; \
	VPXOR Y15, Y1, Y1; \
	VPXOR Y15, Y2, Y2; \
	VPXOR Y15, Y3, Y3; \
	VPXOR Y15, Y4, Y4; \
	VPXOR Y15, Y5, Y5; \
	VPXOR Y15, Y6, Y6; \
	VPXOR Y15, Y7, Y7

// STORE writes digit i, and folds it into Y8, the comparison with the floor.
#define STORE(i, digit) \
	VMOVDQU digit, (tally_digits+64*i)(DI); \
	BTL     $i, R11;       \
	JCS     3(PC);         \
	VPOR    digit, Y8, Y8; \
	JMP     2(PC);         \
	VPAND   digit, Y8, Y8

// func countVotesAVX2(block, next *byte, b *ballot, floor int32, t *tally)
TEXT ·countVotesAVX2(SB), NOSPLIT, $0-40
	MOVQ     block+0(FP), SI
	MOVQ     next+8(FP), R8
	MOVQ     b+16(FP), R9
	MOVL     floor+24(FP), R11
	MOVQ     t+32(FP), DI
	MOVQ     $2, R12
	VPCMPEQB Y15, Y15, Y15

half:
	MOVQ    b+16(FP), BX
	VPXOR   Y0, Y0, Y0
	VPXOR   Y1, Y1, Y1
	VPXOR   Y2, Y2, Y2
	VPXOR   Y3, Y3, Y3
	VPXOR   Y4, Y4, Y4
	VPXOR   Y5, Y5, Y5
	VMOVDQA Y15, Y6
	VPXOR   Y7, Y7, Y7
	ADD(const_heavyVotes, heavyFor)
	COMPLEMENT
	ADD(const_heavyVotes, heavyAgainst)

	// Double the count.
	VMOVDQA Y6, Y7
	VMOVDQA Y5, Y6
	VMOVDQA Y4, Y5
	VMOVDQA Y3, Y4
	VMOVDQA Y2, Y3
	VMOVDQA Y1, Y2
	VMOVDQA Y0, Y1
	VMOVDQA Y15, Y0
	ADD(const_lightVotes, lightAgainst)
	COMPLEMENT
	ADD(const_lightVotes, lightFor)

	VMOVDQA Y15, Y8
	STORE(0, Y0)
	STORE(1, Y1)
	STORE(2, Y2)
	STORE(3, Y3)
	STORE(4, Y4)
	STORE(5, Y5)
	STORE(6, Y6)
	STORE(7, Y7)
	VMOVDQU Y8, tally_reached(DI)
	ADDQ    $32, SI
	ADDQ    $32, DI
	DECQ    R12
	JNZ     half
	VZEROUPPER
	RET

// SUM leaves the total of the lanes of Y0 and Y1 in AX.
#define SUM \
	VPADDD       Y1, Y0, Y0;    \
	VEXTRACTI128 $1, Y0, X1;    \
	VPADDD       X1, X0, X0;    \
	VPSHUFD      $0x4e, X0, X1; \
	VPADDD       X1, X0, X0;    \
	VPSHUFD      $0xb1, X0, X1; \
	VPADDD       X1, X0, X0;    \
	VMOVD        X0, AX;        \
	VZEROUPPER

#define NIBBLES(i) \
	VPMOVZXBW (16*i)(SI), Y2;     \
	VPSRLW    $4, Y2, Y3;         \
	VPAND     Y4, Y2, Y2;         \
	VPMADDWD  (32*i)(BX), Y2, Y2; \
	VPMADDWD  (32*i)(DX), Y3, Y3; \
	VPADDD    Y2, Y0, Y0;         \
	VPADDD    Y3, Y1, Y1

// func dotNibblesAVX2(nibbles, next *byte, query *int16, n int) int32
TEXT ·dotNibblesAVX2(SB), NOSPLIT, $0-36
	MOVQ     nibbles+0(FP), SI
	MOVQ     next+8(FP), R8
	MOVQ     query+16(FP), BX
	MOVQ     n+24(FP), CX
	LEAQ     (BX)(CX*2), DX
	VPXOR    Y0, Y0, Y0
	VPXOR    Y1, Y1, Y1
	VPCMPEQW Y4, Y4, Y4
	VPSRLW   $12, Y4, Y4

line:
	PREFETCHT0 (R8)
	NIBBLES(0)
	NIBBLES(1)
	NIBBLES(2)
	NIBBLES(3)
	ADDQ $64, SI
	ADDQ $64, R8
	ADDQ $128, BX
	ADDQ $128, DX
	SUBQ $64, CX
	JG   line
	SUM
	MOVL AX, ret+32(FP)
	RET

#define BYTES(i, sum) \
	VPMOVZXBW (16*i)(SI), Y2;     \
	VPMADDWD  (32*i)(BX), Y2, Y2; \
	VPADDD    Y2, sum, sum

// func dotBytesAVX2(bytes, next *byte, query *int16, n int) int32
TEXT ·dotBytesAVX2(SB), NOSPLIT, $0-36
	MOVQ  bytes+0(FP), SI
	MOVQ  next+8(FP), R8
	MOVQ  query+16(FP), BX
	MOVQ  n+24(FP), CX
	VPXOR Y0, Y0, Y0
	VPXOR Y1, Y1, Y1

line:
	PREFETCHT0 (R8)
	BYTES(0, Y0)
	BYTES(1, Y1)
	BYTES(2, Y0)
	BYTES(3, Y1)
	ADDQ $64, SI
	ADDQ $64, R8
	ADDQ $128, BX
	SUBQ $64, CX
	JG   line
	SUM
	MOVL AX, ret+32(FP)
	RET
