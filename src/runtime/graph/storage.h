/* An array holds a storage cell, which points to a buffer. So a write can give an array and all its
 * views a new buffer, and leave the old one to the deferred expressions that read it. */
#ifndef GPUFUNC_RUNTIME_GRAPH_STORAGE_H
#define GPUFUNC_RUNTIME_GRAPH_STORAGE_H

#include "array/array.h"
#include "runtime/graph/graph.h"

struct Storage {
  size_t references;
  Buffer *buffer;
};

static inline Buffer *array_buffer(const Array *array) {
  return array->storage->buffer;
}

/* Makes a blank array the row-major view of a buffer. It takes the reference, even if it fails. */
bool array_adopt(Array *array, Buffer *buffer, const Shape *shape, Error *error);
void array_share(Array *blank, const Array *array);
void array_release(Array *array); /* leaves it blank; harmless if it is */

/* Finalizers can free an array after its argument was checked, so the runtime asks again. */
bool array_check_live(const Array *array, Error *error);
bool array_check_on(const Array *array, const Device *device, Error *error); /* and live */

#endif
