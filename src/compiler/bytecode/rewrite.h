/* Brings a host's code into the form that proto.h describes, where one Instruction for each of the
 * host's is not enough. */
#ifndef GPUFUNC_COMPILER_BYTECODE_REWRITE_H
#define GPUFUNC_COMPILER_BYTECODE_REWRITE_H

#include "compiler/bytecode/proto.h"

/* Several Instructions that take the place of the one at `pc`. They run in order, unless one jumps
 * to its `target`, which counts from the first of them. */
typedef struct {
  int pc;
  VEC(Instruction) code;
  bool precedes; /* the one at `pc` stays, after them */
} Expansion;

typedef VEC(Expansion) Expansions;

/* The expansions are in order. */
void proto_expand(Arena *arena, Proto *proto, Expansions expansions);

/* For a host whose generic loops, and perhaps its numeric ones too, keep one register fewer before
 * their variables, moves the variables, and all the registers above them, up by one. */
void proto_widen_loops(Arena *arena, Proto *proto, bool numeric_too);

/* Raises unless every register that the code names has a place in a RegisterSet. */
void proto_check_registers(Arena *arena, const Proto *proto);

#endif
