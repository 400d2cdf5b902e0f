#include "runtime/gather.h"

#include "runtime/buffer.h"

bool gather_finish(Gather *gather, const Array *array, ProgramBuilder *build, GatherKey key,
                   Error *error) {
  if (!array_check_live(array, error)) return false;
  Runtime *runtime = array_buffer(array)->context->runtime;
  gather->call = (Call){.program = programs_find(runtime, build, &key, sizeof key, error),
                        .inputs = gather->inputs,
                        .params = gather->params,
                        .arrays = gather->arrays,
                        .shape = &gather->shape,
                        .device = array->device};
  return gather->call.program != NULL;
}

/* The parameters are the extent, the stride along it, and the strides of the other axes. */
static void build_take(Program *program, void *key) {
  const GatherKey *variant = key;
  IrFunction *ir = &program->ir;
  uint32_t source = program_add_array(program, variant->values, false);
  IrRef index = program_plus(program, program_add_input(program, variant->indices), -1);
  program_check(program, ir_binary(ir, IR_ULT, index, program_add_param(program, TYPE_I64)),
                "take: index out of range");
  IrRef offset = program_times_param(program, index);
  for (int axis = 0; axis < MAX_DIMENSIONS; axis++)
    if (variant->axes >> axis & 1)
      offset = ir_binary(ir, IR_ADD, offset,
                         program_times_param(program, ir_leaf(ir, IR_INDEX, TYPE_I64, axis)));
  IrRef parts[2];
  uint32_t count = dtypes[variant->values].kind == KIND_COMPLEX ? 2 : 1;
  for (uint32_t i = 0; i < count; i++)
    parts[i] = program_touch(program, IR_ARRAY_LOAD, source, program_plus(program, offset, i), 0);
  VEC_PUSH(&program->arena, program->outputs, variant->values);
  ir_return(ir, parts, count);
}

bool gather_take(Gather *gather, const Array *array, const Array *indices, int axis, Error *error) {
  GatherKey variant = {.values = array->dtype, .indices = indices->dtype};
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
    variant.axes |= (uint8_t)(1U << shape->ndim);
    shape->extent[shape->ndim++] = array->shape.extent[from];
    (param++)->i = array->strides[from] * parts;
  }
  if (!shape_fits(shape)) return error_set(error, "shape %s is too large", shape_text(shape).text);
  gather->inputs[0] = &gather->view;
  gather->arrays[0] = (Array *)array;
  return gather_finish(gather, array, build_take, variant, error);
}

static void build_coordinates(Program *program, void *key) {
  const GatherKey *variant = key;
  IrFunction *ir = &program->ir;
  IrRef flag = program_add_input(program, DTYPE_BOOL);
  IrRef place = program_plus(program, program_add_input(program, DTYPE_I64), -1);
  uint32_t set = ir_new_block(ir), done = ir_new_block(ir);
  ir_branch(ir, flag, set, done);
  ir->current = set;
  for (int axis = 0; variant->axes >> axis; axis++)
    program_touch(program, IR_ARRAY_STORE, program_add_array(program, DTYPE_I64, true), place,
                  program_plus(program, ir_leaf(ir, IR_INDEX, TYPE_I64, axis), 1));
  ir_jump(ir, done, NULL, 0);
  ir->current = done;
  ir_return(ir, NULL, 0);
}

bool gather_coordinates(Gather *gather, const Array *flags, const Array *ranks, Array *const *lists,
                        Error *error) {
  gather->shape = flags->shape;
  gather->inputs[0] = (Array *)flags;
  gather->inputs[1] = (Array *)ranks;
  for (int axis = 0; axis < flags->shape.ndim; axis++) gather->arrays[axis] = lists[axis];
  GatherKey variant = {.axes = (uint8_t)((1U << flags->shape.ndim) - 1)};
  return gather_finish(gather, flags, build_coordinates, variant, error);
}
