/* Runs a grid. Each thread is a fiber, which runs until it ends, reaches a barrier or a shuffle, or
 * spins on a volatile read. A few blocks are resident at once, and the last of them runs first, so
 * that a block that needs an earlier one really has to wait for it. More start only when none of
 * them can go on. */
#include "emulator.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { WARP = 32, USUAL_RESIDENTS = 3, RESIDENT_BLOCKS = 8, MAX_FRAMES = 32 };
enum { MAX_READS_IN_A_TURN = 64, PATIENT_ROUNDS = 2, MAX_IDLE_ROUNDS = 10000 };
enum { STACK_BYTES = 1 << 20, STACK_GUARD_BYTES = 64 << 10, STACK_STAGGER = 192 };

typedef enum { READY, SPINNING, AT_SHUFFLE, AT_BARRIER, ENDED, STATE_COUNT } ThreadState;

typedef struct {
  void *registers[5]; /* as __builtin_setjmp needs */
  ThreadState state;
  dim3 index;
  bool has_stack;
  bool has_observed;   /* it has made an atomic access or a volatile read */
  unsigned operand;    /* a barrier's site, or the lane that a shuffle reads */
  uint64_t value;      /* what it brings to a barrier or a shuffle, and then what it gets */
  const void *watched; /* the address of its first volatile read since it last spun */
  int other_reads;
} Thread;

typedef struct {
  bool is_running;
  dim3 index;
  EventMark now;
  EventMark acquire; /* the first fence that followed an atomic access or a volatile read */
  struct {
    void *memory;
    size_t size;
    bool is_used;
  } shared[MAX_SHARED_VARIABLES];
  size_t shared_bytes;
  Thread threads[MAX_THREADS];
} Block;

dim3 threadIdx, blockIdx, blockDim, gridDim;
EventMark grid_now;
char grid_fault_message[512];

static Block resident[RESIDENT_BLOCKS];
static Grid *grid;
static unsigned thread_count;
static Block *block;
static Thread *thread; /* NULL while the scheduler runs */
static void *scheduler[5];
static GridStatus status;
static bool has_progressed;
static uint32_t first_block = 1, next_block = 1; /* as EventMark numbers them */
static EventMark *last_fences;                   /* of each block of the grid */

/* ---- Fibers. swapcontext would make a system call at every switch. ---- */

__attribute__((noinline, noreturn)) static void jump(void **registers) {
  __builtin_longjmp(registers, 1);
}

/* It is weak so that its callers assume nothing about what it leaves unchanged. */
__attribute__((noinline, weak)) void switch_fiber(void **from, void **to) {
  if (!__builtin_setjmp(from)) jump(to);
}

static void suspend(ThreadState state) {
  thread->state = state;
  switch_fiber(thread->registers, scheduler);
}

static void run_fiber(void) {
  for (;;) {
    grid->kernel->run(grid->arguments);
    has_progressed = true;
    suspend(ENDED);
  }
}

/* The stacks are staggered, since otherwise their tops would all share a few sets of the cache. */
__attribute__((noinline)) static void start_fiber(void) {
  static ucontext_t context;
  char *stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (stack == MAP_FAILED || mprotect(stack, STACK_GUARD_BYTES, PROT_NONE)) abort();
  getcontext(&context);
  context.uc_stack.ss_sp = stack;
  context.uc_stack.ss_size = STACK_BYTES - (thread - block->threads) * STACK_STAGGER;
  makecontext(&context, run_fiber, 0);
  thread->has_stack = true;
  if (!__builtin_setjmp(scheduler)) setcontext(&context);
}

static void resume(Thread *next) {
  thread = next;
  threadIdx = thread->index;
  grid_now = block->now;
  grid_now.thread = thread - block->threads + 1;
  if (thread->has_stack)
    switch_fiber(scheduler, thread->registers);
  else
    start_fiber();
  thread = NULL;
}

/* ---- Faults ---- */

/* Prints the kernel's functions that are on the stack, with their lines in its kept source. */
static void print_backtrace(void) {
  void *frames[MAX_FRAMES];
  Dl_info kernel, frame;
  dladdr(grid->kernel, &kernel);
  (void)fprintf(stderr, "%s, in %s\n", grid_fault_message, kernel.dli_fname);
  for (int i = 0, count = thread ? backtrace(frames, MAX_FRAMES) : 0; i < count; i++) {
    char *command;
    if (!dladdr(frames[i], &frame) || frame.dli_fbase != kernel.dli_fbase ||
        asprintf(&command, "addr2line -Cfips -e '%s' %#tx >&2", kernel.dli_fname,
                 (char *)frames[i] - 1 - (char *)kernel.dli_fbase) < 0)
      continue;
    (void)!system(command);
    free(command);
  }
}

static void set_fault(const char *cause) {
  (void)snprintf(grid_fault_message, sizeof grid_fault_message, "%s, at block %u, thread %u", cause,
                 blockIdx.x, threadIdx.x);
  print_backtrace();
  status = GRID_FAULTED;
}

void grid_fault(const char *format, ...) {
  char cause[256];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(cause, sizeof cause, format, arguments);
  va_end(arguments);
  set_fault(cause);
  jump(scheduler);
}

/* ---- What a thread calls ---- */

int emulated_barrier(int site, int vote) {
  thread->operand = site;
  thread->value = vote != 0;
  suspend(AT_BARRIER);
  return (int)thread->value;
}

unsigned long long emulated_shuffle(unsigned mask, unsigned long long value, unsigned lane) {
  if (mask != ~0U) grid_fault("only shuffles of a whole warp are emulated");
  thread->operand = lane % WARP;
  thread->value = value;
  suspend(AT_SHUFFLE);
  return thread->value;
}

void *emulated_shared(int variable, size_t size) {
  if (variable >= MAX_SHARED_VARIABLES) grid_fault("too many shared variables to emulate");
  __auto_type slot = &block->shared[variable];
  if (slot->is_used) return slot->memory;
  block->shared_bytes += size;
  if (block->shared_bytes > MAX_SHARED_BYTES) grid_fault("too much shared memory");
  if (slot->size != size) {
    if (slot->memory) memory_free(slot->memory);
    slot->memory = memory_allocate(MEMORY_SHARED, size);
    slot->size = size;
  }
  slot->is_used = true;
  return memset(slot->memory, POISON, size);
}

void grid_note_write(void) {
  has_progressed = true;
}

void grid_note_atomic(void) {
  thread->has_observed = true;
}

/* A thread gives way only once it is seen to loop, so that its first read does find stale data. */
void grid_note_volatile_read(const void *address) {
  thread->has_observed = true;
  if (thread->watched) {
    if (address != thread->watched && ++thread->other_reads < MAX_READS_IN_A_TURN) return;
    suspend(SPINNING);
  }
  thread->watched = address;
  thread->other_reads = 0;
}

void grid_poll(void) {
  counts.polls++;
  status = GRID_POLLED;
  suspend(READY);
}

/* ---- Fences ---- */

static void add_fence(EventMark *fence) {
  bool has_company = fence->thread != NO_THREAD && fence->phase == grid_now.phase &&
                     fence->thread != grid_now.thread;
  *fence = grid_now;
  if (has_company) fence->thread = SEVERAL_THREADS;
}

void emulated_fence(void) {
  counts.fences++;
  add_fence(&last_fences[grid_now.block - first_block]);
  if (thread->has_observed &&
      (block->acquire.thread == NO_THREAD || block->acquire.phase == grid_now.phase))
    add_fence(&block->acquire);
}

/* The cluster is the whole grid. */
void emulated_cluster_barrier(void) {
  enum { SITE = -1 };
  static volatile uint64_t arrivals; /* other fibers change it */
  static uint32_t launch;
  emulated_barrier(SITE, 0);
  if (thread == block->threads) {
    if (!grid->is_together) grid_fault("a cluster's barrier in a launch that has no cluster");
    if (launch != first_block) launch = first_block, arrivals = 0;
    emulated_fence();
    has_progressed = thread->has_observed = true;
    for (uint64_t all = (arrivals++ / gridDim.x + 1) * gridDim.x; arrivals < all;)
      suspend(SPINNING);
    emulated_fence();
  }
  emulated_barrier(SITE, 0);
}

/* Whether two events of one block are ordered: by a barrier, or by being on the same thread. */
static bool precedes(EventMark a, EventMark b) {
  if (a.thread == NO_THREAD || b.thread == NO_THREAD) return false;
  if (a.phase != b.phase) return a.phase < b.phase;
  return a.thread == b.thread || a.thread == SEVERAL_THREADS || b.thread == SEVERAL_THREADS;
}

void grid_check_visible(EventMark write) {
  if (write.block < first_block) return;
  if (write.block == grid_now.block) {
    if (precedes(write, grid_now)) return;
    grid_fault("a race: a read of what thread %d wrote, with no barrier between", write.thread - 1);
  }
  unsigned writer = write.block - first_block;
  if (!precedes(write, last_fences[writer]))
    grid_fault("a race: a read of what block %u wrote, with no fence after the write", writer);
  if (!precedes(block->acquire, grid_now))
    grid_fault("a race: a read of what block %u wrote, with no fence before the read", writer);
  counts.reads_across_blocks++;
}

/* ---- The scheduler ---- */

/* A lane that has ended, or that the block lacks, gives an undefined value. */
static void finish_shuffle(Thread *lanes, unsigned count) {
  uint64_t values[WARP];
  memset(values, POISON, sizeof values);
  for (unsigned i = 0; i < count; i++)
    if (lanes[i].state == AT_SHUFFLE) values[i] = lanes[i].value;
  for (Thread *lane = lanes; lane < lanes + count; lane++) {
    if (lane->state != AT_SHUFFLE) continue;
    lane->value = values[lane->operand];
    lane->state = READY;
  }
  counts.shuffles++;
}

/* Returns whether every lane has ended or reached a barrier. */
static bool run_warp(Thread *lanes, unsigned count) {
  for (;;) {
    bool has[STATE_COUNT] = {false};
    for (Thread *lane = lanes; lane < lanes + count; lane++) {
      if (lane->state == READY || lane->state == SPINNING) resume(lane);
      if (status != GRID_DONE) return false;
      has[lane->state] = true;
    }
    if (has[SPINNING] || !has[AT_SHUFFLE]) return !has[SPINNING];
    if (has[AT_BARRIER]) {
      set_fault("only part of a warp reaches a shuffle");
      return false;
    }
    finish_shuffle(lanes, count);
  }
}

static void finish_barrier(void) {
  Thread *threads = block->threads;
  uint64_t votes = 0;
  for (unsigned i = 0; i < thread_count; i++) {
    if (threads[i].state != threads->state ||
        (threads->state == AT_BARRIER && threads[i].operand != threads->operand)) {
      threadIdx = threads[i].index;
      set_fault("only part of a block reaches a barrier");
      return;
    }
    votes += threads[i].value;
  }
  block->is_running = threads->state == AT_BARRIER;
  if (!block->is_running) return;
  for (unsigned i = 0; i < thread_count; i++) {
    threads[i].state = READY;
    threads[i].value = votes;
  }
  block->now.phase++;
  counts.barriers++;
}

/* Returns when the block has ended, or when it can get no further without another turn to spin. */
static void run_block(void) {
  blockIdx = block->index;
  while (block->is_running && status == GRID_DONE) {
    bool have_arrived = true;
    for (unsigned first = 0; first < thread_count && status == GRID_DONE; first += WARP)
      have_arrived &= run_warp(block->threads + first,
                               thread_count - first < WARP ? thread_count - first : WARP);
    if (!have_arrived) {
      counts.waits += status == GRID_DONE;
      return;
    }
    finish_barrier();
  }
}

static dim3 index_in(dim3 size, uint64_t position) {
  if (position < size.x) return (dim3){position, 0, 0};
  return (dim3){position % size.x, position / size.x % size.y, position / size.x / size.y};
}

static void start_block(uint64_t position) {
  block->is_running = true;
  block->index = index_in(gridDim, position);
  block->now = (EventMark){.block = next_block++};
  block->acquire = (EventMark){0};
  block->shared_bytes = 0;
  for (int i = 0; i < MAX_SHARED_VARIABLES; i++) block->shared[i].is_used = false;
  for (unsigned i = 0; i < thread_count; i++) {
    block->threads[i].state = READY;
    block->threads[i].index = index_in(blockDim, i);
    block->threads[i].has_observed = false;
    block->threads[i].watched = NULL;
  }
  counts.blocks++;
  counts.threads += thread_count;
}

static bool is_any_running(void) {
  for (int i = 0; i < RESIDENT_BLOCKS; i++)
    if (resident[i].is_running) return true;
  return false;
}

static uint64_t block_count(void) {
  return (uint64_t)grid->size.x * grid->size.y * grid->size.z;
}

static void start_blocks(int residents) {
  for (int i = 0; i < residents && grid->started_blocks < block_count(); i++) {
    block = &resident[i];
    if (!block->is_running) start_block(grid->started_blocks++);
  }
}

static void run_resident_blocks(void) {
  for (int idle_rounds = 0; status == GRID_DONE && is_any_running();) {
    has_progressed = false;
    for (int i = RESIDENT_BLOCKS; i-- > 0 && status == GRID_DONE;) {
      block = &resident[i];
      if (block->is_running) run_block();
    }
    idle_rounds = has_progressed ? 0 : idle_rounds + 1;
    if (idle_rounds > PATIENT_ROUNDS) start_blocks(RESIDENT_BLOCKS);
    if (idle_rounds == MAX_IDLE_ROUNDS) set_fault("a wait for a write that never comes");
  }
}

GridStatus grid_run(Grid *wanted) {
  if (wanted->started_blocks == 0) {
    grid = wanted;
    gridDim = grid->size;
    blockDim = grid->block_size;
    thread_count = blockDim.x * blockDim.y * blockDim.z;
    first_block = next_block;
    free(last_fences);
    last_fences = calloc(block_count(), sizeof *last_fences);
    if (!last_fences) abort();
  }
  for (status = GRID_DONE;;) {
    run_resident_blocks();
    if (status != GRID_DONE || wanted->started_blocks == block_count()) return status;
    start_blocks(wanted->is_together ? RESIDENT_BLOCKS : USUAL_RESIDENTS);
  }
}
