/* Bounds trip counts. A loop is bounded if every iteration moves a counter by a constant step
 * towards a limit, and tests it. The counter then travels at most |start| + |limit|. */
#include "codegen/trips.h"

#include "codegen/cost.h"

#include <math.h>

enum { DEEPEST_EXPRESSION = 6, NARROW_RANGE = 1 << 16 };

/* A float counter stalls once its step is lost in rounding, so larger bounds are not trusted. */
enum { MOST_FLOAT_TRIPS = 1 << 20 };

static const Bound UNKNOWN = {{INFINITY}};

typedef struct {
  const IrFunction *ir;
  Graph graph;
  Trips trips;
  const Bound **magnitudes; /* by value: bounds on the counters of the loops analysed so far */
} Analysis;

static Bound sum(Bound a, Bound b) {
  for (int i = 0; i < BOUND_TERMS; i++) a.terms[i] += b.terms[i];
  return a;
}

static Bound product(Bound a, Bound b) {
  Bound result = {0};
  for (int i = 0; i < BOUND_TERMS; i++) {
    for (int j = 0; j < BOUND_TERMS; j++) {
      if (a.terms[i] == 0 || b.terms[j] == 0) continue;
      if (i + j >= BOUND_TERMS) return UNKNOWN;
      result.terms[i + j] += a.terms[i] * b.terms[j];
    }
  }
  return result;
}

static double value_at(Bound bound, double magnitude) {
  double value = bound.terms[BOUND_TERMS - 1];
  for (int i = BOUND_TERMS - 2; i >= 0; i--) value = value * magnitude + bound.terms[i];
  return value;
}

double bound_if_constant(Bound bound) {
  return value_at(bound, 1) == bound.terms[0] ? bound.terms[0] : INFINITY;
}

double work_for(const Work *work, const Scalar *params) {
  double largest = 1;
  for (uint32_t i = 0; i < work->param_count; i++)
    largest = fmax(largest, fabs((double)params[work->params[i]].i));
  return value_at(work->bound, largest);
}

static Bound magnitude_of_param(Work *work, uint32_t param) {
  uint32_t i = 0;
  while (i < work->param_count && work->params[i] != param) i++;
  if (i == MAX_BOUNDING_PARAMS) return UNKNOWN;
  if (i == work->param_count) work->params[work->param_count++] = param;
  return (Bound){{0, 1}};
}

static double number_of(const IrValue *constant) {
  return ir_is_float(constant->type) ? constant->imm.f : (double)constant->imm.i;
}

static const IrValue *without_widening(const IrFunction *ir, IrRef ref) {
  const IrValue *value = ir_at(ir, ref);
  while (value->op == IR_COPY || (value->op == IR_CONVERT && ir_is_integer(value->type) &&
                                  ir_is_integer(ir_at(ir, value->args[0])->type)))
    value = ir_at(ir, value->args[0]);
  return value;
}

static Bound magnitude_of(Analysis *analysis, IrRef ref, int depth) {
  const IrValue *value = without_widening(analysis->ir, ref);
  const IrRef *args = value->args + (value->op == IR_SELECT);
  if (value->op == IR_CONST) return (Bound){{fmin(fabs(number_of(value)), INFINITY)}};
  if (!ir_is_integer(value->type)) return UNKNOWN;
  Bound by_range = {{fmax(fabs((double)value->range.low), fabs((double)value->range.high))}};
  if (value->op == IR_PARAM)
    return magnitude_of_param(&analysis->trips.work, (uint32_t)value->imm.i);
  if (by_range.terms[0] <= NARROW_RANGE || depth == 0) return by_range;
  const Bound *known = analysis->magnitudes[value - analysis->ir->values.items];
  switch (value->op) {
  case IR_ADD:
  case IR_SUB:
  case IR_MINIMUM:
  case IR_MAXIMUM:
  case IR_SELECT:
    return sum(magnitude_of(analysis, args[0], depth - 1),
               magnitude_of(analysis, args[1], depth - 1));
  case IR_MUL:
    return product(magnitude_of(analysis, args[0], depth - 1),
                   magnitude_of(analysis, args[1], depth - 1));
  case IR_NEG:
  case IR_ABS:
  case IR_IDIV: return magnitude_of(analysis, args[0], depth - 1);
  default: return known ? *known : by_range;
  }
}

/* Matches `ref` as x + constant. Returns x, and stores the constant, or 0, in `offset`. */
static IrRef split_offset(const IrFunction *ir, IrRef ref, double *offset) {
  const IrValue *value = without_widening(ir, ref);
  *offset = 0;
  if ((value->op == IR_ADD || value->op == IR_SUB) && ir_is_const(ir, value->args[1])) {
    *offset = number_of(ir_at(ir, value->args[1])) * (value->op == IR_ADD ? 1 : -1);
    value = without_widening(ir, value->args[0]);
  }
  return (IrRef)(value - ir->values.items);
}

/* Returns the constant that every iteration adds to `counter`, or 0 if there is none. Adds the
 * magnitude of the counter's initial value to `distance`. */
static double step_of(Analysis *analysis, uint32_t header, IrRef counter, Bound *distance) {
  const IrFunction *ir = analysis->ir;
  const IrRefs *params = &ir->blocks.items[header].params;
  uint32_t place = 0;
  while (place < params->count && params->items[place] != counter) place++;
  if (place == params->count) return 0;
  double step = 0;
  VEC_EACH (from, analysis->graph.nodes[header].predecessors) {
    IrRef given = ir->blocks.items[*from].exit.args.items[place];
    double added;
    if (*from < header)
      *distance = sum(*distance, magnitude_of(analysis, given, DEEPEST_EXPRESSION));
    else if (split_offset(ir, given, &added) != counter || added == 0 || (step && added != step))
      return 0;
    else
      step = added;
  }
  return step;
}

/* Tries to bound a loop that continues only while `moving` is below `limit` (if `direction` is 1)
 * or above it (if -1). The tightest bound is kept. */
static void try_counter(Analysis *analysis, uint32_t exiting_block, IrRef moving, IrRef limit,
                        int direction) {
  uint32_t header = analysis->trips.loops.innermost[exiting_block]->header;
  LoopTrips *loop = &analysis->trips.by_header[header];
  double offset;
  IrRef counter = split_offset(analysis->ir, moving, &offset);
  Bound distance = {{fabs(offset)}};
  double step = step_of(analysis, header, counter, &distance);
  if (!(step * direction > 0)) return;
  distance = sum(distance,
                 sum(magnitude_of(analysis, limit, DEEPEST_EXPRESSION), (Bound){{2 * fabs(step)}}));
  Bound trips = product(distance, (Bound){{1 / fabs(step)}});
  bool may_stall = ir_is_float(ir_at(analysis->ir, counter)->type)
                       ? !(trips.terms[0] <= MOST_FLOAT_TRIPS)
                       : distance.terms[0] > INT32_MAX; /* it may overflow */
  if (may_stall) trips = distance = UNKNOWN;
  if (loop->counter && value_at(loop->trips, NARROW_RANGE) <= value_at(trips, NARROW_RANGE)) return;
  loop->counter = counter;
  loop->exiting_block = exiting_block;
  loop->step = step;
  loop->trips = trips;
  analysis->magnitudes[counter] = arena_copy(analysis->ir->arena, &distance, sizeof distance);
}

/* Looks for a counter in `condition`, given that the loop continues only if it equals `holds`. */
static void try_condition(Analysis *analysis, uint32_t exiting_block, IrRef condition, bool holds,
                          int depth) {
  const IrValue *test = ir_at(analysis->ir, condition);
  IrRef a = test->args[0], b = test->args[1];
  if (depth == 0) return;
  if (test->op == IR_NOT) {
    try_condition(analysis, exiting_block, a, !holds, depth - 1);
  } else if (test->op == (holds ? IR_AND : IR_OR)) {
    try_condition(analysis, exiting_block, a, holds, depth - 1);
    try_condition(analysis, exiting_block, b, holds, depth - 1);
  } else if (test->op == IR_LT || test->op == IR_LE) {
    try_counter(analysis, exiting_block, a, b, holds ? 1 : -1);
    try_counter(analysis, exiting_block, b, a, holds ? -1 : 1);
  } else if (test->op == IR_ULT && holds && ir_at(analysis->ir, b)->range.low >= 0) {
    try_counter(analysis, exiting_block, a, b, 1);
  }
}

static bool runs_every_iteration(const Analysis *analysis, uint32_t header, uint32_t block) {
  VEC_EACH (from, analysis->graph.nodes[header].predecessors)
    if (*from >= header && !graph_dominates(&analysis->graph, block, *from)) return false;
  return true;
}

static void count_trips(Analysis *analysis, const Loop *loop) {
  const Loops *loops = &analysis->trips.loops;
  LoopTrips *own = &analysis->trips.by_header[loop->header];
  own->trips = UNKNOWN;
  own->has_inner |= !runs_every_iteration(analysis, loop->header, loop->header);
  if (own->has_inner && !loops->is_reducible) return;
  VEC_EACH (number, own->blocks) {
    const IrBlock *block = &analysis->ir->blocks.items[*number];
    if (!runs_every_iteration(analysis, loop->header, *number)) continue;
    own->least_cost += block_cost(analysis->ir, block) + 1;
    for (int i = 0; block->exit.kind == EXIT_BRANCH && i < 2; i++)
      if (!loop_contains(loops, loop, block->exit.targets[i]))
        try_condition(analysis, *number, block->exit.condition, i == 1, DEEPEST_EXPRESSION);
  }
}

Trips trips_find(Arena *arena, const IrFunction *function) {
  IrFunction ir = *function;
  ir.arena = arena;
  Analysis analysis = {.ir = &ir,
                       .graph = graph_of(&ir, 0),
                       .trips = {.loops = loops_find(arena, &ir),
                                 .by_header = ARENA_NEW(arena, LoopTrips, ir.blocks.count)},
                       .magnitudes = ARENA_NEW(arena, const Bound *, ir.values.count)};
  graph_find_dominators(arena, &analysis.graph);
  Trips *trips = &analysis.trips;
  for (uint32_t block = 0; block < ir.blocks.count; block++) {
    const Loop *loop = trips->loops.innermost[block];
    uint32_t cost = block_cost(&ir, &ir.blocks.items[block]) + 1;
    if (!loop) {
      trips->work.bound.terms[0] += cost;
      continue;
    }
    VEC_PUSH(arena, trips->by_header[loop->header].blocks, block);
    trips->by_header[loop->header].cost += cost;
    if (loop->outer) trips->by_header[loop->outer->header].has_inner = true;
  }
  for (uint32_t i = trips->loops.all.count; i-- > 0;)
    count_trips(&analysis, trips->loops.all.items[i]);
  VEC_EACH (loop, trips->loops.all) {
    LoopTrips *own = &trips->by_header[(*loop)->header];
    const Loop *outer = (*loop)->outer;
    Bound *enclosing = outer ? &trips->by_header[outer->header].work : &trips->work.bound;
    own->work = product(own->trips, sum(own->work, (Bound){{own->cost}}));
    *enclosing = sum(*enclosing, own->work);
  }
  return *trips;
}
