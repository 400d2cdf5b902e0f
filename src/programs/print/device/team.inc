/* The threads that run a program together. Each has its own copy of this. */
typedef struct {
  GF_GLOBAL u64 *control;
  i64 watch;
#if HAS_BLOCKS
  GF_LOCAL u64 *shared;
  /* Partial results alternate between two halves, so that one barrier serves each exchange. */
  u32 shared_half, scratch_half;
  u32 arrivals;
#else
  void (*workers)(void (*)(const void *, i64, i64), const void *, i64, i64, i64);
#endif
} Team;

#define SMALLER(a, b) ((a) < (b) ? (a) : (b))

#if HAS_BLOCKS
typedef i32 Index;
#define THREAD (THREADS > 1 ? (Index)GF_THREAD : 0)
#define BLOCK (BLOCKS > 1 ? (Index)GF_BLOCK : 0)
#define SCRATCH (team->control + FIRST_SCRATCH + team->scratch_half)
#else
typedef i64 Index;
typedef struct { Team *team; Words w; u64 failure; } Job;
#define THREAD 0
#define BLOCK 0
#define SCRATCH (team->control + FIRST_SCRATCH)
#endif
#define ME (BLOCK * THREADS + THREAD)

#if THREADS == 1
#define BLOCK_BARRIER
#else
#define BLOCK_BARRIER GF_GLOBAL_BARRIER
#endif

/* After this, each thread sees what all of them wrote before it. */
GF_INLINE void team_barrier(Team *team) {
#if BLOCKS == 1
  BLOCK_BARRIER;
#elif IS_CLUSTER
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
#else
  team->arrivals += BLOCKS;
  BLOCK_BARRIER;
  if (THREAD == 0) {
    u32 *const counter = (u32 *)(team->control + CONTROL_ARRIVALS), arrived;
    asm volatile("red.release.gpu.global.add.u32 [%0], 1;" ::"l"(counter) : "memory");
    do asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(arrived) : "l"(counter) : "memory");
    while ((i32)(arrived - team->arrivals) < 0);
  }
  BLOCK_BARRIER;
#endif
}

/* Whether to give up, because an element has failed or the host asks to stop. All threads agree. If
 * the host cannot ask, a run that has got this far is too long. */
GF_INLINE bool team_must_stop(Team *team) {
  GF_GLOBAL volatile u64 *const control = team->control;
#if !HAS_BLOCKS
  return control[CONTROL_FAILURE] != GF_NO_FAULT || gf_poll(team->watch);
#elif CAN_STOP
  team_barrier(team);
  if (ME == 0)
    control[CONTROL_STOP] = control[CONTROL_FAILURE] != GF_NO_FAULT || *(GF_GLOBAL volatile u32 *)team->watch;
  team_barrier(team);
  return control[CONTROL_STOP];
#else
  return 1;
#endif
}

#define REPORT(code) gf_report(team->control + CONTROL_FAILURE, (u64)trips << FAILURE_BITS | (code))
#define FAIL(code) { if (ME == 0) REPORT(code); return; }
