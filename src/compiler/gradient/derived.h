/* Programs that are derived from a finished one, for the gradients of whole programs. They never
 * look at the Lua function again, whose captures may have changed.
 *
 * A derived program lives as long as the original, and runs over the same shape. Its operands are
 * chosen from the original's, and from further ones that are numbered after those. */
#ifndef GPUFUNC_COMPILER_GRADIENT_DERIVED_H
#define GPUFUNC_COMPILER_GRADIENT_DERIVED_H

#include "compiler/ir/program.h"

/* What a pullback is asked for. There is one for each input, parameter, array and output of the
 * original, in that order. */
typedef struct {
  uint8_t is_wanted;     /* the gradient of an input, a parameter or an array */
  uint8_t has_cotangent; /* of an output, or of an array that is written */
  /* For an input, the gradient will be summed, so a half float's is given in f32. For an array, a
   * gradient that every element has a share in becomes an output, and is not added atomically. */
  uint8_t is_summed;
  uint8_t is_nested; /* with a cotangent: the pullback may be differentiated in turn */
  uint32_t span;     /* if not 0, all the offsets into a summed array are below this */
} Wish;

/* A gradient that a pullback gives, for one element. */
typedef struct {
  enum { OF_INPUT, OF_PARAM, OF_ARRAY } kind;
  uint32_t operand;
  /* For an array, the offset is `offset`, or else the value of parameter `offset_param` - 1. */
  uint32_t offset_param;
  int64_t offset;
  /* If not 0, the gradient is simply the cotangent of the original's output `same_as` - 1. Each of
   * the others has an output. */
  uint32_t same_as;
} Share;

typedef struct {
  Offspring offspring;
  const void *key;
  VEC(uint32_t) inputs, params, arrays; /* the number of each of its operands */
  VEC(Share) shares;
} Derived;

static inline uint32_t wish_count(const Program *program) {
  return program->inputs.count + program->params.count + program->arrays.count +
         program->outputs.count;
}

/* The further inputs are the cotangent of each output. The further arrays are the gradient of each
 * array, in f32 or f64, to which it adds atomically; and then the cotangent of each. These have the
 * array's layout. It reads each array as it was before the original wrote it, and is right only if
 * the audit passes. */
const Derived *program_pullback(Program *program, const Wish *wishes, Error *error);

/* Fails if the original stores an element twice, or reads one that it may have written other than
 * by the same call's latest store. For each array that is wanted it takes a further one of i32
 * zeros, with the same layout, and leaves AUDIT_STORED where the original stores. */
enum { AUDIT_ADDED = 1, AUDIT_STORED = 2 };
const Derived *program_audit(Program *program, const Wish *wishes, Error *error);

/* Replaces the float atomics by integer ones, whose order cannot change the sums. Each element of
 * their arrays becomes EXACT_WORDS of i64. It runs twice, with a further parameter that is false
 * and then true. The first run finds each sum's greatest exponent e, and leaves e + EXACT_BIAS in
 * the first word. The second adds the terms in fixed point, to give (high + low / 2^31) * 2^(e -
 * 30). If some term is not finite, the first word is EXACT_NOT_FINITE, `high` counts the terms that
 * are +inf or NaN, and `low` those that are -inf or NaN. */
enum { EXACT_WORDS = 3, EXACT_BIAS = 2000, EXACT_NOT_FINITE = 4000 };
const Derived *program_with_exact_sums(Program *program, Error *error);

#endif
