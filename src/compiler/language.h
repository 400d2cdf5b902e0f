/* How the versions of Lua differ, apart from their bytecode and their C APIs. */
#ifndef GPUFUNC_COMPILER_LANGUAGE_H
#define GPUFUNC_COMPILER_LANGUAGE_H

#include <stdbool.h>
#include <string.h>

/* Where all numbers are doubles, one is held as an integer only up to this magnitude. It is half of
 * what doubles hold exactly: see compiler/eval/luajit/doubles.c. */
#define LARGEST_HELD_INTEGER 0x1p52

typedef enum { LUA_54, LUA_55, LUA_JIT } LuaVersion;

typedef struct {
  LuaVersion version;
  const char *name;
  /* Where a running numeric for keeps its counter, how many trips follow this one, its step and its
   * variable, from its first register. */
  int for_counter, for_remaining, for_step, for_variable;
  int float_digits;      /* of `tostring` */
  bool floats_read_back; /* `tostring` gives 17 digits if fewer would not read back as the float */
  bool offset_gives_end; /* utf8.offset also returns where the character ends */
  const char *nil_error; /* the message of error(nil), or NULL for nil */
  /* Every number is a double, and 64-bit integers are cdata. An integer is then only a cheaper way
   * to hold a whole number, which no program can observe. */
  bool has_only_doubles;
  /* The rules of Lua 5.1: its standard library, its metamethods and the wording of its errors. */
  bool follows_51;
} Language;

static const Language LANGUAGES[] = {
    [LUA_54] = {LUA_54, "Lua 5.4", .for_counter = 0, .for_remaining = 1, .for_step = 2,
                .for_variable = 3, .float_digits = 14},
    [LUA_55] = {LUA_55, "Lua 5.5", .for_counter = 2, .for_remaining = 0, .for_step = 1,
                .for_variable = 2, .float_digits = 15, .floats_read_back = true,
                .offset_gives_end = true, .nil_error = "<no error object>"},
    [LUA_JIT] = {LUA_JIT, "LuaJIT 2.1", .for_counter = 0, .for_remaining = 1, .for_step = 2,
                 .for_variable = 3, .float_digits = 14, .has_only_doubles = true,
                 .follows_51 = true},
};

/* Whether a chunk's name is that of gpufunc's own Lua 5.4 code. The wrapper that f:grad makes has a
 * space in its name, and keeps the language of the host, which is that of f. */
static inline bool is_own_script(const char *source) {
  return !strncmp(source, "=gpufunc.", strlen("=gpufunc.")) && !strchr(source, ' ');
}

#endif
