/* The interface through which the compiler reads Lua values. The binding implements it and records
 * every read. The recorded reads are the guards, which decide whether a translation fits a later
 * call.
 *
 * Any of these functions may raise a Lua error, so the compiler keeps all its memory in an
 * arena. */
#ifndef GPUFUNC_COMPILER_INSPECTOR_H
#define GPUFUNC_COMPILER_INSPECTOR_H

#include "compiler/bytecode/proto.h"
#include "compiler/layout.h"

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
  CONCRETE_TRACKED, /* a float whose derivative is being taken; it has a handle and a word */
  CONCRETE_STRINGS, /* a column of strings */
  CONCRETE_USERDATA,
  CONCRETE_CDATA, /* one that has no stand-in */
  CONCRETE_THREAD,
} ConcreteKind;

/* A word is a 64-bit number that can change from call to call without a new translation. The
 * binding passes an array of them, with these indices. */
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
  LIBRARY_ARRAY_METATABLE,
  LIBRARY_FUNCTION_METATABLE,
  LIBRARY_KERNEL_METATABLE,
  LIBRARY_EINSUM,
  LIBRARY_INDEXING,
  LIBRARY_UTILITIES,
  LIBRARY_STAND_INS,
  LIBRARY_GRAD,
  LIBRARY_LUAJIT,
  LIBRARY_COUNT,
} Library;

typedef struct {
  ConcreteKind kind;
  /* For CONCRETE_TABLE and later kinds, the handle numbers the distinct objects in the order in
   * which they were first read. */
  uint32_t handle;
  uint64_t identity; /* the same after `restart`, unlike the handle */
  Scalar number;
  /* The index of the word that holds this number, or NO_WORD if it is a constant. For an array, the
   * first of the words that hold its layout. */
  int word;
  bool must_vary; /* see Known */
  Bytes bytes;    /* a string, or a C function's name, such as "math.sin" */
  /* An array's dtype. For a runtime function, DTYPE_F64 means that it asks for f64 precision. */
  DType dtype;
  int ndim;
  int spatial;           /* how many of the last axes take a grid's coordinates, or CUT_PART */
  const int64_t *layout; /* an array's current layout */
} Concrete;

typedef struct {
  Concrete key, value;
} ConcreteEntry;

typedef VEC(ConcreteEntry) ConcreteEntries;
typedef VEC(Concrete) ConcreteList;

/* A column is a Lua table that holds many values in struct-of-arrays form. The binding gathers it
 * again at every call, in one of these ways. */
typedef enum {
  GATHER_LIST,       /* the entries of a list, from key 0 or 1 */
  GATHER_ENTRIES,    /* the entries of all the tables in another column, concatenated */
  GATHER_FIELD,      /* one field of each table in another column */
  GATHER_METATABLES, /* the metatable of each table in another column */
} Gathering;

/* The keys of a column. A part that the column does not need is nil. Packed parts are userdata. */
typedef enum {
  COLUMN_COUNT = 1,
  COLUMN_TAGS,     /* packed i32: a ColumnTag for each value, unless they all have the same */
  COLUMN_INTEGERS, /* packed i64 */
  COLUMN_LOWEST_INTEGER,
  COLUMN_HIGHEST_INTEGER,
  COLUMN_FLOATS,      /* packed f64 */
  COLUMN_LEAST_FLOAT, /* the extreme magnitudes among the finite, nonzero floats */
  COLUMN_GREATEST_FLOAT,
  COLUMN_TABLES, /* the values as a list, if some are tables to gather from */
  COLUMN_OTHERS, /* a list of the distinct values of every other kind */
  COLUMN_HAS_NIL,
  COLUMN_STARTS, /* packed i32: the offset of each table's entries, and then the end */
  COLUMN_STARTS_AT_ZERO,
} ColumnPart;

typedef enum {
  COLUMN_TAG_NIL,
  COLUMN_TAG_INTEGER,
  COLUMN_TAG_FLOAT,
  COLUMN_TAG_TABLE,
  COLUMN_TAG_OTHER, /* plus the value's index in COLUMN_OTHERS, from 0 */
} ColumnTag;

/* What only whole programs ask. */
typedef enum {
  PROPERTY_DEVICE,         /* of an array: its Device's address, as a constant */
  PROPERTY_DEFAULT_DEVICE, /* likewise, of nothing */
  PROPERTY_STORAGE,        /* of an array: a word that is the same for its views */
  PROPERTY_OPTIONS,        /* of a runtime function: the bytes of a FunctionOptions */
  PROPERTY_LENGTH,         /* of a table, as a word */
  PROPERTY_SOURCE,         /* the function that the string `argument` stands for */
  /* For upvalue `argument` of a closure, the register of the running function that holds it, or
   * -1. */
  PROPERTY_REGISTER,
  PROPERTY_IS_SEEDED, /* whether gpu.seed has been called */
  PROPERTY_COUNT,
} Property;

typedef struct {
  uint8_t dtype, precision, math;
  bool is_kernel, is_gradient, limits_trips, is_cooperative;
  uint8_t padding;
} FunctionOptions;

/* The host's language, and what depends on how it was built. */
typedef struct {
  const Language *language;
  bool le_falls_back_to_lt;   /* for a missing __le */
  bool ignores_len_and_pairs; /* those metamethods, of a table */
  bool honours_ipairs;
} HostRules;

typedef struct Inspector Inspector;
struct Inspector {
  HostRules host;
  /* Forgets the recorded reads. Later results are allocated from `arena`. */
  void (*restart)(Inspector *inspector, Arena *arena);
  /* Root 0 is the function, and the operands follow. */
  Concrete (*root)(Inspector *inspector, int index);
  Concrete (*library)(Inspector *inspector, Library library);
  Concrete (*field)(Inspector *inspector, uint32_t table, const Concrete *key);
  Concrete (*metatable)(Inspector *inspector, uint32_t table);
  int64_t (*length)(Inspector *inspector, uint32_t table);
  /* Lists the entries in the order of `next`. Returns false if there are more than `limit`. */
  bool (*entries)(Inspector *inspector, uint32_t table, uint32_t limit, ConcreteEntries *entries);
  /* Returns the column, or nil if `source` cannot be gathered. */
  Concrete (*gather)(Inspector *inspector, Gathering how, uint32_t source, const Concrete *key);
  /* Returns true only if no array can be reached from the table. */
  bool (*is_plain_data)(Inspector *inspector, uint32_t table);
  /* These two record no guard. `weight` estimates how many values a list and its entries hold, and
   * `is_running` tells whether a function of this chunk is on the Lua call stack. */
  int64_t (*weight)(Inspector *inspector, uint32_t table);
  bool (*is_running)(Inspector *inspector, const char *chunk);
  /* Returns the closure's bytecode. Closures with the same code give the same pointer. */
  Bytes (*dump)(Inspector *inspector, uint32_t closure);
  Proto *(*proto)(Inspector *inspector, uint32_t closure); /* optional, in place of `dump` */
  /* Returns a number that identifies the upvalue's variable, which closures may share. */
  uint32_t (*variable)(Inspector *inspector, uint32_t closure, int upvalue);
  Concrete (*upvalue)(Inspector *inspector, uint32_t closure, int upvalue);
  Concrete (*unwrap)(Inspector *inspector, uint32_t wrapped);
  /* Returns the result of the object's __adapt metamethod, or the object if it has none. */
  Concrete (*adapt)(Inspector *inspector, uint32_t object);
  Concrete (*property)(Inspector *inspector, Property property, uint32_t object,
                       const Concrete *argument);
  /* Calls a pure standard function on constants. Returns NULL, or the message that it raised. */
  const char *(*call_pure)(Inspector *inspector, const char *name, ConcreteList args,
                           ConcreteList *results);
};

#endif
