/* Proves that an integer stays within limits, from uniform bounds that each call checks. */
#include "compiler/eval/arrays/array.h"

#include "compiler/eval/control/frame.h"

enum { DEEPEST_BOUND = 8 };

static const int64_t SAFE_TO_ADD = (int64_t)1 << 52;

/* Multiplies bounds by a uniform, if the products keep their order and are safe to add. */
static bool scale_bounds(Evaluator *ev, IrRef bounds[2], IrRef factor) {
  if (!assume_within(ev, factor, (IrRange){0, INT32_MAX})) return false;
  for (int i = 0; i < 2; i++) {
    if (!assume_within(ev, bounds[i], (IrRange){INT32_MIN, INT32_MAX})) return false;
    bounds[i] = ir_binary(ev->ir, IR_MUL, bounds[i], factor);
    if (!assume_within(ev, bounds[i], (IrRange){-SAFE_TO_ADD, SAFE_TO_ADD})) return false;
  }
  return true;
}

/* Finds uniform lower and upper bounds for a sum of multiples of indices, loop counters and
 * uniforms. */
static bool find_bounds(Evaluator *ev, IrRef ref, IrRef bounds[2], int depth) {
  IrFunction *ir = ev->ir;
  IrValue value = *ir_at(ir, ref);
  IrRef a[2], b[2];
  if (value.uniform) {
    bounds[0] = bounds[1] = ref;
    return assume_within(ev, ref, (IrRange){-SAFE_TO_ADD, SAFE_TO_ADD});
  }
  if (value.op == IR_INDEX && value.imm.i != IR_FLAT_INDEX) {
    bounds[0] = ir_int(ir, 0);
    bounds[1] = ir_binary(ir, IR_SUB, launch_extent(ev, (int)value.imm.i), ir_int(ir, 1));
    return true;
  }
  const Counter *counter = value.op == IR_PHI ? loop_counter(ev, ref) : NULL;
  if (counter && depth > 0 && find_bounds(ev, counter->lowest, a, depth - 1) &&
      find_bounds(ev, counter->highest, b, depth - 1)) {
    bounds[0] = a[0];
    bounds[1] = b[1];
    return true;
  }
  if ((value.op == IR_ADD || value.op == IR_SUB) && depth > 0 &&
      find_bounds(ev, value.args[0], a, depth - 1) &&
      find_bounds(ev, value.args[1], b, depth - 1)) {
    for (int i = 0; i < 2; i++)
      bounds[i] = ir_binary(ir, value.op, a[i], b[value.op == IR_SUB ? 1 - i : i]);
    return true;
  }
  for (int i = 0; value.op == IR_MUL && depth > 0 && i < 2; i++)
    if (ir_at(ir, value.args[i])->uniform &&
        find_bounds(ev, value.args[1 - i], bounds, depth - 1) &&
        scale_bounds(ev, bounds, value.args[i]))
      return true;
  if (value.op == IR_MOD && ir_at(ir, value.args[1])->uniform &&
      assume_within(ev, value.args[1], (IrRange){1, SAFE_TO_ADD}) &&
      !ir_is_const(ir, value.args[1])) {
    bounds[0] = ir_int(ir, 0);
    bounds[1] = ir_binary(ir, IR_SUB, value.args[1], ir_int(ir, 1));
    return true;
  }
  bounds[0] = ir_int(ir, value.range.low);
  bounds[1] = ir_int(ir, value.range.high);
  return value.range.low >= -SAFE_TO_ADD && value.range.high <= SAFE_TO_ADD;
}

bool is_proven_inside(Evaluator *ev, IrRef index, IrRef extent) {
  IrFunction *ir = ev->ir;
  IrRef bounds[2];
  if (!find_bounds(ev, index, bounds, DEEPEST_BOUND)) return false;
  IrRef inside = ir_binary(ir, IR_AND, ir_binary(ir, IR_LE, ir_int(ir, 1), bounds[0]),
                           ir_binary(ir, IR_LE, bounds[1], extent));
  inside = ir_binary(ir, IR_OR, inside, ir_binary(ir, IR_LT, bounds[1], bounds[0]));
  return assume_within(ev, inside, (IrRange){1, 1});
}

bool is_proven_within(Evaluator *ev, IrRef ref, IrRange range) {
  IrRef bounds[2];
  if (assume_within(ev, ref, range)) return true;
  if (ir_at(ev->ir, ref)->uniform || !find_bounds(ev, ref, bounds, DEEPEST_BOUND) ||
      !assume_within(ev, bounds[0], (IrRange){range.low, INT64_MAX}) ||
      !assume_within(ev, bounds[1], (IrRange){INT64_MIN, range.high}))
    return false;
  IrRange *known = &ir_at(ev->ir, ref)->range;
  if (known->low < range.low) known->low = range.low;
  if (known->high > range.high) known->high = range.high;
  return true;
}
