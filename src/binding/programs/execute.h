/* Runs a whole function, or one of its loops, as a kernel, and hands its effects to Lua. */
#ifndef GPUFUNC_BINDING_PROGRAMS_EXECUTE_H
#define GPUFUNC_BINDING_PROGRAMS_EXECUTE_H

#include "binding/lua_api.h"

#include <stdbool.h>
#include <stdint.h>

enum { REASON_SIZE = 320 };

typedef struct {
  /* For one loop: the frame that is at the top of a trip, and 1 plus the loop's first instruction.
   */
  lua_Debug *frame;
  int loop;
  uint8_t family; /* see Request */

  enum {
    ATTEMPT_REFUSED, /* these two have changed nothing */
    ATTEMPT_FAILED,
    ATTEMPT_DONE,
  } ending;
  int64_t trips; /* that a loop had ended when it failed */
  char reason[REASON_SIZE];
  bool has_started; /* from here on, an error is not a reason to run plainly */
} Attempt;

/* Pops the function and `count` operands. If the attempt is done, it pushes the function's results
 * and returns their number. */
int attempt_program(lua_State *L, Attempt *attempt, int count);

#endif
