/* Prints a program's control flow. The header N of a loop has up to three labels: blockN, where the
 * loop is entered; chunkN, where each chunk of iterations starts (see polls.h); and continueN, the
 * target of the back edge. */
#include "codegen/blocks.h"

#include "codegen/expression.h"
#include "codegen/gpu/cooperation.h"
#include "codegen/gpu/loop_exits.h"
#include "codegen/gpu/strip_printer.h"
#include "codegen/polls.h"
#include "codegen/statement.h"

enum { MAX_CPU_UNROLL = 16 }; /* more would only take longer to compile */

typedef struct {
  Printer *printer;
  Text *out;
  const Program *program;
  const IrBlock *blocks;
  const StripLoop **strips; /* by block; this and the next two are NULL if not needed */
  LoopExits *exits;
  const Polls *polls;
} Flow;

static const StripLoop *strips_at(const Flow *flow, uint32_t header) {
  const StripLoop *loop = flow->strips ? flow->strips[header] : NULL;
  return loop && loop->header == header ? loop : NULL;
}

static PollForm form_at(const Flow *flow, uint32_t header) {
  return flow->polls ? flow->polls->by_header[header].form : POLL_NEVER;
}

static bool has_continue_label(const Flow *flow, uint32_t header) {
  return strips_at(flow, header) || form_at(flow, header) >= POLL_UNROLLED;
}

/* The header of the innermost loop that contains `block`. It is 0 if there is none, or if the
 * program does not poll. */
static uint32_t enclosing_header(const Flow *flow, uint32_t block) {
  const Loop *loop = flow->polls ? flow->polls->trips.loops.innermost[block] : NULL;
  return loop ? loop->header : 0;
}

static void print_goto(const Flow *flow, const char *condition, uint32_t from, uint32_t to) {
  const char *jump = to <= from && has_continue_label(flow, to)
                         ? arena_format(flow->out->arena, "goto continue%u;", to)
                         : loop_exits_goto(flow->out, flow->exits, from, to);
  if (condition)
    text_line(flow->out, "if (%s) %s", condition, jump);
  else
    text_line(flow->out, "%s", jump);
}

static void print_poll_for(const Flow *flow, uint32_t header) {
  const PollPlan *plan = &flow->polls->by_header[header];
  uint32_t cost = header > 0 ? plan->cost * plan->trips : plan->cost;
  print_poll_or_fail(flow->out, flow->program, arena_format(flow->out->arena, "%u", cost));
}

static void print_code(const Flow *flow, uint32_t number) {
  bool has_rounds = runs_in_rounds(flow->program);
  VEC_EACH (ref, flow->blocks[number].code) {
    const IrValue *value = ir_at(&flow->program->ir, *ref);
    if (has_rounds && value->op == IR_BARRIER)
      print_round_barrier(flow->out, value);
    else
      print_instruction(flow->printer, flow->program, *ref, number == 0 && !has_rounds);
  }
}

/* Prints the exit test of a POLL_CLAMPED loop. Within a chunk it jumps to the latch. At the end of
 * a chunk, if the loop goes on, it runs a copy of the latch and starts the next chunk. */
static void print_clamped_test(const Flow *flow, uint32_t header) {
  const LoopTrips *loop = &flow->polls->trips.by_header[header];
  const IrExit *exit = &flow->blocks[loop->exiting_block].exit;
  text_line(flow->out, "if (trips%u-- > 0) goto block%u;", header, exit->targets[0]);
  text_line(flow->out, "if (v%u) {", exit->condition);
  print_code(flow, exit->targets[0]);
  print_block_arguments(flow->out, flow->program, &flow->blocks[exit->targets[0]].exit);
  text_line(flow->out, "goto chunk%u;", header);
  text_line(flow->out, "}");
}

static void print_exit(const Flow *flow, uint32_t number) {
  const Program *program = flow->program;
  const IrExit *exit = &flow->blocks[number].exit;
  uint32_t header = enclosing_header(flow, number);
  if (runs_in_rounds(program) && ir_target_count(exit) == 0) {
    print_round_return(flow->out, exit->kind == EXIT_FAIL ? exit->failure + 1 : 0);
    return;
  }
  switch (exit->kind) {
  case EXIT_JUMP:
    print_block_arguments(flow->out, program, exit);
    print_goto(flow, NULL, number, exit->targets[0]);
    break;
  case EXIT_BRANCH:
    if (form_at(flow, header) == POLL_CLAMPED &&
        flow->polls->trips.by_header[header].exiting_block == number)
      print_clamped_test(flow, header);
    else
      print_goto(flow, value_name(program, exit->condition).text, number, exit->targets[0]);
    print_goto(flow, NULL, number, exit->targets[1]);
    break;
  case EXIT_RETURN:
    print_outputs(flow->printer, program, exit->args.items);
    text_line(flow->out, flow->polls               ? "goto done;"
                         : program->failures.count ? "return 0;"
                                                   : "return;");
    break;
  case EXIT_FAIL: text_line(flow->out, "return %u;", exit->failure + 1); break;
  case EXIT_OPEN: arena_raise(flow->out->arena, "internal error: a block has no exit");
  }
}

/* Starts a chunk of a POLL_CLAMPED loop: sets tripsN, the iterations after its first, and charges
 * their fuel in advance. */
static void print_clamp(const Flow *flow, uint32_t header) {
  Text *out = flow->out;
  const IrFunction *ir = &flow->program->ir;
  const LoopTrips *loop = &flow->polls->trips.by_header[header];
  const PollPlan *plan = &flow->polls->by_header[header];
  const IrValue *test = ir_at(ir, flow->blocks[loop->exiting_block].exit.condition);
  const char *type = ir_at(ir, loop->counter)->type == TYPE_I32 ? "u32" : "u64";
  ValueName low = value_name(flow->program, test->args[0]);
  ValueName high = value_name(flow->program, test->args[1]);
  text_print(out, "chunk%u:\n", header);
  text_line(out, "{");
  text_line(out, "const %s left = %s < %s ? (%s)%s - (%s)%s : 0;", type, low.text, high.text, type,
            high.text, type, low.text);
  text_line(out, "trips%u = left < %u ? (i32)left : %u;", header, plan->trips, plan->trips);
  print_poll_or_fail(out, flow->program,
                     arena_format(out->arena, "trips%u * %u", header, plan->cost));
  text_line(out, "}");
}

static void print_unrolled(const Flow *flow, uint32_t header) {
  Text *out = flow->out;
  text_print(out, "chunk%u:\n", header);
  uint32_t trips = flow->polls->by_header[header].trips;
  if (flow->printer->target->dialect != DIALECT_CUDA && trips > MAX_CPU_UNROLL)
    trips = MAX_CPU_UNROLL;
  text_line(out, "GF_UNROLL for (int trip = 0; trip < %u; trip++) {", trips);
  VEC_EACH (number, flow->polls->trips.by_header[header].blocks) {
    if (*number != header) text_print(out, "block%u:\n", *number);
    print_code(flow, *number);
    print_exit(flow, *number);
  }
  text_print(out, "continue%u:;\n", header);
  text_line(out, "}");
  print_poll_for(flow, header);
  text_line(out, "goto chunk%u;", header);
}

static void print_block(const Flow *flow, uint32_t number) {
  PollForm form = form_at(flow, number);
  if (form != POLL_UNROLLED && form_at(flow, enclosing_header(flow, number)) == POLL_UNROLLED)
    return;
  if (number > 0) text_print(flow->out, "block%u:\n", number);
  if (strips_at(flow, number)) print_strips(flow->printer, flow->program, strips_at(flow, number));
  if (form == POLL_UNROLLED) {
    print_unrolled(flow, number);
    return;
  }
  if (form == POLL_CLAMPED) print_clamp(flow, number);
  if (has_continue_label(flow, number)) text_print(flow->out, "continue%u:\n", number);
  if (form == POLL_EACH_TRIP || (flow->polls && number == 0)) print_poll_for(flow, number);
  print_code(flow, number);
  print_exit(flow, number);
}

void print_blocks(Printer *printer, const Program *program, const ProgramFacts *facts) {
  Text *out = &printer->text;
  const IrFunction *ir = &program->ir;
  Flow flow = {.printer = printer, .out = out, .program = program, .blocks = ir->blocks.items};
  if (printer->target->has_blocks && facts->has_strips)
    flow.strips = strip_loops_find(out->arena, program);
  if (printer->target->has_blocks && facts->loops) flow.exits = loop_exits_open(out, ir);
  if (printer->target->can_stop) flow.polls = polls_open(out, program);
  for (uint32_t header = 0; header < ir->blocks.count; header++)
    if (form_at(&flow, header) == POLL_CLAMPED) text_line(out, "i32 trips%u;", header);
  if (runs_in_rounds(program)) rounds_open(out, program);
  for (uint32_t block = 0; block < ir->blocks.count; block++) print_block(&flow, block);
  loop_exits_close(out, flow.exits);
  if (runs_in_rounds(program))
    rounds_close(out, program, flow.polls);
  else if (flow.polls)
    polls_close(out, program);
}
