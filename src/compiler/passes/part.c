/* Makes a part by copying the whole program, returning fewer outputs, and removing dead code. */
#include "compiler/passes/part.h"

#include "compiler/passes/passes.h"

#include <string.h>

typedef struct {
  const Program *whole;
  const PartOutput *outputs;
  uint32_t count;
  ProgramPart *part;
} Cutting;

static void return_only(Program *program, const Cutting *cutting, uint32_t block) {
  IrFunction *ir = &program->ir;
  IrRefs all = ir->blocks.items[block].exit.args, kept = {0};
  ir->current = block;
  for (const PartOutput *output = cutting->outputs; kept.count < cutting->count; output++)
    VEC_PUSH(ir->arena, kept, ir_cast(ir, (DType)output->dtype, all.items[output->index]));
  ir_return(ir, kept.items, kept.count);
}

static bool *find_used_values(IrFunction *ir) {
  bool *is_used = ARENA_NEW(ir->arena, bool, ir->values.count);
  VEC_EACH (block, ir->blocks) {
    IrRefs uses = ir_exit_uses(&block->exit);
    VEC_EACH (use, uses) is_used[*use] = true;
    VEC_EACH (ref, block->code)
      for (int i = 0; i < ir_ops[ir_at(ir, *ref)->op].arity; i++)
        is_used[ir_at(ir, *ref)->args[i]] = true;
  }
  return is_used;
}

/* A kernel loads every input that its program lists, so unused inputs are removed. */
static void drop_unused_leaves(Program *program, const Cutting *cutting) {
  IrFunction *ir = &program->ir;
  const bool *is_used = find_used_values(ir);
  /* For each of the whole program's inputs, 1 plus its index in the part, or 0. */
  uint32_t *numbers = ARENA_NEW(ir->arena, uint32_t, cutting->whole->inputs.count);
  for (IrRef ref = 1; ref < ir->values.count; ref++) {
    IrValue *value = ir_at(ir, ref);
    if (ir_ops[value->op].class != CLASS_LEAF) continue;
    if (!is_used[ref]) *value = (IrValue){.op = IR_NONE};
    if (value->op != IR_INPUT && value->op != IR_INPUT_IMAG) continue;
    uint32_t input = (uint32_t)value->imm.i;
    if (!numbers[input]) {
      VEC_PUSH(ir->arena, cutting->part->inputs, input);
      VEC_PUSH(ir->arena, program->inputs, cutting->whole->inputs.items[input]);
      numbers[input] = program->inputs.count;
    }
    value->imm.i = numbers[input] - 1;
  }
}

static void cut(Program *program, void *context) {
  Cutting *cutting = context;
  const Program *whole = cutting->whole;
  Arena *arena = &program->arena;
  ProgramPart *part = cutting->part = ARENA_NEW(arena, ProgramPart, 1);
  part->program = program;
  program->ir = ir_copy(arena, &whole->ir);
  program->math = whole->math;
  VEC_COPY(arena, program->params, whole->params);
  VEC_COPY(arena, program->arrays, whole->arrays);
  VEC_EACH (failure, whole->failures)
    VEC_PUSH(arena, program->failures, arena_format(arena, "%s", *failure));
  for (uint32_t i = 0; i < cutting->count; i++) {
    VEC_PUSH(arena, part->outputs, cutting->outputs[i]);
    VEC_PUSH(arena, program->outputs, (DType)cutting->outputs[i].dtype);
  }
  for (uint32_t block = 0; block < program->ir.blocks.count; block++)
    if (program->ir.blocks.items[block].exit.kind == EXIT_RETURN)
      return_only(program, cutting, block);
  pass_remove_dead(&program->ir, 0);
  drop_unused_leaves(program, cutting);
}

const ProgramPart *program_part(Program *whole, const PartOutput *outputs, uint32_t count,
                                Error *error) {
  for (const ProgramPart *part = whole->parts; part; part = part->next)
    if (part->outputs.count == count &&
        !memcmp(part->outputs.items, outputs, count * sizeof *outputs))
      return part;
  Cutting cutting = {whole, outputs, count, NULL};
  if (!program_build(cut, &cutting, error)) return NULL;
  cutting.part->next = whole->parts;
  return whole->parts = cutting.part;
}
