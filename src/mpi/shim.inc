/* The Transport over MPI. Implementations differ in their ABI, so mpicc compiles this at run time,
 * after the text of transport.h. */
#include <fcntl.h>
#include <math.h>
#include <mpi.h>
#include <sched.h>
#include <spawn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

enum {
  GOODBYE_TAG = CHANNEL_COUNT,
  PIECE_BYTES = 1 << 30, /* MPI counts in an int */
  POLLS_BEFORE_YIELDING = 2000,
};

typedef struct {
  MPI_Request *requests;
  int *peers;
  int count, capacity;
} Pending;

static Transport transport;
static MPI_Comm world; /* a duplicate, so that a host's messages never meet ours */
static MPI_Op extremes[2];
static Pending pending[CHANNEL_COUNT + 1];
static bool is_crowded; /* there are more ranks than processors */
static int watcher = -1;

static void pause_for(long microseconds) {
  nanosleep(&(struct timespec){.tv_nsec = microseconds * 1000}, NULL);
}

/* A killed process cannot speak, and not every launcher says which rank it was. So a shell waits
 * for a line from this process, and names the rank if none comes. */
static void start_watcher(void) {
  int ends[2];
  char script[128];
  if (pipe2(ends, O_CLOEXEC) != 0) return;
  snprintf(script, sizeof script, "read line || echo 'gpufunc: rank %d of %d was killed' >&2",
           transport.rank + 1, transport.size);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
  if (posix_spawn(NULL, "/bin/sh", &actions, NULL, (char *[]){"sh", "-c", script, NULL},
                  (char *[]){NULL}) == 0)
    watcher = ends[1];
  posix_spawn_file_actions_destroy(&actions);
  close(ends[0]);
}

static void dismiss_watcher(void) {
  if (watcher >= 0 && write(watcher, "\n", 1) == 1) watcher = -1;
}

static void abort_job(int status, const char *cause) {
  dismiss_watcher();
  fprintf(stderr, "gpufunc: rank %d of %d ends the job: %s\n", transport.rank + 1, transport.size,
          cause);
  fflush(NULL);
  pause_for(200000); /* A launcher drops the output that it has not forwarded yet. */
  MPI_Abort(world, status);
  _exit(status);
}

static void end_job(const char *cause) {
  abort_job(EXIT_FAILURE, cause);
}

static MPI_Request *new_request(int tag, int peer) {
  Pending *list = &pending[tag];
  if (list->count == list->capacity) {
    list->capacity = 2 * list->capacity + 16;
    list->requests = realloc(list->requests, (size_t)list->capacity * sizeof(MPI_Request));
    list->peers = realloc(list->peers, (size_t)list->capacity * sizeof(int));
    if (!list->requests || !list->peers) end_job("out of host memory");
  }
  list->peers[list->count] = peer;
  return &list->requests[list->count++];
}

static int piece_at(size_t done, size_t size, size_t most) {
  return (int)(size - done < most ? size - done : most);
}

static void send_bytes(Channel channel, int peer, const void *data, size_t size) {
  for (size_t done = 0; done < size; done += PIECE_BYTES)
    MPI_Isend((const char *)data + done, piece_at(done, size, PIECE_BYTES), MPI_BYTE, peer, channel,
              world, new_request(channel, peer));
}

static void receive_bytes(Channel channel, int peer, void *data, size_t size) {
  for (size_t done = 0; done < size; done += PIECE_BYTES)
    MPI_Irecv((char *)data + done, piece_at(done, size, PIECE_BYTES), MPI_BYTE, peer, channel,
              world, new_request(channel, peer));
}

/* Returns the index of the first request from `first` on that is not complete. */
static int skip_complete(Pending *list, int first) {
  for (int is_done = 1; first < list->count; first++) {
    MPI_Test(&list->requests[first], &is_done, MPI_STATUS_IGNORE);
    if (!is_done) break;
  }
  return first;
}

/* MPI's own waits never yield the processor, and never learn that the peer has gone. The peer's
 * last data may trail its goodbye, so it gets one more second. */
static void wait_for(Channel channel) {
  Pending *list = &pending[channel];
  int first = 0, forsaken = -1;
  double checked = 0;
  for (long polls = 0; (first = skip_complete(list, first)) < list->count; polls++) {
    if (is_crowded || polls > POLLS_BEFORE_YIELDING) sched_yield();
    if (polls <= POLLS_BEFORE_YIELDING || MPI_Wtime() < checked + 1) continue;
    int has_left = 0;
    char cause[64];
    snprintf(cause, sizeof cause, "it waits for rank %d, which has finished",
             list->peers[first] + 1);
    if (forsaken == first) end_job(cause);
    MPI_Iprobe(list->peers[first], GOODBYE_TAG, world, &has_left, MPI_STATUS_IGNORE);
    forsaken = has_left ? first : -1;
    checked = MPI_Wtime();
  }
  list->count = 0;
}

static void broadcast(void *data, size_t size, int root) {
  for (size_t done = 0; done < size; done += PIECE_BYTES)
    MPI_Bcast((char *)data + done, piece_at(done, size, PIECE_BYTES), MPI_BYTE, root, world);
}

/* MPI's own extremes drop NaN, or not, according to the order. These give -0 as less than 0. */
#define PICK(mpi_type, T) \
  for (int i = 0; *type == (mpi_type) && i < *count; i++) { \
    T a = ((const T *)from)[i], b = ((T *)to)[i]; \
    bool is_less = a < b || (a == b && signbit((double)a)); \
    ((T *)to)[i] = a != a || (b == b && is_less == wants_least) ? a : b; \
  }

static inline void pick(const void *from, void *to, const int *count, const MPI_Datatype *type,
                        bool wants_least) {
  PICK(MPI_INT32_T, int32_t)
  PICK(MPI_INT64_T, int64_t)
  PICK(MPI_UINT32_T, uint32_t)
  PICK(MPI_UINT64_T, uint64_t)
  PICK(MPI_FLOAT, float)
  PICK(MPI_DOUBLE, double)
}

static void pick_least(void *from, void *to, int *count, MPI_Datatype *type) {
  pick(from, to, count, type, true);
}

static void pick_greatest(void *from, void *to, int *count, MPI_Datatype *type) {
  pick(from, to, count, type, false);
}

static void reduce(const void *from, void *to, size_t count, WireType type, WireOp op) {
  const MPI_Datatype types[] = {MPI_INT32_T,  MPI_INT64_T, MPI_UINT32_T,
                                MPI_UINT64_T, MPI_FLOAT,   MPI_DOUBLE};
  int size = 0;
  MPI_Type_size(types[type], &size);
  for (size_t done = 0, most = PIECE_BYTES / (size_t)size; done < count; done += most)
    MPI_Allreduce(from == to ? MPI_IN_PLACE : (const char *)from + done * (size_t)size,
                  (char *)to + done * (size_t)size, piece_at(done, count, most), types[type],
                  op == WIRE_SUM ? MPI_SUM : extremes[op == WIRE_MAX], world);
}

static bool is_running(void) {
  int has_ended = 0;
  MPI_Finalized(&has_ended);
  return !has_ended;
}

static void finish(int status, void *unused) {
  (void)unused;
  if (!is_running()) return dismiss_watcher();
  if (status != 0 && transport.size > 1) abort_job(status, "it has failed");
  fflush(NULL);
  for (int channel = 0; channel < CHANNEL_COUNT; channel++) wait_for(channel);
  for (int peer = 0; peer < transport.size; peer++) {
    MPI_Irecv(NULL, 0, MPI_BYTE, peer, GOODBYE_TAG, world, new_request(GOODBYE_TAG, peer));
    MPI_Isend(NULL, 0, MPI_BYTE, peer, GOODBYE_TAG, world, new_request(GOODBYE_TAG, peer));
  }
  Pending *goodbyes = &pending[GOODBYE_TAG];
  for (int first = 0; (first = skip_complete(goodbyes, first)) < goodbyes->count;) pause_for(1000);
  dismiss_watcher();
  MPI_Finalize();
}

static void meet_neighbours(void) {
  MPI_Comm machine;
  MPI_Comm_split_type(world, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  MPI_Comm_rank(machine, &transport.machine_rank);
  MPI_Comm_size(machine, &transport.machine_size);
  cpu_set_t own = {0}, common, *all = calloc((size_t)transport.machine_size, sizeof own);
  if (!all) end_job("out of host memory");
  sched_getaffinity(0, sizeof own, &own);
  MPI_Allgather(&own, sizeof own, MPI_BYTE, all, sizeof own, MPI_BYTE, machine);
  for (int rank = 0; rank < transport.machine_size; rank++) {
    CPU_AND(&common, &own, &all[rank]);
    transport.processor_sharers += rank == transport.machine_rank || CPU_COUNT(&common) > 0;
  }
  is_crowded = transport.processor_sharers > CPU_COUNT(&own);
  free(all);
  MPI_Comm_free(&machine);
}

static bool supports_cuda(void) {
  int answer = 0;
#if defined(MPIX_CUDA_AWARE_SUPPORT) && MPIX_CUDA_AWARE_SUPPORT
  answer = MPIX_Query_cuda_support();
#elif defined(MPIX_GPU_SUPPORT_CUDA)
  MPIX_GPU_query_support(MPIX_GPU_SUPPORT_CUDA, &answer);
#endif
  return answer;
}

/* Returns NULL if the host has already ended MPI. */
const Transport *gpufunc_start_mpi(void) {
  int is_hosts = 0, ignored = 0;
  char version[MPI_MAX_LIBRARY_VERSION_STRING];
  if (!is_running()) return NULL;
  MPI_Initialized(&is_hosts);
  if (!is_hosts) MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &ignored);
  MPI_Comm_dup(MPI_COMM_WORLD, &world);
  MPI_Comm_set_errhandler(world, MPI_ERRORS_ARE_FATAL);
  MPI_Op_create(pick_least, true, &extremes[0]);
  MPI_Op_create(pick_greatest, true, &extremes[1]);
  transport = (Transport){.takes_cuda_memory = supports_cuda(),
                          .is_running = is_running,
                          .send = send_bytes,
                          .receive = receive_bytes,
                          .wait = wait_for,
                          .broadcast = broadcast,
                          .reduce = reduce,
                          .end_job = end_job};
  MPI_Comm_rank(world, &transport.rank);
  MPI_Comm_size(world, &transport.size);
  MPI_Get_library_version(version, &ignored);
  snprintf(transport.version, sizeof transport.version, "%.*s", (int)strcspn(version, ",\n"),
           version);
  meet_neighbours();
  if (!is_hosts && transport.size > 1) start_watcher();
  if (!is_hosts) on_exit(finish, NULL);
  return &transport;
}
