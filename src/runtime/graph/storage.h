/* A buffer is a run of elements: in device memory, or still to be computed by a node. Expressions
 * hold buffers. Arrays hold a storage cell, which points to one, so that a write can give an array
 * and all its views a new buffer and leave the old one to the expressions that read it. */
#ifndef GPUFUNC_RUNTIME_GRAPH_STORAGE_H
#define GPUFUNC_RUNTIME_GRAPH_STORAGE_H

#include "array/array.h"
#include "runtime/runtime.h"

typedef struct Node Node;
typedef struct Operand Operand;
typedef struct Outcome Outcome;

typedef struct Buffer {
  size_t references;
  Context *context;
  DType dtype;
  uint32_t output; /* which of the producer's */
  int64_t count;
  PoolBlock block;  /* has no memory until buffer_allocate, nor if the count is 0 */
  Node *producer;   /* not NULL while it is deferred */
  Operand *readers; /* the nodes that will read it */
  Outcome *outcome; /* NULL unless computing it may have failed */
  uint64_t visit;   /* the last walk that measured it */
  /* Someone outside knows the address: the memory never moves, and no read of it is deferred. */
  bool pinned;
  bool is_orphan; /* only expressions hold it */
  /* If not NULL, the block is someone else's, and this is called in place of pooling it. */
  void (*give_back)(void *owner);
  void *owner;
  struct Buffer *next_orphan, **orphan_link; /* if it is on the context's list */
} Buffer;

struct Storage {
  size_t references;
  Buffer *buffer;
};

Buffer *buffer_new(Context *context, DType dtype, int64_t count, Error *error);
bool buffer_allocate(Buffer *buffer, Error *error); /* unless it has its memory already */
Buffer *buffer_new_allocated(Context *context, DType dtype, int64_t count, Error *error);
void buffer_release(Buffer *buffer); /* takes NULL too */

/* Releases the reference of the storage cell that pointed to it. */
void buffer_abandon(Buffer *buffer);

/* A new buffer with these elements of one that is not deferred, and with its outcome. */
Buffer *buffer_clone(const Buffer *buffer, Span span, Error *error);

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
