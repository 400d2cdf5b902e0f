/* Guards: the reads of Lua values that a translation made, as steps that can be made again. If each
 * finds a value like the one it found before, the translation fits. On the way they collect the
 * call's words, and leave the objects that they meet on the stack. */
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
  READ_VALUE, /* of that key */
  READ_CODE,
  READ_VARIABLE,
  READ_UPVALUE,
  READ_WRAPPED,
  READ_ADAPTED,
  READ_IS_PLAIN_DATA,
  READ_COLUMN, /* plus a Gathering; the key is constant number `argument` */
} Reading;

typedef enum {
  EXPECT_NIL,
  EXPECT_BOOL,
  EXPECT_INTEGER,
  EXPECT_FLOAT,
  EXPECT_INTEGER_WORD,
  EXPECT_FLOAT_WORD,
  EXPECT_STRING,
  EXPECT_NATIVE,
  EXPECT_OBJECT, /* of this ConcreteKind */
  EXPECT_WRAPPED,
  EXPECT_ARRAY,
  EXPECT_KNOWN_OBJECT,
  EXPECT_VARIABLE,
  EXPECT_KNOWN_VARIABLE,
} Expectation;

typedef struct {
  uint8_t reading, expectation;
  uint8_t dtype, ndim;
  uint32_t from; /* a handle */
  int64_t argument;
  Scalar expected;     /* a value, or the number of a word, constant, handle or variable */
  const void *address; /* of the expected string or C function, which the constants keep alive */
} Guard;

typedef struct {
  VEC(Guard) steps;
  uint32_t word_count, object_count, variable_count;
  int64_t first_array; /* the handle of the first array, or -1 */
} Guards;

/* Absolute stack indices. */
typedef struct {
  int function, operands; /* the roots */
  int dumps;              /* see dumps.h */
  int constants;
  int cursor; /* a key, then its value, and then the objects by handle */
} GuardStack;

static inline int guard_object_index(const GuardStack *stack, uint32_t handle) {
  return stack->cursor + 2 + (int)handle;
}

void guard_read(lua_State *L, const GuardStack *stack, const Guard *guard); /* pushes one value */
ConcreteKind guard_kind_of(lua_State *L, int index);
DType guard_precision_of(const RuntimeFunction *function); /* as Concrete.dtype gives it */

/* Starts with the stack ending at the cursor's value. `variables` receives their addresses.
 * Returns the first guard that fails, or NULL. */
const Guard *guards_check(lua_State *L, const GuardStack *stack, const Guards *guards,
                          Scalar *words, const void **variables);

/* Whether the guards met no variable or object twice, arrays aside. Reorders `addresses`, which
 * starts with the variables and has room for the objects. */
bool guards_found_distinct(lua_State *L, const GuardStack *stack, const Guards *guards,
                           const void **addresses);

#endif
