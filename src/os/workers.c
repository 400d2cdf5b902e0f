/* A job is divided into one share for each thread, so that a thread's cache sees the same data from
 * one launch to the next. Threads take their own share in chunks and then steal from the others,
 * which balances uneven work, and means that nobody waits for a worker that is slow to wake. */
#include "os/workers.h"

#include "os/machine.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

enum {
  MAX_THREADS = 256,
  CACHE_LINE = 64,
  CHUNKS_PER_SHARE = 16,
  STACK_BYTES = 16 << 20,
  SPIN_NANOSECONDS = 200000, /* how long an idle worker stays awake */
  SPINS_PER_YIELD = 128,
  COPY_GRAIN = 256 << 10,
};

/* `state` packs the job's number, whether workers may still join the job, and how many are in it.
 */
enum { JOB_OPEN = 1 << 15, JOINED_MASK = JOB_OPEN - 1, JOB_NUMBER_SHIFT = 16 };

typedef struct {
  alignas(CACHE_LINE) _Atomic int64_t next;
  int64_t end;
} Share;

static struct {
  alignas(CACHE_LINE) _Atomic uint64_t state;
  alignas(CACHE_LINE) atomic_bool busy; /* its holder owns the fields from here to `shares` */
  int thread_count;                     /* including the caller; 0 before the first use */
  RangeFunction *function;
  const void *context;
  int64_t chunk;
  int share_count;
  Share shares[MAX_THREADS];
  atomic_int sleepers;
  pthread_mutex_t mutex;
  pthread_cond_t wake;
} team;

static void pause_briefly(unsigned spins) {
  if (spins % SPINS_PER_YIELD == 0) sched_yield();
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

static void work(int own_share) {
  for (int i = 0; i < team.share_count; i++) {
    Share *share = &team.shares[(own_share + i) % team.share_count];
    while (atomic_load_explicit(&share->next, memory_order_relaxed) < share->end) {
      int64_t first = atomic_fetch_add_explicit(&share->next, team.chunk, memory_order_relaxed);
      if (first >= share->end) break;
      int64_t end = share->end - first > team.chunk ? first + team.chunk : share->end;
      team.function(team.context, first, end);
    }
  }
}

static uint64_t current_job(void) {
  return atomic_load(&team.state) >> JOB_NUMBER_SHIFT;
}

static void await_job_after(uint64_t job) {
  int64_t deadline = monotonic_nanoseconds() + SPIN_NANOSECONDS;
  for (unsigned spins = 1; spins % SPINS_PER_YIELD != 0 || monotonic_nanoseconds() < deadline;
       spins++) {
    if (current_job() != job) return;
    pause_briefly(spins);
  }
  pthread_mutex_lock(&team.mutex);
  atomic_fetch_add(&team.sleepers, 1);
  while (current_job() == job) pthread_cond_wait(&team.wake, &team.mutex);
  atomic_fetch_sub(&team.sleepers, 1);
  pthread_mutex_unlock(&team.mutex);
}

static bool join_job(uint64_t *job) {
  uint64_t state = atomic_load(&team.state);
  while ((state & JOB_OPEN) && !atomic_compare_exchange_weak(&team.state, &state, state + 1))
    continue;
  *job = state >> JOB_NUMBER_SHIFT;
  return state & JOB_OPEN;
}

static void *run_worker(void *share) {
  int own_share = (int)((Share *)share - team.shares);
  for (uint64_t job = 0;;) {
    await_job_after(job);
    if (!join_job(&job)) continue;
    bool is_spare = own_share >= team.thread_count;
    if (own_share < team.share_count) work(own_share);
    atomic_fetch_sub(&team.state, 1);
    if (is_spare) return NULL;
  }
}

/* Only the forking thread exists in a child process. */
static void forget_threads(void) {
  team.thread_count = 0;
  atomic_store(&team.state, 0);
  atomic_store(&team.sleepers, 0);
  atomic_store(&team.busy, false);
}

static void watch_forks(void) {
  pthread_atfork(NULL, NULL, forget_threads);
}

/* Starts as many workers as it can. They block all signals, which are for the host to handle. */
static void start_threads(void) {
  pthread_mutex_init(&team.mutex, NULL);
  pthread_cond_init(&team.wake, NULL);
  team.thread_count = 1;
  pthread_attr_t attributes;
  if (pthread_attr_init(&attributes) != 0) return;
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_attr_setstacksize(&attributes, STACK_BYTES);
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  for (int wanted = machine_processor_count();
       team.thread_count < wanted && team.thread_count < MAX_THREADS; team.thread_count++) {
    pthread_t thread;
    if (pthread_create(&thread, &attributes, run_worker, &team.shares[team.thread_count])) break;
  }
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  pthread_attr_destroy(&attributes);
}

static void divide(int64_t count, int64_t grain) {
  int64_t grains = (count - 1) / grain + 1;
  team.share_count = grains < team.thread_count ? (int)grains : team.thread_count;
  int64_t each = grains / team.share_count, left_over = grains % team.share_count, first = 0;
  team.chunk = (each + CHUNKS_PER_SHARE - 1) / CHUNKS_PER_SHARE * grain;
  for (int i = 0; i < team.share_count; i++) {
    atomic_store_explicit(&team.shares[i].next, first, memory_order_relaxed);
    first += (each + (i < left_over)) * grain;
    team.shares[i].end = first < count ? first : count;
  }
}

static void run_job(Watch *watch) {
  atomic_store(&team.state, ((current_job() + 1) << JOB_NUMBER_SHIFT) | JOB_OPEN);
  if (atomic_load(&team.sleepers) > 0) {
    pthread_mutex_lock(&team.mutex);
    pthread_mutex_unlock(&team.mutex);
    pthread_cond_broadcast(&team.wake);
  }
  work(0);
  atomic_fetch_and(&team.state, ~(uint64_t)JOB_OPEN);
  for (unsigned spins = 1; atomic_load(&team.state) & JOINED_MASK; spins++) {
    pause_briefly(spins);
    if (watch && spins % SPINS_PER_YIELD == 0) watch_check(watch);
  }
}

static bool claim_team(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, watch_forks);
  return !atomic_exchange(&team.busy, true);
}

void workers_run_watched(RangeFunction *function, const void *context, int64_t count, int64_t grain,
                         Watch *watch) {
  if (count <= 0) return;
  if (grain < 1) grain = 1;
  if (count <= grain || !claim_team()) {
    function(context, 0, count);
    return;
  }
  if (team.thread_count == 0) start_threads();
  team.function = function;
  team.context = context;
  divide(count, grain);
  run_job(watch);
  atomic_store(&team.busy, false);
}

void workers_shrink(void) {
  while (!claim_team()) sched_yield();
  int wanted = machine_processor_count();
  if (team.thread_count > wanted) team.thread_count = wanted;
  atomic_store(&team.busy, false);
}

typedef struct {
  char *to;
  const char *from;
} Copy;

static void copy_range(const void *context, int64_t first, int64_t end) {
  const Copy *copy = context;
  memmove(copy->to + first, copy->from + first, (size_t)(end - first));
}

void workers_copy(void *to, const void *from, size_t size) {
  uintptr_t a = (uintptr_t)to, b = (uintptr_t)from;
  bool overlaps = (a > b ? a - b : b - a) < size;
  Copy copy = {to, from};
  workers_run(copy_range, &copy, (int64_t)size, overlaps ? (int64_t)size : COPY_GRAIN);
}
