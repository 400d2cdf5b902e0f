/* An array and its views share a Storage, which points to a Buffer. This indirection implements
 * copy on write: a write can give them all a new buffer, and leave the old one to the deferred
 * expressions that read it. An Array with no Storage is called blank. */
#ifndef GPUFUNC_RUNTIME_GRAPH_STORAGE_H
#define GPUFUNC_RUNTIME_GRAPH_STORAGE_H

#include "array/array.h"
#include "runtime/graph/graph.h"

struct Storage {
  size_t references;
  Buffer *buffer;
  uint64_t serial;   /* 0 until the tape of a gradient needs to know it again */
  uint64_t writes;   /* grows whenever the contents may change */
  struct Part *part; /* or NULL; the storage owns it */
};

static inline Buffer *array_buffer(const Array *array) {
  return array->storage->buffer;
}

/* Makes a blank array the row-major view of a buffer. This consumes the caller's reference to the
 * buffer, even if it fails. */
bool array_adopt(Array *array, Buffer *buffer, const Shape *shape, Error *error);
/* The same for a copy of an array, which shares its buffer until either is written. */
bool array_can_lend(const Array *array);
bool array_borrow(Array *blank, const Array *array, Error *error);

void array_share(Array *blank, const Array *array);
void array_release(Array *array); /* makes it blank; accepts a blank array */

/* A finalizer can free an array after the binding has checked it, so the runtime checks again. */
bool array_check_live(const Array *array, Error *error);
/* Checks that the array is live, and is on `device`. */
bool array_check_on(const Array *array, const Device *device, Error *error);

#endif
