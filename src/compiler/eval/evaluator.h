/* The partial evaluator runs a Lua function with everything known but the element. What depends on
 * the element becomes IR; tables, closures and calls leave no trace.
 *
 * It follows one path at a time. A branch on a run-time value forks the path, and a Join merges
 * paths again. A path that raises is dead: operations on it do nothing and give nil. */
#ifndef GPUFUNC_COMPILER_EVAL_EVALUATOR_H
#define GPUFUNC_COMPILER_EVAL_EVALUATOR_H

#include "compiler/elementwise.h"
#include "compiler/eval/state.h"
#include "compiler/passes/passes.h"
#include "compiler/translate.h"

/* The limits that docs/language.md states. */
enum {
  MAX_NESTING = 200,       /* of calls and loops */
  MAX_STEPS = 8000000,     /* instructions and table entries looked at, in one attempt */
  MAX_IR_VALUES = 3000000, /* dead ends included */
  MAX_TABLE_ENTRIES = 1 << 20,
  MAX_ALTERNATIVES = 512,
  MAX_VALUE_LIST = 4096, /* arguments or results */
  MAX_STRING = 1 << 20,
  MAX_RECORD_DEPTH = 16,
  MAX_RUN_TIME_DEPTH = 256,
  TABLE_GROWTH = 256,         /* entries that a table written by data always has room for */
  ROOMY_TABLE_GROWTH = 1024,  /* and if the element then needs no more than ROOMY_LOCAL_BYTES */
  MAX_TABLE_IN_MEMORY = 4096, /* at most, when constants show that it needs more */
  HEAP_ENTRIES = 2048,        /* of all boxed tables together */
  MOST_UNPACKED_BY_DATA = 32,
  MAX_GROWING_TRIPS = 64, /* of a loop that runs by data and keeps the closures it makes */
  ROOMY_LOCAL_BYTES = 64 << 10,
  MAX_LOCAL_BYTES = 128 << 10,
  MAX_SCRATCH_BYTES = 1 << 30,
};

/* A hash table of indices into some list, which holds the keys. */
typedef struct {
  uint64_t *entries;
  uint32_t count, capacity;
} Index;

/* ---- Objects, and the cells that hold their contents (heap.c) ---- */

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

typedef enum {
  HIDDEN_HEADER, /* a table's metatable, or a variable's value; absent until the object exists */
  HIDDEN_TOP,    /* of a table in memory: entries from here on are nil */
  HIDDEN_BORDER, /* where # starts to look */
  HIDDEN_SAMPLE, /* a value with every alternative that the entries may have */
  HIDDEN_COUNT,
  HIDDEN_PAIRS = 1 << 30, /* and on: see object_keys.c */
} Hidden;

typedef struct {
  uint32_t owner; /* an object, or 0 for the stack and the evaluator's own cells */
  Key key;
  uint32_t position; /* in its owner's `order` */
  /* Of a captured object: */
  Value initial;
  bool was_observed;
  const char *written_at, *written_from; /* a position and its chain of calls, or NULL */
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
  bool is_captured;
  /* Of a captured object. A variable is the closure's upvalue number `host->word`. */
  const HostValue *host;
  Ids listing; /* its cells in the host's order, once it is listed */
  bool is_listed, has_length, was_measured, has_written_integer, was_written_by_data;
  uint32_t array_slot; /* 1 more than its place among the program's arrays, or 0 */
} Object;

/* ---- Paths (path.c, merge.c, header.c, align.c) ---- */

typedef struct {
  State state;
  uint32_t block;
  bool alive;
} Path;

/* The objects made since some point. A merge may rename these, and no others, so values that were
 * in hand before that point stay right. */
typedef struct {
  uint32_t first_object;
  State base;
} Scope;

typedef struct {
  Path path;
  Values results;
} Edge;

typedef struct {
  Scope scope;
  VEC(Edge) edges;
} Join;

typedef struct {
  uint32_t cell;
  Form form;
  /* Captured cells whose flags have always gone together share a parameter for them: see header.c.
   */
  uint64_t bond;
  uint32_t bonded_cases; /* how many the form had then; 0 for no bond */
  bool is_negated;
} HeaderCell;

/* A block that paths come back to. It grows, pass by pass, until it can stand for all of them. */
typedef struct {
  VEC(HeaderCell) cells;
  Index index;
  Scope scope;
  State state;
  uint32_t block;
  bool grew;
  bool gained_identity; /* it grew by a table, closure or string, which could go on for ever */
} Header;

/* ---- Calls (call.c, interpret.c, loop.c, recursion.c) ---- */

typedef struct {
  int pc;
  Join join;
} Pending;

typedef VEC(Pending) PendingList;
typedef struct Loop Loop;
typedef struct Subroutine Subroutine;

/* Where a run-time recursive call goes on. */
typedef struct {
  const Subroutine *subroutine;
  uint32_t block;
} Continuation;

typedef struct Frame Frame;
struct Frame {
  Frame *caller;
  Proto *proto;
  uint32_t closure;
  int pc;
  uint32_t base; /* where its registers start on the stack; its varargs lie just below */
  int vararg_count;
  uint64_t site; /* a hash of the chain of calls */
  uint64_t first_step;
  PendingList pending; /* paths that wait at a label */
  Join returns;
  int wanted;
  bool is_tail;        /* its caller returns whatever it does */
  uint32_t *variables; /* for each register, the latest variable that stood for it */
  Subroutine *subroutine;
};

/* What an attempt learns for the next, by site. */
typedef enum {
  ADVICE_MEMORY,     /* this table needs memory for so many entries */
  ADVICE_BOX,        /* this constructor's tables live in the heap, in this family */
  ADVICE_LAYOUT,     /* of the family whose number stands for the site */
  ADVICE_SUBROUTINE, /* this function recurses by data */
  ADVICE_ROLL,       /* this loop is too long to unroll */
  ADVICE_UNROLL,     /* this loop cannot be rolled: an Insistence */
} AdviceKind;

typedef enum { UNROLL_IF_SMALL, UNROLL_IF_COUNTED, UNROLL_TO_LIMIT } Insistence;

typedef struct {
  uint64_t site;
  AdviceKind kind;
  uint32_t amount;
} Advice;

/* What outlives an attempt. */
typedef struct {
  VEC(Advice) advice;
  bool advised;  /* since the attempt began, in a way that calls for another */
  bool is_final; /* the refusal is one that no other attempt can avoid */
  /* Captured numbers are taken as constants wherever they decide anything, and whatever can be
   * unrolled is: the way to get round a refusal. */
  bool insists;
  bool
      has_long_recursion; /* one that constants end: inlining it is better than boxing its tables */
  bool is_frugal;         /* tables get TABLE_GROWTH */
  IrType width;
  bool width_is_fixed;
} Plan;

typedef struct {
  Scalar now;
  bool must_vary; /* comes from an array's shape, which never causes a compile by choice */
} Known;

typedef struct {
  uint32_t slot;
  uint64_t hash;
  uint32_t first, count;
} Lookup;

typedef struct {
  ProgramArray array;
  ArraySource source;
} UsedArray;

struct Evaluator {
  Arena *arena;
  Host *host;
  const Request *request;
  Plan *plan;
  IrFunction *ir;
  IrType width;

  State state; /* the current path, with ir->current */
  bool alive;
  Frame *frame;
  Loop *loop; /* the innermost, in any frame */
  uint32_t stack_top;
  int nesting;
  int differentiating; /* how many of the calls are for their gradients */
  uint64_t steps, list_accesses;

  VEC(Object *) objects;
  VEC(Cell) cells;
  Index cell_index;
  Ids stack_cells, objects_by_handle, objects_by_variable;
  VEC(Bytes) strings;
  Index string_index;
  VEC(Alternatives) unions;
  VEC(Ids) sets;
  VEC(Proto *) protos;
  VEC(Bytes) dumps;
  uint32_t mark;

  VEC(Known) words, known;
  Assumptions pins, bounds; /* only the pins are undone with the code that made them */
  VEC(Lookup) lookups;
  VEC(Memory) spares;
  ValueList roots;
  VEC(UsedArray) arrays;
  VEC(Continuation) continuations;
  Value libraries[LIBRARY_COUNT];
  uint32_t draw_cell, trip_cell;      /* how many of each the element has made */
  uint32_t depth_local, return_local; /* of run-time recursion; equal until there is some */
  struct Heap *heap;                  /* NULL unless some table is boxed */
  bool draws, relies_on_identity, has_narrow_array, has_object_keys;
  uint32_t last_failure;
  struct Neighbourhood *neighbourhood; /* of a stencil */
};

static inline Object *object_at(const Evaluator *ev, uint32_t id) {
  return ev->objects.items[id];
}

static inline Cell *cell_at(const Evaluator *ev, uint32_t id) {
  return &ev->cells.items[id];
}

/* ---- index.c ---- */

/* Visits the items that were added with this hash, and maybe others; 0 ends. Start *probe at 0. */
uint32_t index_next(const Index *index, uint64_t hash, uint32_t *probe);
void index_add(Arena *arena, Index *index, uint64_t hash, uint32_t item);

/* ---- report.c: positions, refusals, run-time errors and advice ---- */

_Noreturn void refuse(Evaluator *ev, const char *format, ...) PRINTF_LIKE(2, 3);
_Noreturn void refuse_for_good(Evaluator *ev, const char *format, ...) PRINTF_LIKE(2, 3);
_Noreturn void start_again(Evaluator *ev);

/* For what no attempt can translate. If data decides whether it is reached, as it does a warning's
 * `print`, this only fails the elements that get there. */
void refuse_if_reached(Evaluator *ev, const char *format, ...) PRINTF_LIKE(2, 3);
Value fail(Evaluator *ev, const char *format, ...)
    PRINTF_LIKE(2, 3); /* kills the path; gives nil */
void fail_at_level(Evaluator *ev, int level, const char *message);
void fail_unless(Evaluator *ev, IrRef condition, const char *format, ...) PRINTF_LIKE(3, 4);
const char *position(Evaluator *ev, int level); /* "chunk:line" of the user's code */
const char *chain_of_calls(Evaluator *ev);
const char *culprit(Evaluator *ev, int operand); /* " (local 'x')" or "" */
uint64_t current_site(const Evaluator *ev);
void spend(Evaluator *ev, uint64_t steps);
void count_trip(Evaluator *ev); /* of a loop, or a recursive call: fails past max_trips */
void nest(Evaluator *ev);       /* undone by ev->nesting-- */
uint32_t advice_for(const Evaluator *ev, AdviceKind kind, uint64_t site);
void advise(Evaluator *ev, AdviceKind kind, uint64_t site, uint32_t amount);

/* ---- uniform.c: numbers that are the same for every element ---- */

IrRef word_value(Evaluator *ev, int word, IrType type, Known known);
Known known_now(Evaluator *ev, IrRef uniform);

/* These give a constant, and assume that it stays; or else the value itself. `pin` does it for any
 * uniform value; `pin_by_choice` not for one that has changed before, unless the plan insists. */
IrRef pin(Evaluator *ev, IrRef ref);
IrRef pin_by_choice(Evaluator *ev, IrRef ref);
IrRef pin_if_insisting(Evaluator *ev, IrRef ref);
Value pin_number(Evaluator *ev, Value value, IrRef (*how)(Evaluator *ev, IrRef ref));

/* Narrows the range of a uniform integer or bool, if it lies there now and has not strayed. */
bool assume_within(Evaluator *ev, IrRef ref, IrRange range);

/* ---- path.c ---- */

/* A condition without its negations. A constant has the root 0, which is false. */
typedef struct {
  IrRef root;
  bool is_negated;
} Flag;

Flag flag_of(const Evaluator *ev, IrRef condition);
IrRef decide(Evaluator *ev, IrRef condition); /* a constant, if the path or the plan settles it */
bool is_true(const Evaluator *ev, IrRef ref);
bool is_false(const Evaluator *ev, IrRef ref);

/* Goes on where the condition holds, and returns the path where it does not. Either may be dead. */
Path path_fork(Evaluator *ev, IrRef condition);
Path path_leave(Evaluator *ev);
void path_resume(Evaluator *ev, Path path);
void path_branch_off(Evaluator *ev, Path *path); /* resumes it, cutting off any earlier try */

Scope scope_here(Evaluator *ev);
Join join_here(Evaluator *ev);
void join_add(Evaluator *ev, Join *join, Values results); /* the current path ends there */
void join_add_one(Evaluator *ev, Join *join, Value result);
Values join_finish(Evaluator *ev, Join *join);
Value join_finish_one(Evaluator *ev, Join *join);

/* Values wait on the stack while paths merge: their count, and then `room` of them. */
void values_park(Evaluator *ev, uint32_t position, Values values, int room);
Values values_unpark(Evaluator *ev, uint32_t position, int least, int room);

/* Takes a value apart, one path for each case:
 *
 *   Cases cases = cases_of(ev, value);
 *   while (cases_next(ev, &cases, &value)) join_add_one(ev, &cases.join, ...);
 *   return join_finish_one(ev, &cases.join); */
typedef struct {
  Join join;
  Alternatives list;
  uint32_t next;
  Path rest;
} Cases;

Cases cases_of(Evaluator *ev, Value value); /* the alternatives of a union */
Cases cases_of_constants(Evaluator *ev,
                         Value value); /* the same, with bools and picks taken apart */
Cases cases_by_kind(Evaluator *ev, Value value, Kinds kinds); /* those kinds, and the rest */
Cases cases_of_integer(Evaluator *ev, IrRef integer, int64_t low, int64_t high);
bool cases_next(Evaluator *ev, Cases *cases, Value *value);

/* ---- merge.c ---- */

void merge_paths(Evaluator *ev, const Scope *scope, Path other); /* into the current path */
bool cell_exists(const Evaluator *ev, const State *state, uint32_t cell); /* as its owner does */
Ids cells_that_differ(Evaluator *ev, const State *a, const State *b);

/* ---- header.c ---- */

void header_vary(Evaluator *ev, Header *header, uint32_t cell); /* which holds a number */
void header_widen(Evaluator *ev, Header *header); /* to cover the current path in its cells */
void header_open(Evaluator *ev, Header *header, State base);
void header_meet(Evaluator *ev, Header *header); /* to cover all of the current path */
void header_jump(Evaluator *ev, Header *header); /* meaningless if the header grew */
void header_enter(Evaluator *ev, const Header *header);

/* ---- align.c ---- */

bool is_young(const Evaluator *ev, const Scope *scope, uint32_t object);
bool refers_to_young(Evaluator *ev, const Scope *scope, Value value);

/* Kills the scope's unreachable objects on the current path, and renames the others after those in
 * the same places of `model`, if there is one. Returns the living. */
Ids align_objects(Evaluator *ev, const Scope *scope, const State *model);

/* Makes a new object for each in `objects` of state `from`, and copies `cells` to the current path
 * with the new in place of the old. */
void clone_objects(Evaluator *ev, const State *from, Ids objects, Ids cells, bool are_copies);

/* ---- heap.c ---- */

void heap_init(Evaluator *ev);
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

/* ---- capture.c ---- */

Value capture(Evaluator *ev, HostValue host);
Value capture_initial(Evaluator *ev, uint32_t id);
void capture_entries(Evaluator *ev, uint32_t table); /* gives each of its entries a cell */
Proto *closure_proto(Evaluator *ev, uint32_t closure);
Value capture_root(Evaluator *ev, int index);
Value library(Evaluator *ev, Library which);
Value prelude(Evaluator *ev, const char *name);
bool constant_to_host(Evaluator *ev, Value value, HostValue *host);

/* ---- number.c ---- */

static inline IrRef float_constant(Evaluator *ev, double number) {
  return ir_float(ev->ir, ev->width, number);
}

static inline int float_precision(const Evaluator *ev) { /* in bits */
  return ev->width == TYPE_F32 ? 24 : 53;
}

Value number_arithmetic(Evaluator *ev, Event event, Value a, Value b);
IrRef number_compare(Evaluator *ev, Event event, Value a, Value b);
Value number_divide(Evaluator *ev, IrOp op, Value a, Value b, const char *if_zero);
Value number_negate(Evaluator *ev, IrOp op, Value a); /* IR_NEG or IR_ABS */
Value number_round(Evaluator *ev, IrOp op, Value a);  /* as math.floor does */
IrRef number_to_integer(Evaluator *ev, Value a);      /* fails if it has no such value */
Value number_either(Evaluator *ev, IrRef is_integer, IrRef integer, IrRef otherwise);
IrRef number_scale(Evaluator *ev, IrRef x, IrRef exponent); /* by that power of two */

/* ---- operator.c: Lua's operators on any values, with their metamethods ---- */

Value metatable_of(Evaluator *ev, Value value); /* of a table; nil for anything else */
Value metamethod(Evaluator *ev, Value value, const char *name);
Value operate(Evaluator *ev, Event event, Value a, Value b);
IrRef compare(Evaluator *ev, Event event, Value a, Value b);
IrRef raw_equal(Evaluator *ev, Value a, Value b);
Value binary_metamethod(Evaluator *ev, Value a, Value b, const char *name);
void refuse_foreign(Evaluator *ev, Value value, const char *use); /* if only the host could do it */

/* ---- access.c ---- */

Value length_of(Evaluator *ev, Value value);
Value index_get(Evaluator *ev, Value object, Value key);
void index_set(Evaluator *ev, Value object, Value key, Value value);

/* ---- text.c ---- */

Value concatenate(Evaluator *ev, Value a, Value b);
Value to_text(Evaluator *ev, Value value);
Values call_pure(Evaluator *ev, const char *name, Values args);
Value to_number(Evaluator *ev, Value value); /* or nil */

/* ---- numeral.c ---- */

Value numeral_write(Evaluator *ev, Value format, Value number); /* a V_TEXT, for any format */
Value numeral_read(Evaluator *ev, Value text); /* refuses a V_TEXT that has not kept its number */

/* ---- table.c: raw access. `table` may be any mix of tables. ---- */

Value table_new(Evaluator *ev);
Value table_get(Evaluator *ev, Value table, Value key);
Value table_field(Evaluator *ev, Value table, const char *name);
Value table_get_key(Evaluator *ev, Value table, Key key);
void table_set(Evaluator *ev, Value table, Value key, Value value);
void table_set_key(Evaluator *ev, uint32_t table, Key key, Value value);
Value table_length(Evaluator *ev, Value table);

/* A bound on the length, past which this fails. It refuses if it knows none and `if_unknown` is 0.
 */
int64_t table_longest(Evaluator *ev, Value table, IrRef length, int64_t if_unknown);

/* ---- iterate.c ---- */

Ids table_order(Evaluator *ev, uint32_t table); /* the cells that may hold its entries */
Values table_next(Evaluator *ev, Value table, Value key);
void next_among(Evaluator *ev, Join *join, Pairs pairs, Value key); /* ends the path in the join */

/* ---- object_keys.c ---- */

bool is_made_by_function(const Evaluator *ev, Value value); /* a table or a closure */
Pairs object_keyed_pairs(Evaluator *ev, uint32_t table);
Value object_key_get(Evaluator *ev, uint32_t table, Value key);
void object_key_set(Evaluator *ev, uint32_t table, Value key, Value value);

/* ---- boxed.c: as many tables as data decides. Here `table` is a V_BOXED. ---- */

void boxed_begin_element(Evaluator *ev);
void boxed_meet(Evaluator *ev, Value a, Value b); /* notes that they share a place */
void boxed_check_layouts(Evaluator *ev);          /* starts again unless they were as planned */
bool boxed_advise_piles(Evaluator *ev, const Header *header); /* of like tables that it holds */
_Noreturn void box_or_refuse(Evaluator *ev, uint32_t object, const char *what);

Value table_construct(Evaluator *ev); /* table_new, unless the plan boxes this site */
Value boxed_get_key(Evaluator *ev, Value table, Key key);
Value boxed_get_number(Evaluator *ev, Value table, Value key);
void boxed_set_field(Evaluator *ev, Value table, Key key, Value value);
void boxed_set_number(Evaluator *ev, Value table, Value key, Value value);
IrRef boxed_length(Evaluator *ev, Value table);
int64_t boxed_usual_length(const Evaluator *ev, Value table);
Values boxed_next(Evaluator *ev, Value table, Value key);
Value unbox(Evaluator *ev, Value value); /* any value; a boxed table becomes a plain copy */

/* ---- lookup.c: reading by a run-time key ---- */

Ids tables_of(Evaluator *ev, Value table);                         /* a V_TABLE or a V_PICK */
Value pick_among(Evaluator *ev, Value table, const Value *values); /* one for each of those */
Value lookup_number(Evaluator *ev, Value table, Value key);

/* ---- memory.c: tables in the element's own memory ---- */

_Noreturn void memory_request(Evaluator *ev, uint32_t table, int64_t largest_key);
void memory_attach(Evaluator *ev, uint32_t table);
Value memory_get(Evaluator *ev, uint32_t table, IrRef key);
void memory_set(Evaluator *ev, uint32_t table, IrRef key, Value value);
IrRef memory_length(Evaluator *ev, uint32_t table);
IrRef memory_top(Evaluator *ev, uint32_t table);
bool memory_holds(const Object *table, Key key);
Memory memory_new(Evaluator *ev, uint32_t capacity);
void memory_copy(Evaluator *ev, Memory to, Memory from, IrRef top);

/* ---- device_array.c: captured arrays, and elements of any dtype ---- */

void note_width(Evaluator *ev, DType dtype);
Value element_value(Evaluator *ev, DType dtype, IrRef real, IrRef imaginary);
bool is_complex(Evaluator *ev, Value value);
void element_cast(Evaluator *ev, DType dtype, Value value, IrRef parts[2]);
Value array_next(Evaluator *ev, Value array, Value index); /* or nil, past the end */
Value array_length(Evaluator *ev, Value array);
Value array_get(Evaluator *ev, Value array, Value key);
Value array_element(Evaluator *ev, Value array, Values indices);
Value array_element_inside(Evaluator *ev, Value array, const IrRef *indices); /* unchecked */
bool is_proven_inside(Evaluator *ev, IrRef index, IrRef extent); /* by the call's own sizes */
IrRef launch_index(Evaluator *ev, int axis);                     /* from 1 */
IrRef launch_extent(Evaluator *ev, int axis);
void array_set(Evaluator *ev, Value array, Values indices, Value value);
Value array_atomic(Evaluator *ev, IrOp op, Value array, Values args);

/* ---- call.c, interpret.c, loop.c, recursion.c ---- */

/* `wanted` is a number of results, or MANY. */
Values call(Evaluator *ev, Value callee, Values args, int wanted, bool is_tail);
Value call_one(Evaluator *ev, Value callee, Values args);
Values call_inline(Evaluator *ev, uint32_t closure, Values args, int wanted, Subroutine *subroutine,
                   bool is_tail);
Values values_adjust(Evaluator *ev, Values values, int wanted);
Value closure_new(Evaluator *ev, Proto *proto);
uint32_t upvalue_cell(Evaluator *ev, int upvalue);
void mark_to_be_closed(Evaluator *ev, int index);
void close_variables(Evaluator *ev, int first_register);

Value register_get(Evaluator *ev, int index);
void register_set(Evaluator *ev, int index, Value value);
void forget_dead_registers(Evaluator *ev, int pc);
void frame_return(Evaluator *ev, Values results);
int lowest_pending(const Evaluator *ev, int first, int end); /* or `end` */
void go_to(Evaluator *ev, int pc);                           /* the current path waits there */
void gather(Evaluator *ev, int pc);   /* those that wait there become the current path */
void run_from(Evaluator *ev, int pc); /* until the path has to wait */
void run_region(Evaluator *ev, int first, int end); /* until none waits in that range */

/* What is known of an integer counter. The values are 0 for any other. */
typedef struct {
  IrRange range;
  IrRef lowest, highest, further_trips;
} Counter;

Counter counter_prepare(Evaluator *ev, int base, IrRef *starts);
IrRef counter_advance(Evaluator *ev, int base); /* gives whether there is another trip */

void run_loop(Evaluator *ev, int pc, bool is_for);
void loop_note_test(Evaluator *ev, const Instruction *test, bool is_constant);
void loop_blame(
    Evaluator *ev); /* advises against rolling the innermost loop that may be unrolled */
bool loop_is_rolling(const Evaluator *ev);
const Counter *loop_counter(const Evaluator *ev, IrRef phi); /* or NULL */
int64_t loop_longest_count(Evaluator *ev, int64_t limit);    /* of those with captured bounds */

Values call_closure(Evaluator *ev, uint32_t closure, Values args, int wanted, bool is_tail);

/* ---- builtin.c ---- */

typedef struct Builtin Builtin;
struct Builtin {
  const char *name;
  Values (*call)(Evaluator *ev, const Builtin *self, Values args);
  int detail;
};

/* Each ends with an entry that has no name. */
extern const Builtin base_builtins[], math_builtins[], library_builtins[], gpu_builtins[];

Value builtin_named(const char *name); /* or nil */
const char *builtin_short_name(const Builtin *builtin);
Values builtin_call(Evaluator *ev, Value builtin, Values args);
Values builtin_elementwise(Evaluator *ev, const Elementwise *function, Values args);
Values builtin_in_prelude(Evaluator *ev, const Builtin *self, Values args);

/* These fail as the interpreter would. What they give on a dead path is harmless. */
Value argument_of_kind(Evaluator *ev, const Builtin *self, Values args, int index, Kinds kinds,
                       const char *expected);
Value number_argument(Evaluator *ev, const Builtin *self, Values args, int index);
IrRef float_argument(Evaluator *ev, const Builtin *self, Values args, int index);
IrRef integer_argument(Evaluator *ev, const Builtin *self, Values args, int index);
Value or_default(Evaluator *ev, Value value, Value fallback); /* in place of nil */
Values with_default(Evaluator *ev, Values args, int index, Value fallback);
Value first_argument(Evaluator *ev, const Builtin *self, Values args); /* the first */

/* Calls the builtin again for each case of one argument, a union or a run-time bool. */
Values for_each_alternative(Evaluator *ev, const Builtin *self, Values args, int index);

/* ---- operands.c, results.c, translate.c ---- */

/* The boundary of the function being translated. */
typedef struct {
  Values args;
  Value function;
  State start;  /* once the operands are bound */
  Value target; /* the first operand, as it was given */
  Handles inputs, targets;
  VEC(DType) input_dtypes, output_dtypes;
  IrRefs outputs;
  VEC(ResultNode) results;
  Taps taps;
  Pullback pullback;
  DType float_dtype; /* of the float operands, promoted; or DTYPE_NONE */
} Signature;

Value bind_element(Evaluator *ev, Signature *signature, DType dtype); /* as one more input */
void bind_operands(Evaluator *ev, Signature *signature);
void bind_results(Evaluator *ev, Signature *signature, Values results);
Values results_that_count(Evaluator *ev, Values results); /* at least one */
Keys record_keys(Evaluator *ev, Value tables); /* those that any of the tables may have */
void settle_width(Evaluator *ev);
Path run_element(Evaluator *ev, Signature *signature); /* gives the path that returned */

/* ---- indices.c, stencil.c: the arguments that come before the operands ---- */

int bind_indices(Evaluator *ev, ValueList *args); /* gives how many operands that took */
int bind_neighbourhood(Evaluator *ev, Signature *signature, ValueList *args); /* likewise */
Values stencil_at(Evaluator *ev, const Builtin *self, Values args);

/* ---- derivative.c, pullback.c ---- */

Values builtin_derivative(Evaluator *ev, const Builtin *self, Values args);
Values builtin_grad(Evaluator *ev, const Builtin *self, Values args);
bool may_have_slope(const Evaluator *ev, IrRef ref); /* which a shortcut for one value would lose */
void pull_back(Evaluator *ev, Signature *signature); /* in place of the call and its results */

/* ---- scratch.c ---- */

const Cell *find_carried_cell(const Evaluator *ev); /* read first, and written; or NULL */
void prove_elements_independent(Evaluator *ev, Path end, const Compact *first);

#endif
