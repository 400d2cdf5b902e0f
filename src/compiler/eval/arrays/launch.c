/* The indices that a kernel or a generator is called with. */
#include "compiler/eval/arrays/array.h"

enum { NARROW_EXTENT = 1 << 30, NEAR_ORIGIN = 1 << 16 };

IrRef launch_extent(Evaluator *ev, int axis) {
  return word_value(ev, WORD_SHAPE + axis, TYPE_I64, (Known){{ev->request->shape[axis]}, true});
}

IrRef launch_index(Evaluator *ev, int axis) {
  IrRef index = ir_leaf(ev->ir, IR_INDEX, TYPE_I64, axis);
  if (assume_within(ev, launch_extent(ev, axis), (IrRange){0, NARROW_EXTENT}))
    ir_at(ev->ir, index)->range = (IrRange){0, NARROW_EXTENT};
  return ir_binary(ev->ir, IR_ADD, index, ir_int(ev->ir, 1));
}

static void bind_listed(Evaluator *ev, Value list, ValueList *args) {
  Value row = array_get(ev, list, value_integer(launch_index(ev, 0)));
  if (row.kind != V_ARRAY) {
    VEC_PUSH(ev->arena, *args, row);
    return;
  }
  int64_t count = ir_at(ev->ir, pin(ev, array_length(ev, row).parts[INTEGER_PART]))->imm.i;
  for (int64_t i = 1; i <= count; i++)
    VEC_PUSH(ev->arena, *args, array_get(ev, row, value_of_int(ev, i)));
}

int bind_indices(Evaluator *ev, ValueList *args) {
  Indexing indexing = ev->request->indexing;
  IrRef shift = ir_int(ev->ir, 0);
  if (indexing != INDICES_FROM_ONE) {
    Value operand = capture(ev, ev->inspector->root(ev->inspector, 1));
    if (indexing == INDICES_LISTED) {
      bind_listed(ev, operand, args);
      return 1;
    }
    assume_within(ev, operand.parts[INTEGER_PART], (IrRange){-NEAR_ORIGIN, NEAR_ORIGIN});
    shift = ir_binary(ev->ir, IR_SUB, operand.parts[INTEGER_PART], ir_int(ev->ir, 1));
  }
  for (int axis = 0; axis < ev->request->index_count; axis++)
    VEC_PUSH(ev->arena, *args,
             value_integer(ir_binary(ev->ir, IR_ADD, launch_index(ev, axis), shift)));
  return indexing != INDICES_FROM_ONE;
}
