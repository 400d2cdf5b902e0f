/* The device memory that reductions and scans keep from one launch to the next. */
#ifndef GPUFUNC_RUNTIME_MEMORY_WORKSPACE_H
#define GPUFUNC_RUNTIME_MEMORY_WORKSPACE_H

#include "runtime/context.h"

/* 32-bit counters that are 0. A kernel leaves them so. */
DeviceMemory *workspace_counters(Context *context, int64_t count, Error *error);

/* 64-bit words, none of which has `*epoch` in its high half. */
DeviceMemory *workspace_tagged_words(Context *context, int64_t count, int64_t *epoch, Error *error);

void workspace_destroy(Context *context);

#endif
