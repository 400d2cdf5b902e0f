/* Caches translations. A variant is one translation of a function together with its guards. */
#ifndef GPUFUNC_BINDING_GUARDS_VARIANTS_H
#define GPUFUNC_BINDING_GUARDS_VARIANTS_H

#include "array/array.h"
#include "binding/guards/guard.h"
#include "compiler/translate.h"

typedef struct {
  uint64_t seed, next_stream;
  bool is_seeded; /* gpu.seed has been called */
} RandomState;

typedef struct {
  Scalar *entries; /* as last uploaded */
  Device *device;
} Upload;

typedef struct {
  Arena arena, attempt_arenas[2];
  Request request;
  Guards guards;
  Translation translation;
  Upload *uploads;     /* one for each array of the program */
  const char *refusal; /* in place of a program */
  /* These are for a whole program. */
  struct Executable *executable;
  int failures, rests;
} Variant;

enum { VARIANT_CONSTANTS = 1, VARIANT_UPLOADED }; /* its user values */

/* The arrays of numbers and pointers that one call needs. */
typedef struct {
  Scalar *words, *values, *params;
  const void **addresses;
  Array **arrays;
} CallBuffers;

enum { SEARCH_SPACE_WORDS = 384, MAX_VARIANTS = 48 };

/* The caller sets stack.function and stack.operands, and variants_find sets the rest. `buffers` may
 * point into `space`. */
typedef struct {
  GuardStack stack;
  RandomState *random;
  const Variant *variant;
  CallBuffers buffers;
  uint64_t resized_tables[MAX_VARIANTS]; /* see Request */
  uint32_t resized_count;
  const char *miss; /* why the newest variant did not fit, for a profile */
  Scalar space[SEARCH_SPACE_WORDS];
} Search;

void variants_open(lua_State *L);
RandomState *variants_random_state(lua_State *L);
void variants_push_dump(lua_State *L, int closure);

/* Finds a variant whose guards pass, or translates the function. Returns the variant's stack index;
 * the objects that the guards read lie above it. Returns 0 for a whole program that is not worth
 * another translation. */
int variants_find(lua_State *L, Search *search, const Request *request);

#endif
