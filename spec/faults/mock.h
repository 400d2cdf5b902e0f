/* What the mock drivers share. They keep memory and handles faithfully, and abort on a call that
 * breaks the vendor's rules, but their kernels do nothing. */
#ifndef GPUFUNC_SPEC_MOCK_H
#define GPUFUNC_SPEC_MOCK_H

#include "injection.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOCK_MEMORY = 1 << 30 };

#define MOCK_BINARY "a mock binary"

static inline void demand(bool condition, const char *rule) {
  if (condition) return;
  (void)fprintf(stderr, "a mock driver's rule was broken: %s\n", rule);
  abort();
}

static inline int setting(const char *variable, int otherwise) {
  const char *text = getenv(variable);
  return text ? (int)strtol(text, NULL, 10) : otherwise;
}

/* The planned error, or 0. */
static inline int planned(void) {
  return fault_strikes(FAULT_DRIVER) ? fault_plan.code : 0;
}

static inline void *handle_new(size_t size) {
  holdings.handles++;
  return calloc(1, size);
}

/* It is released even when the call is to report an error, since no caller could do better. */
static inline int handle_release(void *handle) {
  demand(handle != NULL, "only what exists is released");
  holdings.handles--;
  free(handle);
  return planned();
}

#endif
