/* The reader of Lua 5.4's dump format. */
#include "compiler/bytecode/proto.h"

#include "base/hash.h"

enum { DEEPEST_FUNCTION = 250, SHOWN_SOURCE = 45, ABSOLUTE_LINE = -128 };

typedef struct {
  Arena *arena;
  const char *next, *end;
} Reader;

static _Noreturn void damaged(Reader *reader) {
  arena_raise(reader->arena, "the function's bytecode is damaged");
}

static const char *take(Reader *reader, size_t size) {
  if (size > (size_t)(reader->end - reader->next)) damaged(reader);
  reader->next += size;
  return reader->next - size;
}

static int read_byte(Reader *reader) {
  return (unsigned char)*take(reader, 1);
}

static int read_number(Reader *reader) {
  int number = 0, byte = 0;
  while (!(byte & 0x80)) {
    if (number > INT32_MAX >> 8) damaged(reader);
    byte = read_byte(reader);
    number = number << 7 | (byte & 0x7F);
  }
  return number;
}

/* Reads the length of a list. Each item takes at least a byte, which bounds a valid length. */
static int read_count(Reader *reader) {
  int count = read_number(reader);
  if (count > reader->end - reader->next) damaged(reader);
  return count;
}

static Bytes read_string(Reader *reader) {
  size_t size = (size_t)read_number(reader);
  if (size == 0) return (Bytes){NULL, 0};
  return (Bytes){arena_copy(reader->arena, take(reader, size - 1), size - 1), size - 1};
}

static Scalar read_scalar(Reader *reader) {
  Scalar scalar;
  memcpy(&scalar, take(reader, sizeof scalar), sizeof scalar);
  return scalar;
}

static Constant read_constant(Reader *reader) {
  switch (read_byte(reader)) {
  case 0x00: return (Constant){.kind = CONSTANT_NIL};
  case 0x01: return (Constant){.kind = CONSTANT_BOOL, .number.i = false};
  case 0x11: return (Constant){.kind = CONSTANT_BOOL, .number.i = true};
  case 0x03: return (Constant){.kind = CONSTANT_INTEGER, .number = read_scalar(reader)};
  case 0x13: return (Constant){.kind = CONSTANT_FLOAT, .number = read_scalar(reader)};
  case 0x04:
  case 0x14: {
    Bytes string = read_string(reader);
    if (!string.bytes) damaged(reader);
    return (Constant){.kind = CONSTANT_STRING, .string = string};
  }
  default: damaged(reader);
  }
}

static const char *chunk_name(Arena *arena, const char *source) {
  if (*source == '=' || *source == '@') return source + 1;
  size_t shown = strcspn(source, "\n");
  bool whole = !source[shown] && shown < SHOWN_SOURCE;
  return arena_format(arena, "[string \"%.*s%s\"]",
                      shown < SHOWN_SOURCE ? (int)shown : SHOWN_SOURCE, source, whole ? "" : "...");
}

static void read_lines(Reader *reader, Proto *proto) {
  int count = read_count(reader);
  if (count != 0 && count != proto->length) damaged(reader);
  const int8_t *steps = (const int8_t *)take(reader, (size_t)count);
  for (int absolute = read_count(reader); absolute > 0; absolute--) {
    int pc = read_number(reader);
    if (pc >= count) damaged(reader);
    proto->code[pc].line = read_number(reader);
  }
  unsigned line = (unsigned)proto->first_line;
  for (int pc = 0; pc < count; pc++) {
    line = steps[pc] == ABSOLUTE_LINE ? (unsigned)proto->code[pc].line : line + (unsigned)steps[pc];
    proto->code[pc].line = (int)line;
  }
}

static void read_names(Reader *reader, Proto *proto) {
  for (int count = read_count(reader); count > 0; count--) {
    LocalName local = {.name = read_string(reader).bytes};
    local.first = read_number(reader);
    local.end = read_number(reader);
    VEC_PUSH(reader->arena, proto->locals, local);
  }
  uint32_t count = (uint32_t)read_count(reader);
  if (count > proto->upvalues.count) damaged(reader);
  for (uint32_t i = 0; i < count; i++) proto->upvalues.items[i].name = read_string(reader).bytes;
}

static void read_upvalues(Reader *reader, Proto *proto, const Proto *parent) {
  for (int count = read_count(reader); count > 0; count--) {
    const unsigned char *fields = (const unsigned char *)take(reader, 3);
    if (parent && fields[1] >= (fields[0] ? parent->register_count : (int)parent->upvalues.count))
      damaged(reader);
    VEC_PUSH(reader->arena, proto->upvalues, (Upvalue){fields[0] != 0, fields[1], NULL});
  }
}

static Proto *read_function(Reader *reader, const Proto *parent, int depth) {
  if (depth > DEEPEST_FUNCTION) damaged(reader);
  Arena *arena = reader->arena;
  Proto *proto = ARENA_NEW(arena, Proto, 1);
  const char *source = read_string(reader).bytes, *start = reader->next;
  proto->chunk = source ? chunk_name(arena, source) : parent ? parent->chunk : "?";
  proto->first_line = read_number(reader);
  read_number(reader);
  proto->parameter_count = read_byte(reader);
  proto->is_vararg = read_byte(reader);
  proto->register_count = read_byte(reader);
  proto->length = read_count(reader);
  if (proto->length == 0 || proto->parameter_count > proto->register_count) damaged(reader);
  size_t code_size = (size_t)proto->length * sizeof(uint32_t);
  const uint32_t *words = arena_copy(arena, take(reader, code_size), code_size);
  for (int count = read_count(reader); count > 0; count--)
    VEC_PUSH(arena, proto->constants, read_constant(reader));
  proto->hash = hash_bytes(0, start, (size_t)(reader->next - start));
  read_upvalues(reader, proto, parent);
  for (int count = read_count(reader); count > 0; count--)
    VEC_PUSH(arena, proto->children, read_function(reader, proto, depth + 1));
  proto_decode(arena, proto, words);
  read_lines(reader, proto);
  read_names(reader, proto);
  return proto;
}

Proto *proto_read(Arena *arena, Bytes dump) {
  static const char HEADER[] = "\x1bLua\x54\x00\x19\x93\r\n\x1a\n\x04\x08\x08";
  Reader reader = {arena, dump.bytes, dump.bytes + dump.length};
  if (memcmp(take(&reader, sizeof HEADER - 1), HEADER, sizeof HEADER - 1) != 0 ||
      read_scalar(&reader).i != 0x5678 || read_scalar(&reader).f != 370.5)
    arena_raise(arena, "the bytecode is not that of Lua 5.4 with 64-bit numbers");
  read_byte(&reader);
  return read_function(&reader, NULL, 0);
}
