/* Refills the tape, by running earlier steps again in a copy of the primal code.
 *
 * The copy keeps its values in variables, and one dispatcher starts each step. So it can stop and
 * resume between any two steps. On its way it saves a checkpoint at each half of the distance left,
 * which makes the work for n steps n log n. */
#include "compiler/gradient/reverse.h"

enum {
  TAPE_BYTES = 8 << 10,
  MOST_FRAMES = 1024,
  CHECKPOINT_BYTES = 32 << 10,
  MOST_CHECKPOINTS = 16
};

typedef struct {
  Traces *t;
  IrFunction *ir;
  uint32_t frames, depth_limit;
  /* By primal value: its copy in its own trace, and 1 plus its variable. */
  IrRef *copies;
  uint32_t *variables;
  uint32_t *blocks;     /* by trace */
  uint32_t *locals;     /* by primal local */
  Numbers state, saved; /* the locals in a checkpoint, and those that hold each one's copies */
  uint32_t dispatcher;
  /* Variables: the header of the next step, the number of checkpoints, the step of the next one,
   * and the first step that is needed. */
  uint32_t next, depth, due, first;
} Replay;

static uint32_t bytes_of(const IrFunction *ir, Numbers locals) {
  uint32_t bytes = 0;
  VEC_EACH (local, locals) bytes += (uint32_t)ir_local_bytes(ir->locals.items[*local]);
  return bytes;
}

static IrRef plus(IrFunction *ir, IrRef value, int64_t amount) {
  return ir_binary(ir, IR_ADD, value, ir_int(ir, amount));
}

static IrRef frame_of(const Replay *r, IrRef step) {
  return ir_binary(r->ir, IR_AND, step, ir_int(r->ir, r->frames - 1));
}

static void count_step(const Replay *r) {
  IrRef step = variable_get(r->ir, r->t->steps);
  variable_set(r->ir, r->t->frame, frame_of(r, step));
  variable_set(r->ir, r->t->steps, plus(r->ir, step, 1));
}

static void count_primal_steps(const Replay *r) {
  IrFunction *ir = r->ir;
  ir->current = r->t->primal->region.entry;
  variable_set(ir, r->t->steps, ir_int(ir, 0));
  VEC_EACH (trace, r->t->traces) {
    if (!trace->is_header) continue;
    IrBlock *header = &ir->blocks.items[ir->current = trace->blocks.items[0]];
    IrRefs code = header->code;
    header->code = (IrRefs){0};
    count_step(r);
    VEC_EACH (ref, code) VEC_PUSH(ir->arena, header->code, *ref);
  }
}

/* ---- The copy ---- */

static uint32_t index_of(const Replay *r, IrRef ref) {
  return ref - r->t->primal->region.first_value;
}

static bool is_live_at_a_header(const Replay *r, IrRef ref) {
  uint32_t home = r->t->value_blocks[index_of(r, ref)];
  VEC_EACH (trace, r->t->traces) {
    uint32_t start = trace->blocks.items[0];
    if (trace->is_header && graph_dominates(&r->t->primal->graph, home, start) &&
        (home != start || ir_at(r->ir, ref)->op == IR_PHI))
      return true;
  }
  return false;
}

static void give_variable(Replay *r, const Trace *user, IrRef ref) {
  const Trace *home = trace_of_value(r->t, ref);
  if (!home || home == user || r->variables[index_of(r, ref)]) return;
  uint32_t variable = variable_new(r->ir, ir_at(r->ir, ref)->type);
  r->variables[index_of(r, ref)] = variable + 1;
  if (is_live_at_a_header(r, ref)) VEC_PUSH(r->ir->arena, r->state, variable);
}

/* Later code may read the primal's locals, so the copy writes its own. */
static void find_state(Replay *r) {
  IrFunction *ir = r->ir;
  const Primal *primal = r->t->primal;
  VEC_EACH (trace, r->t->traces) {
    VEC_EACH (id, trace->blocks) {
      IrBlock *block = &ir->blocks.items[*id];
      IrRefs uses = ir_exit_uses(&block->exit);
      VEC_EACH (use, uses) give_variable(r, trace, *use);
      VEC_EACH (phi, block->params) give_variable(r, NULL, *phi);
      VEC_EACH (ref, block->code) {
        IrValue value = *ir_at(ir, *ref);
        for (int i = 0; i < ir_ops[value.op].arity; i++) give_variable(r, trace, value.args[i]);
        if (value.op != IR_LOCAL_STORE || value.imm.i >= primal->local_count ||
            r->locals[value.imm.i])
          continue;
        IrLocal local = ir->locals.items[value.imm.i];
        r->locals[value.imm.i] = ir_new_local(ir, local.type, local.length);
        VEC_PUSH(ir->arena, r->state, r->locals[value.imm.i]);
      }
    }
  }
  VEC_PUSH(ir->arena, r->state, r->next);
  VEC_PUSH(ir->arena, r->state, r->t->steps);
}

static IrRef copy_of(const Replay *r, const Trace *user, IrRef ref) {
  const Trace *home = trace_of_value(r->t, ref);
  if (!home) return ref;
  if (home == user) return r->copies[index_of(r, ref)];
  IrRef loaded = variable_get(r->ir, r->variables[index_of(r, ref)] - 1);
  ir_at(r->ir, loaded)->range = ir_at(r->ir, ref)->range;
  return loaded;
}

static bool is_on_tape(const Replay *r, int64_t local) {
  VEC_EACH (slot, r->t->tape)
    if (*slot == local) return true;
  return false;
}

/* Of the code that reverse.c has added to the primal, only the stores to the tape are copied. */
static void copy_value(const Replay *r, const Trace *trace, IrRef ref) {
  IrFunction *ir = r->ir;
  IrValue value = *ir_at(ir, ref);
  if (!trace_of_value(r->t, ref)) {
    if (value.op == IR_LOCAL_STORE && is_on_tape(r, value.imm.i))
      ir_store_local(ir, (uint32_t)value.imm.i, variable_get(ir, r->t->frame),
                     copy_of(r, trace, value.args[1]));
    return;
  }
  if (ir_ops[value.op].class == CLASS_WRITE && value.op != IR_LOCAL_STORE) return;
  for (int i = 0; i < ir_ops[value.op].arity; i++) value.args[i] = copy_of(r, trace, value.args[i]);
  if (rule_of(value.op) == RULE_MEMORY && r->locals[value.imm.i])
    value.imm.i = r->locals[value.imm.i];
  IrRef copy = r->copies[index_of(r, ref)] = ir_emit(ir, value);
  if (r->variables[index_of(r, ref)]) variable_set(ir, r->variables[index_of(r, ref)] - 1, copy);
}

static uint32_t block_for(const Replay *r, uint32_t primal_block) {
  return r->blocks[r->t->block_traces[primal_block] - 1];
}

static void copy_jump(const Replay *r, const Trace *trace, IrExit jump) {
  IrFunction *ir = r->ir;
  IrRefs params = ir->blocks.items[jump.targets[0]].params, args = {0};
  VEC_EACH (arg, jump.args) VEC_PUSH(ir->arena, args, copy_of(r, trace, *arg));
  for (uint32_t i = 0; i < args.count; i++)
    if (args.items[i])
      variable_set(ir, r->variables[index_of(r, params.items[i])] - 1, args.items[i]);
  bool ends_step = trace_of_block(r->t, jump.targets[0])->is_header;
  if (ends_step)
    variable_set(ir, r->next,
                 ir_const(ir, TYPE_I32, (Scalar){.i = r->t->block_traces[jump.targets[0]] - 1}));
  ir_jump(ir, ends_step ? r->dispatcher : block_for(r, jump.targets[0]), NULL, 0);
}

/* The checks are left out, since the primal has passed them. A replay never gets to the exit. */
static void copy_trace(const Replay *r, const Trace *trace) {
  IrFunction *ir = r->ir;
  ir->current = block_for(r, trace->blocks.items[0]);
  if (trace_end(trace) == r->t->primal->exit) {
    ir_jump(ir, r->dispatcher, NULL, 0);
    return;
  }
  VEC_EACH (phi, ir->blocks.items[trace->blocks.items[0]].params)
    r->copies[index_of(r, *phi)] = copy_of(r, NULL, *phi);
  VEC_EACH (id, trace->blocks)
    VEC_EACH (ref, ir->blocks.items[*id].code) copy_value(r, trace, *ref);
  IrExit exit = ir->blocks.items[trace_end(trace)].exit;
  if (exit.kind == EXIT_JUMP)
    copy_jump(r, trace, exit);
  else
    ir_branch(ir, copy_of(r, trace, exit.condition), block_for(r, exit.targets[0]),
              block_for(r, exit.targets[1]));
}

/* ---- Checkpoints ---- */

static void move_state(const Replay *r, IrRef checkpoint, bool saves) {
  IrFunction *ir = r->ir;
  for (uint32_t i = 0; i < r->state.count; i++) {
    uint32_t local = r->state.items[i], saved = r->saved.items[i];
    uint32_t length = ir->locals.items[local].length;
    CountedLoop loop = loop_open(ir, length);
    IrRef place =
        ir_binary(ir, IR_ADD, ir_binary(ir, IR_MUL, checkpoint, ir_int(ir, length)), loop.index);
    if (saves)
      ir_store_local(ir, saved, place, ir_load_local(ir, local, loop.index));
    else
      ir_store_local(ir, local, loop.index, ir_load_local(ir, saved, place));
    loop_close(ir, loop);
  }
}

static void plan_checkpoint(const Replay *r) {
  IrFunction *ir = r->ir;
  IrRef step = variable_get(ir, r->t->steps);
  IrRef left = ir_binary(ir, IR_SUB, variable_get(ir, r->first), step);
  IrRef pays =
      ir_binary(ir, IR_AND, ir_binary(ir, IR_LE, ir_int(ir, r->frames), left),
                ir_binary(ir, IR_LT, variable_get(ir, r->depth), ir_int(ir, r->depth_limit)));
  IrRef half = ir_binary(ir, IR_SAR, plus(ir, left, 1), ir_int(ir, 1));
  variable_set(ir, r->due, ir_select(ir, pays, ir_binary(ir, IR_ADD, step, half), ir_int(ir, -1)));
}

/* Restores the latest checkpoint that is early enough, or else starts from the entry. */
static void emit_restart(const Replay *r) {
  IrFunction *ir = r->ir;
  uint32_t search = ir_new_block(ir);
  ir_jump(ir, search, NULL, 0);
  ir->current = search;
  IrRef top = plus(ir, variable_get(ir, r->depth), -1);
  uint32_t has_one = branch_off(ir, ir_binary(ir, IR_LT, top, ir_int(ir, 0)));
  variable_set(ir, r->t->steps, ir_int(ir, 0));
  plan_checkpoint(r);
  ir_jump(ir, r->blocks[0], NULL, 0);
  ir->current = has_one;
  IrRef step = ir_load_local(ir, r->saved.items[r->saved.count - 1], top);
  uint32_t fits = branch_off(ir, ir_binary(ir, IR_LT, variable_get(ir, r->first), step));
  variable_set(ir, r->depth, top);
  ir_jump(ir, search, NULL, 0);
  ir->current = fits;
  if (r->depth_limit > 0) move_state(r, top, false);
  plan_checkpoint(r);
  ir_jump(ir, r->dispatcher, NULL, 0);
}

static void emit_dispatcher(const Replay *r, uint32_t position, uint32_t done) {
  IrFunction *ir = r->ir;
  ir->current = r->dispatcher;
  IrRef step = variable_get(ir, r->t->steps);
  uint32_t goes_on = branch_off(ir, ir_binary(ir, IR_EQ, step, variable_get(ir, position)));
  ir_jump(ir, done, NULL, 0);
  ir->current = goes_on;
  uint32_t start = branch_off(ir, ir_binary(ir, IR_EQ, step, variable_get(ir, r->due)));
  IrRef depth = variable_get(ir, r->depth);
  if (r->depth_limit > 0) move_state(r, depth, true);
  variable_set(ir, r->depth, plus(ir, depth, 1));
  plan_checkpoint(r);
  ir_jump(ir, start, NULL, 0);
  ir->current = start;
  count_step(r);
  Choices headers = {0};
  for (uint32_t i = 0; i < r->t->traces.count; i++)
    if (r->t->traces.items[i].is_header) VEC_PUSH(ir->arena, headers, (Choice){i, r->blocks[i]});
  emit_switch(ir, variable_get(ir, r->next), headers);
}

static void set_sizes(Replay *r) {
  IrFunction *ir = r->ir;
  uint32_t frame_bytes = bytes_of(ir, r->t->tape);
  while (r->frames > 1 && r->frames * frame_bytes > TAPE_BYTES) r->frames /= 2;
  VEC_EACH (slot, r->t->tape) ir->locals.items[*slot].length = r->frames;
  r->depth_limit = CHECKPOINT_BYTES / (bytes_of(ir, r->state) + 1);
  if (r->depth_limit > MOST_CHECKPOINTS) r->depth_limit = MOST_CHECKPOINTS;
  VEC_EACH (id, r->state) {
    IrLocal local = ir->locals.items[*id];
    uint32_t length = local.length * r->depth_limit;
    VEC_PUSH(ir->arena, r->saved, ir_new_local(ir, local.type, length ? length : 1));
  }
}

static void set_first(const Replay *r, uint32_t position) {
  IrFunction *ir = r->ir;
  IrRef first = plus(ir, variable_get(ir, position), -(int64_t)r->frames);
  variable_set(ir, r->first, ir_binary(ir, IR_MAXIMUM, first, ir_int(ir, 0)));
}

void replay_emit(Traces *t, uint32_t setup, uint32_t position) {
  IrFunction *ir = t->ir;
  uint32_t start = ir->current;
  Replay r = {t,
              ir,
              MOST_FRAMES,
              .copies = ARENA_NEW(ir->arena, IrRef, t->value_count),
              .variables = ARENA_NEW(ir->arena, uint32_t, t->value_count),
              .blocks = ARENA_NEW(ir->arena, uint32_t, t->traces.count),
              .locals = ARENA_NEW(ir->arena, uint32_t, t->primal->local_count)};
  r.dispatcher = ir_new_block(ir);
  r.next = variable_new(ir, TYPE_I32), r.depth = variable_new(ir, TYPE_I64);
  r.due = variable_new(ir, TYPE_I64), r.first = variable_new(ir, TYPE_I64);
  for (uint32_t i = 0; i < t->traces.count; i++) r.blocks[i] = ir_new_block(ir);
  find_state(&r);
  set_sizes(&r);
  VEC_EACH (trace, t->traces) copy_trace(&r, trace);
  count_primal_steps(&r);
  ir->current = setup;
  variable_set(ir, r.depth, ir_int(ir, 0));
  set_first(&r, position);

  ir->current = start;
  IrRef step = plus(ir, variable_get(ir, position), -1);
  uint32_t done = branch_off(ir, ir_binary(ir, IR_ULT, step, variable_get(ir, r.first)));
  set_first(&r, position);
  emit_restart(&r);
  emit_dispatcher(&r, position, done);
  ir->current = done;
  variable_set(ir, t->frame, frame_of(&r, step));
}
