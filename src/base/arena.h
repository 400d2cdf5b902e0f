/* An arena is memory that is freed all at once. It also gives the code that uses it an error exit.
 *
 * Allocations never return NULL: a failure jumps to the innermost arena_run. */
#ifndef GPUFUNC_BASE_ARENA_H
#define GPUFUNC_BASE_ARENA_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

typedef struct ArenaChunk ArenaChunk;
typedef struct ArenaEscape ArenaEscape;

/* An Arena starts zeroed. */
typedef struct {
  ArenaChunk *chunks;
  size_t size; /* bytes taken from the system */
  ArenaEscape *escape;
} Arena;

/* Calls body(context). Returns false, with the error set, if it raised. Runs may nest. */
bool arena_run(Arena *arena, void (*body)(void *context), void *context, Error *error);
_Noreturn void arena_raise(Arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);
_Noreturn void arena_rethrow(Arena *arena, const Error *error);
_Noreturn void arena_raise_no_memory(Arena *arena);

void *arena_allocate(Arena *arena, size_t size);                /* zeroed */
void *arena_copy(Arena *arena, const void *bytes, size_t size); /* followed by a zero byte */
char *arena_format(Arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);
char *arena_format_list(Arena *arena, const char *format, va_list arguments) PRINTF_LIKE(2, 0);
void arena_free(Arena *arena);

#define ARENA_NEW(arena, Type, count) ((Type *)arena_allocate(arena, sizeof(Type) * (count)))

/* A growable list in an arena. Starts zeroed. Pushing may move the items. */
#define VEC(Type) \
  struct { \
    Type *items; \
    uint32_t count, capacity; \
  }

void *arena_grow(Arena *arena, void *items, uint32_t *capacity, size_t item_size);

/* The item is evaluated first, so it may itself push to the list. */
#define VEC_PUSH(arena, vec, ...) \
  do { \
    __typeof__(*(vec).items) pushed_ = (__VA_ARGS__); \
    if ((vec).count == (vec).capacity) \
      (vec).items = arena_grow(arena, (vec).items, &(vec).capacity, sizeof(__typeof__(pushed_))); \
    (vec).items[(vec).count++] = pushed_; \
  } while (0)

/* Makes `to` a list of its own with the items of `from`, which may be itself. */
#define VEC_COPY(arena, to, from) \
  do { \
    (to).items = arena_copy(arena, (from).items, (from).count * sizeof *(from).items); \
    (to).capacity = (to).count = (from).count; \
  } while (0)

/* Points `item` at each item in turn. The list must not grow meanwhile. */
#define VEC_EACH(item, vec) \
  for (__typeof__((vec).items + 0)(item) = (vec).items; \
       (item) && (item) < (vec).items + (vec).count; (item)++)

#endif
