/* How the compiler sees Lua values. The binding supplies this, and records every read: the reads
 * are the guards that decide whether a translation fits a later call.
 *
 * Any of these may leave by a Lua error, so the compiler keeps everything in its arena. */
#ifndef GPUFUNC_COMPILER_HOST_H
#define GPUFUNC_COMPILER_HOST_H

#include "compiler/bytecode/proto.h"

typedef enum {
  HOST_NIL,
  HOST_BOOL,
  HOST_INTEGER,
  HOST_FLOAT,
  HOST_STRING,
  HOST_TABLE,
  HOST_CLOSURE, /* a Lua function */
  HOST_WRAPPED, /* a runtime function */
  HOST_NATIVE,  /* a C function */
  HOST_ARRAY,
  HOST_USERDATA,
  HOST_THREAD,
} HostKind;

/* The numbers that can change from call to call without a new translation are its words. */
enum {
  NO_WORD = -1,
  WORD_SEED,
  WORD_STREAM,
  WORD_SHAPE, /* the extents of the indices that the function is given */
  FIRST_FREE_WORD = WORD_SHAPE + MAX_DIMENSIONS,
};

typedef enum {
  LIBRARY_PRELUDE,
  LIBRARY_COMPLEX,
  LIBRARY_STRING_METATABLE,
  LIBRARY_LOADED, /* package.loaded */
  LIBRARY_COUNT,
} Library;

typedef struct {
  HostKind kind;
  /* From tables on: numbers the distinct objects, densely, in the order they were met. */
  uint32_t handle;
  uint64_t identity; /* the same after `restart`, unlike the handle */
  Scalar number;
  /* A number that may differ at the next call is this one of the call's words. An array's extents
   * and then its strides are the words from here on. */
  int word;
  Bytes bytes; /* a string, or a C function's name, such as "math.sin" */
  DType dtype; /* of an array; of a runtime function, DTYPE_F64 if that is its precision */
  int ndim;
  const int64_t *layout; /* those extents and strides, as they are now */
} HostValue;

typedef struct {
  HostValue key, value;
} HostEntry;

typedef VEC(HostEntry) HostEntries;
typedef VEC(HostValue) HostValues;

typedef struct Host Host;
struct Host {
  bool le_falls_back_to_lt; /* this Lua was built with 5.3's rule for a missing __le */
  void (*restart)(Host *host, Arena *arena); /* forgets the reads; results come from this arena */
  HostValue (*root)(Host *host, int index);  /* the function, then the operands */
  HostValue (*library)(Host *host, Library library);
  HostValue (*field)(Host *host, uint32_t table, const HostValue *key);
  HostValue (*metatable)(Host *host, uint32_t table);
  int64_t (*length)(Host *host, uint32_t table);
  /* In the order of `next`. Gives false if there are more than `limit`. */
  bool (*entries)(Host *host, uint32_t table, uint32_t limit, HostEntries *entries);
  /* Closures with the same code give the same pointer. */
  Bytes (*dump)(Host *host, uint32_t closure);
  /* Numbers the distinct variables, as `handle` does objects. */
  uint32_t (*variable)(Host *host, uint32_t closure, int upvalue);
  HostValue (*upvalue)(Host *host, uint32_t closure, int upvalue);
  HostValue (*unwrap)(Host *host, uint32_t wrapped);
  HostValue (*adapt)(Host *host, uint32_t object); /* what its __adapt gives, else itself */
  /* Calls a pure standard function on constants. Gives NULL, or the message that it raised. */
  const char *(*call_pure)(Host *host, const char *name, HostValues args, HostValues *results);
};

#endif
