/* Defines a reduction's accumulator, State. `lift` turns an element into a State, `combine` joins
 * an earlier State with a later one, and `finish` turns the final State into a Result. */
#define FAILED (-1)
#define EMPTY (-2) /* as a position, marks an empty state, for when no identity is known */

#undef TOTAL
#if IS_MOMENTS
typedef struct { Part mean[1 + VALUE_IS_COMPLEX], total, count; } State;
#define TOTAL(state) (state).total
#define EACH_PART GF_UNROLL for (int p = 0; p <= VALUE_IS_COMPLEX; p++)
#elif HOLDS_POSITION && IS_CUSTOM
typedef struct { Total total; i64 position; } State;
#define TOTAL(state) (state).total
#elif HOLDS_POSITION
typedef struct { Total total; Index position; } State;
#define TOTAL(state) (state).total
#else
typedef Total State;
#define TOTAL(state) (state)
#endif

GF_INLINE State make_state(Total total, i64 position) {
#if IS_MOMENTS
  const State state = {{0}, total, 0};
  return state;
#elif HOLDS_POSITION
  State state = {total};
  state.position = position;
  return state;
#else
  return total;
#endif
}

GF_INLINE State identity(Words w) {
#if SUMS > 1
  const Total total = {{0}};
#elif IS_COMPLEX
  const Total total = {FROM_WORD(IDENTITY), FROM_WORD(IDENTITY_IMAG)};
#else
  const Total total = FROM_WORD(IDENTITY);
#endif
#if IS_CUSTOM
  return make_state(total, STARTS_EMPTY ? EMPTY : 0);
#elif HOLDS_POSITION
  return make_state(total, sizeof(Index) == 4 ? 0x7FFFFFFF : 0x7FFFFFFFFFFFFFFF);
#else
  return make_state(total, 0);
#endif
}

GF_INLINE State lift(Value x, i64 position) {
#if IS_MOMENTS && VALUE_IS_COMPLEX
  const State state = {{x.re, x.im}, 0, 1};
  return state;
#elif IS_MOMENTS
  const State state = {{x}, 0, 1};
  return state;
#else
#if IS_SQUARES && VALUE_IS_COMPLEX
  const Total total = x.re * x.re + x.im * x.im;
#elif IS_SQUARES
  const Total total = x * x;
#elif IS_COMPLEX
  const Total total = {x.re, x.im};
#else
  const Total total = x;
#endif
  return make_state(total, position);
#endif
}

#if IS_MOMENTS
/* A division by 0 would take a GPU's slow path. */
#define inverse_of(count) (sizeof(Part) == 4 ? gf_reciprocal(LARGER(count, 1)) : 1 / LARGER(count, (Part)1))
#endif

GF_INLINE State combine(SCOPE, State a, State b) {
#if IS_CUSTOM && HOLDS_POSITION
  if (STARTS_EMPTY && a.position == EMPTY) return b;
  /* A failed state is not passed to the combiner, whose loops could spin on its placeholder
   * value. */
  State both = make_state(a.total, FAILED);
  if (a.position == FAILED || b.position == FAILED) return both;
  const i64 position = LARGER(a.position, b.position);
  const u32 failure = CUSTOM(a.total, b.total, &both.total);
  if (failure) *faults = SMALLER(*faults, CUSTOM_FAULT(position) + failure - 1);
  else both.position = position;
  return both;
#elif IS_CUSTOM
  State both;
  (void)CUSTOM(a, b, &both);
  return both;
#elif IS_MOMENTS
  /* This is Chan's update, which subtracts the means before it squares. */
  const Part share = b.count * inverse_of(a.count + b.count);
  a.total += b.total;
  EACH_PART {
    const Part step = b.mean[p] - a.mean[p];
    a.total += step * share * a.count * step;
    a.mean[p] += step * share;
  }
  a.count += b.count;
  return a;
#elif IS_ARGMIN || IS_ARGMAX
  const bool a_is_nan = a.total != a.total, b_is_nan = b.total != b.total;
  const bool beats = (IS_ARGMIN ? b.total < a.total : a.total < b.total) | (b_is_nan & !a_is_nan);
  const bool ties = (a.total == b.total) | (a_is_nan & b_is_nan);
  const bool wins = beats | (ties & (b.position < a.position));
  return make_state(wins ? b.total : a.total, wins ? b.position : a.position);
#elif IS_MIN || IS_MAX
  return EXTREME(a, b);
#elif IS_COMPLEX && IS_PRODUCT
  const State both = {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  return both;
#elif IS_COMPLEX
  const State both = {a.re + b.re, a.im + b.im};
  return both;
#elif SUMS > 1
  GF_UNROLL for (int k = 0; k < SUMS; k++) a.at[k] += b.at[k];
  return a;
#elif IS_INEXACT
  return IS_PRODUCT ? a * b : a + b;
#else
  return (State)(IS_PRODUCT ? (u64)a * (u64)b : (u64)a + (u64)b);
#endif
}

GF_INLINE Result finish(Words w, State state) {
#if IS_ARGMIN || IS_ARGMAX
  return state.position + 1;
#elif SUMS > 1
  return state;
#elif IS_COMPLEX
  Total total = TOTAL(state);
  if (IS_SUM && ENDING) total.re /= FROM_WORD(DIVISOR), total.im /= FROM_WORD(DIVISOR);
  const Result result = {TO_RESULT(total.re), TO_RESULT(total.im)};
  return result;
#else
#if IS_MOMENTS
  EACH_PART state.total += 0 * state.mean[p]; /* an infinite element gives NaN */
#endif
#if IS_INEXACT && (IS_SUM || IS_SQUARES || IS_MOMENTS)
  if (ENDING) TOTAL(state) /= FROM_WORD(DIVISOR);
  if (!IS_SUM && ENDING == 2) TOTAL(state) = MATH(sqrt)(TOTAL(state));
#endif
  return TO_RESULT(NARROWED(TOTAL(state)));
#endif
}

/* Like `combine`, for when `b` is known to be the later. */
GF_INLINE State combine_next(SCOPE, State a, State b) {
#if IS_ARGMIN || IS_ARGMAX
  const bool stays = (IS_ARGMIN ? a.total <= b.total : b.total <= a.total) | (a.total != a.total);
  return make_state(stays ? a.total : b.total, stays ? a.position : b.position);
#else
  return combine(IN_SCOPE, a, b);
#endif
}

/* Combines `count` states that are `spacing` apart and in order, pairwise, into states[0]. */
#define COMBINE_IN_PAIRS(states, count, spacing) \
  GF_UNROLL for (int gap = 1; gap < (count); gap *= 2) \
    GF_UNROLL for (int k = 0; k < (count); k++) \
      if (k % (2 * gap) == 0 && k + gap < (count)) \
        (states)[k * (spacing)] = \
            combine_next(IN_SCOPE, (states)[k * (spacing)], (states)[(k + gap) * (spacing)])
