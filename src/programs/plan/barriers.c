/* Puts a barrier before each statement that may touch what another thread has touched since the
 * last barrier, where one of the two writes. */
#include "programs/plan/plan.h"

typedef struct {
  Region region; /* it has no space if the statement indexes the array itself */
  Sites buffers;
  bool is_written;
  /* If not 0, the element at row-major position i is touched by thread i modulo this. */
  int64_t threads;
} Touch;

typedef VEC(Touch) Touches;

/* Sets of statements, by their place in the order. Those in `stale` ran in an earlier trip of a
 * loop, when their addresses may have had other values. */
typedef struct {
  Sites fresh, stale;
} Statements;

/* What has run since the last barrier of the team, and since the last of either kind. */
typedef struct {
  Statements in_team, in_block;
} Pending;

static Sites buffers_of(const ArrayGraph *graph, IrRef address) {
  const Sites *sites = &graph->pointers[address].sites;
  Sites buffers = {0};
  for (uint32_t i = 0; i < graph->inputs.count; i++)
    if (sites_have(sites, i)) sites_add(&buffers, graph->inputs.items[i].alias);
  VEC_EACH (allocation, graph->allocations)
    if (sites_have(sites, (*allocation)->site))
      VEC_EACH (slot, (*allocation)->slots) sites_add(&buffers, graph->inputs.count + *slot);
  return buffers;
}

static Touches touches_of(const ArrayGraph *graph, const Statement *statement) {
  const Space *space = &statement->space;
  bool is_owned = statement->kind == STATEMENT_MAP ||
                  (statement->kind == STATEMENT_REDUCE && gives_number(statement));
  int64_t threads =
      is_owned * graph->team.threads * (statement->is_in_first_block ? 1 : graph->team.blocks);
  Touches touches = {0};
  VEC_EACH (use, statement->reads)
    VEC_PUSH(graph->arena, touches, (Touch){{use, space}, .threads = threads});
  VEC_EACH (use, statement->writes)
    VEC_PUSH(graph->arena, touches, (Touch){{use, space}, .is_written = true, threads});
  VEC_EACH (operation, statement->operations)
    for (uint32_t i = 0; i < operation->captures.count; i++)
      VEC_PUSH(graph->arena, touches,
               (Touch){{&operation->captures.items[i], NULL},
                       .is_written = operation->program->arrays.items[i].written});
  VEC_EACH (touch, touches) touch->buffers = buffers_of(graph, touch->region.use->address);
  return touches;
}

static bool is_fixed_from_start(const ArrayGraph *graph, Region region) {
  for (int axis = 0; axis < region.space->bounds.ndim; axis++)
    if (region.space->extents[axis]) return false;
  return !graph->pointers[region.use->address].is_offset;
}

static bool conflict(const ArrayGraph *graph, const Touch *earlier, const Touch *later,
                     bool is_stale) {
  Region a = earlier->region, b = later->region;
  if ((!earlier->is_written && !later->is_written) ||
      !sites_meet(&earlier->buffers, &later->buffers))
    return false;
  if (!a.space || !b.space) return true;
  bool are_owned = earlier->threads && earlier->threads == later->threads;
  if (are_owned && a.space->bounds.ndim == 0 && b.space->bounds.ndim == 0) return false;
  Use rebased = *b.use;
  if (is_fixed_from_start(graph, a) && is_fixed_from_start(graph, b)) {
    rebased.address = a.use->address; /* if they are in one buffer, both point to its start */
    b.use = &rebased;
  } else if (is_stale) {
    return true;
  }
  return may_overlap(graph, a, b) && !(are_owned && are_in_lockstep(graph, a, b));
}

static bool must_wait(const ArrayGraph *graph, const Touches *touches, const Statements *pending,
                      uint32_t place, bool is_across_blocks) {
  for (uint32_t i = 0; i < graph->order.count; i++) {
    bool is_stale = sites_have(&pending->stale, i);
    bool is_in_one_block =
        graph->order.items[i]->is_in_first_block && graph->order.items[place]->is_in_first_block;
    if ((!is_stale && !sites_have(&pending->fresh, i)) || (is_across_blocks && is_in_one_block))
      continue;
    VEC_EACH (earlier, touches[i])
      VEC_EACH (later, touches[place])
        if (conflict(graph, earlier, later, is_stale)) return true;
  }
  return false;
}

static bool pass_on(Statements *to, const Statements *from, bool is_back_edge) {
  bool changed = sites_join(&to->stale, &from->stale);
  return sites_join(is_back_edge ? &to->stale : &to->fresh, &from->fresh) || changed;
}

static void visit(const ArrayGraph *graph, const Touches *touches, Pending *pending,
                  uint32_t place) {
  Statement *statement = graph->order.items[place];
  if (statement->barrier != BARRIER_TEAM &&
      must_wait(graph, touches, &pending->in_team, place, true))
    statement->barrier = BARRIER_TEAM;
  if (statement->barrier == BARRIER_NONE &&
      must_wait(graph, touches, &pending->in_block, place, false))
    statement->barrier = BARRIER_BLOCK;
  bool has_own_barrier = statement->parts > 1;
  if (statement->barrier == BARRIER_TEAM || has_own_barrier) *pending = (Pending){0};
  if (statement->barrier == BARRIER_BLOCK) pending->in_block = (Statements){0};
  if (has_own_barrier && gives_number(statement)) return;
  sites_add(&pending->in_team.fresh, place);
  sites_add(&pending->in_block.fresh, place);
}

bool place_barriers(ArrayGraph *graph) {
  const IrFunction *ir = graph->ir;
  Touches *touches = ARENA_NEW(graph->arena, Touches, graph->order.count);
  Pending *on_entry = ARENA_NEW(graph->arena, Pending, ir->blocks.count);
  for (uint32_t i = 0; i < graph->order.count; i++)
    touches[i] = touches_of(graph, graph->order.items[i]);
  for (bool changed = graph->team.threads > 1; changed;) {
    changed = false;
    for (uint32_t block = 0, place = 0; block < ir->blocks.count; block++) {
      Pending pending = on_entry[block];
      for (; place < graph->order.count && graph->order.items[place]->block == block; place++)
        visit(graph, touches, &pending, place);
      const IrExit *exit = &ir->blocks.items[block].exit;
      for (int i = 0; i < ir_target_count(exit); i++) {
        Pending *next = &on_entry[exit->targets[i]];
        changed |= pass_on(&next->in_team, &pending.in_team, exit->targets[i] <= block);
        changed |= pass_on(&next->in_block, &pending.in_block, exit->targets[i] <= block);
      }
    }
  }
  VEC_EACH (statement, graph->order)
    if ((*statement)->barrier == BARRIER_TEAM || (*statement)->parts > 1) return true;
  return false;
}
