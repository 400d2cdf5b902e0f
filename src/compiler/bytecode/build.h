/* Short ways for a decoder to write an Instruction. */
#ifndef GPUFUNC_COMPILER_BYTECODE_BUILD_H
#define GPUFUNC_COMPILER_BYTECODE_BUILD_H

#include "compiler/bytecode/proto.h"

static inline Instruction with(Action action, int a, Source x, Source y) {
  return (Instruction){.action = action, .a = a, .x = x, .y = y, .target = NOWHERE};
}

static inline Instruction with_one(Action action, int a, Source x) {
  return with(action, a, x, (Source){0});
}

static inline Instruction with_range(Action action, int a, int count, int wanted) {
  return (Instruction){
      .action = action, .a = a, .count = count, .wanted = wanted, .target = NOWHERE};
}

static inline Instruction store(Source table, Source key, Source value) {
  return (Instruction){.action = DO_SET, .x = table, .y = key, .z = value, .target = NOWHERE};
}

static inline Instruction operation(Event event, int a, Source x, Source y) {
  Instruction result = with(DO_ARITHMETIC, a, x, y);
  result.event = event;
  return result;
}

static inline Instruction with_offset(Instruction instruction, int offset) {
  instruction.offset = offset;
  return instruction;
}

static inline Instruction going_to(Instruction instruction, int next) {
  instruction.next = next;
  return instruction;
}

#endif
