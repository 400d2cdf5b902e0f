#include "binding/frames.h"

#include "binding/errors.h"

#include <string.h>

/* The start of a lua_State, in a build with 64-bit references. */
typedef struct {
  const void *header[4];
  const uint64_t *base, *top;
  const void *unused[4];
  const char *c_frame; /* its two lowest bits are flags */
} ThreadStart;

/* The start of the interpreter's frame on the C stack. */
typedef struct {
  const void *unused;
  const uint32_t *next_on_arm64;
  const lua_State *thread;
  const uint32_t *next_on_x86;
} CFrameStart;

static const uint32_t *instruction_in(const CFrameStart *c_frame) {
#if defined(__x86_64__)
  return c_frame->next_on_x86 - 1;
#elif defined(__aarch64__)
  return c_frame->next_on_arm64 - 1;
#else
  return (void)c_frame, NULL;
#endif
}

/* Each structure is checked against what the API says, before a pointer in it is followed. */
const uint32_t *frame_instruction(lua_State *L, const lua_Debug *event) {
  (void)event;
  const ThreadStart *thread = (const ThreadStart *)L;
  uintptr_t used = (uintptr_t)thread->top - (uintptr_t)thread->base;
  if (used != (uintptr_t)lua_gettop(L) * sizeof *thread->top || !thread->c_frame) return NULL;
  const CFrameStart *c_frame =
      (const CFrameStart *)(thread->c_frame - (uintptr_t)thread->c_frame % 4);
  return c_frame->thread == L ? instruction_in(c_frame) : NULL;
}

/* A tail call leaves no mark on a frame, so here the wrapper keeps its own. */
bool frame_is_in_wrapper(lua_State *L, lua_Debug *frame) {
  return lua_getinfo(L, "S", frame) && !strcmp(frame->source, COMPILE_SOURCE);
}
