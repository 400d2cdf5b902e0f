/* The process's worker threads. They start on first use, and again in a forked child. */
#ifndef GPUFUNC_OS_WORKERS_H
#define GPUFUNC_OS_WORKERS_H

#include "os/watch.h"

typedef void RangeFunction(const void *context, int64_t first, int64_t end);

/* Calls `function` on ranges that cover 0 .. count and start at multiples of `grain`, and returns
 * when all are done. The caller works too, and works alone if another thread is using the workers.
 * While it waits for them, it calls watch_check on `watch`, which may be NULL. */
void workers_run_watched(RangeFunction *function, const void *context, int64_t count, int64_t grain,
                         Watch *watch);

static inline void workers_run(RangeFunction *function, const void *context, int64_t count,
                               int64_t grain) {
  workers_run_watched(function, context, count, grain, NULL);
}

/* A memmove that is parallel for large sizes, since one core cannot use all of the memory's
 * bandwidth. */
void workers_copy(void *to, const void *from, size_t size);

/* Ends the workers that machine_processor_count no longer counts. */
void workers_shrink(void);

#endif
