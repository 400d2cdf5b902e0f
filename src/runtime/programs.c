/* Implements the cache of built-in programs, and helpers for building them. */
#include "runtime/programs.h"

#include "base/hash.h"
#include "compiler/passes/literals.h"

#include <stdlib.h>

enum { BUCKETS = 256, SHARED_FORMS = 1024 };

typedef struct Entry Entry;
struct Entry {
  Entry *next;
  ProgramBuilder *build;
  uint64_t key;
  Program *program;
};

struct Programs {
  Entry *buckets[BUCKETS];
  Program *twins[SHARED_FORMS]; /* one for each hash of a form */
};

static bool has_cache(Runtime *runtime, Error *error) {
  if (!runtime->programs) runtime->programs = calloc(1, sizeof(Programs));
  if (!runtime->programs) error_no_memory(error);
  return runtime->programs;
}

Program *programs_find(Runtime *runtime, ProgramBuilder *build, void *key, size_t size,
                       Error *error) {
  if (!has_cache(runtime, error)) return NULL;
  uint64_t bits = 0;
  memcpy(&bits, key, size);
  Entry **bucket = &runtime->programs->buckets[hash_mix(0, bits) % BUCKETS];
  for (const Entry *entry = *bucket; entry; entry = entry->next)
    if (entry->key == bits && entry->build == build) return entry->program;
  Entry *entry = malloc(sizeof *entry);
  if (!entry) return error_no_memory(error), NULL;
  *entry = (Entry){*bucket, build, bits, program_build(build, key, error)};
  if (entry->program) return (*bucket = entry)->program;
  free(entry);
  return NULL;
}

Program *programs_twin(Runtime *runtime, Program *program, Error *error) {
  if (program->twin) return program->twin;
  Program *twin = has_cache(runtime, error) ? program_without_literals(program, error) : NULL;
  if (!twin) return NULL;
  Program **shared = &runtime->programs->twins[program->form % SHARED_FORMS];
  bool is_known = *shared && programs_compute_alike(*shared, twin);
  program_release(is_known ? twin : *shared);
  if (!is_known) *shared = twin;
  return program->twin = program_retain(*shared);
}

void programs_destroy(Programs *programs) {
  for (int i = 0; programs && i < SHARED_FORMS; i++) program_release(programs->twins[i]);
  for (int bucket = 0; programs && bucket < BUCKETS; bucket++) {
    for (Entry *entry = programs->buckets[bucket], *next; entry; entry = next) {
      next = entry->next;
      program_release(entry->program);
      free(entry);
    }
  }
  free(programs);
}

IrRef program_add_param(Program *program, IrType type) {
  VEC_PUSH(&program->arena, program->params, type);
  return ir_leaf(&program->ir, IR_PARAM, type, program->params.count - 1);
}

IrRef program_add_input(Program *program, DType dtype) {
  VEC_PUSH(&program->arena, program->inputs, dtype);
  return ir_leaf(&program->ir, IR_INPUT, ir_type_of(dtype), program->inputs.count - 1);
}

uint32_t program_add_array(Program *program, DType dtype, bool written) {
  VEC_PUSH(&program->arena, program->arrays, (ProgramArray){dtype_component(dtype), written});
  return program->arrays.count - 1;
}

IrRef program_touch(Program *program, IrOp op, uint32_t array, IrRef offset, IrRef value) {
  IrType type = op == IR_ARRAY_STORE ? TYPE_VOID : ir_type_of(program->arrays.items[array].dtype);
  return ir_emit(&program->ir,
                 (IrValue){.op = op, .type = type, .args = {offset, value}, .imm.i = array});
}

IrRef program_plus(Program *program, IrRef a, int64_t b) {
  return ir_binary(&program->ir, IR_ADD, a, ir_int(&program->ir, b));
}

IrRef program_times_param(Program *program, IrRef a) {
  return ir_binary(&program->ir, IR_MUL, a, program_add_param(program, TYPE_I64));
}
