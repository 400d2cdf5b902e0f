/* Reads the parts of a dumped function. */
#include "compiler/bytecode/puc/puc.h"

#include <string.h>

enum { ABSOLUTE_LINE = -128 };

typedef struct {
  Reader *reader;
  const PucFormat *format;
} Dump;

static void require(Dump dump, bool condition) {
  if (!condition) bytecode_damaged(dump.reader->arena);
}

static int read_number(Dump dump) {
  uint64_t number = dump.format->read_unsigned(dump.reader);
  require(dump, number <= INT32_MAX);
  return (int)number;
}

/* Reads the length of a list. Each item takes at least a byte, which bounds a valid length. */
static int read_count(Dump dump) {
  int count = read_number(dump);
  require(dump, count <= dump.reader->end - dump.reader->next);
  return count;
}

static const void *read_words(Dump dump, int count) {
  Reader *reader = dump.reader;
  size_t size = (size_t)count * sizeof(uint32_t);
  if (dump.format->aligns_words)
    reader_take(reader, (size_t)(reader->start - reader->next) % sizeof(uint32_t));
  return arena_copy(reader->arena, reader_take(reader, size), size);
}

static Constant read_constant(Dump dump) {
  Reader *reader = dump.reader;
  switch (reader_byte(reader)) {
  case 0x00: return (Constant){.kind = CONSTANT_NIL};
  case 0x01: return (Constant){.kind = CONSTANT_BOOL, .number.i = false};
  case 0x11: return (Constant){.kind = CONSTANT_BOOL, .number.i = true};
  case 0x03:
    return (Constant){.kind = CONSTANT_INTEGER, .number.i = dump.format->read_integer(reader)};
  case 0x13: return (Constant){.kind = CONSTANT_FLOAT, .number = reader_scalar(reader)};
  case 0x04:
  case 0x14: {
    Bytes string = dump.format->read_string(reader);
    require(dump, string.bytes != NULL);
    return (Constant){.kind = CONSTANT_STRING, .string = string};
  }
  default: bytecode_damaged(reader->arena);
  }
}

static const int *read_lines(Dump dump, const Proto *proto) {
  int count = read_count(dump), *lines = ARENA_NEW(dump.reader->arena, int, proto->length);
  require(dump, count == 0 || count == proto->length);
  const int8_t *steps = (const int8_t *)reader_take(dump.reader, (size_t)count);
  int absolutes = read_count(dump);
  require(dump, absolutes <= count);
  const int32_t *pairs =
      absolutes > 0 && dump.format->aligns_words ? read_words(dump, 2 * absolutes) : NULL;
  for (int i = 0; i < absolutes; i++) {
    int pc = pairs ? *pairs++ : read_number(dump);
    require(dump, pc >= 0 && pc < count);
    lines[pc] = pairs ? *pairs++ : read_number(dump);
  }
  unsigned line = (unsigned)proto->first_line;
  for (int pc = 0; pc < count; pc++) {
    line = steps[pc] == ABSOLUTE_LINE ? (unsigned)lines[pc] : line + (unsigned)steps[pc];
    lines[pc] = (int)line;
  }
  return lines;
}

static void read_names(Dump dump, Proto *proto) {
  for (int count = read_count(dump); count > 0; count--) {
    LocalName local = {.name = dump.format->read_string(dump.reader).bytes};
    local.first = read_number(dump);
    local.end = read_number(dump);
    require(dump, local.first <= proto->length && local.end <= proto->length);
    VEC_PUSH(dump.reader->arena, proto->locals, local);
  }
  uint32_t count = (uint32_t)read_count(dump);
  require(dump, count <= proto->upvalues.count);
  for (uint32_t i = 0; i < count; i++)
    proto->upvalues.items[i].name = dump.format->read_string(dump.reader).bytes;
}

static void read_upvalues(Dump dump, Proto *proto, const Proto *parent) {
  for (int count = read_count(dump); count > 0; count--) {
    const unsigned char *fields = (const unsigned char *)reader_take(dump.reader, 3);
    require(dump, !parent || fields[1] < (fields[0] ? parent->register_count
                                                    : (int)parent->upvalues.count));
    VEC_PUSH(dump.reader->arena, proto->upvalues, (Upvalue){fields[0] != 0, fields[1], NULL});
  }
}

static const char *read_chunk(Dump dump, const Proto *parent) {
  const char *source = dump.format->read_string(dump.reader).bytes;
  return source                    ? chunk_name(dump.reader->arena, source)
         : parent && parent->chunk ? parent->chunk
                                   : "?";
}

static Proto *read_function(Dump dump, const Proto *parent, int depth) {
  require(dump, depth <= DEEPEST_FUNCTION);
  Reader *reader = dump.reader;
  Arena *arena = reader->arena;
  Proto *proto = ARENA_NEW(arena, Proto, 1);
  proto->language = &LANGUAGES[dump.format->version];
  if (dump.format->has_source_first) proto->chunk = read_chunk(dump, parent);
  proto->first_line = read_number(dump);
  read_number(dump);
  proto->parameter_count = reader_byte(reader);
  int flags = reader_byte(reader);
  proto->register_count = reader_byte(reader);
  proto->length = read_count(dump);
  require(dump, proto->length > 0 && proto->parameter_count <= proto->register_count);
  const uint32_t *words = read_words(dump, proto->length);
  for (int count = read_count(dump); count > 0; count--)
    VEC_PUSH(arena, proto->constants, read_constant(dump));
  proto->hash = proto_hash(proto, words);
  read_upvalues(dump, proto, parent);
  for (int count = read_count(dump); count > 0; count--)
    VEC_PUSH(arena, proto->children, read_function(dump, proto, depth + 1));
  if (!proto->chunk) proto->chunk = read_chunk(dump, parent);
  const int *lines = read_lines(dump, proto);
  read_names(dump, proto);
  puc_decode(arena, proto, dump.format->version, words, lines, flags);
  return proto;
}

Proto *puc_read_main(Reader *reader, const PucFormat *format) {
  reader_byte(reader); /* the number of upvalues, which the function repeats */
  return read_function((Dump){reader, format}, NULL, 0);
}
