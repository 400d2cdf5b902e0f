#include "compiler/gradient/derivation.h"

#include "compiler/passes/passes.h"
#include "compiler/passes/serial.h"

#include <string.h>

/* A GPU gives a thread at most 512 KiB. */
enum { MAX_DERIVED_LOCAL_BYTES = 448 << 10 };

/* ---- Copying ---- */

static void copy_leaves(Derivation *d) {
  const IrFunction *from = &d->original->ir;
  for (IrRef ref = 1; ref < from->values.count; ref++) {
    IrValue leaf = *ir_at(from, ref);
    if (d->copies[ref] || leaf.op == IR_NONE || ir_ops[leaf.op].class != CLASS_LEAF) continue;
    d->copies[ref] = leaf.op == IR_CONST ? ir_const(d->ir, leaf.type, leaf.imm)
                                         : ir_leaf(d->ir, leaf.op, leaf.type, leaf.imm.i);
    ir_at(d->ir, d->copies[ref])->range = leaf.range;
  }
}

static IrRefs copy_list(const Derivation *d, IrRefs refs) {
  IrRefs copies = {0};
  VEC_EACH (ref, refs) VEC_PUSH(d->ir->arena, copies, d->copies[*ref]);
  return copies;
}

IrRefs derivation_copy(Derivation *d, IrRef (*emit)(Derivation *d, IrRef ref, IrValue access)) {
  const IrFunction *from = &d->original->ir;
  IrFunction *ir = d->ir;
  uint32_t first_block = ir->blocks.count, first_local = ir->locals.count, last = 0;
  IrRefs outputs = {0};
  copy_leaves(d);
  VEC_EACH (local, from->locals) ir_new_local(ir, local->type, local->length);
  VEC_EACH (block, from->blocks) {
    uint32_t copy = ir_new_block(ir);
    VEC_EACH (phi, block->params) {
      d->copies[*phi] = ir_new_phi(ir, copy, ir_at(from, *phi)->type);
      ir_at(ir, d->copies[*phi])->range = ir_at(from, *phi)->range;
    }
  }
  ir_jump(ir, first_block, NULL, 0);
  VEC_EACH (block, from->blocks) {
    ir->current = first_block + (uint32_t)(block - from->blocks.items);
    VEC_EACH (ref, block->code) {
      IrValue value = *ir_at(from, *ref);
      for (int i = 0; i < ir_ops[value.op].arity; i++) value.args[i] = d->copies[value.args[i]];
      if (rule_of(value.op) == RULE_MEMORY) value.imm.i += first_local;
      if (ir_ops[value.op].class == CLASS_LIBRARY) value.imm.i = 0; /* not IR_COARSE */
      d->copies[*ref] = ir_accesses_array(value.op) ? emit(d, *ref, value) : ir_emit(ir, value);
    }
    IrExit exit = block->exit;
    exit.condition = d->copies[exit.condition];
    exit.args = copy_list(d, exit.args);
    for (int i = 0; i < ir_target_count(&exit); i++) exit.targets[i] += first_block;
    if (exit.kind == EXIT_RETURN)
      outputs = exit.args, last = ir->current;
    else
      ir->blocks.items[ir->current].exit = exit;
  }
  if (!last) arena_raise(&d->arena, "a function that never returns has no derivative");
  ir->current = last;
  return outputs;
}

/* ---- Forwarding ---- */

void forwarding_open(Derivation *d) {
  const IrFunction *from = &d->original->ir;
  bool *is_loaded = ARENA_NEW(&d->arena, bool, d->original->arrays.count);
  VEC_EACH (value, from->values)
    if (value->op == IR_ARRAY_LOAD) is_loaded[value->imm.i] = true;
  for (IrRef ref = 1; ref < from->values.count; ref++) {
    const IrValue *store = ir_at(from, ref);
    if (store->op != IR_ARRAY_STORE || !is_loaded[store->imm.i]) continue;
    StoreSite site = {ref, variable_new(d->ir, TYPE_BOOL), variable_new(d->ir, TYPE_I64),
                      variable_new(d->ir, ir_at(from, store->args[1])->type)};
    local_clear(d->ir, site.has_run);
    local_clear(d->ir, site.offset);
    local_clear(d->ir, site.value);
    VEC_PUSH(&d->arena, d->sites, site);
  }
}

void forward_store(const Derivation *d, IrRef ref, IrValue store) {
  VEC_EACH (site, d->sites) {
    if (site->ref != ref) continue;
    variable_set(d->ir, site->has_run, ir_bool(d->ir, true));
    variable_set(d->ir, site->offset, store.args[0]);
    variable_set(d->ir, site->value, store.args[1]);
  }
}

IrRef forward_load(const Derivation *d, IrRef ref, IrRef loaded, IrRef *is_forwarded) {
  IrFunction *ir = d->ir;
  const IrValue *load = ir_at(&d->original->ir, ref);
  *is_forwarded = ir_bool(ir, false);
  VEC_EACH (site, d->sites) {
    if (ir_at(&d->original->ir, site->ref)->imm.i != load->imm.i) continue;
    IrRef is_same = ir_binary(ir, IR_EQ, variable_get(ir, site->offset), d->copies[load->args[0]]);
    is_same = ir_binary(ir, IR_AND, variable_get(ir, site->has_run), is_same);
    loaded = ir_select(ir, is_same, variable_get(ir, site->value), loaded);
    *is_forwarded = ir_binary(ir, IR_OR, *is_forwarded, is_same);
  }
  return loaded;
}

/* ---- Finishing ---- */

typedef struct {
  Builder *build;
  Wish wishes[];
} Key;

typedef struct {
  Derivation d;
  Builder *build;
  size_t wish_bytes;
  Compact code;
  Derived *derived;
} Job;

static void build_code(void *context) {
  Job *job = context;
  Derivation *d = &job->d;
  const Program *original = d->original;
  d->ir = ARENA_NEW(&d->arena, IrFunction, 1);
  ir_init(d->ir, &d->arena);
  d->copies = ARENA_NEW(&d->arena, IrRef, original->ir.values.count);
  VEC_COPY(&d->arena, d->inputs, original->inputs);
  VEC_COPY(&d->arena, d->failures, original->failures);
  VEC_EACH (array, original->arrays) VEC_PUSH(&d->arena, d->arrays, array->dtype);
  job->build(d);
  pass_promote_locals(d->ir, 0, 0);
  ir_clean_up(d->ir, 0);
  ir_optimise(d->ir, 0, original->math);
  job->code = ir_compact(d->ir, 0);
  uint64_t bytes = 0;
  VEC_EACH (local, job->code.ir.locals) bytes += ir_local_bytes(*local);
  if (bytes > MAX_DERIVED_LOCAL_BYTES)
    arena_raise(&d->arena, "the gradient needs more than the limit of %d KiB for each element",
                MAX_DERIVED_LOCAL_BYTES >> 10);
}

static void renumber_inputs(Program *program, const Derivation *d, Derived *derived) {
  uint32_t *numbers = ARENA_NEW(&program->arena, uint32_t, d->inputs.count);
  VEC_EACH (value, program->ir.values) {
    if (value->op != IR_INPUT && value->op != IR_INPUT_IMAG) continue;
    uint32_t input = (uint32_t)value->imm.i;
    if (!numbers[input]) {
      VEC_PUSH(&program->arena, derived->inputs, input);
      VEC_PUSH(&program->arena, program->inputs, d->inputs.items[input]);
      numbers[input] = program->inputs.count;
    }
    value->imm.i = numbers[input] - 1;
  }
}

static void fill_program(Program *program, void *context) {
  Job *job = context;
  const Derivation *d = &job->d;
  Arena *arena = &program->arena;
  Derived *derived = job->derived = ARENA_NEW(arena, Derived, 1);
  Key *key = arena_allocate(arena, sizeof *key + job->wish_bytes);
  key->build = job->build;
  if (d->wishes) memcpy(key->wishes, d->wishes, job->wish_bytes);
  *derived = (Derived){.offspring.program = program, .key = key};
  program->ir = ir_copy(arena, &job->code.ir);
  program->math = d->original->math;
  program->is_serial = d->original->is_serial;
  renumber_inputs(program, d, derived);
  VEC_EACH (ref, job->code.params) {
    VEC_PUSH(arena, derived->params, (uint32_t)ir_at(d->ir, *ref)->imm.i);
    VEC_PUSH(arena, program->params, ir_at(d->ir, *ref)->type);
  }
  VEC_COPY(arena, derived->arrays, job->code.arrays);
  VEC_EACH (array, derived->arrays)
    VEC_PUSH(arena, program->arrays, (ProgramArray){d->arrays.items[*array], false});
  VEC_EACH (value, program->ir.values)
    if (ir_accesses_array(value->op) && value->op != IR_ARRAY_LOAD)
      program->arrays.items[value->imm.i].written = true;
  VEC_EACH (failure, job->code.failures)
    VEC_PUSH(arena, program->failures, arena_format(arena, "%s", d->failures.items[*failure]));
  VEC_COPY(arena, program->outputs, d->outputs);
  VEC_COPY(arena, derived->shares, d->shares);
}

const Derived *derive(Program *original, Builder *build, const Wish *wishes, Error *error) {
  if (original->block.threads > 0 && !(original = program_serial(original, error))) return NULL;
  size_t wish_bytes = wishes ? wish_count(original) * sizeof *wishes : 0;
  for (const Offspring *next = original->derived; next; next = next->next) {
    const Derived *derived = (const Derived *)next;
    const Key *key = derived->key;
    if (key->build == build && (!wishes || !memcmp(key->wishes, wishes, wish_bytes)))
      return derived;
  }
  Job job = {{.original = original, .wishes = wishes}, build, .wish_bytes = wish_bytes};
  bool ok =
      arena_run(&job.d.arena, build_code, &job, error) && program_build(fill_program, &job, error);
  arena_free(&job.d.arena);
  if (!ok) return NULL;
  job.derived->offspring.next = original->derived;
  original->derived = &job.derived->offspring;
  return job.derived;
}
