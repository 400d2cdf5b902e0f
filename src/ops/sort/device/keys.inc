/* Elements are moved as their bits. An element's key is an unsigned integer in the order of the
 * sort, in which both zeros are equal and every NaN is last. A pass sorts by one byte, a digit. */
#define DIGITS 256

typedef input_type Bits;
#if KEY_BYTES == 8
typedef u64 Key;
#else
typedef u32 Key;
#endif
#define SIGN ((Key)1 << (8 * KEY_BYTES - 1))
#define LAST_KEY (SIGN | (SIGN - 1))

/* FLIP has the bits to invert: an integer's sign, and what makes the order descend. */
GF_INLINE Key key_of(Words w, Bits bits) {
#if MANTISSA_BITS
  const Key size = bits & (SIGN - 1), infinity = (SIGN - 1) >> MANTISSA_BITS << MANTISSA_BITS;
  const Key key = (bits ^ (Key)FLIP) & SIGN ? SIGN - size : SIGN + size;
  return size > infinity ? LAST_KEY : key;
#else
  return bits ^ (Key)FLIP;
#endif
}

/* The inverse of key_of. It gives a NaN for LAST_KEY. */
GF_INLINE Bits bits_of(Words w, Key key) {
  return (Bits)((!MANTISSA_BITS ? key : key < SIGN ? SIGN | (SIGN - key) : key - SIGN) ^ (Key)FLIP);
}

GF_INLINE u32 digit_of(Key key, int pass) { return (u32)(key >> 8 * pass) & (DIGITS - 1); }

/* A row is cut into PARTS parts. The last one takes whatever is left. */
typedef struct { i64 row, number, first, end; } Part;

GF_INLINE Part part_at(Words w, i64 item) {
  Part part;
  part.row = item / PARTS, part.number = item - part.row * PARTS;
  part.first = part.number * PART_LENGTH;
  part.end = part.number + 1 < PARTS ? part.first + PART_LENGTH : LENGTH;
  return part;
}
