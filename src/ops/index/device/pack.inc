/* Packs 32 flags into a word. Eight at a time, a sum sets the top bit of each byte that is not zero,
 * and a product gathers those bits. */
GF_INLINE void work(SCOPE, i64 word) {
  const u64 low = 0x7F7F7F7F7F7F7F7F;
  u32 bits = 0;
  if (word * 32 + 32 <= LENGTH) {
    GF_UNROLL for (int i = 0; i < 4; i++) {
      const u64 eight = ((GF_GLOBAL u64 *)flags)[word * 4 + i];
      bits |= (u32)(((((eight & low) + low) | eight) & ~low) * 0x0002040810204081 >> 56) << 8 * i;
    }
  } else {
    for (int i = 0; word * 32 + i < LENGTH; i++) bits |= (u32)(flags[word * 32 + i] != 0) << i;
  }
  masks[word] = bits;
  counts[word] = (u8)gf_bit_count(bits);
}
