/* Strings, objects and the cells that hold their contents. Which of them exist is the same on every
 * path; what a cell holds is not. */
#ifndef GPUFUNC_COMPILER_EVAL_VALUES_OBJECTS_H
#define GPUFUNC_COMPILER_EVAL_VALUES_OBJECTS_H

#include "compiler/eval/values/state.h"
#include "compiler/inspector.h"

typedef struct {
  enum {
    KEY_INTEGER,
    KEY_FLOAT,
    KEY_VALUE,  /* any other Lua key: bits are its kind and id */
    KEY_HIDDEN, /* not a Lua key: a Hidden, or HIDDEN_COUNT plus a number */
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
  HIDDEN_SAMPLE, /* a value with every alternative that the entries may have */
  HIDDEN_COUNT,
  HIDDEN_PAIRS = 1 << 30, /* and on: see object_keys.c */
} Hidden;

/* The writes to a cell of a captured object or of an operand: see signature/lost_writes.c. */
typedef struct {
  const char *at, *from; /* the first one's position, and its chain of calls */
  const Fact *facts;     /* the branches that led there */
  uint64_t statement;    /* a hash of its line, or of the call that entered a library */
  bool is_private;       /* a library made it, in a call for a value */
  bool is_missing_local; /* it is to a global that was meant to be a local */
  /* The cell was read, and then given an element's number, or one computed from its old value. */
  bool accumulates_data, counts;
} CellWrite;

typedef struct {
  uint32_t owner; /* an object, or 0 for the stack and the evaluator's own cells */
  Key key;
  uint32_t position; /* in its owner's `order` */
  /* Of a captured object: */
  Value initial;
  bool was_observed;
  bool was_read_first, was_read_back; /* by the function: before any write, and after one */
  CellWrite *write;                   /* NULL until there is one */
} Cell;

/* The entries 0 to `capacity` of a table that is indexed by data. */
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
  uint32_t slots;   /* how many objects the memory can refer to */
  int64_t border;   /* where # starts to look */
  uint32_t holder;  /* the register that an open variable stands for */
  bool is_copy;     /* has been through a run-time recursion, which passes tables by value */
  bool holds_seeds; /* of a gradient: in memory, it would need a twin for each */
  Ids order;        /* its cells as `next` visits them */
  uint32_t ordered_count;
  uint32_t mark, references, partner, claimed; /* for align.c */
  bool is_operand;                             /* a record of elements */
  bool is_captured;
  /* Of a captured object. A variable is the closure's upvalue number `host->word`. */
  const Concrete *concrete;
  Ids listing; /* its cells in the host's order, once it is listed */
  bool is_listed, has_length, was_measured, has_written_integer, was_written_by_data;
  bool was_read_in_memory;
  uint32_t array_slot; /* 1 more than its place among the program's arrays, or 0 */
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
Value cell_value(Evaluator *ev, const State *state, uint32_t cell); /* absent without its owner */
Value cell_get(Evaluator *ev, uint32_t cell);
void cell_set(Evaluator *ev, uint32_t id, Value value);
Value field_get(Evaluator *ev, uint32_t object, Key key);
void field_set(Evaluator *ev, uint32_t object, Key key, Value value);

/* ---- capture.c: those that come from the host ---- */

Value capture(Evaluator *ev, Concrete concrete);
Value capture_initial(Evaluator *ev, uint32_t id);
void capture_entries(Evaluator *ev, uint32_t table); /* gives each of its entries a cell */
Proto *closure_proto(Evaluator *ev, uint32_t closure);
Value capture_root(Evaluator *ev, int index);
Value library(Evaluator *ev, Library which);
Value prelude(Evaluator *ev, const char *name);
bool concrete_of_constant(Evaluator *ev, Value value, Concrete *concrete);

#endif
