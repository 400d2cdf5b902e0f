/* Checks that a region can be differentiated, and chooses forward or reverse mode. */
#include "compiler/gradient/gradient.h"

#include "compiler/gradient/modes.h"

enum { MOST_TANGENTS = 20000000 };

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

/* Arrays have no tangents, so a derivative would be lost if an active value were stored in one. */
static bool writes_to_arrays(const Primal *primal, const Activity *activity) {
  const IrFunction *ir = primal->ir;
  VEC_EACH (block, primal->graph.order) {
    VEC_EACH (ref, ir->blocks.items[*block].code) {
      const IrValue *value = ir_at(ir, *ref);
      if (ir_ops[value->op].class != CLASS_WRITE || value->op == IR_LOCAL_STORE) continue;
      IrRef written = value->args[ir_ops[value->op].arity - 1];
      if (activity_at(primal, activity, written) & MAY_BE_ACTIVE) return true;
    }
  }
  return false;
}

static bool needs_no_tape(const Primal *primal, const Activity *activity) {
  for (uint32_t local = 0; local < primal->local_count; local++)
    if (activity->locals[local] & MAY_BE_ACTIVE) return false;
  VEC_EACH (block, primal->graph.order) {
    const GraphNode *node = &primal->graph.nodes[*block];
    VEC_EACH (from, node->predecessors)
      if (primal->graph.nodes[*from].rank >= node->rank) return false;
  }
  return true;
}

const char *region_differentiate(IrFunction *ir, Region region, const Derivatives *wanted,
                                 IrRef *derivatives) {
  if (wanted->seeds.count == 0) return NULL;
  Primal primal = {.ir = ir,
                   .region = region,
                   .graph = graph_of(ir, region.entry),
                   .exit = ir->current,
                   .value_count = ir->values.count - region.first_value,
                   .local_count = ir->locals.count,
                   .type = ir_at(ir, wanted->seeds.items[0])->type};
  if (!is_closed(&primal)) return "a run-time recursion that goes through its own gradient";
  Activity activity = activity_find(&primal, wanted->seeds);
  if (writes_to_arrays(&primal, &activity))
    return "the gradient of a function that writes what it computes to an array";
  uint64_t outputs = wanted->weights ? 1 : wanted->results.count, inputs = wanted->seeds.count;
  bool reverses = outputs < inputs && needs_no_tape(&primal, &activity);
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
