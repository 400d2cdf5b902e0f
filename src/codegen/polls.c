/* Chooses where each loop pays its fuel, and prints the polls. */
#include "codegen/polls.h"

#include "codegen/cost.h"
#include "compiler/passes/passes.h"

/* A loop whose total cost is at most SHORT_LOOP_COST never polls. */
enum { SHORT_LOOP_COST = FULL_FUEL / 4, CLAMPED_CHUNK_COST = FULL_FUEL / 4 };

/* An unrolled chunk aims for UNROLLED_CHUNK_COST, at which updating the fuel adds about 2%. The
 * other limits bound the compile time, for one loop and for all of a program's. */
enum { UNROLLED_CHUNK_COST = 384, MAX_UNROLLED_COST = 1024, MAX_UNROLLED_TRIPS = 32 };
enum { MAX_COST_OF_ALL_CHUNKS = 8 * MAX_UNROLLED_COST };

static void copy_with_polls(Program *program, void *context) {
  const Program *original = context;
  Arena *arena = &program->arena;
  program->id = original->id | POLLING_ID;
  program->ir = ir_copy(arena, &original->ir);
  program->math = original->math;
  program->is_serial = original->is_serial;
  program->block = original->block;
  VEC_COPY(arena, program->block.shared, original->block.shared);
  VEC_COPY(arena, program->inputs, original->inputs);
  VEC_COPY(arena, program->params, original->params);
  VEC_COPY(arena, program->arrays, original->arrays);
  VEC_COPY(arena, program->outputs, original->outputs);
  for (int i = 0; i < POLL_PARAMS; i++) VEC_PUSH(arena, program->params, TYPE_I64);
  VEC_EACH (failure, original->failures)
    VEC_PUSH(arena, program->failures, arena_format(arena, "%s", *failure));
  VEC_PUSH(arena, program->failures, "the function was interrupted");
}

Program *program_with_polls(const Program *program, Error *error) {
  return program_build(copy_with_polls, (void *)program, error);
}

static bool is_defined_in(const IrFunction *ir, const LoopTrips *loop, IrRef ref) {
  VEC_EACH (number, loop->blocks) {
    VEC_EACH (param, ir->blocks.items[*number].params)
      if (*param == ref) return true;
    VEC_EACH (made, ir->blocks.items[*number].code)
      if (*made == ref) return true;
  }
  return false;
}

/* A clamped chunk pays in advance, so its loop must not exit early, other than by failing. */
static bool has_no_early_exit(const Polls *polls, const Loop *loop) {
  const IrBlock *blocks = polls->program->ir.blocks.items;
  const LoopTrips *own = &polls->trips.by_header[loop->header];
  VEC_EACH (number, own->blocks) {
    const IrExit *exit = &blocks[*number].exit;
    for (int i = 0; *number != own->exiting_block && i < ir_target_count(exit); i++)
      if (polls->trips.loops.innermost[exit->targets[i]] != loop &&
          blocks[exit->targets[i]].exit.kind != EXIT_FAIL)
        return false;
  }
  return true;
}

/* Whether the loop has the form of a numeric `for` with a step of 1 or -1. */
static bool can_clamp(const Polls *polls, const Loop *loop) {
  const IrFunction *ir = &polls->program->ir;
  const LoopTrips *own = &polls->trips.by_header[loop->header];
  if (own->step != 1 && own->step != -1) return false;
  const IrExit *exit = &ir->blocks.items[own->exiting_block].exit;
  const IrExit *latch = &ir->blocks.items[exit->targets[0]].exit;
  const IrValue *test = ir_at(ir, exit->condition);
  return test->op == IR_LT && test->args[own->step < 0] == own->counter &&
         ir_is_integer(ir_at(ir, own->counter)->type) && latch->kind == EXIT_JUMP &&
         latch->targets[0] == loop->header && !is_defined_in(ir, own, test->args[own->step > 0]) &&
         has_no_early_exit(polls, loop);
}

static uint32_t add_cost(uint32_t cost, double more) {
  return cost + more < FULL_FUEL ? cost + (uint32_t)more : FULL_FUEL;
}

/* A thread resumes after a barrier by a jump, which cannot enter an unrolled chunk. */
static bool has_barrier(const IrFunction *ir, const LoopTrips *loop) {
  VEC_EACH (number, loop->blocks)
    VEC_EACH (ref, ir->blocks.items[*number].code)
      if (ir_at(ir, *ref)->op == IR_BARRIER) return true;
  return false;
}

static void plan_loop(Polls *polls, const Loop *loop) {
  const LoopTrips *own = &polls->trips.by_header[loop->header];
  PollPlan *plan = &polls->by_header[loop->header];
  PollPlan *enclosing = &polls->by_header[loop->outer ? loop->outer->header : 0];
  double work = bound_if_constant(own->work);
  plan->cost = add_cost(plan->cost, own->cost);
  plan->trips = 1;
  enclosing->cost = add_cost(enclosing->cost, work <= SHORT_LOOP_COST ? work : plan->cost);
  if (work <= SHORT_LOOP_COST) {
    plan->form = POLL_NEVER;
  } else if (own->has_inner || has_barrier(&polls->program->ir, own)) {
    plan->form = POLL_EACH_TRIP;
  } else if (can_clamp(polls, loop)) {
    plan->form = POLL_CLAMPED;
    plan->trips += CLAMPED_CHUNK_COST / plan->cost;
  } else {
    plan->form = POLL_UNROLLED;
    while (plan->trips < MAX_UNROLLED_TRIPS &&
           plan->trips * own->least_cost < UNROLLED_CHUNK_COST &&
           2 * plan->trips * plan->cost <= MAX_UNROLLED_COST &&
           2 * plan->trips * plan->cost <= MAX_COST_OF_ALL_CHUNKS / polls->trips.loops.all.count)
      plan->trips *= 2;
  }
}

static uint32_t word_of(const Program *program, uint32_t poll_param) {
  return program->params.count - POLL_PARAMS + poll_param;
}

const Polls *polls_open(Text *out, const Program *program) {
  if (!program_polls(program)) return NULL;
  const IrFunction *ir = &program->ir;
  Polls *polls = ARENA_NEW(out->arena, Polls, 1);
  *polls = (Polls){program, trips_find(out->arena, ir),
                   ARENA_NEW(out->arena, PollPlan, ir->blocks.count)};
  for (uint32_t block = 0; block < ir->blocks.count; block++)
    if (!polls->trips.loops.innermost[block])
      polls->by_header->cost =
          add_cost(polls->by_header->cost, block_cost(ir, &ir->blocks.items[block]));
  VEC_EACH (loop, polls->trips.loops.all) plan_loop(polls, *loop);
  text_line(out, "gf_fuel(w[%u], %d);", word_of(program, POLL_FUEL), FULL_FUEL);
  return polls;
}

void print_poll(Text *out, const Program *program, const char *cost, const char *stop) {
  text_line(out, "if (gf_must_stop(%s, %d, w[%u])) %s", cost, FULL_FUEL,
            word_of(program, POLL_ADDRESS), stop);
}

void print_poll_or_fail(Text *out, const Program *program, const char *cost) {
  print_poll(out, program, cost, "goto done;");
}

void polls_close(Text *out, const Program *program) {
  text_print(out, "done:\n");
  text_line(out, "gf_return_if_stopped(%u);", program->failures.count);
  text_line(out, "return 0;");
}
