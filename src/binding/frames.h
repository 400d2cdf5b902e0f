/* What hooks need to know of a Lua frame, beyond the debug interface. Each host's folder has a
 * frames.c, and no other file reads the interpreter's own structures. */
#ifndef GPUFUNC_BINDING_FRAMES_H
#define GPUFUNC_BINDING_FRAMES_H

#include "binding/lua_api.h"

#include <stdint.h>

/* Returns the instruction that a count or line hook has interrupted. Only the hook itself may call
 * this. It returns NULL for a build of LuaJIT whose structures are not known. */
const uint32_t *frame_instruction(lua_State *L, const lua_Debug *event);

/* Whether a frame that had one of internal/compile.lua's wrappers is still in that call. */
bool frame_is_in_wrapper(lua_State *L, lua_Debug *frame);

#endif
