/* The pullback of a program: see derived.h. */
#include "compiler/gradient/derivation.h"

#include "compiler/gradient/gradient.h"
#include "compiler/passes/passes.h"

/* The sum of the adjoints that one element gives to an array: at one offset, or at all. */
typedef struct {
  int64_t array;
  IrRef offset; /* a leaf, or 0 for all */
  uint32_t local;
} Accumulator;

typedef struct {
  ArrayAdjoints adjoints;
  Derivation *d;
  Derivatives wanted;
  IrRefs weights;
  uint32_t *seeds; /* for each input's two parts and then each parameter, 1 plus its seed */
  VEC(Accumulator) accumulators;
} Pullback;

static Pullback *pullback_of(const ArrayAdjoints *adjoints) {
  return (Pullback *)adjoints;
}

static DType dtype_of_type(IrType type) {
  return type == TYPE_F32 ? DTYPE_F32 : DTYPE_F64;
}

static void seed_leaves(Pullback *p) {
  Derivation *d = p->d;
  const IrFunction *from = &d->original->ir;
  uint32_t inputs = d->original->inputs.count;
  p->seeds = ARENA_NEW(&d->arena, uint32_t, 2 * inputs + d->original->params.count);
  for (IrRef ref = 1; ref < from->values.count; ref++) {
    IrValue leaf = *ir_at(from, ref);
    bool is_param = leaf.op == IR_PARAM;
    if ((!is_param && leaf.op != IR_INPUT && leaf.op != IR_INPUT_IMAG) || !ir_is_float(leaf.type) ||
        !d->wishes[leaf.imm.i + (is_param ? inputs : 0)].is_wanted)
      continue;
    d->copies[ref] = ir_unary(d->ir, IR_COPY, ir_leaf(d->ir, leaf.op, leaf.type, leaf.imm.i));
    VEC_PUSH(&d->arena, p->wanted.seeds, d->copies[ref]);
    p->seeds[is_param ? 2 * (int64_t)inputs + leaf.imm.i
                      : 2 * leaf.imm.i + (leaf.op == IR_INPUT_IMAG)] = p->wanted.seeds.count;
  }
}

/* A write stays only while the code is differentiated, and only if its array has a cotangent. */
static IrRef copy_access(Derivation *d, IrRef ref, IrValue access) {
  Pullback *p = d->context;
  const Wish *wish = array_wish(d, access.imm.i);
  if (access.op == IR_ARRAY_LOAD) {
    IrRef loaded = ir_emit(d->ir, access), is_forwarded;
    if (wish->is_wanted && ir_is_float(access.type)) VEC_PUSH(&d->arena, p->adjoints.loads, loaded);
    return forward_load(d, ref, loaded, &is_forwarded);
  }
  if (access.op == IR_ARRAY_STORE) forward_store(d, ref, access);
  if (wish->has_cotangent) p->wanted.arrays = &p->adjoints, ir_emit(d->ir, access);
  return access.type == TYPE_VOID ? 0 : ir_const(d->ir, access.type, (Scalar){0});
}

static void remove_writes(const Derivation *d) {
  VEC_EACH (block, d->ir->blocks) {
    uint32_t kept = 0;
    VEC_EACH (ref, block->code) {
      const IrValue *value = ir_at(d->ir, *ref);
      if (ir_ops[value->op].class != CLASS_WRITE || value->op == IR_LOCAL_STORE ||
          value->imm.i >= d->original->arrays.count)
        block->code.items[kept++] = *ref;
    }
    block->code.count = kept;
  }
}

static uint32_t accumulator_for(Pullback *p, int64_t array, IrRef offset, IrLocal local) {
  VEC_EACH (known, p->accumulators)
    if (known->array == array && known->offset == offset) return known->local;
  uint32_t made = ir_new_local(p->d->ir, local.type, local.length);
  VEC_PUSH(&p->d->arena, p->accumulators, (Accumulator){array, offset, made});
  return made;
}

static void add_adjoint(const ArrayAdjoints *adjoints, IrRef ref, IrRef offset, Term adjoint,
                        bool is_in_loop) {
  Pullback *p = pullback_of(adjoints);
  IrFunction *ir = p->d->ir;
  IrValue load = *ir_at(ir, ref);
  const Wish *wish = array_wish(p->d, load.imm.i);
  if (wish->is_summed && ir_at(ir, offset)->uniform) {
    uint32_t sum = accumulator_for(p, load.imm.i, offset, (IrLocal){load.type, 1});
    term_add_to_local(ir, sum, ir_int(ir, 0), adjoint);
  } else if (wish->is_summed && wish->span && is_in_loop) {
    uint32_t sums = accumulator_for(p, load.imm.i, 0, (IrLocal){load.type, wish->span});
    term_add_to_local(ir, sums, offset, adjoint);
  } else {
    emit_access(ir, IR_ATOMIC_ADD, load.type, p->d->original->arrays.count + load.imm.i, offset,
                term_number(ir, adjoint, load.type));
  }
}

static Term take_cotangent(const ArrayAdjoints *adjoints, IrRef ref, IrRef offset) {
  const Derivation *d = pullback_of(adjoints)->d;
  int64_t array = ir_at(d->ir, ref)->imm.i;
  IrRef cotangent = emit_access(d->ir, IR_ARRAY_LOAD, ir_type_of(d->arrays.items[array]),
                                2 * (int64_t)d->original->arrays.count + array, offset, 0);
  return term_of_weight(d->ir, cotangent, pullback_of(adjoints)->wanted.is_nested);
}

static void weigh_outputs(Pullback *p, IrRefs results) {
  Derivation *d = p->d;
  const Wish *wish = array_wish(d, d->original->arrays.count);
  const IrRef *result = results.items;
  VEC_EACH (dtype, d->original->outputs) {
    for (int part = 0; part <= (dtypes[*dtype].kind == KIND_COMPLEX); part++, result++) {
      if (!wish->has_cotangent) continue;
      VEC_PUSH(&d->arena, p->wanted.results, *result);
      VEC_PUSH(
          &d->arena, p->weights,
          ir_leaf(d->ir, part ? IR_INPUT_IMAG : IR_INPUT, ir_type_of(*dtype), d->inputs.count));
    }
    VEC_PUSH(&d->arena, d->inputs, *dtype);
    wish++;
  }
}

static void add_output(Derivation *d, IrRefs *values, Share share, DType dtype,
                       const IrRef *parts) {
  DType part = dtype_component(dtype);
  for (int i = 0; i <= (part != dtype); i++)
    VEC_PUSH(&d->arena, *values,
             parts[i] ? ir_cast(d->ir, part, parts[i]) : ir_float(d->ir, ir_type_of(part), 0));
  VEC_PUSH(&d->arena, d->outputs, dtype);
  VEC_PUSH(&d->arena, d->shares, share);
}

static void output_seeds(const Pullback *p, const IrRef *derivatives, IrRefs *values) {
  Derivation *d = p->d;
  const uint32_t *seed = p->seeds;
  for (uint32_t i = 0; i < d->original->inputs.count; i++, seed += 2) {
    DType dtype = d->inputs.items[i];
    IrRef parts[] = {seed[0] ? derivatives[seed[0] - 1] : 0,
                     seed[1] ? derivatives[seed[1] - 1] : 0};
    if (dtype_is_half(dtype) && d->wishes[i].is_summed) dtype = DTYPE_F32;
    if (parts[0] || parts[1]) add_output(d, values, (Share){OF_INPUT, .operand = i}, dtype, parts);
  }
  for (uint32_t i = 0; i < d->original->params.count; i++)
    if (seed[i])
      add_output(d, values, (Share){OF_PARAM, .operand = i},
                 dtype_of_type(d->original->params.items[i]), &derivatives[seed[i] - 1]);
}

static void output_accumulators(const Pullback *p, IrRefs *values) {
  IrFunction *ir = p->d->ir;
  VEC_EACH (sum, p->accumulators) {
    IrValue offset = *ir_at(ir, sum->offset);
    IrLocal local = ir->locals.items[sum->local];
    for (uint32_t i = 0; i < local.length; i++) {
      Share share = {OF_ARRAY, (uint32_t)sum->array,
                     offset.op == IR_PARAM ? (uint32_t)offset.imm.i + 1 : 0,
                     .offset = offset.op == IR_CONST ? offset.imm.i : i};
      IrRef total = ir_load_local(ir, sum->local, ir_int(ir, i));
      add_output(p->d, values, share, dtype_of_type(local.type), &total);
    }
  }
}

/* Removes the outputs that are always 0, and those that only copy a cotangent. */
static void simplify_outputs(Derivation *d, IrRefs *values) {
  uint32_t inputs = d->original->inputs.count, count = d->shares.count, next = 0;
  values->count = d->outputs.count = d->shares.count = 0;
  for (uint32_t i = 0; i < count; i++) {
    Share share = d->shares.items[i];
    DType dtype = d->outputs.items[i];
    bool is_real = dtype_component(dtype) == dtype;
    IrRef parts[] = {values->items[next], values->items[next + !is_real]};
    const IrValue *value = ir_at(d->ir, parts[0]);
    next += 2 - is_real;
    if (is_real && value->op == IR_CONST && value->imm.f == 0) continue;
    if (is_real && value->op == IR_INPUT && value->imm.i >= inputs &&
        d->inputs.items[value->imm.i] == dtype)
      share.same_as = (uint32_t)value->imm.i - inputs + 1;
    d->shares.items[d->shares.count++] = share;
    if (share.same_as) continue;
    d->outputs.items[d->outputs.count++] = dtype;
    for (int part = 0; part < 2 - is_real; part++) values->items[values->count++] = parts[part];
  }
}

static void build_pullback(Derivation *d) {
  IrFunction *ir = d->ir;
  Pullback p = {{.add = add_adjoint, .take = take_cotangent}, .d = d};
  d->context = &p;
  for (uint32_t i = 0; i < wish_count(d->original); i++)
    p.wanted.is_nested |= d->wishes[i].is_nested;
  VEC_EACH (array, d->original->arrays)
    VEC_PUSH(&d->arena, d->arrays, dtype_of_type(ir_type_of(array->dtype)));
  VEC_EACH (array, d->original->arrays) VEC_PUSH(&d->arena, d->arrays, array->dtype);
  Region region = region_open(ir);
  seed_leaves(&p);
  forwarding_open(d);
  weigh_outputs(&p, derivation_copy(d, copy_access));
  pass_promote_locals(ir, region.entry, 0);
  if (p.adjoints.loads.count > 0) p.wanted.arrays = &p.adjoints;
  p.wanted.weights = p.weights.count ? p.weights.items : &(IrRef){0};
  IrRef *derivatives = ARENA_NEW(&d->arena, IrRef, p.wanted.seeds.count);
  const char *obstacle = region_differentiate(ir, region, &p.wanted, derivatives);
  if (obstacle) arena_raise(&d->arena, "cannot differentiate %s", obstacle);
  remove_writes(d);
  IrRefs values = {0};
  output_seeds(&p, derivatives, &values);
  output_accumulators(&p, &values);
  ir_return(ir, values.items, values.count);
  ir->current = 0;
  VEC_EACH (sum, p.accumulators) local_clear(ir, sum->local);
  ir_jump(ir, region.entry, NULL, 0);
  pass_promote_locals(ir, 0, 0);
  ir_clean_up(ir, 0);
  Graph graph = graph_of(ir, 0);
  VEC_EACH (id, graph.order)
    if (ir->blocks.items[*id].exit.kind == EXIT_RETURN)
      simplify_outputs(d, &ir->blocks.items[*id].exit.args);
}

const Derived *program_pullback(Program *program, const Wish *wishes, Error *error) {
  return derive(program, build_pullback, wishes, error);
}
