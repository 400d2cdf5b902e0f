/* The passes of a radix sort move the elements, and their places in the row, back and forth
 * between the sides a and b. The last pass reads side a, and writes the results. */
typedef places_a_type Place;
typedef struct { GF_GLOBAL Bits *bits; GF_GLOBAL Place *places; } Side;

/* Since the last pass does not read side b, that lies in each row's results. Only its places may not
 * fit there. */
#define PLACES_B_FIT (HAS_VALUES || KEY_BYTES + sizeof(Place) <= 8)

GF_INLINE Side side_after(SCOPE, int pass, i64 row) {
  const i64 start = row * LENGTH;
  Side side = {bits_a + start, places_a + start};
  if ((PASSES - pass) % 2) {
    side.bits = HAS_VALUES ? values + start : (GF_GLOBAL Bits *)(final_places + start);
    side.places = PLACES_B_FIT ? (GF_GLOBAL Place *)(final_places + start) + (HAS_VALUES ? 0 : LENGTH) : places_b + start;
  }
  if (pass < 0) side.bits = input + start;
  return side;
}

/* Every table counts all the elements, and table t counts the digit of pass PASS + t. */
#define COUNTED_BITS(row) side_after(IN_SCOPE, PASS - 1, row).bits
#define COUNTED_PASS(t) (PASS + (t))
#define PREPARE_FILTERS(row)
#define IS_COUNTED(key, t) 1
#define TABLE(row, t) (tables + ((row) * TABLES + (t)) * DIGITS)
