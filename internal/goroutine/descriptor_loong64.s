//go:build gc && !purego

#include "textflag.h"

// func descriptor() unsafe.Pointer
TEXT ·descriptor(SB), NOSPLIT, $0-8
	MOVV g, ret+0(FP)
	RET
