/* Finds writes to a temporary copy, such as x:take(i):fill(0), which would never reach x. */
#ifndef GPUFUNC_COMPILER_BYTECODE_LOST_WRITES_H
#define GPUFUNC_COMPILER_BYTECODE_LOST_WRITES_H

#include "compiler/bytecode/proto.h"

typedef VEC(int) Lines;

/* Whether an array's method of this name writes to the array. */
bool method_writes(const char *name);

/* Returns the lines that write to the result of a method `take` or `compress`, or to a view of it,
 * within the same expression. The caller must still check that the receiver is a gpufunc array. */
Lines proto_find_lost_writes(Arena *arena, Proto *proto);

#endif
