#include "compiler/bytecode/reader.h"

#include "base/hash.h"

#include <string.h>

enum { SHOWN_SOURCE = 45 };

void bytecode_damaged(Arena *arena) {
  arena_raise(arena, "the function's bytecode is damaged");
}

const char *reader_take(Reader *reader, size_t size) {
  if (size > (size_t)(reader->end - reader->next)) bytecode_damaged(reader->arena);
  reader->next += size;
  return reader->next - size;
}

int reader_byte(Reader *reader) {
  return (unsigned char)*reader_take(reader, 1);
}

Scalar reader_scalar(Reader *reader) {
  Scalar scalar;
  memcpy(&scalar, reader_take(reader, sizeof scalar), sizeof scalar);
  return scalar;
}

Bytes reader_text(Reader *reader, size_t length) {
  return (Bytes){arena_copy(reader->arena, reader_take(reader, length), length), length};
}

bool reader_accept(Reader *reader, const char *bytes, size_t size) {
  if (size > (size_t)(reader->end - reader->next) || memcmp(reader->next, bytes, size) != 0)
    return false;
  reader->next += size;
  return true;
}

const char *chunk_name(Arena *arena, const char *source) {
  if (*source == '=' || *source == '@') return source + 1;
  size_t shown = strcspn(source, "\n");
  bool whole = !source[shown] && shown < SHOWN_SOURCE;
  return arena_format(arena, "[string \"%.*s%s\"]",
                      shown < SHOWN_SOURCE ? (int)shown : SHOWN_SOURCE, source, whole ? "" : "...");
}

uint64_t proto_hash(const Proto *proto, const uint32_t *words) {
  uint64_t hash = hash_bytes((uint64_t)proto->first_line << 8 | (uint64_t)proto->parameter_count,
                             words, (size_t)proto->length * sizeof *words);
  VEC_EACH (constant, proto->constants)
    hash = hash_bytes(hash_mix(hash, (uint64_t)constant->number.i), constant->string.bytes,
                      constant->string.length);
  return hash;
}

Proto *proto_read(Arena *arena, Bytes dump) {
  Reader reader = {arena, dump.bytes, dump.bytes, dump.bytes + dump.length, {0}};
  Proto *proto = read_lua54(&reader);
  if (!proto) proto = read_lua55(&reader);
  if (!proto) proto = read_luajit(&reader);
  if (!proto) arena_raise(arena, "the bytecode is of a version of Lua that gpufunc does not know");
  return proto;
}
