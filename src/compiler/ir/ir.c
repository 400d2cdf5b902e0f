/* Adds values, blocks and exits to a function. Equal leaves and uniforms are hash-consed. */
#include "compiler/ir/ir.h"

#include "base/hash.h"

#define IR_OP_INFO(op, name, arity, class, derivatives) {name, arity, CLASS_##class},
const IrOpInfo ir_ops[IR_OP_COUNT] = {IR_OPERATIONS(IR_OP_INFO)};

IrType ir_type_of(DType dtype) {
  if (dtype == DTYPE_BOOL) return TYPE_BOOL;
  if (dtype_is_integer(dtype)) return TYPE_I64;
  return dtype_component(dtype) == DTYPE_F64 ? TYPE_F64 : TYPE_F32;
}

void ir_init(IrFunction *ir, Arena *arena) {
  *ir = (IrFunction){.arena = arena};
  VEC_PUSH(arena, ir->values, (IrValue){.op = IR_NONE, .uniform = true});
  ir_new_block(ir);
}

static IrRef add_value(IrFunction *ir, IrValue value) {
  VEC_PUSH(ir->arena, ir->values, value);
  return ir->values.count - 1;
}

uint64_t ir_hash(const IrValue *value) {
  uint64_t hash = hash_mix((uint64_t)value->op << 8 | value->type, (uint64_t)value->args[2] << 32);
  hash = hash_mix(hash, (uint64_t)value->args[0] << 32 | value->args[1]);
  return hash_mix(hash_mix(hash, (uint64_t)value->imm.i), 0);
}

bool ir_same(const IrValue *a, const IrValue *b) {
  return a->op == b->op && a->type == b->type && a->imm.i == b->imm.i &&
         !memcmp(a->args, b->args, sizeof a->args);
}

static IrRef *find_shared(const IrFunction *ir, const IrValue *value) {
  for (uint64_t slot = ir_hash(value);; slot++) {
    IrRef *entry = &ir->shared[slot & (ir->shared_capacity - 1)];
    if (!*entry || ir_same(ir_at(ir, *entry), value)) return entry;
  }
}

static void grow_shared(IrFunction *ir) {
  const IrRef *old = ir->shared;
  uint32_t old_capacity = ir->shared_capacity;
  uint32_t capacity = old_capacity ? 2 * old_capacity : 16;
  ir->shared = ARENA_NEW(ir->arena, IrRef, capacity);
  ir->shared_capacity = capacity;
  for (uint32_t i = 0; i < old_capacity; i++)
    if (old[i]) *find_shared(ir, ir_at(ir, old[i])) = old[i];
}

static IrRef share(IrFunction *ir, IrValue value) {
  if (2 * ir->shared_count >= ir->shared_capacity) grow_shared(ir);
  IrRef *entry = find_shared(ir, &value);
  if (!*entry) {
    value.range = ir_infer_range(ir, &value);
    *entry = add_value(ir, value);
    ir->shared_count++;
  }
  return *entry;
}

IrRef ir_const(IrFunction *ir, IrType type, Scalar value) {
  if (type == TYPE_F32) value.f = (float)value.f;
  return share(ir, (IrValue){.op = IR_CONST, .type = type, .uniform = true, .imm = value});
}

IrRef ir_bool(IrFunction *ir, bool value) {
  return ir_const(ir, TYPE_BOOL, (Scalar){.i = value});
}

IrRef ir_int(IrFunction *ir, int64_t value) {
  return ir_const(ir, TYPE_I64, (Scalar){.i = value});
}

IrRef ir_float(IrFunction *ir, IrType type, double value) {
  return ir_const(ir, type, (Scalar){.f = value});
}

IrRef ir_leaf(IrFunction *ir, IrOp op, IrType type, int64_t imm) {
  return share(ir, (IrValue){.op = op, .type = type, .uniform = op == IR_PARAM, .imm.i = imm});
}

IrRef ir_emit(IrFunction *ir, IrValue value) {
  bool foldable = ir_is_pure(value.op) && value.op != IR_COPY;
  bool constant = foldable, uniform = foldable && ir->hoists;
  Scalar args[3] = {{0}};
  for (int i = 0; i < ir_ops[value.op].arity; i++) {
    const IrValue *arg = ir_at(ir, value.args[i]);
    constant = constant && arg->op == IR_CONST;
    uniform = uniform && arg->uniform;
    args[i] = arg->imm;
  }
  if (constant) return ir_const(ir, value.type, ir_fold(ir, &value, args));
  IrRef simpler = foldable ? ir_simplify(ir, &value) : 0;
  if (simpler) return simpler;
  value.uniform = uniform;
  if (uniform) return share(ir, value);
  value.range = ir_infer_range(ir, &value);
  IrRef ref = add_value(ir, value);
  VEC_PUSH(ir->arena, ir->blocks.items[ir->current].code, ref);
  return ref;
}

IrRef ir_unary(IrFunction *ir, IrOp op, IrRef a) {
  return ir_emit(ir, (IrValue){.op = op, .type = ir_at(ir, a)->type, .args = {a}});
}

IrRef ir_binary(IrFunction *ir, IrOp op, IrRef a, IrRef b) {
  IrType type = ir_ops[op].class == CLASS_COMPARE ? TYPE_BOOL : ir_at(ir, a)->type;
  return ir_emit(ir, (IrValue){.op = op, .type = type, .args = {a, b}});
}

IrRef ir_select(IrFunction *ir, IrRef condition, IrRef if_true, IrRef if_false) {
  return ir_emit(ir, (IrValue){.op = IR_SELECT,
                               .type = ir_at(ir, if_true)->type,
                               .args = {condition, if_true, if_false}});
}

IrRef ir_convert(IrFunction *ir, IrType type, IrRef a) {
  return ir_emit(ir, (IrValue){.op = IR_CONVERT, .type = type, .args = {a}});
}

IrRef ir_cast(IrFunction *ir, DType dtype, IrRef a) {
  return ir_emit(ir,
                 (IrValue){.op = IR_CAST, .type = ir_type_of(dtype), .args = {a}, .imm.i = dtype});
}

IrRef ir_load_local(IrFunction *ir, uint32_t local, IrRef index) {
  IrType type = ir->locals.items[local].type;
  return ir_emit(ir, (IrValue){.op = IR_LOCAL_LOAD, .type = type, .args = {index}, .imm.i = local});
}

void ir_store_local(IrFunction *ir, uint32_t local, IrRef index, IrRef value) {
  ir_emit(ir, (IrValue){.op = IR_LOCAL_STORE, .args = {index, value}, .imm.i = local});
}

uint32_t ir_new_block(IrFunction *ir) {
  VEC_PUSH(ir->arena, ir->blocks, (IrBlock){.exit.kind = EXIT_OPEN});
  return ir->blocks.count - 1;
}

IrRef ir_new_phi(IrFunction *ir, uint32_t block, IrType type) {
  IrValue phi = {.op = IR_PHI, .type = type};
  phi.range = ir_infer_range(ir, &phi);
  IrRef ref = add_value(ir, phi);
  VEC_PUSH(ir->arena, ir->blocks.items[block].params, ref);
  return ref;
}

uint32_t ir_new_local(IrFunction *ir, IrType type, uint32_t length) {
  VEC_PUSH(ir->arena, ir->locals, (IrLocal){type, length});
  return ir->locals.count - 1;
}

static IrRefs copy_refs(IrFunction *ir, const IrRef *refs, uint32_t count) {
  return (IrRefs){count ? arena_copy(ir->arena, refs, count * sizeof *refs) : NULL, count, count};
}

void ir_jump(IrFunction *ir, uint32_t target, const IrRef *args, uint32_t count) {
  ir->blocks.items[ir->current].exit =
      (IrExit){.kind = EXIT_JUMP, .targets = {target}, .args = copy_refs(ir, args, count)};
}

void ir_branch(IrFunction *ir, IrRef condition, uint32_t if_true, uint32_t if_false) {
  ir->blocks.items[ir->current].exit =
      (IrExit){.kind = EXIT_BRANCH, .condition = condition, .targets = {if_true, if_false}};
}

void ir_return(IrFunction *ir, const IrRef *outputs, uint32_t count) {
  ir->blocks.items[ir->current].exit =
      (IrExit){.kind = EXIT_RETURN, .args = copy_refs(ir, outputs, count)};
}

void ir_fail(IrFunction *ir, uint32_t failure) {
  ir->blocks.items[ir->current].exit = (IrExit){.kind = EXIT_FAIL, .failure = failure};
}
