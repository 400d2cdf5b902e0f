/* The indices that a kernel or a generator is called with. */
#include "compiler/eval/arrays/array.h"

enum { NARROW_EXTENT = 1 << 30, NEAR_ORIGIN = 1 << 16 };

IrRef launch_extent(Evaluator *ev, int axis) {
  return word_value(ev, WORD_SHAPE + axis, TYPE_I64, (Known){{ev->request->shape[axis]}, true});
}

int64_t block_size(const Evaluator *ev) {
  int64_t size = 1;
  for (int axis = 0; axis < ev->request->block.ndim; axis++)
    size *= ev->request->block.extent[axis];
  return size;
}

IrRef block_index(Evaluator *ev, int axis) {
  IrRef index = ir_leaf(ev->ir, IR_INDEX, TYPE_I64, axis);
  int64_t most = NARROW_EXTENT / (ev->request->block.ndim ? ev->request->block.extent[axis] : 1);
  if (assume_within(ev, launch_extent(ev, axis), (IrRange){0, most}))
    ir_at(ev->ir, index)->range = (IrRange){0, most};
  return index;
}

IrRef thread_number(Evaluator *ev) {
  return ir_leaf(ev->ir, IR_THREAD, TYPE_I64, block_size(ev));
}

IrRef thread_index(Evaluator *ev, int axis) {
  const BlockShape *block = &ev->request->block;
  IrRef index = thread_number(ev);
  for (int inner = axis + 1; inner < block->ndim; inner++)
    index = ir_binary(ev->ir, IR_IDIV, index, ir_int(ev->ir, block->extent[inner]));
  return axis ? ir_binary(ev->ir, IR_MOD, index, ir_int(ev->ir, block->extent[axis])) : index;
}

/* Converts a number of blocks along the axis to a number of calls. */
static IrRef in_calls(Evaluator *ev, IrRef blocks, int axis) {
  return ir_binary(ev->ir, IR_MUL, blocks, ir_int(ev->ir, ev->request->block.extent[axis]));
}

static IrRef index_from_zero(Evaluator *ev, int axis) {
  IrRef index = block_index(ev, axis);
  if (ev->request->block.ndim == 0) return index;
  return ir_binary(ev->ir, IR_ADD, in_calls(ev, index, axis), thread_index(ev, axis));
}

IrRef launch_index(Evaluator *ev, int axis) {
  return ir_binary(ev->ir, IR_ADD, index_from_zero(ev, axis), ir_int(ev->ir, 1));
}

IrRef launch_position(Evaluator *ev) {
  IrFunction *ir = ev->ir;
  if (indexing_is_of_part(ev->request->indexing)) return ev->position;
  if (ev->request->block.ndim == 0) return ir_leaf(ir, IR_INDEX, TYPE_I64, IR_FLAT_INDEX);
  IrRef position = ir_int(ir, 0);
  for (int axis = 0; axis < ev->request->block.ndim; axis++) {
    position = ir_binary(ir, IR_MUL, position, in_calls(ev, launch_extent(ev, axis), axis));
    position = ir_binary(ir, IR_ADD, position, index_from_zero(ev, axis));
  }
  return position;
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

static Value operand_at(Evaluator *ev, int index) {
  return capture(ev, ev->inspector->root(ev->inspector, index));
}

static int bind_box(Evaluator *ev, ValueList *args) {
  IrFunction *ir = ev->ir;
  int taken = 0;
  ev->position = operand_at(ev, ++taken).parts[INTEGER_PART];
  for (int axis = 0; axis < ev->request->index_count; axis++) {
    IrRef lowest = operand_at(ev, ++taken).parts[INTEGER_PART], index = index_from_zero(ev, axis);
    IrRef step = operand_at(ev, ++taken).parts[INTEGER_PART];
    assume_within(ev, lowest, (IrRange){0, NEAR_GRID_ORIGIN});
    VEC_PUSH(ev->arena, *args, value_integer(ir_binary(ir, IR_ADD, index, lowest)));
    ev->position = ir_binary(ir, IR_ADD, ev->position, ir_binary(ir, IR_MUL, index, step));
  }
  return taken;
}

int bind_indices(Evaluator *ev, ValueList *args) {
  Indexing indexing = ev->request->indexing;
  IrRef shift = ir_int(ev->ir, 0);
  if (indexing == INDICES_OF_BOX) return bind_box(ev, args);
  if (indexing == INDICES_LISTED || indexing == INDICES_NUMBERED) {
    bind_listed(ev, operand_at(ev, 1), args);
    if (indexing == INDICES_NUMBERED) ev->position = args->items[--args->count].parts[INTEGER_PART];
    return 1;
  }
  if (indexing == INDICES_FROM_OPERAND) {
    IrRef lowest = operand_at(ev, 1).parts[INTEGER_PART];
    assume_within(ev, lowest, (IrRange){-NEAR_ORIGIN, NEAR_ORIGIN});
    shift = ir_binary(ev->ir, IR_SUB, lowest, ir_int(ev->ir, 1));
  }
  for (int axis = 0; axis < ev->request->index_count; axis++)
    VEC_PUSH(ev->arena, *args,
             value_integer(ir_binary(ev->ir, IR_ADD, launch_index(ev, axis), shift)));
  return indexing != INDICES_FROM_ONE;
}
