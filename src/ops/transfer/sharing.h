/* Arrays whose memory other code in the process also uses: ours that it was given, or its own. */
#ifndef GPUFUNC_OPS_TRANSFER_SHARING_H
#define GPUFUNC_OPS_TRANSFER_SHARING_H

#include "device/sharing.h"
#include "runtime/graph/storage.h"

typedef struct {
  void *data; /* the first element */
  DType dtype;
  int64_t ndim;
  const int64_t *shape, *strides; /* no strides for row-major */
  bool readonly;
  void (*release)(void *owner); /* optional */
  void *owner;
} ForeignMemory;

/* Only if it succeeds is the memory ever released. */
bool array_wrap(Array *blank, Context *context, const ForeignMemory *memory, Error *error);

/* Computes the array, and keeps its memory in one place from now on. `data` is NULL if it is empty.
 */
bool array_pin(const Array *array, void **data, Error *error);

/* Keeps a pinned array's memory, whatever becomes of the array and of its runtime. */
typedef struct Share Share;
Share *share_take(const Array *array, Error *error);
void share_release(Share *share); /* from any thread */

#endif
