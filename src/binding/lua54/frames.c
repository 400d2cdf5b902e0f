#include "binding/frames.h"

/* The start of a CallInfo, in Lua 5.4 and 5.5. */
typedef struct {
  const void *function, *top, *previous, *next;
  const uint32_t *next_instruction;
} CallInfoStart;

const uint32_t *frame_instruction(lua_State *L, const lua_Debug *event) {
  (void)L;
  return ((const CallInfoStart *)event->i_ci)->next_instruction - 1;
}

/* The wrapper hands its frame on by tail calls. Any other call reuses it only once those have
 * ended.
 */
bool frame_is_in_wrapper(lua_State *L, lua_Debug *frame) {
  return lua_getinfo(L, "t", frame) && frame->istailcall;
}
