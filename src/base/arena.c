/* Allocates from a list of growing chunks, and raises errors with longjmp. */
#include "base/arena.h"

#include <setjmp.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* AddressSanitizer cannot see the allocations within a chunk unless it is told of them. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
enum { GAP = 16 };
#else
#define ASAN_POISON_MEMORY_REGION(memory, size) (void)0
enum { GAP = 0 };
#endif

enum { SMALLEST_CHUNK = 2048, LARGEST_SHARED_CHUNK = 1 << 20 };

struct ArenaChunk {
  ArenaChunk *next;
  size_t used, capacity;
  alignas(max_align_t) char bytes[];
};

struct ArenaEscape {
  jmp_buf jump;
  Error *error;
};

bool arena_run(Arena *arena, void (*body)(void *context), void *context, Error *error) {
  ArenaEscape escape;
  ArenaEscape *outer = arena->escape;
  escape.error = error;
  arena->escape = &escape;
  if (setjmp(escape.jump) != 0) {
    arena->escape = outer;
    return false;
  }
  body(context);
  arena->escape = outer;
  return true;
}

void arena_raise(Arena *arena, const char *format, ...) {
  Error error;
  va_list arguments;
  va_start(arguments, format);
  error_set_list(&error, format, arguments);
  va_end(arguments);
  arena_rethrow(arena, &error);
}

void arena_rethrow(Arena *arena, const Error *error) {
  memmove(arena->escape->error, error, sizeof *error);
  longjmp(arena->escape->jump, 1);
}

void arena_raise_no_memory(Arena *arena) {
  Error error;
  error_no_memory(&error);
  arena_rethrow(arena, &error);
}

static ArenaChunk *add_chunk(Arena *arena, size_t size) {
  size_t capacity = arena->size < SMALLEST_CHUNK ? SMALLEST_CHUNK : arena->size;
  if (capacity > LARGEST_SHARED_CHUNK) capacity = LARGEST_SHARED_CHUNK;
  if (capacity < size) capacity = size;
  ArenaChunk *chunk = calloc(1, sizeof *chunk + capacity);
  if (!chunk) arena_raise_no_memory(arena);
  chunk->capacity = capacity;
  chunk->next = arena->chunks;
  arena->chunks = chunk;
  arena->size += capacity;
  return chunk;
}

void *arena_allocate(Arena *arena, size_t size) {
  if (size > SIZE_MAX / 2) arena_raise_no_memory(arena);
  size_t taken = (size + GAP + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
  ArenaChunk *chunk = arena->chunks;
  if (!chunk || chunk->capacity - chunk->used < taken) chunk = add_chunk(arena, taken);
  char *memory = chunk->bytes + chunk->used;
  chunk->used += taken;
  ASAN_POISON_MEMORY_REGION(memory + size, taken - size);
  return memory;
}

void *arena_copy(Arena *arena, const void *bytes, size_t size) {
  void *copy = arena_allocate(arena, size + 1);
  if (size > 0) memcpy(copy, bytes, size);
  return copy;
}

char *arena_format_list(Arena *arena, const char *format, va_list arguments) {
  va_list again;
  va_copy(again, arguments);
  size_t size = (size_t)vsnprintf(NULL, 0, format, again) + 1;
  va_end(again);
  char *text = arena_allocate(arena, size);
  vsnprintf(text, size, format, arguments);
  return text;
}

char *arena_format(Arena *arena, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char *text = arena_format_list(arena, format, arguments);
  va_end(arguments);
  return text;
}

void *arena_grow(Arena *arena, void *items, uint32_t *capacity, size_t item_size) {
  if (*capacity > UINT32_MAX / 2) arena_raise_no_memory(arena);
  uint32_t larger = *capacity ? *capacity * 2 : 4;
  void *moved = arena_allocate(arena, larger * item_size);
  if (items) memcpy(moved, items, *capacity * item_size);
  *capacity = larger;
  return moved;
}

void arena_free(Arena *arena) {
  while (arena->chunks) {
    ArenaChunk *next = arena->chunks->next;
    free(arena->chunks);
    arena->chunks = next;
  }
  arena->size = 0;
}
