/* Chooses the team of threads, and how each statement is spread over it, by estimating the time
 * that each choice takes. A larger team has more bandwidth, but a slower barrier. Times are in
 * nanoseconds. */
#include "programs/plan/times.h"

#include <math.h>

enum { BLOCK_THREADS = 512, MOST_THREADS = 1024, OPENCL_THREADS = 256 };
enum { FIRST_WITH_CLUSTERS = 90, PORTABLE_CLUSTER = 8, LARGE_CLUSTER = 16, LARGE_GPU = 100 };
enum { MAX_SCRATCH_STATES = 1 << 14, FIRST_BLOCK_SHARE = 4 };

/* Later calls may have more trips than the first, and a huge limit is rarely reached. */
enum { FEWEST_TRIPS = 10, ASSUMED_TRIPS = 100, LONGEST_LIKELY_LOOP = 100000 };

/* What the host spends on a plain operation, on a launch, and on a wait for a GPU. */
enum { HOST_OPERATION = 2000, HOST_LAUNCH = 5000, OPENCL_LAUNCH = 15000, HOST_WAIT = 8000 };
enum { TAPED_OPERATION = 12000 };

enum { PRODUCT_REUSE = 8, PRODUCT_SPEEDUP = 10, OWN_PRODUCT_SPEEDUP = 3 };
enum { PARALLEL_TIME = 6000, WORKERS_TIME = 1500, CPU_PART = 8192, MAX_CPU_PARTS = 256 };

static double size_of(const Statement *statement) {
  return (double)shape_size(&statement->space.bounds);
}

/* Reads at the same address are assumed to share their lines of the cache. */
static double bytes_of(const Statement *statement) {
  double bytes = 0;
  VEC_EACH (read, statement->reads) {
    const Use *first = statement->reads.items;
    while (first->address != read->address) first++;
    if (first == read && read->address)
      bytes += (double)(use_size(read, &statement->space) * use_element_size(read));
  }
  VEC_EACH (write, statement->writes)
    bytes += (double)(use_size(write, &statement->space) * use_element_size(write));
  return bytes;
}

static double work_of(const Statement *statement) {
  return size_of(statement) *
         (double)(statement_cost(statement) + 2 * (int64_t)statement->reads.count);
}

/* The host has libraries and tiled kernels for these. */
static bool is_product(const Statement *statement) {
  VEC_EACH (read, statement->reads)
    if (read->address &&
        (double)use_size(read, &statement->space) * PRODUCT_REUSE > size_of(statement))
      return false;
  return statement->kind == STATEMENT_REDUCE;
}

static double time_on_core(const Statement *statement, bool has_vectors) {
  VEC_EACH (operation, statement->operations) has_vectors &= operation->facts.vectorises;
  return work_of(statement) / (has_vectors ? VECTOR_ADDITIONS : SCALAR_ADDITIONS);
}

static bool is_gpu(const Target *target) {
  return target->dialect == DIALECT_CUDA || (target->has_blocks && !target->can_stop);
}

static double time_from_host(const ArrayGraph *graph, const Statement *statement) {
  const Device *device = graph->device;
  const Target *target = &device->target;
  double launch = target->dialect == DIALECT_OPENCL ? OPENCL_LAUNCH : HOST_LAUNCH;
  double host = launch + (graph->has_gradient ? TAPED_OPERATION : HOST_OPERATION) *
                             (double)statement->operations.count;
  double share = device->processors * (is_product(statement) ? PRODUCT_SPEEDUP : 1);
  if (!is_gpu(target)) return host + time_on_core(statement, true) / share;
  double time = fmax(work_of(statement) / GPU_ADDITIONS / share,
                     bytes_of(statement) / GPU_MEMORY_BYTES / device->processors);
  return gives_number(statement) ? host + time + HOST_WAIT : fmax(host, time + HOST_LAUNCH);
}

/* The parts do not depend on the number of workers, so the bits of a sum do not either. */
static double spread_on_cpu(const Device *device, Statement *statement) {
  const Space *space = &statement->space;
  int ndim = space->bounds.ndim, kept = statement->kept;
  int64_t lines = space_bound(space, 0, kept), items = lines;
  statement->parts = 1;
  if (kept < ndim) {
    int64_t run = statement->by_columns ? CPU_PART / 16 : CPU_PART;
    int64_t most = clamp(MAX_SCRATCH_STATES / lines, 1, MAX_CPU_PARTS);
    statement->parts =
        clamp(space_bound(space, kept, ndim) / run, 1, clamp(most, 1, space->bounds.extent[kept]));
    items *= statement->parts;
  }
  double time = time_on_core(statement, true) / (is_product(statement) ? OWN_PRODUCT_SPEEDUP : 1);
  statement->is_parallel = time > PARALLEL_TIME && items > 1;
  return statement->is_parallel ? WORKERS_TIME + time / fmin(device->processors, (double)items)
                                : time;
}

static int64_t power_at_most(int64_t limit) {
  return limit > 1 ? INT64_C(1) << (bits_for(limit + 1) - 1) : 1;
}

/* Returns how many elements a thread takes. */
static int64_t spread_reduction(Team team, Statement *statement) {
  const Space *space = &statement->space;
  int64_t lines = space_bound(space, 0, statement->kept), all = team.blocks * team.threads;
  int64_t length = space_bound(space, statement->kept, space->bounds.ndim);
  if (gives_number(statement)) {
    statement->lanes = team.threads;
    statement->parts = team.blocks;
    return divide_up(length, all);
  }
  /* A warp should read whole lines of the cache, and beyond that lanes only use idle threads. */
  int64_t adjacent = statement->by_columns ? power_at_most(clamp(2 * lines - 1, 1, WARP / 2)) : 1;
  int64_t least = statement->by_columns ? 1 : clamp(length / 2, 1, WARP);
  int64_t wanted = clamp(all / lines, least, length / 2 > least ? length / 2 : least);
  statement->lanes = power_at_most(clamp(wanted, 1, divide_up(team.threads, adjacent)));
  int64_t groups = divide_up(lines, team.threads / statement->lanes);
  statement->parts = clamp(team.blocks / groups, 1, MAX_SCRATCH_STATES / lines + 1);
  if (length < 16 * statement->lanes) statement->parts = 1;
  return divide_up(groups * statement->parts, team.blocks) *
         divide_up(length, statement->lanes * statement->parts);
}

static double spread_on_blocks(const Device *device, Team team, Statement *statement) {
  int64_t size = shape_size(&statement->space.bounds), reads = statement->reads.count;
  statement->parts = statement->tile[0] = statement->tile[1] = 1;
  statement->is_in_first_block =
      !gives_number(statement) && size <= FIRST_BLOCK_SHARE * team.threads;
  if (statement->is_in_first_block || statement->kind == STATEMENT_LOAD)
    team = (Team){1, .threads = team.threads};
  int64_t each = statement->kind == STATEMENT_REDUCE ? spread_reduction(team, statement)
                                                     : divide_up(size, team.blocks * team.threads);
  if (team.threads >= WARP && statement->parts == 1 && !statement->is_in_first_block &&
      is_product(statement)) {
    double time = spread_tiles(team, statement);
    if (isfinite(time)) return time;
  }
  int64_t most = statement_writes_captures(statement) || statement_cost(statement) > 100 ? 1
                 : reads <= 8                                                            ? 4
                 : reads <= 16                                                           ? 2
                                                                                         : 1;
  statement->unroll = (int)clamp(each, 1, team.threads > 1 ? most : 1);
  if (!is_gpu(&device->target)) return time_on_core(statement, false);
  double share = fmin((double)(each * team.threads) / (double)size, 1); /* of the busiest block */
  double busy =
      fmax(fmax(work_of(statement) / GPU_ADDITIONS, bytes_of(statement) / GPU_BYTES) * share,
           bytes_of(statement) / GPU_MEMORY_BYTES / device->processors);
  return overhead_of(team, statement->parts > 1 ? 2 : 1) +
         hypot(latency_of(team, statement, each), busy);
}

static bool touches_arrays(const Statement *statement) {
  return statement->kind >= STATEMENT_MAP && statement->kind <= STATEMENT_LOAD;
}

static double runs_of(const ArrayGraph *graph, const Statement *statement) {
  double runs = 1;
  for (const Loop *loop = graph->trips.loops.innermost[statement->block]; loop;
       loop = loop->outer) {
    Work trips = graph->trips.work;
    trips.bound = graph->trips.by_header[loop->header].trips;
    double bound = work_for(&trips, graph->params);
    runs *= bound < LONGEST_LIKELY_LOOP ? fmax(bound, FEWEST_TRIPS) : ASSUMED_TRIPS;
  }
  return runs;
}

static double adopt(ArrayGraph *graph, Team team) {
  const Device *device = graph->device;
  double total = 0;
  graph->team = team;
  graph->scratch_states = 1;
  graph->tile_bytes = 0;
  VEC_EACH (each, graph->order) {
    Statement *statement = *each;
    if (!touches_arrays(statement)) continue;
    statement->nanoseconds = device->target.has_blocks ? spread_on_blocks(device, team, statement)
                                                       : spread_on_cpu(device, statement);
    total += runs_of(graph, statement) * statement->nanoseconds;
    int64_t bytes = (int64_t)tile_size(statement) * dtypes[statement->reduction.operand].size;
    if (tile_size(statement) > 1 && bytes > graph->tile_bytes) graph->tile_bytes = bytes;
    int64_t states = space_bound(&statement->space, 0, statement->kept) * statement->parts;
    if (statement->parts > 1 && states > graph->scratch_states) graph->scratch_states = states;
  }
  return total;
}

typedef VEC(Team) Teams;

/* OpenCL has no barrier between work-groups, and on a CPU its barriers take long to compile. */
static Teams possible_teams(const ArrayGraph *graph) {
  const Target *target = &graph->device->target;
  int64_t processors = graph->device->processors;
  int64_t most = target->dialect == DIALECT_CUDA ? BLOCK_THREADS : OPENCL_THREADS;
  Teams teams = {0};
  VEC_PUSH(graph->arena, teams, (Team){.blocks = 1, .threads = 1});
  for (int64_t threads = WARP;
       is_gpu(target) && threads <= clamp(most, 1, target->max_block_threads); threads *= 2)
    VEC_PUSH(graph->arena, teams, (Team){.blocks = 1, .threads = threads});
  if (target->dialect != DIALECT_CUDA) return teams;
  int64_t cluster =
      processors >= LARGE_GPU && target->architecture / 10 <= 10 ? LARGE_CLUSTER : PORTABLE_CLUSTER;
  for (int64_t blocks = 2; target->architecture >= FIRST_WITH_CLUSTERS && blocks <= cluster;
       blocks *= 2)
    for (int64_t threads = BLOCK_THREADS / 2; threads <= BLOCK_THREADS; threads *= 2)
      VEC_PUSH(graph->arena, teams, (Team){blocks, threads, true});
  for (int64_t blocks = processors; blocks > 1; blocks /= 2)
    VEC_PUSH(graph->arena, teams, (Team){.blocks = blocks, .threads = BLOCK_THREADS});
  VEC_PUSH(graph->arena, teams, (Team){.blocks = processors, .threads = MOST_THREADS});
  return teams;
}

bool choose_team(ArrayGraph *graph) {
  double best_time = INFINITY, plain_time = 0;
  Team best = {0};
  Teams teams = possible_teams(graph);
  VEC_EACH (team, teams) {
    double time = adopt(graph, *team);
    if (time < best_time) best_time = time, best = *team;
  }
  adopt(graph, best);
  VEC_EACH (statement, graph->order)
    if (touches_arrays(*statement))
      plain_time += runs_of(graph, *statement) * time_from_host(graph, *statement);
  return best_time <= plain_time;
}

int64_t statement_bytes(const Statement *statement) {
  return (int64_t)bytes_of(statement);
}
