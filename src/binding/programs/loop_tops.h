/* Tells from a line hook's event whether a function is at the top of a loop's trip. Lua's API does
 * not give the instruction, so it is deduced from the line, the line before, and the number of
 * local variables. LuaJIT's traces skip events, so there the instruction itself is read. */
#ifndef GPUFUNC_BINDING_PROGRAMS_LOOP_TOPS_H
#define GPUFUNC_BINDING_PROGRAMS_LOOP_TOPS_H

#include "binding/lua_api.h"
#include "compiler/bytecode/proto.h"

#include <stdbool.h>
#include <stdint.h>

/* One way for a line event to happen, on a line that has a loop's top. */
typedef struct {
  int line, previous_line, locals;
  int pc, host_pc; /* the second only on LuaJIT */
  int loop;        /* as in a Request; 0 if the event is not at a loop's top */
  int counter;     /* the host's first register of a numeric for, or -1 */
  int registers;   /* the locals, and the `invented` ones among them that the host lacks */
  RegisterSet invented;
  /* How the loop's attempts have gone: see watch.c. */
  int64_t trips;
  int failures, rests;
} LoopTop;

typedef struct {
  lua_Debug *frame;
  int previous_line;           /* 0 if it is unknown */
  const uint32_t *instruction; /* from frame_instruction */
} LineEvent;

/* The function is on top of the stack. It pushes a value that keeps the result alive. Returns NULL
 * unless the place is certain. */
LoopTop *loop_top_find(lua_State *L, const LineEvent *line);

#endif
