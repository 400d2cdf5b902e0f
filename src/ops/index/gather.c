/* Builds the IR program of `take`, which checks an index and loads the element there. */
#include "ops/index/gather.h"

#include "ops/ops.h"
#include "runtime/graph/defer.h"
#include "runtime/graph/storage.h"

#include <stdio.h>

enum { LEAST_PLAIN_COPY = 1 << 16, LEAST_USES = 8 };

bool gather_finish(Gather *gather, const Array *array, ProgramBuilder *build, GatherKey key,
                   Error *error) {
  if (!array_check_live(array, error)) return false;
  Runtime *runtime = array_buffer(array)->context->runtime;
  gather->call = (Call){.op = &array_ops[OP_TAKE],
                        .program = programs_find(runtime, build, &key, sizeof key, error),
                        .inputs = gather->inputs,
                        .params = gather->params,
                        .arrays = gather->arrays,
                        .shape = &gather->shape,
                        .device = array->device,
                        .is_library = true};
  return gather->call.program != NULL;
}

/* Records the bad index in the status buffer, for the error message; see IndexCheck. */
static void keep_evidence(Program *program, IrRef index) {
  IrFunction *ir = &program->ir;
  uint32_t evidence = program_add_array(program, DTYPE_U64, false);
  IrRef half = ir_int(ir, 32);
  IrRef element = program_plus(program, ir_leaf(ir, IR_INDEX, TYPE_I64, IR_FLAT_INDEX), -1);
  IrRef halves[EVIDENCE_WORDS] = {ir_binary(ir, IR_SHR, index, half),
                                  ir_binary(ir, IR_AND, index, ir_int(ir, UINT32_MAX))};
  for (int i = 0; i < EVIDENCE_WORDS; i++)
    program_touch(program, IR_ATOMIC_MIN, evidence, ir_int(ir, i),
                  ir_binary(ir, IR_OR, ir_binary(ir, IR_SHL, element, half), halves[i]));
}

/* Emits the bounds check, and returns the 0-based index. The extent is the next parameter. */
static IrRef check_index(Program *program, const GatherKey *key) {
  IrFunction *ir = &program->ir;
  IrRef given = program_add_input(program, key->indices);
  IrRef index = program_plus(program, given, -1);
  IrRef fits = ir_binary(ir, IR_ULT, index, program_add_param(program, TYPE_I64));
  uint32_t failed = ir_new_block(ir), passed = ir_new_block(ir);
  ir_branch(ir, fits, passed, failed);
  ir->current = failed;
  if (key->table == DTYPE_U64)
    keep_evidence(program, given);
  else
    program_add_array(program, DTYPE_U64, false);
  ir_fail(ir, 0);
  VEC_PUSH(&program->arena, program->failures, "an index is out of range");
  ir->current = passed;
  return index;
}

static void build_take(Program *program, void *context) {
  const GatherKey *key = context;
  IrFunction *ir = &program->ir;
  uint32_t source = program_add_array(program, key->values, false);
  IrRef offset = program_times_param(program, check_index(program, key));
  for (int axis = 0; axis < MAX_DIMENSIONS; axis++)
    if (key->axes >> axis & 1)
      offset = ir_binary(ir, IR_ADD, offset,
                         program_times_param(program, ir_leaf(ir, IR_INDEX, TYPE_I64, axis)));
  program->first_index_factor = TAKE_OTHER_STRIDES;
  IrRef parts[2];
  uint32_t count = dtypes[key->values].kind == KIND_COMPLEX ? 2 : 1;
  for (uint32_t i = 0; i < count; i++)
    parts[i] = program_touch(program, IR_ARRAY_LOAD, source, program_plus(program, offset, i), 0);
  VEC_PUSH(&program->arena, program->outputs, key->values);
  ir_return(ir, parts, count);
}

Program *take_program(Runtime *runtime, GatherKey key, Error *error) {
  return programs_find(runtime, build_take, &key, sizeof key, error);
}

/* Indices that a large result uses many times are computed first, which leaves a plain copy. */
static bool store_reused(const Array *indices, int64_t uses, Error *error) {
  if (!array_check_live(indices, error)) return false;
  const Node *producer = array_buffer(indices)->producer;
  return !producer || uses < LEAST_PLAIN_COPY || uses / LEAST_USES < shape_size(&producer->shape) ||
         buffer_evaluate(array_buffer(indices), error);
}

bool gather_take(Gather *gather, const Array *array, const Array *indices, int axis,
                 const char *caller, Error *error) {
  GatherKey key = {.values = array->dtype,
                   .indices = indices->dtype,
                   .table = array->device->target.has_atomics64 ? DTYPE_U64 : DTYPE_NONE};
  int64_t parts = dtypes[array->dtype].kind == KIND_COMPLEX ? 2 : 1;
  Scalar *param = gather->params;
  (param++)->i = array->shape.extent[axis];
  (param++)->i = array->strides[axis] * parts;
  gather->view = *indices;
  Shape *shape = &gather->shape;
  shape->ndim = 0;
  for (int from = 0; from < array->shape.ndim; from++) {
    for (int i = 0; from == axis && i < indices->shape.ndim; i++)
      shape->extent[shape->ndim++] = indices->shape.extent[i];
    if (from == axis) continue;
    if (from > axis) array_unsqueeze(&gather->view, gather->view.shape.ndim);
    key.axes |= (uint8_t)(1U << shape->ndim);
    shape->extent[shape->ndim++] = array->shape.extent[from];
    (param++)->i = array->strides[from] * parts;
  }
  if (!shape_fits(shape)) return error_set(error, "shape %s is too large", shape_text(shape).text);
  if (!store_reused(indices, shape_size(shape), error)) return false;
  gather->inputs[0] = &gather->view;
  gather->arrays[0] = gather->arrays[1] =
      (Array *)array; /* the launch replaces the second by the status buffer */
  if (!gather_finish(gather, array, build_take, key, error)) return false;
  IndexCheck *check = &gather->check;
  *check =
      (IndexCheck){.bound = array->shape.extent[axis], .is_unsigned = indices->dtype == DTYPE_U64};
  (void)snprintf(check->caller, sizeof check->caller, "%s", caller);
  gather->call.check = check;
  return true;
}
