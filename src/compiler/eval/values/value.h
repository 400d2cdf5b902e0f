/* The evaluator's abstract values. A Value gives a Lua value's structure exactly, and its numbers
 * as IR values. */
#ifndef GPUFUNC_COMPILER_EVAL_VALUES_VALUE_H
#define GPUFUNC_COMPILER_EVAL_VALUES_VALUE_H

#include "compiler/ir/ir.h"

typedef struct Evaluator Evaluator;

typedef enum {
  V_ABSENT, /* a cell that was never written */
  V_DEAD,   /* the header of an unreachable object */
  V_NIL,
  V_BOOL,    /* parts[0] */
  V_INTEGER, /* parts[INTEGER_PART] */
  V_FLOAT,   /* parts[FLOAT_PART] */
  /* A number that is an integer if parts[0] holds, and otherwise a float. The float part always
   * holds the number, converted if necessary, so float arithmetic does not use the other two
   * parts. */
  V_MIXED,
  V_STRING,   /* id */
  V_TEXT,     /* a run-time string; id is a placeholder for messages. See numeral.c */
  V_TABLE,    /* object id */
  V_PICK,     /* one of the captured tables in set id; parts[INTEGER_PART] is its object */
  V_BOXED,    /* the table at parts[INTEGER_PART] in the heap, with layout id: see boxed.c */
  V_GATHERED, /* the captured table at index parts[INTEGER_PART] of column id */
  V_CLOSURE,  /* object id */
  V_BUILTIN,  /* id */
  V_FOREIGN,  /* object id: a userdata, a thread or a C function that cannot be translated */
  V_WRAPPED,  /* object id: a runtime function */
  /* Object id, with `axis` indices already added into the offset, parts[INTEGER_PART]. For a part
   * of a field, the other two parts are the coordinates so far. */
  V_ARRAY,
  /* In a whole program, an array of type id. Its address is parts[INTEGER_PART], and its identity
   * is parts[FLOAT_PART]. `axis` is 1 if its type has extents that are not uniform. */
  V_VIEW,
  V_METHOD,   /* in a whole program, the method whose name is string id */
  V_VARIABLE, /* object id; only a closure's upvalues hold these */
  V_UNION,    /* one of the alternatives in union id */
} ValueKind;

enum { INTEGER_PART = 1, FLOAT_PART = 2, PART_COUNT = 3 };

typedef struct {
  uint8_t kind;
  bool is_whole : 1; /* a V_MIXED from floor or ceil: a float only if too large for an integer */
  /* `is_whole`, or the result of integer arithmetic on such values */
  bool is_integral : 1;
  bool is_whole_double : 1; /* made only from whole numbers, where all are doubles: see doubles.c */
  bool may_be_whole : 1;    /* it would be, if the captured floats were whole */
  uint16_t axis;
  uint32_t id;
  IrRef parts[PART_COUNT];
} Value;

/* Exactly one guard of a union holds. No alternative is a union, and at most one is a number. */
typedef struct {
  IrRef guard;
  Value value;
} Alternative;

typedef struct {
  Value key, value;
} Pair;

typedef VEC(Pair) Pairs;
typedef VEC(Alternative) Alternatives;
typedef VEC(Value) ValueList;
typedef VEC(uint32_t) Ids;

/* A list of arguments or results. If its length is known only at run time, `actual` is that length,
 * which lies between `least` and `count`, and the items past it are nil. Otherwise `actual` is
 * 0. */
typedef struct {
  const Value *items;
  int count, least;
  IrRef actual;
} Values;

typedef unsigned Kinds;
#define KIND(kind) (1U << (kind))
enum {
  NUMBERS = KIND(V_INTEGER) | KIND(V_FLOAT) | KIND(V_MIXED),
  STRINGS = KIND(V_STRING) | KIND(V_TEXT),
  TABLES = KIND(V_TABLE) | KIND(V_PICK) | KIND(V_BOXED) | KIND(V_GATHERED),
  FUNCTIONS = KIND(V_CLOSURE) | KIND(V_BUILTIN) | KIND(V_METHOD),
};

#define NIL ((Value){.kind = V_NIL})
#define ABSENT ((Value){.kind = V_ABSENT})
#define NO_VALUES ((Values){0})

static inline bool value_is(Value value, Kinds kinds) {
  return KIND(value.kind) & kinds;
}

/* Whether a number is an integer, provided that every floor and ceil behind it fitted in one. */
static inline bool number_is_integral(Value number) {
  return number.kind == V_INTEGER || number.is_integral;
}

static inline bool number_is_whole_double(Value number) {
  return number.kind == V_INTEGER || number.is_whole_double;
}

static inline bool number_may_be_whole(Value number) {
  return number_is_whole_double(number) || number.may_be_whole;
}

/* Marks a number as being made from `a` and `b` by an operation that keeps whole numbers whole. */
static inline Value number_made_from(Value number, Value a, Value b) {
  if (number.kind == V_INTEGER) return number;
  number.is_whole_double = number_is_whole_double(a) && number_is_whole_double(b);
  number.may_be_whole = !number.is_whole_double && number_may_be_whole(a) && number_may_be_whole(b);
  return number;
}

static inline Value integral_if(bool condition, Value number) {
  number.is_integral = condition && number.kind == V_MIXED;
  return number;
}

static inline Value value_named(ValueKind kind, uint32_t id) {
  return (Value){.kind = (uint8_t)kind, .id = id};
}

static inline Value value_bool(IrRef ref) {
  return (Value){.kind = V_BOOL, .parts = {ref}};
}

static inline Value value_integer(IrRef ref) {
  return (Value){.kind = V_INTEGER, .parts[INTEGER_PART] = ref};
}

static inline Value value_float(IrRef ref) {
  return (Value){.kind = V_FLOAT, .parts[FLOAT_PART] = ref};
}

static inline Value values_at(Values values, int index) {
  return index < values.count ? values.items[index] : NIL;
}

static inline Values values_from(Values values, int first) {
  if (first >= values.count) return NO_VALUES;
  return (Values){.items = values.items + first, .count = values.count - first};
}

Value value_mixed(Evaluator *ev, IrRef is_integer, IrRef integer, IrRef as_float);
Value value_of_int(Evaluator *ev, int64_t number);
Value value_of_bool(Evaluator *ev, bool truth);
Value value_of_text(Evaluator *ev, const char *text);
Value value_union(Evaluator *ev, Alternatives alternatives); /* drops those with false guards */
bool value_identical(Value a, Value b);

Values values_one(Evaluator *ev, Value value);
Values values_of(Evaluator *ev, int count, const Value *items);           /* a copy */
Values values_with(Evaluator *ev, Values values, int index, Value value); /* likewise */
Values values_prepend(Evaluator *ev, Value first, Values rest);
#define VALUES(ev, ...) \
  values_of(ev, (int)COUNT_OF(((Value[]){__VA_ARGS__})), (Value[]){__VA_ARGS__})

/* These treat any value as a union of one or more alternatives. */
uint32_t value_alternative_count(const Evaluator *ev, Value value);
Alternative value_alternative(Evaluator *ev, Value value, uint32_t index);

Kinds value_kinds(Evaluator *ev, Value value); /* the kinds that it may have */
IrRef value_has_kind(Evaluator *ev, Value value, Kinds kinds);
Value value_only(Evaluator *ev, Value value, Kinds kinds); /* assumes that it has one of them */
Value value_refine(Evaluator *ev, Value value);            /* simplifies it by the path's facts */
IrRef value_truth(Evaluator *ev, Value value);
const char *type_name_of(Evaluator *ev, Value value);

/* These return the parts of a number of any kind. */
IrRef number_is_integer(Evaluator *ev, Value number);
IrRef number_as_float(Evaluator *ev, Value number);
IrRef float_if_not_integer(Evaluator *ev, Value number); /* undefined for an integer */

/* Returns the number as an integer, and sets *is_exact to whether it has an integer value. */
IrRef number_as_integer(Evaluator *ev, Value number, IrRef *is_exact);

/* A Form is the common layout of several values that must share one location, such as a block
 * parameter. It has a case for each kind of value. form_split flattens a value into form_size IR
 * values, and form_join rebuilds one from them. */
typedef struct {
  Value sample;
  uint8_t varies; /* a bit for each part */
  Ids tables;     /* of a V_PICK, sorted */
  IrRange range;  /* of a V_INTEGER, roughly, where all numbers are doubles */
} FormCase;

typedef VEC(FormCase) Form;

bool form_add(Evaluator *ev, Form *form, Value value); /* tells whether the form grew */
uint32_t form_size(const Form *form);
void form_types(const Form *form, IrType *types);
/* 0 if undefined */
void form_split(Evaluator *ev, const Form *form, Value value, IrRef *refs);
Value form_join(Evaluator *ev, const Form *form, const IrRef *refs);

/* These select without branching. The caller guarantees that an absent value is never selected. */
Value value_select(Evaluator *ev, IrRef condition, Value if_true, Value if_false);
Value or_default(Evaluator *ev, Value value, Value fallback); /* in place of nil */
Value value_choose(Evaluator *ev, IrRef position, const Value *values, uint32_t count);

/* Whether all the values are uniform, so that value_choose can use a lookup table. */
bool values_are_uniform(Evaluator *ev, const Value *values, uint32_t count);

#endif
