/* Turns a fusion's steps into the interpreter's code. Errors are raised through the arena. */
#ifndef GPUFUNC_RUNTIME_INTERPRETER_ASSEMBLE_H
#define GPUFUNC_RUNTIME_INTERPRETER_ASSEMBLE_H

#include "runtime/launch/fusion.h"
#include "runtime/launch/native.h"

#include "runtime/interpreter/device/code.h"

/* A constant that is one of the fusion's words, which may change until the launch. */
typedef struct {
  uint32_t constant, word;
  bool is_narrow;
} LateConstant;

typedef struct {
  VEC(LaneCode) code;
  VEC(int64_t) constants;
  VEC(LateConstant) late;
  uint32_t registers, local_entries;
  bool has_swaps; /* compare-and-swap, with which one element may wait for another */
} Assembly;

/* Result i is stored at results[i]. */
Assembly assemble(Arena *arena, const Fusion *fusion, const Place *results);

/* Replaces the code's `count` values by as few registers as it can. `loops` has the first and the
 * last instruction of each step with loops. */
typedef struct {
  uint32_t first, last;
} CodeRange;

void assign_registers(Arena *arena, Assembly *assembly, uint32_t count, const CodeRange *loops,
                      uint32_t loop_count, bool keeps_last_result);

#endif
