/* A Lua function's code, in a form that does not depend on Lua's instruction encoding. */
#ifndef GPUFUNC_COMPILER_BYTECODE_PROTO_H
#define GPUFUNC_COMPILER_BYTECODE_PROTO_H

#include "base/arena.h"
#include "base/dtype.h"
#include "compiler/language.h"

enum { MAX_REGISTERS = 256, MANY = -1 /* all the values that the last instruction left */ };

/* What an operator does, named after its metamethod. */
typedef enum {
  EVENT_ADD,
  EVENT_SUB,
  EVENT_MUL,
  EVENT_MOD,
  EVENT_POW,
  EVENT_DIV,
  EVENT_IDIV,
  EVENT_BAND,
  EVENT_BOR,
  EVENT_BXOR,
  EVENT_SHL,
  EVENT_SHR,
  EVENT_UNM,
  EVENT_BNOT,
  EVENT_SUB_BY_ADDING, /* Lua adds the negated constant, which shows in -0.0 - 0 */
  EVENT_EQ,
  EVENT_LT,
  EVENT_LE,
} Event;

typedef struct {
  const char *bytes;
  size_t length;
} Bytes;

typedef struct {
  enum {
    CONSTANT_NIL,
    CONSTANT_BOOL,
    CONSTANT_INTEGER,
    CONSTANT_FLOAT,
    CONSTANT_STRING,
    CONSTANT_INT64, /* LuaJIT's cdata, as in 1LL */
    CONSTANT_UINT64,
    CONSTANT_FUNCTION, /* the standard function whose name is `string` */
  } kind;
  Scalar number;
  Bytes string;
} Constant;

typedef struct {
  enum { FROM_NOWHERE, FROM_REGISTER, FROM_CONSTANT, FROM_UPVALUE } from;
  int index;
} Source;

/* R[i] is register i. Control goes to `next`, or to `target` where the action says so. */
typedef enum {
  DO_NOTHING,
  DO_MOVE,         /* R[a] = x */
  DO_CLEAR,        /* R[a], and on for `count`, = nil */
  DO_SET_UPVALUE,  /* upvalue a = x */
  DO_GET,          /* R[a] = x[y] */
  DO_SET,          /* x[y] = z */
  DO_NEW_TABLE,    /* R[a] = {}, whose constructor has `offset` values and about `fields` keys */
  DO_SELF,         /* R[a], R[a + 1] = x[y], x */
  DO_ARITHMETIC,   /* R[a] = x event y; y is x for a unary one */
  DO_NOT,          /* R[a] = not x */
  DO_LENGTH,       /* R[a] = #x */
  DO_CONCAT,       /* R[a] = R[a] .. and on for `count` */
  DO_CLOSE,        /* the variables from R[a] up go out of scope */
  DO_TO_BE_CLOSED, /* x is a <close> variable */
  DO_COMPARE,      /* to `target` if (x event y) == sense */
  DO_TEST,         /* to `target` if x's truth == sense */
  DO_TEST_SET,     /* the same, with R[a] = x on the way there */
  DO_CALL,         /* `wanted` values from R[a] = R[a](`count` values) */
  DO_TAIL_CALL,
  DO_RETURN,      /* `count` values from R[a] */
  DO_NUMERIC_FOR, /* over R[a] to R[a + 3]; the body runs from `next` to its DO_END_FOR, `target` */
  DO_GENERIC_FOR, /* likewise, with `wanted` variables from R[a + 4] */
  DO_END_FOR,     /* back to the loop's start, `target`; uses the `count` registers from R[a] */
  DO_SET_LIST,    /* R[a][offset + i] = R[a + i], for i from 1 to `count` */
  DO_CLOSURE,     /* R[a] = a closure of child number `offset` */
  DO_VARARG,      /* `wanted` values from R[a] = ... */
} Action;

typedef struct {
  uint64_t words[MAX_REGISTERS / 64];
} RegisterSet;

enum { NOWHERE = -1 };

typedef struct {
  Action action;
  Event event;
  int a, count, wanted, offset, fields;
  Source x, y, z;
  int next, target; /* or NOWHERE */
  int line;         /* 0 in stripped code */
  bool sense;
  bool is_label; /* it is a jump target, so paths may merge here */
  int loop_end;  /* for a loop header, the first instruction after the loop; else 0 */
} Instruction;

typedef struct {
  bool in_register; /* of the enclosing function; otherwise one of its upvalues */
  int index;
  const char *name;
} Upvalue;

typedef struct {
  const char *name;
  int first, end;
  bool is_invented; /* its register is not in the host's frame */
} LocalName;

typedef VEC(LocalName) LocalNames;

typedef struct Proto Proto;
struct Proto {
  uint64_t hash;     /* of its line, code and constants */
  const char *chunk; /* as Lua's messages show it */
  /* The host's, except that gpufunc's own code is Lua 5.4 on LuaJIT too: see tools/lower.lua. */
  const Language *language;
  int first_line, parameter_count, register_count;
  bool is_vararg, closes_values;
  int length;
  Instruction *code;
  VEC(Constant) constants;
  VEC(Upvalue) upvalues;
  VEC(Proto *) children;
  LocalNames locals;
  const int *places; /* where each of the host's instructions starts, or NULL if none has moved */
  RegisterSet *live; /* before each instruction, once proto_analyse has run */
};

/* How many registers from R[a] the instruction always sets. */
int instruction_written_count(const Instruction *instruction);

/* Reads what lua_dump wrote. Raises through the arena. */
Proto *proto_read(Arena *arena, Bytes dump);

/* Returns a register's number in the host's own frame at `pc`, or NOWHERE. */
int proto_host_register(const Proto *proto, int pc, int index);

/* What one instruction does with the values in its registers, as far as
 * binding/gradients/observe.c needs to know. The fields are an Instruction's, but x, y and z are
 * the host's registers or NOWHERE. A call's x is its first argument. A comparison is listed only if
 * a userdata's metamethod cannot decide it against a number. */
typedef struct {
  Action action;
  int a, count, x, y, z;
  int upvalue; /* that is set, or that holds the table in place of x */
} Glance;

enum { ENVIRONMENT = -2 }; /* in place of an upvalue: a LuaJIT function's table of globals */

Glance puc_glance(LuaVersion version, uint32_t word);
Glance luajit_glance(uint32_t word);

static inline Glance instruction_glance(LuaVersion version, uint32_t word) {
  return version == LUA_JIT ? luajit_glance(word) : puc_glance(version, word);
}

/* Returns the number, from 0, of an instruction of a function that LuaJIT has loaded. */
int luajit_position(const uint32_t *instruction);

/* Finds the labels, the loops and the live registers. A second call does nothing. */
void proto_analyse(Arena *arena, Proto *proto);
void proto_analyse_all(Arena *arena, Proto *proto); /* with the functions inside it */

static inline bool register_set_has(const RegisterSet *set, int index) {
  return set->words[index / 64] >> (index % 64) & 1;
}

/* Names what `source` holds at `pc`, as in "global 'x'". Returns NULL if it has no name. */
const char *proto_describe(Arena *arena, const Proto *proto, int pc, Source source);

#endif
