/* How the compiler sees Lua values. The binding supplies this, and records every read: the reads
 * are the guards that decide whether a translation fits a later call.
 *
 * Any of these may leave by a Lua error, so the compiler keeps everything in its arena. */
#ifndef GPUFUNC_COMPILER_INSPECTOR_H
#define GPUFUNC_COMPILER_INSPECTOR_H

#include "compiler/bytecode/proto.h"

typedef enum {
  CONCRETE_NIL,
  CONCRETE_BOOL,
  CONCRETE_INTEGER,
  CONCRETE_FLOAT,
  CONCRETE_STRING,
  CONCRETE_TABLE,
  CONCRETE_CLOSURE, /* a Lua function */
  CONCRETE_WRAPPED, /* a runtime function */
  CONCRETE_NATIVE,  /* a C function */
  CONCRETE_ARRAY,
  CONCRETE_USERDATA,
  CONCRETE_THREAD,
} ConcreteKind;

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
  ConcreteKind kind;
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
} Concrete;

typedef struct {
  Concrete key, value;
} ConcreteEntry;

typedef VEC(ConcreteEntry) ConcreteEntries;
typedef VEC(Concrete) ConcreteList;

/* A column is a Lua table that describes many values at once, and is made afresh at every call. */
typedef enum {
  GATHER_LIST,       /* the entries of a list, from key 0 or 1 */
  GATHER_ENTRIES,    /* those of all the rows of another column, end to end */
  GATHER_FIELD,      /* one field of each of those rows */
  GATHER_METATABLES, /* the metatable of each */
} Gathering;

/* A column's keys. A part that it does not need is nil. The packed ones are userdata. */
typedef enum {
  COLUMN_COUNT = 1,
  COLUMN_TAGS,     /* packed i32: a ColumnTag for each value, unless they all have the same */
  COLUMN_INTEGERS, /* packed i64 */
  COLUMN_LOWEST_INTEGER,
  COLUMN_HIGHEST_INTEGER,
  COLUMN_FLOATS,      /* packed f64 */
  COLUMN_LEAST_FLOAT, /* these two are magnitudes, of those that are finite and not 0 */
  COLUMN_GREATEST_FLOAT,
  COLUMN_TABLES, /* the values as a list, if some are tables that are gathered in their turn */
  COLUMN_OTHERS, /* a list of the distinct values of every other kind */
  COLUMN_HAS_NIL,
  COLUMN_STARTS, /* packed i32: where each row's entries start, and where the last one's end */
  COLUMN_STARTS_AT_ZERO,
} ColumnPart;

typedef enum {
  COLUMN_TAG_NIL,
  COLUMN_TAG_INTEGER,
  COLUMN_TAG_FLOAT,
  COLUMN_TAG_TABLE,
  COLUMN_TAG_OTHER, /* plus its place among the others, from 0 */
} ColumnTag;

typedef struct Inspector Inspector;
struct Inspector {
  bool le_falls_back_to_lt; /* this Lua was built with 5.3's rule for a missing __le */
  void (*restart)(Inspector *inspector,
                  Arena *arena); /* forgets the reads; results come from this arena */
  Concrete (*root)(Inspector *inspector, int index); /* the function, then the operands */
  Concrete (*library)(Inspector *inspector, Library library);
  Concrete (*field)(Inspector *inspector, uint32_t table, const Concrete *key);
  Concrete (*metatable)(Inspector *inspector, uint32_t table);
  int64_t (*length)(Inspector *inspector, uint32_t table);
  /* In the order of `next`. Gives false if there are more than `limit`. */
  bool (*entries)(Inspector *inspector, uint32_t table, uint32_t limit, ConcreteEntries *entries);
  Concrete (*gather)(Inspector *inspector, Gathering how, uint32_t source,
                     const Concrete *key);                     /* or nil */
  bool (*is_plain_data)(Inspector *inspector, uint32_t table); /* it is sure to lead to no array */
  /* These two leave no guard: about how many values a list and its rows hold, and whether a
   * function of this chunk is on the host's stack. */
  int64_t (*weight)(Inspector *inspector, uint32_t table);
  bool (*is_running)(Inspector *inspector, const char *chunk);
  /* Closures with the same code give the same pointer. */
  Bytes (*dump)(Inspector *inspector, uint32_t closure);
  /* Numbers the distinct variables, as `handle` does objects. */
  uint32_t (*variable)(Inspector *inspector, uint32_t closure, int upvalue);
  Concrete (*upvalue)(Inspector *inspector, uint32_t closure, int upvalue);
  Concrete (*unwrap)(Inspector *inspector, uint32_t wrapped);
  Concrete (*adapt)(Inspector *inspector,
                    uint32_t object); /* what its __adapt gives, else itself */
  /* Calls a pure standard function on constants. Gives NULL, or the message that it raised. */
  const char *(*call_pure)(Inspector *inspector, const char *name, ConcreteList args,
                           ConcreteList *results);
};

#endif
