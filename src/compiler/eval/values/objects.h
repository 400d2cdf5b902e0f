/* Interned strings, objects, and cells. A cell is a mutable location: a register, a variable or a
 * table's field. Ids are shared by all paths, while each path's State gives the cells' contents. */
#ifndef GPUFUNC_COMPILER_EVAL_VALUES_OBJECTS_H
#define GPUFUNC_COMPILER_EVAL_VALUES_OBJECTS_H

#include "compiler/eval/values/state.h"
#include "compiler/inspector.h"

typedef struct {
  enum {
    KEY_INTEGER,
    KEY_FLOAT,
    KEY_VALUE,  /* any other Lua key: bits are its kind and id */
    KEY_HIDDEN, /* the evaluator's own key: a Hidden, or HIDDEN_COUNT plus a number */
  } kind;
  int64_t bits;
} Key;

typedef VEC(Key) Keys;

static inline bool key_equal(Key a, Key b) {
  return a.kind == b.kind && a.bits == b.bits;
}

typedef enum {
  HIDDEN_HEADER, /* a table's metatable, or a variable's value; absent until the object exists */
  HIDDEN_TOP,    /* of a table in memory: entries from here on are nil */
  HIDDEN_BORDER, /* where # starts to look */
  HIDDEN_SAMPLE, /* a value that has every alternative that was stored in memory */
  HIDDEN_COUNT,
  HIDDEN_PAIRS = 1 << 30, /* this key and higher ones are for object_keys.c */
} Hidden;

/* A summary of the writes to a cell of a captured object or an operand: see
 * interface/lost_writes.c. */
typedef struct {
  const char *at, *from; /* the position of the first write, and its chain of calls */
  const Fact *facts;     /* the branches that led there */
  uint64_t statement;    /* a hash of its line and branches, or of a call into a library */
  bool is_private;       /* a library made the write, in a call whose result is used */
  bool is_missing_local; /* it writes a global that was meant to be a local */
  /* The cell was read before it was written. Then it was given a value that varies by element
   * (`accumulates_data`), or one computed from its old value (`counts`). */
  bool accumulates_data, counts;
} CellWrite;

typedef struct {
  uint32_t owner; /* an object, or 0 for the stack and the evaluator's own cells */
  Key key;
  uint32_t position; /* in its owner's `order` */
  /* These fields apply to the cells of captured objects. */
  Value initial;
  /* The generated code may depend on the initial value. */
  bool was_observed;
  bool was_read_first, was_read_back; /* the function read it before any write, and after one */
  CellWrite *write;                   /* NULL until there is one */
} Cell;

/* The three locals that hold keys 0 to `capacity` of a table with run-time keys. */
typedef struct {
  uint32_t capacity, tags, integers, floats;
} Memory;

typedef struct {
  ValueKind kind;
  uint32_t header; /* the cell of HIDDEN_HEADER */
  Ids cells;
  Proto *proto;
  uint64_t site;    /* where it was made; for a captured one, its identity */
  Memory memory;    /* if the capacity is not 0 */
  uint32_t slots;   /* how many objects the memory refers to: see tables/memory.c */
  int64_t border;   /* where # starts to look */
  uint32_t holder;  /* the register that an open variable stands for */
  bool is_copy;     /* it was passed by value through a run-time recursion */
  bool holds_seeds; /* it holds seeds, so memory would need a shadow for each of them */
  Ids order;        /* its cells as `next` visits them */
  uint32_t ordered_count;
  uint32_t mark, references, partner, claimed; /* for align.c */
  bool is_operand;                             /* it is a record of an operand's elements */
  bool is_captured;
  /* The rest apply to captured objects. For a variable, concrete->handle is a closure, and
   * concrete->word is the number of its upvalue. */
  const Concrete *concrete;
  Ids listing; /* its cells in the Lua table's own order, once `is_listed` is set */
  /* `was_measured` means that the code may depend on which keys the table has. */
  bool is_listed, has_length, was_measured, has_written_number_key, was_written_by_data;
  bool was_read_in_memory;
  /* This is 1 plus its index among the program's arrays, or 0. */
  uint32_t array_slot;
  uint32_t log; /* in a whole program, the number under which its writes are logged, or 0 */
} Object;

/* ---- objects.c ---- */

void objects_init(Evaluator *ev);
uint32_t string_intern(Evaluator *ev, Bytes bytes);
const char *string_text(const Evaluator *ev, Value string);
uint32_t object_new(Evaluator *ev, ValueKind kind);
bool object_exists(const Evaluator *ev, const State *state, uint32_t object);
void object_kill(Evaluator *ev, uint32_t object);
Key key_integer(int64_t number);
Key key_hidden(uint32_t hidden);
bool key_of(Evaluator *ev, Value constant, Key *key); /* false if it is not a constant */
Value key_value(Evaluator *ev, Key key);
uint32_t cell_new(Evaluator *ev, uint32_t owner, Key key);
uint32_t cell_find(const Evaluator *ev, uint32_t owner, Key key); /* or 0 */
uint32_t cell_for(Evaluator *ev, uint32_t owner, Key key);
uint32_t stack_cell(Evaluator *ev, uint32_t position);
void stack_clear(Evaluator *ev, uint32_t first, uint32_t end);
Value cell_value(Evaluator *ev, const State *state, uint32_t cell); /* absent if no owner */
Value cell_get(Evaluator *ev, uint32_t cell);
void cell_set(Evaluator *ev, uint32_t id, Value value);
Value field_get(Evaluator *ev, uint32_t object, Key key);
void field_set(Evaluator *ev, uint32_t object, Key key, Value value);

/* ---- capture.c: objects that exist in the Lua state ---- */

/* `capture` converts a concrete value, and capture_initial reads a cell's value from the Lua
 * state. */
Value capture(Evaluator *ev, Concrete concrete);
Value capture_initial(Evaluator *ev, uint32_t id);
void capture_entries(Evaluator *ev, uint32_t table); /* gives each of its entries a cell */
Proto *closure_proto(Evaluator *ev, uint32_t closure);
Value capture_root(Evaluator *ev, int index);
Value library(Evaluator *ev, Library which);
Value prelude(Evaluator *ev, const char *name);
/* The inverse of `capture`. Returns false unless the value is a constant or a captured object. */
bool concrete_of_constant(Evaluator *ev, Value value, Concrete *concrete);

#endif
