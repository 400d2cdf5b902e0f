/* The reader of LuaJIT 2.1's dumps. A function's children come before it. */
#include "compiler/bytecode/luajit/luajit.h"

#include <math.h>
#include <string.h>

enum { FORMAT_VERSION = 2 };
enum { IS_STRIPPED = 2, USES_FFI = 4, HAS_GAPS = 8 }; /* of a dump */
enum { IS_VARARG = 2 };                               /* of a function */
enum { IN_REGISTER = 0x8000, IS_IMMUTABLE = 0x4000 }; /* of an upvalue */
enum { TAG_CHILD, TAG_TEMPLATE, TAG_INT64, TAG_UINT64, TAG_COMPLEX, TAG_STRING };
enum { ENTRY_NIL, ENTRY_FALSE, ENTRY_TRUE, ENTRY_INTEGER, ENTRY_FLOAT, ENTRY_STRING };

typedef struct {
  Proto *proto;
  int depth; /* of the functions inside it */
} Finished;

typedef struct {
  Reader *reader;
  unsigned flags;
  const char *chunk;
  const Language *language;
  VEC(Finished) unclaimed;
  int depth;
} Dump;

static void require(const Dump *dump, bool condition) {
  if (!condition) bytecode_damaged(dump->reader->arena);
}

/* LEB128, with room for the 33 bits of a number's first part. */
static uint64_t read_unsigned(const Dump *dump) {
  uint64_t number = 0;
  for (int shift = 0, byte = 0x80; byte & 0x80; shift += 7) {
    require(dump, shift <= 28);
    byte = reader_byte(dump->reader);
    number |= (uint64_t)(byte & 0x7F) << shift;
  }
  return number;
}

/* Reads the length of a list. Each item takes at least a byte, which bounds a valid length. */
static int read_count(const Dump *dump) {
  uint64_t count = read_unsigned(dump);
  require(dump, count <= (uint64_t)(dump->reader->end - dump->reader->next) && count <= INT32_MAX);
  return (int)count;
}

static Scalar with_high_half(const Dump *dump, uint64_t low) {
  return (Scalar){.i = (int64_t)(read_unsigned(dump) << 32 | (uint32_t)low)};
}

static Constant number_constant(const Dump *dump, double number) {
  double largest = dump->language->has_only_doubles ? LARGEST_HELD_INTEGER : 0x1p53;
  if (fabs(number) <= largest && number == floor(number) && !(number == 0 && signbit(number)))
    return (Constant){CONSTANT_INTEGER, .number.i = (int64_t)number};
  return (Constant){CONSTANT_FLOAT, .number.f = number};
}

static int add_constant(const Dump *dump, Proto *proto, Constant constant) {
  VEC_PUSH(dump->reader->arena, proto->constants, constant);
  return (int)proto->constants.count - 1;
}

static Constant read_entry_part(const Dump *dump) {
  uint64_t tag = read_unsigned(dump);
  switch (tag) {
  case ENTRY_NIL: return (Constant){.kind = CONSTANT_NIL};
  case ENTRY_FALSE:
  case ENTRY_TRUE: return (Constant){CONSTANT_BOOL, .number.i = tag == ENTRY_TRUE};
  case ENTRY_INTEGER: return number_constant(dump, (int32_t)read_unsigned(dump));
  case ENTRY_FLOAT: return number_constant(dump, with_high_half(dump, read_unsigned(dump)).f);
  default:
    return (Constant){CONSTANT_STRING, .string = reader_text(dump->reader, tag - ENTRY_STRING)};
  }
}

static JitObject read_template(const Dump *dump, Proto *proto) {
  JitObject object = {.kind = OBJECT_TEMPLATE};
  int listed = read_count(dump), keyed = read_count(dump);
  for (int64_t i = 0; i < (int64_t)listed + keyed; i++) {
    Constant key = i < listed ? (Constant){CONSTANT_INTEGER, .number.i = i} : read_entry_part(dump);
    Constant value = read_entry_part(dump);
    if (value.kind == CONSTANT_NIL) continue;
    TemplateEntry entry = {.key = add_constant(dump, proto, key)};
    entry.value = add_constant(dump, proto, value);
    VEC_PUSH(dump->reader->arena, object.entries, entry);
  }
  object.index = listed > 0 ? listed - 1 : 0;
  return object;
}

static JitObject claim_child(Dump *dump, Proto *proto) {
  require(dump, dump->unclaimed.count > 0);
  Finished child = dump->unclaimed.items[--dump->unclaimed.count];
  require(dump, child.depth < DEEPEST_FUNCTION);
  if (child.depth >= dump->depth) dump->depth = child.depth + 1;
  VEC_PUSH(dump->reader->arena, proto->children, child.proto);
  return (JitObject){OBJECT_CHILD, .index = (int)proto->children.count - 1};
}

static JitObject read_object(Dump *dump, Proto *proto) {
  uint64_t tag = read_unsigned(dump);
  Constant constant = {.kind = CONSTANT_STRING};
  if (tag == TAG_CHILD) return claim_child(dump, proto);
  if (tag == TAG_TEMPLATE) return read_template(dump, proto);
  if (tag == TAG_COMPLEX) {
    for (int half = 0; half < 4; half++) read_unsigned(dump);
    return (JitObject){.kind = OBJECT_COMPLEX};
  }
  if (tag >= TAG_STRING) {
    constant.string = reader_text(dump->reader, tag - TAG_STRING);
  } else {
    constant.kind = !dump->language->has_only_doubles ? CONSTANT_INTEGER
                    : tag == TAG_INT64                ? CONSTANT_INT64
                                                      : CONSTANT_UINT64;
    constant.number = with_high_half(dump, read_unsigned(dump));
  }
  return (JitObject){OBJECT_CONSTANT, .index = add_constant(dump, proto, constant)};
}

/* The lowest bit tells a double from a 32-bit integer. */
static Constant read_number(const Dump *dump) {
  uint64_t first = read_unsigned(dump);
  return number_constant(dump,
                         first & 1 ? with_high_half(dump, first >> 1).f : (int32_t)(first >> 1));
}

static const char *read_name(const Dump *dump) {
  Reader *reader = dump->reader;
  size_t length = strnlen(reader->next, (size_t)(reader->end - reader->next));
  return reader_text(reader, length + 1).bytes;
}

static void read_lines(const Dump *dump, const Proto *proto, uint64_t span, int *lines) {
  size_t size = span <= UINT8_MAX ? 1 : span <= UINT16_MAX ? 2 : 4;
  for (int pc = 0; pc < proto->length; pc++) {
    unsigned offset = 0;
    for (size_t i = 0; i < size; i++) offset |= (unsigned)reader_byte(dump->reader) << 8 * i;
    lines[pc] = (int)((unsigned)proto->first_line + offset);
  }
}

/* The positions count the function's header, which is not dumped. */
static void read_names(const Dump *dump, Proto *proto) {
  enum { END, LAST_OF_LOOP = 6 };
  Reader *reader = dump->reader;
  VEC_EACH (upvalue, proto->upvalues) upvalue->name = read_name(dump);
  uint64_t first = 0;
  for (int byte; (byte = reader_byte(reader)) != END;) {
    reader->next -= byte > LAST_OF_LOOP;
    const char *name = byte > LAST_OF_LOOP ? read_name(dump) : "(for state)";
    first += read_unsigned(dump);
    uint64_t end = first + read_unsigned(dump);
    require(dump, end <= (uint64_t)proto->length + 1);
    VEC_PUSH(reader->arena, proto->locals,
             (LocalName){name, (int)first - (first > 0), (int)end - (end > 0), false});
  }
}

static void read_upvalues(const Dump *dump, Proto *proto, int count) {
  for (; count > 0; count--) {
    int bits = reader_byte(dump->reader);
    bits |= reader_byte(dump->reader) << 8;
    VEC_PUSH(dump->reader->arena, proto->upvalues,
             (Upvalue){(bits & IN_REGISTER) != 0, bits & (IS_IMMUTABLE - 1), NULL});
  }
}

static void read_function(Dump *dump) {
  Reader *reader = dump->reader;
  Arena *arena = reader->arena;
  Proto *proto = ARENA_NEW(arena, Proto, 1);
  JitCode code = {.gap = (dump->flags & HAS_GAPS) != 0};
  proto->chunk = dump->chunk;
  proto->language = dump->language;
  proto->is_vararg = reader_byte(reader) & IS_VARARG;
  proto->parameter_count = reader_byte(reader);
  proto->register_count = reader_byte(reader);
  int upvalue_count = reader_byte(reader);
  code.object_count = read_count(dump);
  code.number_count = read_count(dump);
  proto->length = read_count(dump);
  require(dump, proto->length > 0 && proto->parameter_count <= proto->register_count);
  bool has_names = !(dump->flags & IS_STRIPPED) && read_count(dump) > 0;
  proto->first_line = has_names ? (int)(read_unsigned(dump) & INT32_MAX) : 0;
  uint64_t line_span = has_names ? read_unsigned(dump) : 0;
  size_t size = (size_t)proto->length * sizeof *code.words;
  code.words = arena_copy(arena, reader_take(reader, size), size);
  read_upvalues(dump, proto, upvalue_count);
  dump->depth = 0;
  code.objects = ARENA_NEW(arena, JitObject, code.object_count);
  for (int i = code.object_count - 1; i >= 0; i--) code.objects[i] = read_object(dump, proto);
  code.first_number = (int)proto->constants.count;
  for (int i = 0; i < code.number_count; i++) add_constant(dump, proto, read_number(dump));
  int *lines = ARENA_NEW(arena, int, proto->length);
  if (has_names) read_lines(dump, proto, line_span, lines);
  if (has_names) read_names(dump, proto);
  code.lines = lines;
  proto->hash = proto_hash(proto, code.words);
  luajit_decode(arena, proto, &code);
  VEC_PUSH(arena, dump->unclaimed, (Finished){proto, dump->depth});
}

Proto *read_luajit(Reader *reader) {
  static const char SIGNATURE[] = {0x1b, 'L', 'J', FORMAT_VERSION};
  if (!reader_accept(reader, SIGNATURE, sizeof SIGNATURE)) return NULL;
  Dump dump = {.reader = reader, .chunk = "?", .language = &LANGUAGES[LUA_JIT]};
  dump.flags = (unsigned)read_unsigned(&dump);
  if (dump.flags & ~(unsigned)(IS_STRIPPED | USES_FFI | HAS_GAPS)) return NULL;
  if (!(dump.flags & IS_STRIPPED)) {
    const char *source = reader_text(reader, (size_t)read_count(&dump)).bytes;
    dump.chunk = chunk_name(reader->arena, source);
    if (is_own_script(source)) dump.language = &LANGUAGES[LUA_54];
  }
  for (int size; (size = read_count(&dump)) > 0;) {
    const char *end = reader->next + size;
    read_function(&dump);
    require(&dump, reader->next == end);
  }
  require(&dump, dump.unclaimed.count == 1);
  return dump.unclaimed.items[0].proto;
}
