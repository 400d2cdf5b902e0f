/* The passes of a radix sort move the elements, and their places in the row, back and forth
 * between the sides a and b. The last pass reads side a, and writes the results. */
typedef places_a_type Place;
typedef struct { GF_GLOBAL Bits *bits; GF_GLOBAL Place *places; } Side;

GF_INLINE Side side_after(SCOPE, int pass, i64 row) {
  const bool is_a = (PASSES - pass) % 2 == 0;
  Side side;
  side.bits = (pass < 0 ? input : pass == PASSES - 1 ? values : is_a ? bits_a : bits_b) + row * LENGTH;
  side.places = (is_a ? places_a : places_b + PLACES_B_START) + row * LENGTH;
  return side;
}

/* Every table counts all the elements, and table t counts the digit of pass PASS + t. */
#define COUNTED_BITS(row) side_after(IN_SCOPE, PASS - 1, row).bits
#define COUNTED_PASS(t) (PASS + (t))
#define PREPARE_FILTERS(row)
#define IS_COUNTED(key, t) 1
#define TABLE(row, t) (tables + ((row) * TABLES + (t)) * DIGITS)
