/* Faults on request. The product's objects are linked with --wrap, so that their calls to the C
 * library come here first; the mock drivers call in too. */
#ifndef GPUFUNC_SPEC_INJECTION_H
#define GPUFUNC_SPEC_INJECTION_H

#include <stdbool.h>
#include <stddef.h>

#define SHARED_WITH_MOCKS __attribute__((visibility("default")))

typedef enum {
  FAULT_NONE,
  FAULT_MALLOC,
  FAULT_LUA,     /* any growth of Lua's memory */
  FAULT_OBJECTS, /* each new Lua object, once, which makes Lua collect everything and ask again */
  FAULT_DEVICE,  /* an entry of DeviceFunctions */
  FAULT_DRIVER,  /* a function of a mock driver */
  FAULT_FILE,
  FAULT_KILL, /* the process is killed at a call about files, or half way through a write */
} FaultKind;

typedef struct {
  FaultKind kind;
  long first, last; /* the calls of that kind that fail, counted from 1 */
  long seen;
  int code;       /* what a driver returns, or errno */
  size_t lua_cap; /* on lua_bytes, or 0 */
  bool is_active;
} FaultPlan;

typedef struct {
  long blocks;  /* from malloc */
  long handles; /* device memory, events, programs and the like */
  long kernels;
  size_t lua_bytes;
} Holdings;

extern SHARED_WITH_MOCKS FaultPlan fault_plan;
extern SHARED_WITH_MOCKS Holdings holdings;

/* Counts a call, and says whether it is to fail. */
SHARED_WITH_MOCKS bool fault_strikes(FaultKind kind);

void *faulty_lua_allocator(void *unused, void *block, size_t old_size, size_t size);

#endif
