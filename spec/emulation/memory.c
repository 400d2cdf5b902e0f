/* Allocates the device's memory, and checks what kernels do with it. They are compiled with
 * -fsanitize=thread, which puts a call before each access, but they are linked with the functions
 * here in place of ThreadSanitizer's. */
#include "emulator.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Allocations lie in one reserved range of addresses. Each owns whole granules, with an unused one
 * on either side. */
enum { GRANULE = 1 << 16, GRANULES = 1 << 19 };

/* Global memory has a mark for every word, and so races between narrower accesses go unseen. */
enum { WORD = 4, WIDEST_NATURAL_ALIGNMENT = 8 };

typedef struct {
  MemoryKind kind;
  char *start;
  size_t size, granules;
  EventMark *writes, *reads; /* the last of each; shared memory has both, for every byte */
} Allocation;

typedef enum { READ, WRITE, VOLATILE_READ, VOLATILE_WRITE, ATOMIC } AccessKind;

static const char *const KIND_NAMES[] = {"global", "shared", "pinned"};

static char *range;
static Allocation *owners[GRANULES];
static size_t next_granule, bytes_in_use;

__attribute__((constructor)) static void reserve_range(void) {
  range = mmap(NULL, (size_t)GRANULES * GRANULE, PROT_NONE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (range == MAP_FAILED) abort();
}

static size_t granule_of(const void *address) {
  return ((uintptr_t)address - (uintptr_t)range) / GRANULE;
}

/* Goes round the range, so that a freed address stays invalid for long. */
static bool take_granules(Allocation *allocation) {
  for (size_t tried = 0, run = 0; tried < (size_t)2 * GRANULES; tried++) {
    if (next_granule == GRANULES) next_granule = run = 0;
    run = owners[next_granule++] ? 0 : run + 1;
    if (run < allocation->granules) continue;
    size_t first = next_granule - run;
    owners[first] = allocation;
    for (size_t i = 1; i < run; i++) owners[first + i] = allocation;
    allocation->start = range + (first + 1) * GRANULE;
    return true;
  }
  return false;
}

void *memory_allocate(MemoryKind kind, size_t size) {
  if (kind == MEMORY_GLOBAL && size > DEVICE_MEMORY - bytes_in_use) return NULL;
  Allocation *allocation = malloc(sizeof *allocation);
  EventMark *marks = calloc(kind == MEMORY_SHARED ? 2 * size : size / WORD + 1, sizeof *marks);
  if (!allocation || !marks) abort();
  *allocation = (Allocation){.kind = kind,
                             .size = size,
                             .granules = (size + GRANULE - 1) / GRANULE + 2,
                             .writes = marks,
                             .reads = kind == MEMORY_SHARED ? marks + size : NULL};
  if (!take_granules(allocation) || mprotect(allocation->start, size, PROT_READ | PROT_WRITE))
    abort();
  if (kind == MEMORY_GLOBAL) bytes_in_use += size;
  return memset(allocation->start, POISON, size);
}

void memory_free(void *address) {
  Allocation *allocation = owners[granule_of(address)];
  if (!allocation || allocation->start != address ||
      mmap(address, allocation->size, PROT_NONE,
           MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) == MAP_FAILED)
    abort();
  for (size_t i = 0; i < allocation->granules; i++) owners[granule_of(address) - 1 + i] = NULL;
  if (allocation->kind == MEMORY_GLOBAL) bytes_in_use -= allocation->size;
  free(allocation->writes);
  free(allocation);
}

static bool holds(const Allocation *allocation, const char *address, size_t size) {
  return address >= allocation->start && address + size <= allocation->start + allocation->size;
}

bool memory_holds(const void *address, size_t size) {
  size_t granule = granule_of(address);
  return granule < GRANULES && owners[granule] && holds(owners[granule], address, size);
}

/* ---- Checks ---- */

static bool is_in_this_phase(EventMark mark) {
  return mark.block == grid_now.block && mark.phase == grid_now.phase;
}

static bool races_with(EventMark mark) {
  return is_in_this_phase(mark) && mark.thread != grid_now.thread;
}

static void check_shared(Allocation *allocation, size_t offset, size_t size, bool is_write) {
  counts.shared_reads += !is_write;
  for (size_t i = offset; i < offset + size; i++) {
    if (races_with(allocation->writes[i]))
      grid_fault("a race: a %s of shared memory that thread %d wrote, with no barrier between",
                 is_write ? "write" : "read", allocation->writes[i].thread - 1);
    bool has_other_readers = races_with(allocation->reads[i]);
    if (is_write && has_other_readers)
      grid_fault("a race: a write of shared memory that others read, with no barrier between");
    (is_write ? allocation->writes : allocation->reads)[i] = grid_now;
    if (has_other_readers) allocation->reads[i].thread = SEVERAL_THREADS;
  }
}

/* Two writes are no fault, since a scatter may name an element twice. */
static void check_global(Allocation *allocation, size_t offset, size_t size, bool is_write) {
  for (size_t i = offset / WORD; i < offset / WORD + size / WORD; i++) {
    if (is_write)
      allocation->writes[i] = grid_now;
    else if (allocation->writes[i].block)
      grid_check_visible(allocation->writes[i]);
  }
}

static void check_allocated(const char *address, size_t size, size_t alignment, AccessKind kind) {
  Allocation *allocation = owners[granule_of(address)];
  if (!allocation) grid_fault("an access out of bounds: %zu bytes in no allocation", size);
  ptrdiff_t offset = address - allocation->start;
  if (!holds(allocation, address, size))
    grid_fault("an access out of bounds: %zu bytes at offset %td of %zu bytes of %s memory", size,
               offset, allocation->size, KIND_NAMES[allocation->kind]);
  if (offset & (alignment - 1))
    grid_fault("a misaligned access: %zu bytes at offset %td of %s memory", size, offset,
               KIND_NAMES[allocation->kind]);
  if (kind == WRITE || kind == VOLATILE_WRITE) grid_note_write();
  if (kind == ATOMIC) grid_note_atomic();
  if (kind == VOLATILE_READ && allocation->kind == MEMORY_PINNED)
    grid_poll();
  else if (kind == VOLATILE_READ)
    grid_note_volatile_read(address);
  if (kind != READ && kind != WRITE) return;
  (allocation->kind == MEMORY_SHARED ? check_shared : check_global)(allocation, offset, size,
                                                                    kind == WRITE);
}

/* What lies outside the range is a thread's stack, the arguments or a constant. */
static inline void check(const void *address, size_t size, size_t alignment, AccessKind kind) {
  if (granule_of(address) < GRANULES) check_allocated(address, size, alignment, kind);
}

void emulated_atomic(const void *address, size_t size) {
  counts.atomics++;
  if (granule_of(address) >= GRANULES) grid_fault("an atomic access to local memory");
  check_allocated(address, size, size, ATOMIC);
}

void emulated_vector_access(const void *address, size_t size, int is_write) {
  if (size > WORD) ++*(is_write ? &counts.vector_writes : &counts.vector_reads);
  if (granule_of(address) >= GRANULES) grid_fault("a global access to other than global memory");
  check_allocated(address, size, size, is_write ? WRITE : READ);
}

/* ---- What the compiler's instrumentation calls ---- */

/* NOLINTBEGIN(bugprone-reserved-identifier) */

/* The calls for 16 bytes are also made for a pair of 8-byte fields. */
#define HOOK(name, size, kind) \
  void __tsan_##name##size(const void *address) { \
    check(address, size, (size) < WIDEST_NATURAL_ALIGNMENT ? (size) : WIDEST_NATURAL_ALIGNMENT, \
          kind); \
  }
#define HOOKS(name, kind) \
  HOOK(name, 1, kind) \
  HOOK(name, 2, kind) HOOK(name, 4, kind) HOOK(name, 8, kind) HOOK(name, 16, kind)

HOOKS(read, READ)
HOOKS(write, WRITE)
HOOKS(volatile_read, VOLATILE_READ)
HOOKS(volatile_write, VOLATILE_WRITE)

void __tsan_read_range(const void *address, size_t size) {
  check(address, size, 1, READ);
}

void __tsan_write_range(const void *address, size_t size) {
  check(address, size, 1, WRITE);
}

void __tsan_init(void) {}

void __ubsan_handle_out_of_bounds_abort(void *place, intptr_t index) {
  grid_fault("an access out of bounds: index %td of a local or shared array", index);
}

/* NOLINTEND(bugprone-reserved-identifier) */
