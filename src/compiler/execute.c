/* An interpreter for the IR, which computes each operation with ir_fold. */
#include "compiler/execute.h"

typedef struct {
  Arena arena;
  Execution run;
  Scalar *values, **locals;
} Machine;

static void load_leaves(Machine *machine, const IrFunction *ir) {
  for (IrRef ref = 1; ref < ir->values.count; ref++) {
    const IrValue *value = ir_at(ir, ref);
    if (value->op == IR_CONST) machine->values[ref] = value->imm;
    if (value->op == IR_PARAM) machine->values[ref] = machine->run.params[value->imm.i];
    if (value->op == IR_INPUT) machine->values[ref] = machine->run.inputs[value->imm.i];
  }
}

static void execute_value(Machine *machine, const IrFunction *ir, IrRef ref) {
  const IrValue *value = ir_at(ir, ref);
  Scalar *values = machine->values;
  Scalar args[] = {values[value->args[0]], values[value->args[1]], values[value->args[2]]};
  const ArraySource *tables = machine->run.tables;
  if (value->op == IR_LOCAL_STORE)
    machine->locals[value->imm.i][args[0].i] = args[1];
  else if (value->op == IR_LOCAL_LOAD)
    values[ref] = machine->locals[value->imm.i][args[0].i];
  else if (value->op == IR_ARRAY_LOAD)
    values[ref] = machine->run.uniforms[tables[value->imm.i].entries.items[args[0].i]];
  else
    values[ref] = ir_fold(ir, value, args);
}

static void gather(const Machine *machine, IrRefs refs, Scalar *to) {
  VEC_EACH (ref, refs) *to++ = machine->values[*ref];
}

static void execute(void *context) {
  Machine *machine = context;
  const Program *program = machine->run.program;
  const IrFunction *ir = &program->ir;
  Scalar *passed = ARENA_NEW(&machine->arena, Scalar, ir->values.count);
  machine->values = ARENA_NEW(&machine->arena, Scalar, ir->values.count);
  machine->locals = ARENA_NEW(&machine->arena, Scalar *, ir->locals.count);
  for (uint32_t i = 0; i < ir->locals.count; i++)
    machine->locals[i] = ARENA_NEW(&machine->arena, Scalar, ir->locals.items[i].length);
  load_leaves(machine, ir);
  for (const IrBlock *block = ir->blocks.items;;) {
    const IrExit *exit = &block->exit;
    for (uint32_t i = 0; i < block->params.count; i++)
      machine->values[block->params.items[i]] = passed[i];
    VEC_EACH (ref, block->code) execute_value(machine, ir, *ref);
    if (exit->kind == EXIT_FAIL)
      arena_raise(&machine->arena, "%s", program->failures.items[exit->failure]);
    gather(machine, exit->args, exit->kind == EXIT_RETURN ? machine->run.outputs : passed);
    if (exit->kind == EXIT_RETURN) return;
    bool goes_aside = exit->kind == EXIT_BRANCH && !machine->values[exit->condition].i;
    block = &ir->blocks.items[exit->targets[goes_aside]];
  }
}

bool program_execute(const Execution *execution, Error *error) {
  Machine machine = {.run = *execution};
  bool ok = arena_run(&machine.arena, execute, &machine, error);
  arena_free(&machine.arena);
  return ok;
}
