/* A small expression must not keep a large buffer alive, nor make a write copy it. So it is
 * detached from the buffer: it gets a copy of the part that it reads, or else it is computed. */
#ifndef GPUFUNC_RUNTIME_GRAPH_DETACH_H
#define GPUFUNC_RUNTIME_GRAPH_DETACH_H

#include "runtime/graph/graph.h"

/* Whether detaching the readers of a buffer in memory costs less than copying it. */
bool readers_are_small(const Buffer *buffer);

/* Leaves the buffer with no readers. The caller holds a reference to it. */
bool detach_readers(Buffer *buffer, Error *error);

/* Frees the listed orphans whose readers are all small. It may launch, so no fusion may be under
 * way. An orphan whose readers cannot be detached, as for lack of memory, stays as it is. */
void detach_orphans(Context *context);

#endif
