/* Runs the passes, and describes their result in the executable. */
#include "programs/plan/plan.h"

/* A run keeps a copy of the inputs that it writes, in case it has to undo the writes. */
enum { MAX_SAVED_BYTES = 64 << 20 };

static void split_address(const IrFunction *ir, Use *use) {
  for (const IrValue *sum; (sum = ir_at(ir, use->address))->op == IR_ADD || sum->op == IR_SUB;) {
    int constant = ir_is_const(ir, sum->args[1])                        ? 1
                   : sum->op == IR_ADD && ir_is_const(ir, sum->args[0]) ? 0
                                                                        : -1;
    if (constant < 0) return;
    int64_t term = ir_at(ir, sum->args[constant])->imm.i;
    if (term != (int32_t)term) return;
    use->offset += sum->op == IR_ADD ? term : -term;
    use->address = sum->args[1 - constant];
  }
}

static void normalise(ArrayGraph *graph, Statement *statement) {
  Space *space = &statement->space;
  for (int axis = 0; axis < space->bounds.ndim; axis++) {
    if (!space_is_fixed(graph->ir, space, axis)) continue;
    space->bounds.extent[axis] = ir_at(graph->ir, space->extents[axis])->imm.i;
    space->extents[axis] = 0;
  }
  VEC_EACH (use, statement->reads) split_address(graph->ir, use);
  VEC_EACH (use, statement->writes) split_address(graph->ir, use);
}

/* The IR's passes have renamed the values that the statements use. */
static void take_arguments(ArrayGraph *graph, IrBlock *block) {
  IrRefs code = {0}, arguments = {0};
  VEC_EACH (ref, block->code) {
    const IrValue *value = ir_at(graph->ir, *ref);
    if (value->op == IR_ARGUMENT) {
      VEC_PUSH(graph->arena, arguments, value->args[0]);
      continue;
    }
    VEC_PUSH(graph->arena, code, *ref);
    Statement *statement = graph_statement(graph, *ref);
    if (!statement) continue;
    RefList refs = statement_refs(graph->arena, statement);
    for (uint32_t i = 0; i < arguments.count; i++) *refs.items[i] = arguments.items[i];
    arguments.count = 0;
    normalise(graph, statement);
  }
  block->code = code;
}

static void find_chains(ArrayGraph *graph) {
  const IrBlock *blocks = graph->ir->blocks.items;
  graph->chains = ARENA_NEW(graph->arena, uint32_t, graph->ir->blocks.count);
  for (uint32_t block = 1; block < graph->ir->blocks.count; block++) {
    Blocks before = graph->flow.nodes[block].predecessors;
    const IrExit *exit = &blocks[before.items[0]].exit;
    bool is_sure = exit->kind == EXIT_JUMP ||
                   blocks[exit->targets[exit->targets[0] == block]].exit.kind == EXIT_FAIL;
    graph->chains[block] = before.count == 1 && is_sure ? graph->chains[before.items[0]] : block;
  }
}

static void note_use(ArrayGraph *graph, IrRef address, bool is_written) {
  for (uint32_t i = 0; i < graph->inputs.count; i++) {
    if (!sites_have(&graph->pointers[address].sites, i)) continue;
    graph->inputs.items[i].is_used = true;
    graph->inputs.items[i].is_written |= is_written;
  }
}

static void note_statement(ArrayGraph *graph, const Statement *statement, Executable *executable) {
  VEC_EACH (use, statement->reads) note_use(graph, use->address, false);
  VEC_EACH (use, statement->writes) note_use(graph, use->address, true);
  VEC_EACH (operation, statement->operations)
    for (uint32_t i = 0; i < operation->captures.count; i++)
      note_use(graph, operation->captures.items[i].address,
               operation->program->arrays.items[i].written);
  executable->has_seeds |= statement->kind == STATEMENT_SEED;
  executable->has_log |= statement->kind == STATEMENT_LOG;
  executable->can_fail |= statement->kind == STATEMENT_LOG || statement_can_fail(statement);
  executable->bytes += statement_bytes(statement);
}

static Output output_for(ArrayGraph *graph, IrRef ref) {
  const IrValue *value = ir_at(graph->ir, ref);
  if (value->op == IR_CONST) return (Output){OUTPUT_CONSTANT, .value = value->imm};
  if (value->op == IR_PARAM) return (Output){OUTPUT_PARAM, .number = (uint32_t)value->imm.i};
  note_use(graph, ref, false);
  Use use = {.address = ref};
  split_address(graph->ir, &use);
  const IrValue *root = ir_at(graph->ir, use.address);
  const Statement *maker = graph_statement(graph, use.address);
  if (root->op == IR_INPUT)
    return (Output){OUTPUT_ADDRESS, (uint32_t)root->imm.i, {.i = use.offset}};
  if (maker && maker->slots.count == 1)
    return (Output){OUTPUT_ADDRESS, graph->inputs.count + maker->slots.items[0], {.i = use.offset}};
  return (Output){.kind = OUTPUT_DEVICE};
}

static void describe(ArrayGraph *graph, Executable *executable) {
  Arena *arena = &executable->arena;
  executable->device = graph->device;
  executable->team = graph->team;
  executable->scratch_words = 2 * PARTIAL_WORDS * graph->scratch_states;
  executable->can_fail = executable->has_loops =
      graph->trips.loops.all.count > 0 || !graph->trips.loops.is_reducible;
  executable->has_barriers |= executable->has_loops;
  VEC_EACH (statement, graph->order) note_statement(graph, *statement, executable);
  VEC_EACH (block, graph->ir->blocks) {
    executable->can_fail |= block->exit.kind == EXIT_FAIL;
    for (uint32_t i = 0; block->exit.kind == EXIT_RETURN && i < block->exit.args.count; i++)
      VEC_PUSH(arena, executable->outputs, output_for(graph, block->exit.args.items[i]));
  }
  if (executable->has_loops) executable->bytes = 0; /* the trips are not counted */
  executable->must_wait = executable->can_fail;
  VEC_EACH (output, executable->outputs) executable->must_wait |= output->kind == OUTPUT_DEVICE;
  VEC_COPY(arena, executable->inputs, graph->inputs);
  VEC_COPY(arena, executable->slots, graph->slots);
}

static const char *check_limits(const Program *outer, const Executable *executable) {
  int64_t saved = 0;
  VEC_EACH (input, executable->inputs) {
    Span span = array_span(&input->layout);
    if (input->is_written && executable->can_fail)
      saved += (span.end - span.first) * dtypes[input->layout.dtype].size;
  }
  if (saved > MAX_SAVED_BYTES) return "writes to arrays this large, which gain nothing";
  size_t words = 1 + 2 * executable->inputs.count + executable->slots.count + outer->arrays.count +
                 outer->params.count + EXTRA_WORDS;
  if (words * sizeof(int64_t) > executable->device->target.max_argument_bytes)
    return "more arrays and numbers than one kernel can take";
  return NULL;
}

const char *graph_plan(ArrayGraph *graph, const Program *outer, Executable *executable) {
  static const char TOO_LONG[] = "a function with this many operations on arrays";
  VEC_EACH (block, graph->ir->blocks) take_arguments(graph, block);
  remove_dead(graph);
  bool has_work = graph->has_gradient;
  VEC_EACH (statement, graph->order) {
    if (shape_size(&(*statement)->space.bounds) == 0) return "an operation on an empty array";
    if ((*statement)->is_wasteful)
      return "a gradient through a loop that changes a small part of a large array in each trip";
    has_work |=
        (*statement)->reads.count + (*statement)->writes.count + (*statement)->operations.count > 0;
  }
  if (!has_work) return NO_ARRAY_WORK;
  if (!graph->device->target.has_f64 || !graph->device->target.has_atomics64)
    return "a whole function on a device without 64-bit arithmetic";
  graph->flow = graph_of(graph->ir, 0);
  graph->trips = trips_find(graph->arena, graph->ir);
  find_chains(graph);
  if (!find_pointers(graph)) return TOO_LONG;
  fuse(graph);
  remove_dead(graph);
  if (!remove_hazards(graph))
    return "a call that may write one element twice, or read what it writes";
  remove_dead(graph);
  VEC_EACH (statement, graph->order) order_axes(*statement);
  if (!find_pointers(graph)) return TOO_LONG;
  merge_maps(graph);
  remove_dead(graph);
  if (graph->order.count > MAX_SITES || !find_pointers(graph) || !assign_slots(graph))
    return TOO_LONG;
  if (!choose_team(graph)) return LARGE_ARRAY_WORK;
  executable->has_barriers = place_barriers(graph);
  describe(graph, executable);
  return check_limits(outer, executable);
}
