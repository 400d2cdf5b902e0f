/* A radix select finds the key at each of a row's TABLES ranks, from its highest digit down. Each
 * pass counts the next digit of the keys that start with the digits found so far, the prefix. */
#define SLOT(pass, row, t) (((pass) * ROWS + (row)) * TABLES + (t))
#define TABLE(row, t) (tables + SLOT(PASS, row, t) * DIGITS)
#define IS_FIRST_PASS (PASS == KEY_BYTES - 1)

/* Each pass leaves a prefix, and the rank among the keys that have it. */
#define PREFIX(row, t) (IS_FIRST_PASS ? 0 : (Key)searches[2 * SLOT(PASS + 1, row, t)])

/* Ranks with the same prefix share the first one's table. No key has the prefix LAST_KEY. */
#define PREPARE_FILTERS(row) \
  Key prefixes[TABLES]; \
  GF_UNROLL for (int t = 0; t < TABLES; t++) \
    prefixes[t] = t > 0 && PREFIX(row, t) == PREFIX(row, t - 1) ? LAST_KEY : PREFIX(row, t);
#define IS_COUNTED(key, t) ((key) >> 8 >> 8 * (int)PASS == prefixes[t])
#define COUNTED_BITS(row) (input + (row) * LENGTH)
#define COUNTED_PASS(t) PASS
