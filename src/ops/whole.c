/* Makes the node of an operation on whole arrays, whose operands are its captured arrays. */
#include "ops/whole.h"

#include "ops/index/copies.h"
#include "runtime/graph/defer.h"
#include "runtime/launch/launch.h"
#include "runtime/profile.h"
#include "runtime/programs.h"

void whole_add_result(WholeResults *results, DType dtype, const Shape *shape) {
  results->dtypes[results->result_count] = dtype;
  results->shapes[results->result_count++] = *shape;
}

ResultType whole_result_type(const Node *node, uint32_t output) {
  const WholeResults *results = node->settings;
  return (ResultType){results->dtypes[output], &results->shapes[output]};
}

/* The program is never printed. It only says how many operands and results there are. */
static void build_interface(Program *program, void *key) {
  const uint32_t *counts = key;
  for (uint32_t i = 0; i < counts[0]; i++) program_add_array(program, DTYPE_U8, false);
  for (uint32_t i = 0; i < counts[1]; i++) VEC_PUSH(&program->arena, program->outputs, DTYPE_U8);
  ir_return(&program->ir, NULL, 0);
}

/* Memory that is shared with other code may be less aligned than libraries need. */
static bool is_packed(const Array *array) {
  return array->offset == 0 && array_is_contiguous(array) && !array_buffer(array)->pinned;
}

bool whole_run(OpName op, const WholeResults *settings, size_t settings_size,
               const Array *const *operands, Array *const *blanks, Error *error) {
  Array copies[MAX_WHOLE_OPERANDS] = {0}, *arrays[MAX_WHOLE_OPERANDS];
  uint32_t count = 0;
  bool ok = true;
  for (; ok && (count == 0 || operands[count]); count++) {
    const Array *operand = arrays[count] = (Array *)operands[count];
    ok = array_check_live(operand, error);
    if (ok && (!is_packed(operand) || (count == 0 && settings->first != FIRST_IS_KEPT)))
      ok = array_cast(arrays[count] = &copies[count], operand, operand->dtype, error);
  }
  if (ok) {
    Runtime *runtime = array_buffer(operands[0])->context->runtime;
    uint32_t key[] = {count, settings->result_count};
    Call call = {&array_ops[op],   settings,
                 settings_size,    programs_find(runtime, build_interface, key, sizeof key, error),
                 .arrays = arrays, .shape = &settings->shapes[0]};
    ok = call.program && call_run(runtime, &call, blanks, true, error);
  }
  for (uint32_t i = 0; i < count; i++) array_release(&copies[i]);
  return ok;
}

static void schedule_whole(Fusion *fusion, void *function) {
  Node *node = fusion->root;
  const WholeResults *results = node->settings;
  WholeJob job = {node->context, results, {0}, {0}};
  int64_t bytes = 0;
  for (uint32_t i = 0; i < node->operand_count; i++) {
    const Buffer *operand = node->operands[i].buffer;
    job.operands[i] = operand->block.memory;
    bytes += operand->count * dtypes[operand->dtype].size;
  }
  if (results->first == FIRST_BECOMES_RESULT) {
    node->outputs[0]->block = node->operands[0].buffer->block;
    node->operands[0].buffer->block = (PoolBlock){0};
  }
  for (uint32_t i = 0; i < results->result_count; i++) {
    if (!buffer_allocate(node->outputs[i], &fusion->error)) fusion_raise(fusion);
    job.results[i] = node->outputs[i]->block.memory;
    bytes += node->outputs[i]->count * dtypes[node->outputs[i]->dtype].size;
  }
  profile_label(node->context->runtime, node->where, bytes);
  if (fusion_start_outcome(fusion, false) && !(*(WholeFunction **)function)(&job, &fusion->error))
    fusion_raise(fusion);
  node_complete(node, fusion->outcome);
}

bool whole_evaluate(Node *node, WholeFunction *function, Error *error) {
  return fusion_run(node, schedule_whole, (void *)&function, error);
}
