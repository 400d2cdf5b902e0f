#include "runtime/lockstep.h"

/* Memory is kept busy once each thread waits for this many bytes. */
enum { BYTES_IN_FLIGHT = 32, MAX_LANES = 4, MAX_LANE_COST = 256 };

uint32_t lockstep_lanes(const Fusion *fusion) {
  const Node *node = fusion->root;
  const Program *program = node->program;
  if (fusion->kernel.results.count > 0 || fusion->kernel.steps.count > 1 ||
      program->ir.blocks.count > 1 || program->failures.count > 0 || program->inputs.count > 0 ||
      node->facts.has_locals || node->facts.loops || node->facts.cost > MAX_LANE_COST)
    return 1;
  uint32_t bytes = 0, lanes = 1;
  VEC_EACH (value, program->ir.values)
    if (value->op == IR_ARRAY_LOAD) bytes += dtypes[program->arrays.items[value->imm.i].dtype].size;
  while (lanes < MAX_LANES && lanes * bytes < BYTES_IN_FLIGHT) lanes *= 2;
  return lanes;
}
