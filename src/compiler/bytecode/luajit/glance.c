/* Looks at single instructions of a function that LuaJIT is running, with 64-bit references. */
#include "compiler/bytecode/luajit/opcodes.h"
#include "compiler/bytecode/proto.h"

enum { FIRST_ARGUMENT = 2 }; /* the register after the callee links its frame */

static Glance store(int table, int key, int value, int upvalue) {
  return (Glance){DO_SET, NOWHERE, 0, table, key, value, upvalue};
}

static Glance call(int callee, int count) {
  return (Glance){DO_CALL, callee, count, .x = callee + FIRST_ARGUMENT};
}

/* LuaJIT orders only values of one type, so every comparison is listed. The builtins that are
 * bytecode check their arguments' types with instructions, which count as reads of a key. */
Glance luajit_glance(uint32_t word) {
  JitFields f = jit_fields(word);
  if (f.op <= BC_ISNEV) return (Glance){DO_COMPARE, .x = f.a, .y = f.d};
  switch (f.op) {
  case BC_ISEQN:
  case BC_ISNEN: return (Glance){DO_COMPARE, .x = f.a, .y = NOWHERE};
  case BC_ISTYPE:
  case BC_ISNUM: return (Glance){DO_GET, f.a, .y = f.a};
  case BC_TGETV: return (Glance){DO_GET, f.a, .x = f.b, .y = f.c};
  case BC_TSETV: return store(f.b, f.c, f.a, NOWHERE);
  case BC_TSETS:
  case BC_TSETB:
  case BC_TSETR: return store(f.b, NOWHERE, f.a, NOWHERE);
  case BC_GSET: return store(NOWHERE, NOWHERE, f.a, ENVIRONMENT);
  case BC_USETV: return (Glance){DO_SET_UPVALUE, NOWHERE, 0, NOWHERE, NOWHERE, f.d, f.a};
  case BC_TSETM: return (Glance){DO_SET_LIST, f.a - 1, .count = MANY};
  case BC_CALLM:
  case BC_CALLMT: return call(f.a, MANY);
  case BC_CALL: return call(f.a, f.c - 1);
  case BC_CALLT: return call(f.a, f.d - 1);
  case BC_FNEW: return (Glance){DO_CLOSURE, .a = f.a};
  case BC_FORI:
  case BC_JFORI: return (Glance){DO_NUMERIC_FOR, .a = f.a};
  default: return (Glance){.action = DO_NOTHING};
  }
}

/* Only a function's header has an opcode after BC_JMP. */
int luajit_position(const uint32_t *instruction) {
  int position = 0;
  while (jit_fields(instruction[-position - 1]).op <= BC_JMP) position++;
  return position;
}
