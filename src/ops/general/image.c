/* Lays out strings, tables and closures in an image. */
#include "ops/general/image.h"

#include <stdlib.h>

/* Instructions address constants by 32-bit offsets in bytes. */
enum { MOST_CELLS = 1 << 28 };

Ref image_add(Image *image, size_t count) {
  size_t end = image->count + count;
  if (end > MOST_CELLS)
    arena_raise(&image->arena,
                "the values that the function can reach are past the limit of 4 GiB");
  if (end > image->capacity) {
    Cell *cells = realloc(image->cells, (end + end / 2) * sizeof *cells);
    if (!cells) arena_raise_no_memory(&image->arena);
    image->cells = cells;
    image->capacity = (uint32_t)(end + end / 2);
  }
  memset(image->cells + image->count, 0, count * sizeof(Cell));
  image->count = (uint32_t)end;
  return (Ref)(end - count);
}

void image_start(Image *image, const Image *base) {
  image_add(image, base ? base->count : FIXED_CELLS);
  if (base) memcpy(image->cells, base->cells, base->count * sizeof(Cell));
  image->cells[HALTING_CODE].code.op = CODE_HALT;
}

void image_free(Image *image) {
  arena_free(&image->arena);
  free(image->cells);
  *image = (Image){0};
}

Value image_string(Image *image, Bytes text) {
  if (text.length <= SHORT_LENGTH) {
    Cell cell = {.bytes = {TAG_SHORT + text.length}};
    if (text.length > 0) memcpy(cell.bytes + 1, text.bytes, text.length);
    return cell.value;
  }
  size_t cells = (text.length + sizeof(Cell) - 1) / sizeof(Cell);
  Ref string = image_add(image, 1 + cells);
  *image_word(image, string, 0) = TAG_LONG;
  *image_word(image, string, STRING_CELLS) = (uint32_t)cells;
  memcpy(image->cells + string + 1, text.bytes, text.length);
  uint64_t hash = 0;
  for (size_t i = 1; i <= cells; i++) hash = hash_more(hash, image->cells[string + i].value);
  return (Value){long_tag((uint32_t)text.length, hash), string};
}

static bool is_same_string(const Image *image, Value a, Value b) {
  if (a.tag != b.tag || (uint8_t)a.tag != TAG_LONG) return a.tag == b.tag && a.bits == b.bits;
  return !memcmp(image->cells + a.bits + 1, image->cells + b.bits + 1, (uint32_t)(a.tag >> 8));
}

static Ref *slot_of_string(const Image *image, Value string) {
  for (uint32_t hash = hash_of(string);; hash++) {
    Ref *slot = &image->strings[hash & (image->string_room - 1)];
    if (!*slot || is_same_string(image, image->cells[*slot].value, string)) return slot;
  }
}

static void grow_strings(Image *image) {
  const Ref *old = image->strings;
  uint32_t had = image->string_room;
  image->string_room = had ? 4 * had : 256;
  image->strings = ARENA_NEW(&image->arena, Ref, image->string_room);
  for (uint32_t i = 0; i < had; i++)
    if (old[i]) *slot_of_string(image, image->cells[old[i]].value) = old[i];
}

Ref image_string_cell(Image *image, Bytes text) {
  if (2 * image->string_count >= image->string_room) grow_strings(image);
  Ref cell = image_add(image, 1);
  Value string = image_string(image, text);
  Ref *slot = slot_of_string(image, string);
  if (*slot) {
    image->count = cell;
    return *slot;
  }
  image->cells[cell].value = string;
  image->string_count++;
  return *slot = cell;
}

static Value new_object(Image *image, uint32_t kind, size_t cells) {
  Ref object = image_add(image, cells);
  return (Value){*image_word(image, object, 0) = kind | object << 8, object};
}

Value image_table(Image *image) {
  return new_object(image, TAG_TABLE, TABLE_CELLS);
}

Value image_closure(Image *image, Ref function) {
  uint32_t count = image->cells[function].function.upvalue_count;
  Value closure = new_object(image, TAG_CLOSURE, closure_cells(count));
  *image_word(image, (Ref)closure.bits, CLOSURE_CODE) = function;
  *image_word(image, (Ref)closure.bits, CLOSURE_COUNT) = count;
  return closure;
}

void image_size_table(Image *image, Ref table, size_t length, size_t others) {
  uint32_t room = room_for(others < MOST_CELLS ? (uint32_t)others : MOST_CELLS);
  Ref array = image_add(image, length + entry_cells(room));
  *image_word(image, table, TABLE_ARRAY) = array;
  *image_word(image, table, TABLE_CAPACITY) = (uint32_t)length;
  *image_word(image, table, TABLE_ENTRIES) = array + (uint32_t)length;
  *image_word(image, table, TABLE_ROOM) = room;
}

void image_set(Image *image, Ref table, Value key, Value value) {
  if (key.tag == TAG_INTEGER &&
      (uint64_t)key.bits - 1 < *image_word(image, table, TABLE_CAPACITY)) {
    image->cells[*image_word(image, table, TABLE_ARRAY) + key.bits - 1].value = value;
    return;
  }
  Ref entries = *image_word(image, table, TABLE_ENTRIES);
  uint32_t room = *image_word(image, table, TABLE_ROOM),
           *count = image_word(image, table, TABLE_COUNT);
  if (*count == room)
    arena_raise(&image->arena, "a captured table changed while it was being read");
  uint32_t place = 2 * (*count)++, hash = hash_of(key);
  image->cells[entries + place].value = key;
  image->cells[entries + place + 1].value = value;
  if (room <= FEW_ENTRIES) return;
  while (*image_word(image, entries + 2 * room, hash & (2 * room - 1))) hash++;
  *image_word(image, entries + 2 * room, hash & (2 * room - 1)) = place + 1;
}
