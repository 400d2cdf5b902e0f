/* Computes the facts of a program. */
#include "codegen/facts.h"

#include "codegen/cost.h"
#include "codegen/cpu/vectorise.h"
#include "codegen/gpu/strip.h"

static void note_block(ProgramFacts *facts, const IrFunction *ir, uint32_t number) {
  const IrBlock *block = &ir->blocks.items[number];
  facts->cost += block_cost(ir, block);
  VEC_EACH (ref, block->code) {
    IrOp op = ir_at(ir, *ref)->op;
    facts->writes_arrays |= ir_ops[op].class == CLASS_WRITE && op != IR_LOCAL_STORE;
  }
  for (int i = 0; i < ir_target_count(&block->exit); i++)
    facts->loops |= block->exit.targets[i] <= number;
}

typedef struct {
  Arena arena;
  const Program *program;
  ProgramFacts *facts;
} LoopAnalysis;

static void note_loops(void *context) {
  LoopAnalysis *analysis = context;
  analysis->facts->suits_lanes = program_suits_lanes(&analysis->arena, analysis->program);
  analysis->facts->has_strips =
      !analysis->program->block.threads && program_has_strips(&analysis->arena, analysis->program);
}

ProgramFacts program_facts(const Program *program) {
  const IrFunction *ir = &program->ir;
  ProgramFacts facts = {.cost = 1, .has_locals = ir->locals.count > 0};
  VEC_EACH (value, ir->values) {
    if (value->op == IR_INDEX) facts.indices |= (uint16_t)(1U << index_bit(value));
  }
  for (uint32_t block = 0; block < ir->blocks.count; block++) note_block(&facts, ir, block);
  if (!facts.loops) {
    facts.vectorises = program_vectorises(program);
    return facts;
  }
  /* The loop analyses only enable optimisations, so running out of memory in them is ignored. */
  LoopAnalysis analysis = {.program = program, .facts = &facts};
  Error ignored;
  arena_run(&analysis.arena, note_loops, &analysis, &ignored);
  arena_free(&analysis.arena);
  return facts;
}
