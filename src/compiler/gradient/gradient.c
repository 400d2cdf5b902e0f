/* Checks that a region can be differentiated, and chooses forward or reverse mode. */
#include "compiler/gradient/gradient.h"

#include "compiler/gradient/modes.h"

enum { MOST_TANGENTS = 20000000 };

/* Reverse mode through loops or memory costs about as much as this many tangents. */
enum { TAPE_COST = 4 };

/* The entry block stays empty, so that forward mode can insert code before the rest. */
Region region_open(IrFunction *ir) {
  Region region = {ir_new_block(ir), ir->locals.count, ir->values.count};
  uint32_t body = ir_new_block(ir);
  ir_jump(ir, region.entry, NULL, 0);
  ir->current = region.entry;
  ir_jump(ir, body, NULL, 0);
  ir->current = body;
  return region;
}

static bool is_closed(const Primal *primal) {
  VEC_EACH (block, primal->graph.order)
    if (*block < primal->region.entry) return false;
  return true;
}

typedef struct {
  bool loses_derivative; /* it stores an active value in an array, which has no tangent */
  bool has_effects;      /* it writes memory that is older than the region */
  bool has_loops, has_active_locals;
} Survey;

static Survey survey_of(const Primal *primal, const Activity *activity) {
  const IrFunction *ir = primal->ir;
  Survey survey = {0};
  for (uint32_t local = 0; local < primal->local_count; local++)
    survey.has_active_locals |= activity->locals[local] & MAY_BE_ACTIVE;
  VEC_EACH (block, primal->graph.order) {
    const GraphNode *node = &primal->graph.nodes[*block];
    VEC_EACH (from, node->predecessors)
      survey.has_loops |= primal->graph.nodes[*from].rank >= node->rank;
    VEC_EACH (ref, ir->blocks.items[*block].code) {
      const IrValue *value = ir_at(ir, *ref);
      if (ir_ops[value->op].class != CLASS_WRITE) continue;
      bool is_local = value->op == IR_LOCAL_STORE;
      IrRef written = value->args[ir_ops[value->op].arity - 1];
      survey.has_effects |= !is_local || value->imm.i < primal->region.first_local;
      survey.loses_derivative |=
          !is_local && activity_at(primal, activity, written) & MAY_BE_ACTIVE;
    }
  }
  return survey;
}

const char *region_differentiate(IrFunction *ir, Region region, const Derivatives *wanted,
                                 IrRef *derivatives) {
  IrRefs seeds;
  VEC_COPY(ir->arena, seeds, wanted->seeds);
  if (wanted->arrays)
    VEC_EACH (load, wanted->arrays->loads) VEC_PUSH(ir->arena, seeds, *load);
  if (seeds.count == 0) return NULL;
  Primal primal = {.ir = ir,
                   .region = region,
                   .graph = graph_of(ir, region.entry),
                   .exit = ir->current,
                   .value_count = ir->values.count - region.first_value,
                   .local_count = ir->locals.count};
  if (!is_closed(&primal)) return "a run-time recursion that goes through its own gradient";
  Activity activity = activity_find(&primal, seeds);
  Survey survey = survey_of(&primal, &activity);
  if (survey.loses_derivative && !wanted->arrays)
    return "the gradient of a function that writes what it computes to an array";
  uint64_t outputs = wanted->weights ? 1 : wanted->results.count, inputs = seeds.count;
  uint64_t cost = survey.has_loops || survey.has_active_locals ? TAPE_COST : 1;
  bool reverses =
      wanted->arrays || (outputs * cost < inputs && !(survey.has_loops && survey.has_effects));
  if ((reverses ? outputs : inputs) * primal.value_count > MOST_TANGENTS)
    return "a gradient with so many operands and operations";
  if (reverses) {
    graph_find_dominators(ir->arena, &primal.graph);
    differentiate_in_reverse(&primal, &activity, wanted, derivatives);
  } else {
    differentiate_forward(&primal, wanted, derivatives);
  }
  return NULL;
}
