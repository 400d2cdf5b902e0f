/* Cuts the primal code into traces, finds those in loops, and lists the links of each. */
#include "compiler/gradient/reverse.h"

/* Marks the blocks from which `last` can be reached, without passing one of a rank below `least`.
 */
static void mark_ancestors(const Primal *primal, uint32_t last, uint32_t least, uint32_t *marks,
                           uint32_t mark) {
  Blocks work = {0};
  VEC_PUSH(primal->ir->arena, work, last);
  while (work.count > 0) {
    uint32_t block = work.items[--work.count];
    if (marks[block] == mark || primal->graph.nodes[block].rank < least) continue;
    marks[block] = mark;
    VEC_EACH (from, primal->graph.nodes[block].predecessors)
      VEC_PUSH(primal->ir->arena, work, *from);
  }
}

static bool continues_trace(const Primal *primal, const uint32_t *returns, uint32_t block) {
  Blocks sources = primal->graph.nodes[block].predecessors;
  if (sources.count != 1 || primal->ir->blocks.items[block].params.count > 0) return false;
  const IrExit *exit = &primal->ir->blocks.items[sources.items[0]].exit;
  return exit->kind == EXIT_JUMP || !returns[exit->targets[exit->targets[0] == block]];
}

static void cut(Traces *t) {
  const Primal *primal = t->primal;
  const GraphNode *nodes = primal->graph.nodes;
  Arena *arena = t->ir->arena;
  uint32_t *returns = ARENA_NEW(arena, uint32_t, t->ir->blocks.count);
  uint32_t *loops = ARENA_NEW(arena, uint32_t, t->ir->blocks.count);
  mark_ancestors(primal, primal->exit, 0, returns, 1);
  VEC_EACH (id, primal->graph.order) {
    if (!returns[*id]) continue;
    if (continues_trace(primal, returns, *id)) {
      t->block_traces[*id] = t->block_traces[nodes[*id].predecessors.items[0]];
    } else {
      VEC_PUSH(arena, t->traces, (Trace){0});
      t->block_traces[*id] = t->traces.count;
    }
    Trace *trace = trace_of_block(t, *id);
    VEC_PUSH(arena, trace->blocks, *id);
    VEC_EACH (from, nodes[*id].predecessors) {
      if (nodes[*from].rank < nodes[*id].rank) continue;
      trace->is_header = t->has_loops = true;
      mark_ancestors(primal, *from, nodes[*id].rank, loops, nodes[*id].rank);
    }
    trace->is_cyclic |= loops[*id] != 0;
  }
}

static void add_source(Traces *t, Trace *trace) {
  IrFunction *ir = t->ir;
  Blocks sources = t->primal->graph.nodes[trace->blocks.items[0]].predecessors;
  if (sources.count < 2) return;
  trace->source = ir_new_phi(ir, trace->blocks.items[0], TYPE_I32);
  VEC_EACH (from, sources)
    VEC_PUSH(ir->arena, ir->blocks.items[*from].exit.args,
             ir_const(ir, TYPE_I32, (Scalar){.i = t->block_traces[*from] - 1}));
}

typedef struct {
  const Primal *primal;
  const Activity *activity;
  const ArrayAdjoints *arrays;
  Trace *trace;
} Linker;

static bool is_active(const Linker *l, IrRef ref) {
  return activity_at(l->primal, l->activity, ref) & MAY_BE_ACTIVE;
}

static void add_link(const Linker *l, Link link) {
  if (link.kind >= LINK_LOAD || is_active(l, link.from))
    VEC_PUSH(l->primal->ir->arena, l->trace->links, link);
}

static void link_value(const Linker *l, IrRef ref) {
  IrFunction *ir = l->primal->ir;
  IrValue value = *ir_at(ir, ref);
  bool is_followed = value.op == IR_LOCAL_STORE
                         ? l->activity->locals[value.imm.i] & MAY_BE_ACTIVE
                         : l->arrays && (value.op == IR_ARRAY_STORE || value.op == IR_ATOMIC_ADD) &&
                               is_active(l, value.args[1]);
  if (is_followed) add_link(l, (Link){LINK_STORE, ref, value.args[1], value.args[0]});
  if (!is_active(l, ref)) return;
  if (ir_ops[value.op].class == CLASS_READ) add_link(l, (Link){LINK_LOAD, ref, 0, value.args[0]});
  if (rule_of(value.op) == RULE_CHOICE) {
    int last = ir_ops[value.op].arity - 1;
    IrRef condition = emit_choice_condition(ir, ref);
    add_link(l, (Link){LINK_CHOICE, ref, value.args[last - 1], condition});
    add_link(l, (Link){LINK_CHOICE, ref, value.args[last], ir_unary(ir, IR_NOT, condition)});
  }
  unsigned active = 0;
  for (int i = 0; i < partial_count(value.op); i++) active |= is_active(l, value.args[i]) << i;
  Partials partials = emit_partials(ir, ref, active);
  VEC_EACH (partial, partials)
    add_link(l, (Link){LINK_FACTOR, ref, partial->from, partial->factor});
}

static void note_homes(Traces *t, uint32_t block, IrRefs values) {
  VEC_EACH (ref, values) {
    t->value_traces[*ref - t->primal->region.first_value] = t->block_traces[block];
    t->value_blocks[*ref - t->primal->region.first_value] = block;
  }
}

Traces traces_find(const Primal *primal, const Activity *activity, const Derivatives *wanted) {
  IrFunction *ir = primal->ir;
  Traces t = {primal, ir, .block_traces = ARENA_NEW(ir->arena, uint32_t, ir->blocks.count)};
  cut(&t);
  VEC_EACH (trace, t.traces) {
    add_source(&t, trace);
    Linker linker = {primal, activity, wanted->arrays, trace};
    VEC_EACH (id, trace->blocks) {
      IrRefs code = ir->blocks.items[*id].code;
      ir->current = *id;
      VEC_EACH (ref, code) link_value(&linker, *ref);
    }
  }
  t.value_count = ir->values.count - primal->region.first_value;
  t.value_traces = ARENA_NEW(ir->arena, uint32_t, t.value_count);
  t.value_blocks = ARENA_NEW(ir->arena, uint32_t, t.value_count);
  VEC_EACH (id, primal->graph.order) {
    note_homes(&t, *id, ir->blocks.items[*id].params);
    note_homes(&t, *id, ir->blocks.items[*id].code);
  }
  t.value_segments = ARENA_NEW(ir->arena, uint8_t, t.value_count);
  uint32_t *uses = ARENA_NEW(ir->arena, uint32_t, t.value_count);
  VEC_EACH (trace, t.traces) {
    VEC_EACH (id, trace->blocks)
      VEC_EACH (ref, ir->blocks.items[*id].code) VEC_PUSH(ir->arena, trace->code, *ref);
    trace_cut(&t, trace, uses);
  }
  return t;
}
