/* Chooses the tile of a product's results that each thread of a GPU computes: see print/tiles.c. */
#include "programs/plan/times.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_TILED_COST = 12, MOST_TILED_READS = 4, LEAST_TILED_LENGTH = 32, LOADS_IN_FLIGHT = 40 };
enum { TILE_BYTES = 32 << 10, MOST_BYTES_FOR_A_THREAD = 64 };
enum { MOST_UNROLLED = 8, LOAD_COST = 4, SHARED_LOAD = 6 };

static bool can_tile(const Statement *statement) {
  for (int axis = 0; axis < statement->kept; axis++)
    if (statement->space.extents[axis]) return false;
  return statement->kept >= 2 && !gives_number(statement) &&
         statement->reduction.kind == REDUCE_SUM &&
         space_bound(&statement->space, statement->kept, statement->space.bounds.ndim) >=
             LEAST_TILED_LENGTH &&
         statement_cost(statement) <= MOST_TILED_COST && statement->reads.count <= MOST_TILED_READS;
}

/* Adjacent threads of a block share the reads that do not vary along the last kept axis. Each block
 * fetches the others for itself. */
static double time_of_tiles(Team team, Statement *statement) {
  const Space *space = &statement->space;
  int kept = statement->kept;
  int64_t length = space_bound(space, kept, space->bounds.ndim), loads = 0;
  int64_t group = team.threads / statement->lanes;
  int64_t rounds = divide_up(divide_up(tile_total(statement), group), team.blocks),
          each = divide_up(length, statement->lanes);
  double fetched = 0, wavefronts = 0;
  VEC_EACH (read, statement->reads) {
    int64_t own = (read->strides[kept - 2] ? statement->tile[0] : 1) *
                  (read->strides[kept - 1] ? statement->tile[1] : 1);
    int64_t sharing = read->strides[kept - 1] ? divide_up(group, tile_count(statement, 1))
                                              : clamp(group, 1, tile_count(statement, 1));
    int64_t along = llabs(read->strides[statement->by_columns ? kept - 1 : space->bounds.ndim - 1]);
    loads += own;
    wavefronts += (double)(own * (along > 1 ? WARP / 4 : 1));
    fetched += (double)(divide_up(group, sharing) * own * length * use_element_size(read));
  }
  statement->unroll = (int)clamp(
      each, 1, clamp(LOADS_IN_FLIGHT / clamp(loads, 1, LOADS_IN_FLIGHT), 1, MOST_UNROLLED));
  double instructions =
      wavefronts * LOAD_COST + (double)(tile_size(statement) * (statement_cost(statement) + 1));
  double busy =
      fmax(instructions * (double)(each * team.threads) / GPU_ADDITIONS / 2, fetched / GPU_BYTES);
  double ending = (double)(divide_up(tile_size(statement), statement->lanes) *
                           (statement->lanes + 4) * SHARED_LOAD);
  return overhead_of(team, 1) +
         (double)rounds * (hypot(latency_of(team, statement, each), busy) + ending);
}

double spread_tiles(Team team, Statement *statement) {
  if (!can_tile(statement)) return INFINITY;
  static const int TILES[][2] = {{2, 1}, {4, 1}, {2, 2}, {8, 1}, {4, 2}, {8, 2}, {4, 4}};
  const int64_t *extents = &statement->space.bounds.extent[statement->kept - 2];
  int64_t least = statement->by_columns ? 1 : WARP / 4,
          most = statement->by_columns ? team.threads / 8 : WARP;
  int64_t room = clamp(TILE_BYTES / team.threads, 0, MOST_BYTES_FOR_A_THREAD) /
                 dtypes[statement->reduction.operand].size;
  Statement trial = *statement;
  double best = INFINITY;
  for (size_t i = 0; i < COUNT_OF(TILES); i++) {
    memcpy(trial.tile, TILES[i], sizeof trial.tile);
    if (tile_size(&trial) > room || trial.tile[0] > extents[0] || trial.tile[1] > extents[1])
      continue;
    for (trial.lanes = least; trial.lanes <= most; trial.lanes *= 2) {
      double time = time_of_tiles(team, &trial);
      if (time < best) best = time, *statement = trial;
    }
  }
  return best;
}
