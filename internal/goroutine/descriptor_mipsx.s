//go:build (mips || mipsle) && gc && !purego

#include "textflag.h"

// func descriptor() unsafe.Pointer
TEXT ·descriptor(SB), NOSPLIT, $0-4
	MOVW g, ret+0(FP)
	RET
