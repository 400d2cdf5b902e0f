/* Checks that a kernel's writes are ones that its pullback is right for: see derived.h. */
#include "compiler/gradient/derivation.h"

#include "compiler/passes/passes.h"

static void require(Derivation *d, IrRef holds, const char *what) {
  IrFunction *ir = d->ir;
  uint32_t passed = branch_off(ir, ir_unary(ir, IR_NOT, holds));
  ir_fail(ir, d->failures.count);
  VEC_PUSH(&d->arena, d->failures, what);
  ir->current = passed;
}

/* Returns the mark that the element had. */
static IrRef mark(const Derivation *d, IrOp op, IrValue access, int64_t amount) {
  return emit_access(d->ir, op, TYPE_I64, d->original->arrays.count + access.imm.i, access.args[0],
                     ir_int(d->ir, amount));
}

static IrRef is_below(const Derivation *d, IrRef marks, int64_t limit) {
  return ir_binary(d->ir, IR_LT, marks, ir_int(d->ir, limit));
}

static IrRef audit_load(Derivation *d, IrRef ref, IrValue load) {
  IrRef is_forwarded, loaded = forward_load(d, ref, ir_emit(d->ir, load), &is_forwarded);
  if (!array_wish(d, load.imm.i)->is_wanted) return loaded;
  IrRef is_unwritten = is_below(d, mark(d, IR_ATOMIC_MAX, load, 0), AUDIT_ADDED);
  require(d, ir_binary(d->ir, IR_OR, is_forwarded, is_unwritten),
          "it reads an element that another call, an atomic or an earlier trip has written");
  return loaded;
}

static IrRef audit_access(Derivation *d, IrRef ref, IrValue access) {
  static const char TWICE[] = "it writes an element more than once";
  const bool *is_used = d->context;
  if (access.op == IR_ARRAY_LOAD) return audit_load(d, ref, access);
  bool is_float = dtype_is_inexact(d->arrays.items[access.imm.i]);
  if (is_used[ref]) arena_raise(&d->arena, "it uses the result of an atomic operation");
  if (is_float && access.op != IR_ARRAY_STORE && access.op != IR_ATOMIC_ADD)
    arena_raise(&d->arena, "it uses gpu.%s on floats", ir_ops[access.op].name);
  if (access.op == IR_ARRAY_STORE) {
    forward_store(d, ref, access);
    IrRef before = mark(d, IR_ATOMIC_MAX, access, AUDIT_STORED);
    if (is_float) require(d, is_below(d, before, AUDIT_ADDED), TWICE);
  } else {
    IrRef before = mark(d, IR_ATOMIC_MAX, access, AUDIT_ADDED);
    if (is_float) require(d, is_below(d, before, AUDIT_STORED), TWICE);
  }
  return 0;
}

static void build_audit(Derivation *d) {
  const IrFunction *from = &d->original->ir;
  bool *is_used = d->context = ARENA_NEW(&d->arena, bool, from->values.count);
  VEC_EACH (value, from->values)
    for (int i = 0; i < ir_ops[value->op].arity; i++) is_used[value->args[i]] = true;
  VEC_EACH (block, from->blocks) {
    IrRefs uses = ir_exit_uses(&block->exit);
    VEC_EACH (use, uses) is_used[*use] = true;
  }
  for (uint32_t i = 0; i < d->original->arrays.count; i++)
    VEC_PUSH(&d->arena, d->arrays, DTYPE_I32);
  forwarding_open(d);
  derivation_copy(d, audit_access);
  ir_return(d->ir, NULL, 0);
}

const Derived *program_audit(Program *program, const Wish *wishes, Error *error) {
  return derive(program, build_audit, wishes, error);
}
