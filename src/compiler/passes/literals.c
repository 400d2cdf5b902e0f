/* Finds literals, and describes a program's form, which is all that decides its code apart from
 * them. */
#include "compiler/passes/literals.h"

#include "base/hash.h"
#include "compiler/passes/passes.h"

enum { MOST_LITERALS = 32 };

/* A device's compiler gains from knowing an exponent, an integer factor, or anything that feeds an
 * address. */
static bool is_literal(const Program *program, const IrValue *user, int arg) {
  const IrValue *value = ir_at(&program->ir, user->args[arg]);
  IrOp op = user->op;
  if (arg >= ir_ops[op].arity || value->op != IR_CONST || value->type == TYPE_BOOL) return false;
  if (ir_is_integer(value->type) && program->arrays.count > 0) return false;
  return op == IR_ADD || op == IR_SUB || op == IR_XOR || op == IR_SELECT || op == IR_MINIMUM ||
         op == IR_MAXIMUM || ir_ops[op].class == CLASS_COMPARE ||
         (ir_is_float(value->type) && (op == IR_MUL || op == IR_DIV || op == IR_FMA));
}

typedef void Listener(void *context, uint64_t word);

typedef struct {
  const Program *program;
  Listener *listen;
  void *context;
  uint32_t *numbers, count; /* values are numbered as they are first mentioned, since constants come
                               between them */
} Description;

static void describe_ref(Description *d, IrRef ref) {
  const IrValue *value = ir_at(&d->program->ir, ref);
  d->listen(d->context, (uint64_t)value->op << 8 | value->type);
  if (value->op != IR_CONST && !d->numbers[ref]) d->numbers[ref] = ++d->count;
  d->listen(d->context, d->numbers[ref]);
  d->listen(d->context, (uint64_t)value->imm.i);
}

static void describe_block(Description *d, const IrBlock *block) {
  VEC_EACH (ref, block->params) describe_ref(d, *ref);
  VEC_EACH (ref, block->code) {
    const IrValue *value = ir_at(&d->program->ir, *ref);
    describe_ref(d, *ref);
    for (int i = 0; i < ir_ops[value->op].arity; i++)
      if (is_literal(d->program, value, i))
        d->listen(d->context, ir_at(&d->program->ir, value->args[i])->type);
      else
        describe_ref(d, value->args[i]);
  }
  const IrExit *exit = &block->exit;
  d->listen(d->context, (uint64_t)exit->kind << 32 |
                            (exit->kind == EXIT_FAIL ? exit->failure : exit->args.count));
  for (int i = 0; i < ir_target_count(exit); i++) d->listen(d->context, exit->targets[i]);
  if (exit->kind == EXIT_BRANCH) describe_ref(d, exit->condition);
  VEC_EACH (ref, exit->args) describe_ref(d, *ref);
}

static void describe(Arena *arena, const Program *program, Listener *listen, void *context) {
  Description d = {program, listen, context, ARENA_NEW(arena, uint32_t, program->ir.values.count),
                   0};
  const uint32_t counts[] = {program->math,           program->inputs.count,
                             program->params.count,   program->arrays.count,
                             program->outputs.count,  program->failures.count,
                             program->ir.blocks.count};
  for (size_t i = 0; i < COUNT_OF(counts); i++) listen(context, counts[i]);
  VEC_EACH (dtype, program->inputs) listen(context, *dtype);
  VEC_EACH (type, program->params) listen(context, *type);
  VEC_EACH (array, program->arrays) listen(context, array->dtype);
  VEC_EACH (dtype, program->outputs) listen(context, *dtype);
  VEC_EACH (block, program->ir.blocks) describe_block(&d, block);
}

static void add_to_hash(void *context, uint64_t word) {
  *(uint64_t *)context = hash_mix(*(uint64_t *)context, word);
}

/* Literals in loops are left alone, since they bound the trips, and registers are scarce there. */
void program_find_literals(Program *program) {
  const IrFunction *ir = &program->ir;
  bool suits = ir->locals.count == 0;
  for (uint32_t block = 0; block < ir->blocks.count; block++) {
    const IrExit *exit = &ir->blocks.items[block].exit;
    for (int i = 0; i < ir_target_count(exit); i++) suits &= exit->targets[i] > block;
    VEC_EACH (ref, ir->blocks.items[block].code)
      for (int i = 0; suits && i < 3; i++)
        if (is_literal(program, ir_at(ir, *ref), i))
          VEC_PUSH(&program->arena, program->literals, ir_at(ir, *ref)->args[i]);
  }
  if (!suits || program->literals.count > MOST_LITERALS) program->literals.count = 0;
  if (program->literals.count > 0) describe(&program->arena, program, add_to_hash, &program->form);
}

static void add_to_description(void *context, uint64_t word) {
  Program *twin = context;
  VEC_PUSH(&twin->arena, twin->description, word);
}

static void copy_without_literals(Program *twin, void *context) {
  const Program *program = context;
  Arena *arena = &twin->arena;
  IrFunction *ir = &twin->ir;
  *ir = ir_copy(arena, &program->ir);
  twin->math = program->math;
  VEC_COPY(arena, twin->inputs, program->inputs);
  VEC_COPY(arena, twin->params, program->params);
  VEC_COPY(arena, twin->arrays, program->arrays);
  VEC_COPY(arena, twin->outputs, program->outputs);
  for (uint32_t i = 0; i < program->failures.count; i++) VEC_PUSH(arena, twin->failures, "");
  VEC_EACH (block, ir->blocks)
    VEC_EACH (ref, block->code)
      for (int i = 0; i < 3; i++) {
        if (!is_literal(program, ir_at(&program->ir, *ref), i)) continue;
        IrType type = ir_at(ir, ir_at(ir, *ref)->args[i])->type;
        ir_at(ir, *ref)->args[i] = ir->values.count;
        VEC_PUSH(arena, ir->values,
                 (IrValue){IR_PARAM, type, .imm.i = twin->params.count,
                           .range = {INT64_MIN, INT64_MAX}});
        VEC_PUSH(arena, twin->params, type);
      }
  describe(arena, program, add_to_description, twin);
}

Program *program_without_literals(const Program *program, Error *error) {
  return program_build(copy_without_literals, (void *)program, error);
}

bool programs_compute_alike(const Program *a, const Program *b) {
  return a->description.count == b->description.count &&
         !memcmp(a->description.items, b->description.items,
                 a->description.count * sizeof(uint64_t));
}
