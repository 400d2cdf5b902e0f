/* Holds the conditions and the limits for vectorising on the CPU. */
#include "codegen/cpu/vectorise.h"

#include "codegen/cost.h"
#include "codegen/loops.h"

/* With masks, every element pays for the blocks that it would have skipped. The first two limits
 * bound that waste, and MOST_BLOCKS bounds the compile time. */
enum { MOST_OPTIONAL_CALLS = 2, MOST_OPTIONAL_COST = 96, MOST_BLOCKS = 32 };

/* Each call that every element makes pays for more waste, since without masks it would be scalar.
 */
enum { CALLS_FOR_A_SCALAR_CALL = 3, COST_FOR_A_CALL = 30 };

/* A larger program takes too long to compile for lanes. */
enum { MOST_LANE_BLOCKS = 64, MOST_LANE_VALUES = 1024 };

static bool has_vector_form(const Program *program, IrOp op) {
  if (ir_ops[op].class == CLASS_COSTLY) return op == IR_DIV || op == IR_SECH_SQUARED;
  return !is_library_call(op) || (program->math != MATH_EXACT && op != IR_CBRT && op != IR_LOG2 &&
                                  op != IR_LOG10 && op != IR_LOGB && op != IR_LGAMMA);
}

static uint32_t count_calls(const IrFunction *ir, const IrBlock *block) {
  uint32_t calls = 0;
  VEC_EACH (ref, block->code) calls += is_library_call(ir_at(ir, *ref)->op);
  return calls;
}

bool program_needs_masks(const Program *program) {
  const IrFunction *ir = &program->ir;
  for (uint32_t number = 1; number < ir->blocks.count; number++) {
    const IrBlock *block = &ir->blocks.items[number];
    if (block->exit.kind == EXIT_FAIL || count_calls(ir, block) > 0) return true;
  }
  return false;
}

/* The calls on the cheapest path that does not fail. A block's targets come after it. */
static uint32_t fewest_calls(const IrFunction *ir) {
  uint32_t from[MOST_BLOCKS] = {0};
  for (uint32_t number = ir->blocks.count; number-- > 0;) {
    const IrExit *exit = &ir->blocks.items[number].exit;
    uint32_t rest = exit->kind == EXIT_RETURN ? 0 : UINT16_MAX;
    for (int i = 0; i < ir_target_count(exit); i++)
      if (from[exit->targets[i]] < rest) rest = from[exit->targets[i]];
    from[number] = rest + count_calls(ir, &ir->blocks.items[number]);
  }
  return from[0] < UINT16_MAX ? from[0] : 0;
}

/* A block is optional if an element that does not fail may jump past it. */
static bool masks_are_cheap(const IrFunction *ir) {
  uint32_t cost = 0, calls = 0, furthest = 0;
  for (uint32_t number = 0; number < ir->blocks.count; number++) {
    const IrBlock *block = &ir->blocks.items[number];
    if (number < furthest || block->exit.kind == EXIT_FAIL) {
      cost += block_cost(ir, block);
      calls += count_calls(ir, block);
    }
    if (block->exit.kind == EXIT_RETURN) furthest = ir->blocks.count;
    for (int i = 0; i < ir_target_count(&block->exit); i++) {
      uint32_t target = block->exit.targets[i];
      if (target > furthest && ir->blocks.items[target].exit.kind != EXIT_FAIL) furthest = target;
    }
  }
  if (ir->blocks.count > MOST_BLOCKS) return false;
  uint32_t paid_for = CALLS_FOR_A_SCALAR_CALL * fewest_calls(ir);
  return calls <= MOST_OPTIONAL_CALLS + paid_for &&
         cost <= MOST_OPTIONAL_COST + COST_FOR_A_CALL * paid_for;
}

bool program_vectorises(const Program *program) {
  const IrFunction *ir = &program->ir;
  VEC_EACH (block, ir->blocks) {
    VEC_EACH (ref, block->code) {
      IrOp op = ir_at(ir, *ref)->op;
      if (!ir_is_pure(op) || !has_vector_form(program, op)) return false;
    }
  }
  return !program_needs_masks(program) || masks_are_cheap(ir);
}

bool program_suits_lanes(Arena *arena, const Program *program) {
  const IrFunction *ir = &program->ir;
  if (program->arrays.count > 0 || ir->blocks.count > MOST_LANE_BLOCKS ||
      ir->values.count > MOST_LANE_VALUES)
    return false;
  Loops loops = loops_find(arena, ir);
  for (uint32_t block = 0; block < ir->blocks.count; block++) {
    VEC_EACH (ref, ir->blocks.items[block].code) {
      IrOp op = ir_at(ir, *ref)->op;
      if (!ir_is_pure(op) || (loops.innermost[block] && !has_vector_form(program, op)))
        return false;
    }
  }
  return loops.is_reducible;
}
