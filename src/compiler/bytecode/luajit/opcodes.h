/* The instructions of LuaJIT 2.1. */
#ifndef GPUFUNC_COMPILER_BYTECODE_LUAJIT_OPCODES_H
#define GPUFUNC_COMPILER_BYTECODE_LUAJIT_OPCODES_H

#include <stdint.h>

/* The last letters give the operands: V is a register, S a string, N a number, P nil or a boolean,
 * B a byte, and M all the values that the last instruction left. A dump has none of the forms that
 * the JIT patches in, which start with I or J. */
/* clang-format off */
typedef enum {
  BC_ISLT, BC_ISGE, BC_ISLE, BC_ISGT, BC_ISEQV, BC_ISNEV, BC_ISEQS, BC_ISNES, BC_ISEQN, BC_ISNEN,
  BC_ISEQP, BC_ISNEP, BC_ISTC, BC_ISFC, BC_IST, BC_ISF, BC_ISTYPE, BC_ISNUM, BC_MOV, BC_NOT, BC_UNM,
  BC_LEN, BC_ADDVN, BC_SUBVN, BC_MULVN, BC_DIVVN, BC_MODVN, BC_ADDNV, BC_SUBNV, BC_MULNV, BC_DIVNV,
  BC_MODNV, BC_ADDVV, BC_SUBVV, BC_MULVV, BC_DIVVV, BC_MODVV, BC_POW, BC_CAT, BC_KSTR, BC_KCDATA,
  BC_KSHORT, BC_KNUM, BC_KPRI, BC_KNIL, BC_UGET, BC_USETV, BC_USETS, BC_USETN, BC_USETP, BC_UCLO,
  BC_FNEW, BC_TNEW, BC_TDUP, BC_GGET, BC_GSET, BC_TGETV, BC_TGETS, BC_TGETB, BC_TGETR, BC_TSETV,
  BC_TSETS, BC_TSETB, BC_TSETM, BC_TSETR, BC_CALLM, BC_CALL, BC_CALLMT, BC_CALLT, BC_ITERC,
  BC_ITERN, BC_VARG, BC_ISNEXT, BC_RETM, BC_RET, BC_RET0, BC_RET1, BC_FORI, BC_JFORI, BC_FORL,
  BC_IFORL, BC_JFORL, BC_ITERL, BC_IITERL, BC_JITERL, BC_LOOP, BC_ILOOP, BC_JLOOP, BC_JMP,
} JitOpcode;
/* clang-format on */

/* An instruction has either `b` and `c`, or `d`. */
typedef struct {
  JitOpcode op;
  int a, b, c, d;
} JitFields;

static inline JitFields jit_fields(uint32_t word) {
  return (JitFields){(JitOpcode)(word & 0xFF), (int)(word >> 8 & 0xFF), (int)(word >> 24),
                     (int)(word >> 16 & 0xFF), (int)(word >> 16)};
}

#endif
