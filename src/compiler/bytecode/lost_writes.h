/* Finds the writes of a line that could lose data: see binding/array/lost_writes.h. */
#ifndef GPUFUNC_COMPILER_BYTECODE_LOST_WRITES_H
#define GPUFUNC_COMPILER_BYTECODE_LOST_WRITES_H

#include "compiler/bytecode/proto.h"

/* Whether an array's method of this name writes to the array. */
bool method_writes(const char *name);

/* The caller must still check that the values concerned are gpufunc arrays. */
typedef struct {
  /* It writes to the result of `take` or `compress`, or a view of it, within the same expression.
   */
  bool to_copy;
  bool to_possible_copy; /* likewise for `reshape`, and for x[key] unless the key is a constant */
  /* The temporaries that hold the values of a multiple assignment while an earlier store runs. */
  uint8_t pending[MAX_REGISTERS];
  int pending_count;
} LineWrites;

/* The pending registers have the numbers of the host's frame, or else those of the Proto. */
LineWrites proto_line_writes(Arena *arena, Proto *proto, int line, bool in_host_frame);

#endif
