/* Device memory that persists between launches, through which a kernel's blocks synchronise. */
#ifndef GPUFUNC_RUNTIME_MEMORY_WORKSPACE_H
#define GPUFUNC_RUNTIME_MEMORY_WORKSPACE_H

#include "runtime/context.h"

/* Returns 32-bit counters that are all 0. The kernel must leave them at 0. */
DeviceMemory *workspace_counters(Context *context, int64_t count, Error *error);

/* Returns 64-bit words, and a new `*epoch` that none of them has in its high half. A kernel tags
 * the words that it writes with the epoch, so they never need clearing. */
DeviceMemory *workspace_tagged_words(Context *context, int64_t count, int64_t *epoch, Error *error);

void workspace_destroy(Context *context);

#endif
