/* The reader of Lua 5.5's dumps. */
#include "compiler/bytecode/puc/puc.h"

/* Every byte but the last has its top bit set. */
static uint64_t read_unsigned(Reader *reader) {
  uint64_t number = 0;
  for (int byte = 0x80; byte & 0x80;) {
    if (number > UINT64_MAX >> 7) bytecode_damaged(reader->arena);
    byte = reader_byte(reader);
    number = number << 7 | (byte & 0x7F);
  }
  return number;
}

/* The lowest bit says whether the rest is inverted. */
static int64_t read_integer(Reader *reader) {
  uint64_t coded = read_unsigned(reader);
  return (int64_t)(coded & 1 ? ~(coded >> 1) : coded >> 1);
}

/* A string is spelt once, with a zero byte after it. Later uses give its number, from 1. */
static Bytes read_string(Reader *reader) {
  size_t size = read_unsigned(reader);
  if (size > 0) {
    Bytes string = reader_text(reader, size - 1);
    reader_byte(reader);
    VEC_PUSH(reader->arena, reader->strings, string);
    return string;
  }
  uint64_t number = read_unsigned(reader);
  if (number > reader->strings.count) bytecode_damaged(reader->arena);
  return number == 0 ? (Bytes){NULL, 0} : reader->strings.items[number - 1];
}

/* The header has a sample of each type of number, after its size. */
static bool accept_sample(Reader *reader, const void *sample, size_t size) {
  return (size_t)reader_byte(reader) == size && reader_accept(reader, sample, size);
}

Proto *read_lua55(Reader *reader) {
  static const char SIGNATURE[] = "\x1bLua\x55\x00\x19\x93\r\n\x1a\n";
  static const PucFormat FORMAT = {LUA_55, false, true, read_unsigned, read_integer, read_string};
  if (!reader_accept(reader, SIGNATURE, sizeof SIGNATURE - 1)) return NULL;
  if (!accept_sample(reader, &(int32_t){-0x5678}, sizeof(int32_t)) ||
      !accept_sample(reader, &(uint32_t){0x12345678}, sizeof(uint32_t)) ||
      !accept_sample(reader, &(int64_t){-0x5678}, sizeof(int64_t)) ||
      !accept_sample(reader, &(double){-370.5}, sizeof(double)))
    arena_raise(reader->arena, "the bytecode is not that of Lua 5.5 with 64-bit numbers");
  return puc_read_main(reader, &FORMAT);
}
