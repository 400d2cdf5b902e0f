/* Runs a fusion's steps in the IR's interpreter, in place of a compiled kernel. */
#ifndef GPUFUNC_RUNTIME_INTERPRETER_INTERPRET_H
#define GPUFUNC_RUNTIME_INTERPRETER_INTERPRET_H

#include "runtime/launch/fusion.h"

typedef struct {
  const Place *results; /* one for each of the kernel's */
  bool is_write;        /* see Dispatch */
  bool overwrites;      /* the results replace values, so the launch cannot be repeated */
  /* These are optional. On the CPU the space is run in pieces of `piece` positions. `prepare` and
   * `use` are called before and after each. The first may fail, with the fusion's error. */
  int64_t piece;
  bool (*prepare)(void *context, int64_t first);
  void (*use)(void *context, int64_t first, int64_t end);
  void *context;
} Interpretation;

typedef enum {
  NOT_INTERPRETED, /* the fusion is as it was, and should be compiled */
  INTERPRETED,
  INPUT_HAS_FAILED,
} Interpreted;

/* Interprets the fusion if tier.h says so, and then sets its outcome as fusion_launch does. The
 * space must have at least one axis. */
Interpreted fusion_interpret(Fusion *fusion, const Interpretation *how);

#endif
