/* Splits the loop over a block's threads at each barrier. In a round, each thread in turn runs from
 * the barrier where it stopped to the next one. Shared arrays become locals, and so does each value
 * that lives across a barrier, with an entry for each thread. */
#include "compiler/passes/serial.h"

#include "compiler/passes/passes.h"

enum { MAX_SERIAL_BYTES = 64 << 20 };

/* A thread stops at 1 plus the number of a barrier, or at the end. */
enum { THE_END };

typedef struct {
  const Program *original;
  IrFunction *ir;
  uint32_t first_shared;     /* among the locals */
  uint32_t *resumptions;     /* the block that follows each barrier */
  uint32_t turn, arrival;    /* the blocks where a thread starts and stops */
  IrRef thread, start, stop; /* the parameters of those, apart from the round's stop */
  IrRef agreed;              /* where the round's earlier threads stopped */
} Serial;

static IrRef combine(IrFunction *ir, const IrValue *atomic, DType dtype, IrRef old) {
  IrRef x = ir_cast(ir, dtype, atomic->args[1]);
  if (atomic->op == IR_ATOMIC_ADD) return ir_binary(ir, IR_ADD, old, x);
  if (atomic->op == IR_ATOMIC_CAS) {
    IrRef same = ir_binary(ir, IR_EQ, old, x);
    if (ir_is_float(atomic->type)) {
      IrRef one = ir_float(ir, atomic->type, 1);
      IrRef is_number =
          ir_binary(ir, IR_OR, ir_binary(ir, IR_EQ, old, old), ir_binary(ir, IR_EQ, x, x));
      same = ir_binary(ir, IR_AND, ir_binary(ir, IR_OR, same, ir_unary(ir, IR_NOT, is_number)),
                       ir_binary(ir, IR_EQ, ir_binary(ir, IR_COPYSIGN, one, old),
                                 ir_binary(ir, IR_COPYSIGN, one, x)));
    }
    return ir_select(ir, same, ir_cast(ir, dtype, atomic->args[2]), old);
  }
  bool is_min = atomic->op == IR_ATOMIC_MIN;
  if (dtype != DTYPE_U64) return ir_binary(ir, is_min ? IR_MINIMUM : IR_MAXIMUM, old, x);
  return ir_select(ir, ir_binary(ir, IR_ULT, is_min ? x : old, is_min ? old : x), x, old);
}

static void access_shared(const Serial *s, IrRef ref) {
  IrFunction *ir = s->ir;
  IrValue access = *ir_at(ir, ref);
  DType dtype = program_accessed_dtype(s->original, &access);
  uint32_t local = s->first_shared + (uint32_t)access.imm.i - s->original->arrays.count;
  IrRef old = access.op == IR_ARRAY_STORE ? 0 : ir_load_local(ir, local, access.args[0]);
  if (access.op != IR_ARRAY_LOAD)
    ir_store_local(ir, local, access.args[0],
                   ir_cast(ir, dtype, old ? combine(ir, &access, dtype, old) : access.args[1]));
  if (!old) return;
  *ir_at(ir, ref) = (IrValue){IR_COPY, access.type, {old}, .range = access.range};
  VEC_PUSH(ir->arena, ir->blocks.items[ir->current].code, ref);
}

static void stop_at(const Serial *s, int64_t place) {
  IrRef stop = ir_int(s->ir, place);
  ir_jump(s->ir, s->arrival, &stop, 1);
}

static void rewrite_value(const Serial *s, IrRef ref) {
  IrFunction *ir = s->ir;
  IrValue value = *ir_at(ir, ref);
  if (value.op == IR_BARRIER) {
    stop_at(s, value.imm.i + 1);
    ir->current = s->resumptions[value.imm.i] = ir_new_block(ir);
    return;
  }
  if (ir_accesses_array(value.op) && program_shared(s->original, &value)) {
    access_shared(s, ref);
    return;
  }
  if (value.op == IR_LOCAL_LOAD || value.op == IR_LOCAL_STORE) {
    IrRef length = ir_int(ir, s->original->ir.locals.items[value.imm.i].length);
    IrRef index = ir_binary(ir, IR_ADD, ir_binary(ir, IR_MUL, s->thread, length),
                            ir_convert(ir, TYPE_I64, value.args[0]));
    ir_at(ir, ref)->args[0] = index;
  }
  VEC_PUSH(ir->arena, ir->blocks.items[ir->current].code, ref);
}

static void split_block(const Serial *s, uint32_t number) {
  IrFunction *ir = s->ir;
  IrBlock block = ir->blocks.items[number];
  ir->blocks.items[number] = (IrBlock){.params = block.params};
  ir->current = number;
  VEC_EACH (ref, block.code) rewrite_value(s, *ref);
  if (block.exit.kind == EXIT_RETURN)
    stop_at(s, THE_END);
  else
    ir->blocks.items[ir->current].exit = block.exit;
}

/* Branches to a new block, which it returns, and goes on in another unless the condition holds. */
static uint32_t fork_if(IrFunction *ir, IrRef condition) {
  uint32_t taken = ir_new_block(ir), other = ir_new_block(ir);
  ir_branch(ir, condition, taken, other);
  ir->current = other;
  return taken;
}

static void jump_if(IrFunction *ir, IrRef condition, uint32_t target, const IrRef *args,
                    uint32_t count) {
  uint32_t taken = fork_if(ir, condition), other = ir->current;
  ir->current = taken;
  ir_jump(ir, target, args, count);
  ir->current = other;
}

static void clear_local(IrFunction *ir, uint32_t local) {
  uint32_t top = ir_new_block(ir);
  IrRef index = ir_new_phi(ir, top, TYPE_I64), zero = ir_int(ir, 0);
  ir_jump(ir, top, &zero, 1);
  ir->current = top;
  ir_store_local(ir, local, index, ir_const(ir, ir->locals.items[local].type, (Scalar){0}));
  IrRef next = ir_binary(ir, IR_ADD, index, ir_int(ir, 1));
  jump_if(ir, ir_binary(ir, IR_LT, next, ir_int(ir, ir->locals.items[local].length)), top, &next,
          1);
}

static IrRef equals(IrFunction *ir, IrRef ref, int64_t number) {
  return ir_binary(ir, IR_EQ, ref, ir_int(ir, number));
}

static void check_agreement(const Serial *s, IrRef agreed) {
  IrFunction *ir = s->ir;
  const ThreadBlock *block = &s->original->block;
  uint32_t agrees = fork_if(ir, ir_binary(ir, IR_EQ, s->stop, agreed));
  IrRef blamed = ir_select(ir, equals(ir, s->stop, THE_END), agreed, s->stop);
  for (uint32_t n = 0; n + 1 < block->barriers; n++) {
    uint32_t failed = fork_if(ir, equals(ir, blamed, n + 1));
    ir->blocks.items[failed].exit = (IrExit){EXIT_FAIL, .failure = block->first_failure + n};
  }
  ir_fail(ir, block->first_failure + block->barriers - 1);
  ir->current = agrees;
}

/* Builds the loops over rounds and threads, and returns the entry. */
static uint32_t add_loops(const Serial *s, uint32_t round) {
  IrFunction *ir = s->ir;
  const ThreadBlock *block = &s->original->block;
  IrRef zero = ir_int(ir, 0);
  uint32_t entry = ir->current = ir_new_block(ir);
  for (uint32_t i = 0; i < block->shared.count; i++)
    if (!block->shared.items[i].is_scratch) clear_local(ir, s->first_shared + i);
  ir_jump(ir, round, &zero, 1);
  ir->current = round;
  ir_jump(ir, s->turn, (IrRef[]){zero, zero}, 2);
  ir->current = s->turn;
  for (uint32_t n = 0; n < block->barriers; n++)
    jump_if(ir, equals(ir, s->start, n + 1), s->resumptions[n], NULL, 0);
  ir_jump(ir, 0, NULL, 0);
  ir->current = s->arrival;
  if (block->may_diverge)
    check_agreement(s, ir_select(ir, equals(ir, s->thread, 0), s->stop, s->agreed));
  jump_if(ir, ir_binary(ir, IR_LT, s->thread, ir_int(ir, block->threads - 1)), s->turn,
          (IrRef[]){ir_binary(ir, IR_ADD, s->thread, ir_int(ir, 1)), s->stop}, 2);
  if (block->barriers > 0) jump_if(ir, ir_binary(ir, IR_LT, zero, s->stop), round, &s->stop, 1);
  ir_return(ir, NULL, 0);
  return entry;
}

typedef struct {
  const Serial *serial;
  Graph graph;
  uint32_t *homes; /* by value: 1 plus its block */
  uint32_t *saved; /* by value: 1 plus its local, or 0 */
} Saver;

/* A use that its definition no longer dominates lies beyond a barrier. */
static IrRef restored(const Saver *v, IrRef ref) {
  IrFunction *ir = v->serial->ir;
  if (ir_at(ir, ref)->op == IR_THREAD) return v->serial->thread;
  if (!v->homes[ref] || graph_dominates(&v->graph, v->homes[ref] - 1, ir->current)) return ref;
  if (!v->saved[ref])
    v->saved[ref] = ir_new_local(ir, ir_at(ir, ref)->type, v->serial->original->block.threads) + 1;
  return ir_load_local(ir, v->saved[ref] - 1, v->serial->thread);
}

static void restore_arguments(IrFunction *ir, IrRef ref, void *context) {
  for (int i = 0; i < ir_ops[ir_at(ir, ref)->op].arity; i++) {
    IrRef arg = restored(context, ir_at(ir, ref)->args[i]);
    ir_at(ir, ref)->args[i] = arg;
  }
}

static void save_values(const Serial *s, uint32_t entry) {
  IrFunction *ir = s->ir;
  uint32_t count = ir->values.count;
  Saver v = {s, graph_of(ir, entry), ARENA_NEW(ir->arena, uint32_t, count),
             ARENA_NEW(ir->arena, uint32_t, count)};
  graph_find_dominators(ir->arena, &v.graph);
  VEC_EACH (id, v.graph.order) {
    VEC_EACH (phi, ir->blocks.items[*id].params) v.homes[*phi] = *id + 1;
    VEC_EACH (ref, ir->blocks.items[*id].code) v.homes[*ref] = *id + 1;
  }
  graph_rewrite(ir, &v.graph, restore_arguments, &v);
  VEC_EACH (id, v.graph.order) {
    IrRefs uses = ir_exit_uses(&ir->blocks.items[ir->current = *id].exit);
    VEC_EACH (use, uses) *use = restored(&v, *use);
  }
  /* A block's stores follow all its loads, which want the values of an earlier trip. */
  for (IrRef ref = 1; ref < count; ref++) {
    if (!v.saved[ref]) continue;
    ir->current = v.homes[ref] - 1;
    ir_store_local(ir, v.saved[ref] - 1, s->thread, ref);
  }
}

/* Puts the blocks in order, and keeps the original's numbering of everything that a call gives. */
static void finish(Program *program, uint32_t entry) {
  ir_clean_up(&program->ir, entry);
  Compact code = ir_compact(&program->ir, entry);
  VEC_EACH (value, code.ir.values) {
    if (value->op == IR_PARAM)
      value->imm = ir_at(&program->ir, code.params.items[value->imm.i])->imm;
    if (ir_accesses_array(value->op)) value->imm.i = code.arrays.items[value->imm.i];
  }
  VEC_EACH (block, code.ir.blocks)
    if (block->exit.kind == EXIT_FAIL)
      block->exit.failure = code.failures.items[block->exit.failure];
  program->ir = code.ir;
  uint64_t bytes = 0;
  VEC_EACH (local, code.ir.locals) bytes += ir_local_bytes(*local);
  if (bytes > MAX_SERIAL_BYTES)
    arena_raise(&program->arena, "the tables of a block's calls need more than the limit of %d MiB",
                MAX_SERIAL_BYTES >> 20);
}

static void build(Program *program, void *context) {
  const Program *original = context;
  const ThreadBlock *block = &original->block;
  Arena *arena = &program->arena;
  IrFunction *ir = &program->ir;
  *ir = ir_copy(arena, &original->ir);
  program->math = original->math;
  program->is_serial = true;
  VEC_COPY(arena, program->params, original->params);
  VEC_COPY(arena, program->arrays, original->arrays);
  VEC_EACH (failure, original->failures)
    VEC_PUSH(arena, program->failures, arena_format(arena, "%s", *failure));
  VEC_EACH (local, ir->locals) local->length *= block->threads;
  Serial s = {original, ir, ir->locals.count,
              .resumptions = ARENA_NEW(arena, uint32_t, block->barriers)};
  VEC_EACH (array, block->shared) ir_new_local(ir, ir_type_of(array->dtype), array->length);
  uint32_t round = ir_new_block(ir);
  s.turn = ir_new_block(ir), s.arrival = ir_new_block(ir);
  s.start = ir_new_phi(ir, round, TYPE_I64), s.stop = ir_new_phi(ir, s.arrival, TYPE_I64);
  s.thread = ir_new_phi(ir, s.turn, TYPE_I64), s.agreed = ir_new_phi(ir, s.turn, TYPE_I64);
  ir_at(ir, s.thread)->range = (IrRange){0, block->threads - 1};
  for (uint32_t number = 0; number < original->ir.blocks.count; number++) split_block(&s, number);
  uint32_t entry = add_loops(&s, round);
  save_values(&s, entry);
  finish(program, entry);
}

Program *program_serial(Program *program, Error *error) {
  if (!program->serial) program->serial = program_build(build, program, error);
  return program->serial;
}
