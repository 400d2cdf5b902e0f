/* A state's translations: finds one of a function whose guards hold, or makes one. */
#ifndef GPUFUNC_BINDING_GUARDS_VARIANTS_H
#define GPUFUNC_BINDING_GUARDS_VARIANTS_H

#include "array/array.h"
#include "binding/guards/guard.h"
#include "compiler/translate.h"

typedef struct {
  uint64_t seed, next_stream;
  bool is_seeded; /* by gpu.seed */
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
  Upload *uploads; /* by array of the program */
} Variant;

enum { VARIANT_CONSTANTS = 1, VARIANT_UPLOADED }; /* its user values */

/* A call's numbers and pointers. */
typedef struct {
  Scalar *words, *values, *params;
  const void **addresses;
  Array **arrays;
} CallBuffers;

enum { SEARCH_SPACE_WORDS = 384, MAX_VARIANTS = 48 };

/* The caller sets the stack's roots, and the search the rest. `buffers` may point into `space`. */
typedef struct {
  GuardStack stack;
  RandomState *random;
  const Variant *variant;
  CallBuffers buffers;
  uint64_t resized_tables[MAX_VARIANTS]; /* see Request */
  uint32_t resized_count;
  Scalar space[SEARCH_SPACE_WORDS];
} Search;

void variants_open(lua_State *L);
RandomState *variants_random_state(lua_State *L);

/* Returns the index of the variant, which has the guards' objects above it. */
int variants_find(lua_State *L, Search *search, const Request *request);

#endif
