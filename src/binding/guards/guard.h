/* A guard repeats one read of a Lua value that a translation made, and checks the result. If all
 * guards pass, the translation is valid for this call. Guards also collect the words (the numbers
 * that may vary between calls), and leave each object that they read on the stack. A handle is the
 * position of such an object. */
#ifndef GPUFUNC_BINDING_GUARDS_GUARD_H
#define GPUFUNC_BINDING_GUARDS_GUARD_H

#include "binding/function/function_value.h"
#include "compiler/inspector.h"

typedef enum {
  READ_ROOT,
  READ_LIBRARY,
  READ_INTEGER_FIELD,
  READ_CONSTANT_FIELD, /* the key is constant number `argument` */
  READ_OBJECT_FIELD,   /* the key has that handle */
  READ_METATABLE,
  READ_LENGTH,
  READ_FIRST_KEY,
  READ_NEXT_KEY,
  READ_VALUE, /* the value at that key */
  READ_CODE,
  READ_VARIABLE,
  READ_UPVALUE,
  READ_WRAPPED,
  READ_ADAPTED,
  READ_IS_PLAIN_DATA,
  READ_PROPERTY, /* plus a Property, whose argument is constant number `argument` */
  READ_COLUMN =
      READ_PROPERTY + PROPERTY_COUNT, /* plus a Gathering; the key is constant number `argument` */
} Reading;

typedef enum {
  EXPECT_NIL,
  EXPECT_BOOL,
  EXPECT_INTEGER,
  EXPECT_FLOAT,
  EXPECT_INTEGER_WORD,
  EXPECT_FLOAT_WORD,
  EXPECT_HELD_WORD,   /* a double that can be held as an integer */
  EXPECT_NUMBER_WORD, /* any double, so that a number which is only sometimes whole settles here */
  EXPECT_STRING,
  EXPECT_NATIVE,
  EXPECT_OBJECT, /* of this ConcreteKind */
  EXPECT_WRAPPED,
  EXPECT_TRACKED,
  EXPECT_ARRAY,
  EXPECT_KNOWN_OBJECT,
  EXPECT_VARIABLE,
  EXPECT_KNOWN_VARIABLE,
} Expectation;

typedef struct {
  uint8_t reading, expectation;
  uint8_t dtype, ndim;
  int8_t spatial;
  bool has_only_doubles; /* the value is for LuaJIT's code, so a cdata is shown by its stand-in */
  uint32_t from;         /* a handle */
  int64_t argument;
  Scalar expected;     /* a value, or the number of a word, constant, handle or variable */
  const void *address; /* of the expected string or C function, which the constants keep alive */
} Guard;

typedef struct {
  uint32_t handle;
  int word;
} TrackedWord;

typedef struct {
  VEC(Guard) steps;
  VEC(TrackedWord) tracked;
  uint32_t word_count, object_count, variable_count;
  int64_t first_array; /* the handle of the first array, or -1 */
} Guards;

/* The absolute stack indices that guards use. */
typedef struct {
  int function, operands; /* the roots */
  int dumps;              /* see dumps.h */
  int constants;
  int cursor;       /* the current key and value of `next`; the objects follow them */
  lua_Debug *frame; /* of a loop that is run on its own */
  bool sees_parts;  /* the launch is over a part of a grid */
} GuardStack;

static inline int guard_object_index(const GuardStack *stack, uint32_t handle) {
  return stack->cursor + 2 + (int)handle;
}

void guard_read(lua_State *L, const GuardStack *stack, const Guard *guard); /* pushes one value */
/* Replaces the argument on top by the property of the object at that index. */
void property_read(lua_State *L, const GuardStack *stack, Property property, int object);

ConcreteKind guard_kind_of(lua_State *L, int index);
DType guard_precision_of(const RuntimeFunction *function); /* as Concrete.dtype gives it */

/* The stack must end at the cursor's value. `variables` receives the upvalues' identities. Returns
 * the first guard that fails, or NULL. */
const Guard *guards_check(lua_State *L, const GuardStack *stack, const Guards *guards,
                          Scalar *words, const void **variables);

/* Whether all the upvalues and objects that the guards read are distinct, ignoring arrays.
 * `addresses` starts with the upvalues' identities, has room for the objects, and is reordered. */
bool guards_found_distinct(lua_State *L, const GuardStack *stack, const Guards *guards,
                           const void **addresses);

#endif
