/* The reader of Lua 5.4's dumps. */
#include "compiler/bytecode/puc/puc.h"

/* The last byte has its top bit set. */
static uint64_t read_unsigned(Reader *reader) {
  uint64_t number = 0;
  for (int byte = 0; !(byte & 0x80);) {
    if (number > UINT64_MAX >> 7) bytecode_damaged(reader->arena);
    byte = reader_byte(reader);
    number = number << 7 | (byte & 0x7F);
  }
  return number;
}

static int64_t read_integer(Reader *reader) {
  return reader_scalar(reader).i;
}

static Bytes read_string(Reader *reader) {
  size_t size = read_unsigned(reader);
  return size == 0 ? (Bytes){NULL, 0} : reader_text(reader, size - 1);
}

Proto *read_lua54(Reader *reader) {
  static const char SIGNATURE[] = "\x1bLua\x54\x00", SIZES[] = "\x19\x93\r\n\x1a\n\x04\x08\x08";
  static const PucFormat FORMAT = {LUA_54, true, false, read_unsigned, read_integer, read_string};
  if (!reader_accept(reader, SIGNATURE, sizeof SIGNATURE - 1)) return NULL;
  if (!reader_accept(reader, SIZES, sizeof SIZES - 1) || reader_scalar(reader).i != 0x5678 ||
      reader_scalar(reader).f != 370.5)
    arena_raise(reader->arena, "the bytecode is not that of Lua 5.4 with 64-bit numbers");
  return puc_read_main(reader, &FORMAT);
}
