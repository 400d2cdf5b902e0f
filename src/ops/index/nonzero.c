/* Implements nonzero by stream compaction: a running sum of the flags gives each element its rank,
 * and a scatter stores its indices there. */
#include "ops/index/nonzero.h"

#include "ops/index/copies.h"
#include "ops/index/gather.h"
#include "ops/map/write.h"
#include "ops/reduce/builtin.h"
#include "ops/transfer/transfer.h"

/* The inputs are the flag and the rank, and the arrays are the lists. */
static void build_coordinates(Program *program, void *context) {
  const GatherKey *key = context;
  IrFunction *ir = &program->ir;
  IrRef flag = program_add_input(program, DTYPE_BOOL);
  IrRef place = program_plus(program, program_add_input(program, DTYPE_I64), -1);
  uint32_t set = ir_new_block(ir), done = ir_new_block(ir);
  ir_branch(ir, flag, set, done);
  ir->current = set;
  for (int axis = 0; key->axes >> axis; axis++)
    program_touch(program, IR_ARRAY_STORE, program_add_array(program, DTYPE_I64, true), place,
                  program_plus(program, ir_leaf(ir, IR_INDEX, TYPE_I64, axis), 1));
  ir_jump(ir, done, NULL, 0);
  ir->current = done;
  ir_return(ir, NULL, 0);
}

static bool count_flags(Array *ranks, const Array *flags, int64_t *count, Error *error) {
  Array flat = *flags;
  array_reshape(&flat, &(Shape){1, {shape_size(&flags->shape)}});
  if (flat.shape.extent[0] == 0) return true;
  if (!array_accumulate(ranks, &flat, METHOD_SUM, 0, error)) return false;
  Array last = *ranks;
  array_select(&last, 0, flat.shape.extent[0] - 1);
  return array_download(&last, count, error);
}

static bool scatter(Array *const *lists, Array *flags, Array *ranks, Error *error) {
  array_reshape(ranks, &flags->shape);
  Gather gather = {.shape = flags->shape, .inputs = {flags, ranks}};
  for (int axis = 0; axis < flags->shape.ndim; axis++) gather.arrays[axis] = lists[axis];
  GatherKey key = {.axes = (uint8_t)((1U << flags->shape.ndim) - 1)};
  return gather_finish(&gather, flags, build_coordinates, key, error) &&
         call_write(array_buffer(flags)->context->runtime, &gather.call, NULL, false, error);
}

bool array_nonzero(Array *const *blanks, const Array *array, Error *error) {
  Array flags = {0}, ranks = {0};
  if (!array_cast(&flags, array, DTYPE_BOOL, error)) return false;
  if (flags.shape.ndim == 0) array_unsqueeze(&flags, 0);
  Shape shape = {1, {0}};
  bool ok = count_flags(&ranks, &flags, &shape.extent[0], error);
  for (int axis = 0; ok && axis < flags.shape.ndim; axis++)
    ok = array_create(blanks[axis], array_buffer(&flags)->context, DTYPE_I64, &shape, NULL, error);
  ok = ok && (shape.extent[0] == 0 || scatter(blanks, &flags, &ranks, error));
  for (int axis = 0; !ok && axis < flags.shape.ndim; axis++) array_release(blanks[axis]);
  array_release(&flags);
  array_release(&ranks);
  return ok;
}
