/* Detaches small expressions from large buffers, so that they neither keep a buffer alive nor make
 * a write copy it. A detached reader gets its own copy of the part that it reads, or is
 * computed. */
#ifndef GPUFUNC_RUNTIME_GRAPH_DETACH_H
#define GPUFUNC_RUNTIME_GRAPH_DETACH_H

#include "runtime/graph/graph.h"

/* Whether detaching the readers of a computed buffer costs less than copying the buffer. */
bool readers_are_small(const Buffer *buffer);

/* Detaches all the buffer's readers. The caller must hold a reference to the buffer. */
bool detach_readers(Buffer *buffer, Error *error);

/* Frees the listed orphans whose readers are all small. This may launch kernels, so it must not be
 * called during a fusion. If detaching fails, as for lack of memory, the orphan is kept. */
void detach_orphans(Context *context);

#endif
