/* Builds programs, and counts references to them. */
#include "compiler/ir/program.h"

#include <stdatomic.h>
#include <stdlib.h>

typedef struct {
  Program *program;
  void (*build)(Program *program, void *context);
  void *context;
} Builder;

static void run_builder(void *context) {
  Builder *builder = context;
  ir_init(&builder->program->ir, &builder->program->arena);
  builder->build(builder->program, builder->context);
}

Program *program_build(void (*build)(Program *program, void *context), void *context,
                       Error *error) {
  static atomic_uint_fast64_t last_id;
  Program *program = calloc(1, sizeof *program);
  if (!program) {
    error_no_memory(error);
    return NULL;
  }
  program->id = ++last_id;
  program->references = 1;
  Builder builder = {program, build, context};
  if (arena_run(&program->arena, run_builder, &builder, error)) return program;
  program_release(program);
  return NULL;
}

Program *program_retain(Program *program) {
  program->references++;
  return program;
}

void program_release(Program *program) {
  if (!program || --program->references > 0) return;
  for (ProgramPart *part = program->parts, *next; part; part = next) {
    next = part->next;
    program_release(part->program);
  }
  for (Offspring *derived = program->derived, *next; derived; derived = next) {
    next = derived->next;
    program_release(derived->program);
  }
  program_release(program->twin);
  program_release(program->serial);
  arena_free(&program->arena);
  free(program);
}

uint64_t shared_bytes_of(const ThreadBlock *block) {
  uint64_t units = block->barriers > 0;
  VEC_EACH (array, block->shared)
    units += ((uint64_t)array->length * dtypes[array->dtype].size - 1) / SHARED_ALIGNMENT + 1;
  return units * SHARED_ALIGNMENT;
}

void program_check(Program *program, IrRef condition, const char *message) {
  IrFunction *ir = &program->ir;
  if (ir_is_const(ir, condition) && ir_at(ir, condition)->imm.i) return;
  uint32_t failed = ir_new_block(ir), passed = ir_new_block(ir);
  ir_branch(ir, condition, passed, failed);
  ir->current = failed;
  ir_fail(ir, program->failures.count);
  VEC_PUSH(&program->arena, program->failures, arena_format(&program->arena, "%s", message));
  ir->current = passed;
}
