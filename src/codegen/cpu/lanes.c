/* Prints a program for a batch of lanes. In the printed code, atN is block N's mask, and allN holds
 * value N for every lane.
 *
 * Only block parameters and outputs are written under a mask. Every other value is computed for all
 * lanes. That is safe, because an inactive lane recomputes it from unchanged arguments. */
#include "codegen/cpu/lanes.h"

#include "codegen/cost.h"
#include "codegen/cpu/masks.h"
#include "codegen/expression.h"
#include "codegen/function.h"
#include "codegen/loops.h"
#include "codegen/polls.h"
#include "codegen/statement.h"

/* A block that costs less than this runs even if no lane is active, which saves the test. */
enum { MIN_SKIPPED_COST = 24 };

/* A batch is abandoned when on average fewer than 1 / MIN_BUSY_DIVISOR of its lanes are active,
 * after an allowance of GRACE_ITERATIONS. Its unfinished elements, the stragglers, then run one by
 * one from the start, which is safe because the program is pure. */
enum { MIN_BUSY_DIVISOR = 4, GRACE_ITERATIONS = 16 };

typedef struct {
  const char *type, *name;
} Variable;

typedef struct {
  Printer *printer;
  Text *out;
  const Program *program;
  const IrFunction *ir;
  VEC(Variable) inputs, outputs; /* the indices are inputs too */
  Loops loops;
  const Polls *polls;
  bool *has_array;      /* by value: whether it is stored in an array, for other blocks to read */
  uint32_t *last_block; /* by value: 1 more than the last block that defined or fetched it */
} LanePrinter;

typedef void UseVisitor(LanePrinter *lanes, IrRef ref);

/* Visits each value that the block uses but does not compute, once. Leaves are skipped. */
static void visit_live_ins(LanePrinter *lanes, uint32_t number, UseVisitor *visit) {
  const IrBlock *block = &lanes->ir->blocks.items[number];
  IrRefs uses = {0};
  VEC_EACH (ref, block->code) {
    const IrValue *value = ir_at(lanes->ir, *ref);
    lanes->last_block[*ref] = number + 1;
    for (int i = 0; i < ir_ops[value->op].arity; i++)
      VEC_PUSH(lanes->out->arena, uses, value->args[i]);
  }
  VEC_EACH (ref, block->exit.args) {
    const IrValue *value = ir_at(lanes->ir, *ref);
    VEC_PUSH(lanes->out->arena, uses, *ref);
    if (block->exit.kind == EXIT_RETURN && value->op == IR_CAST) /* see print_outputs */
      VEC_PUSH(lanes->out->arena, uses, value->args[0]);
  }
  if (block->exit.kind == EXIT_BRANCH) VEC_PUSH(lanes->out->arena, uses, block->exit.condition);
  VEC_EACH (ref, uses) {
    if (lanes->last_block[*ref] == number + 1 ||
        ir_ops[ir_at(lanes->ir, *ref)->op].class == CLASS_LEAF)
      continue;
    lanes->last_block[*ref] = number + 1;
    visit(lanes, *ref);
  }
}

static void give_array(LanePrinter *lanes, IrRef ref) {
  lanes->has_array[ref] = true;
}

static void fetch(LanePrinter *lanes, IrRef ref) {
  text_line(lanes->out, "const %s v%u = all%u[lane];", value_type_name(ir_at(lanes->ir, ref)->type),
            ref, ref);
}

static const char *array_type(const LanePrinter *lanes, IrRef ref) {
  return blended_type_name(ir_at(lanes->ir, ref)->type);
}

static void print_results(const LanePrinter *lanes, const IrExit *exit) {
  VEC_EACH (output, lanes->outputs)
    text_line(lanes->out, "%s new_%s, *%s = &new_%s;", output->type, output->name, output->name,
              output->name);
  print_outputs(lanes->printer, lanes->program, exit->args.items);
  VEC_EACH (output, lanes->outputs)
    text_line(lanes->out, "lanes->%s[lane] = here ? new_%s : lanes->%s[lane];", output->name,
              output->name, output->name);
}

static void print_lane_exit(const LanePrinter *lanes, const IrExit *exit) {
  Text *out = lanes->out;
  if (ir_target_count(exit) == 0) text_line(out, "lanes->wanted[lane] &= ~here;");
  if (exit->kind == EXIT_RETURN) {
    print_results(lanes, exit);
  } else if (exit->kind == EXIT_FAIL) {
    text_line(out, "lanes->failure[lane] |= here & %u;", exit->failure + 1);
  } else if (exit->kind == EXIT_BRANCH) {
    text_line(out, "const i32 taken = here & -(i32)%s;",
              value_name(lanes->program, exit->condition).text);
    text_line(out, "at%u[lane] |= taken;", exit->targets[0]);
    text_line(out, "at%u[lane] |= here ^ taken;", exit->targets[1]);
  } else {
    const IrRef *params = lanes->ir->blocks.items[exit->targets[0]].params.items;
    for (uint32_t i = 0; i < exit->args.count; i++)
      text_line(out, "all%u[lane] = gf_blend_%s(here, %s, all%u[lane]);", params[i],
                array_type(lanes, params[i]), value_name(lanes->program, exit->args.items[i]).text,
                params[i]);
    text_line(out, "at%u[lane] |= here;", exit->targets[0]);
  }
}

static void print_lane_block(LanePrinter *lanes, uint32_t number) {
  Text *out = lanes->out;
  const IrBlock *block = &lanes->ir->blocks.items[number];
  if (block_cost(lanes->ir, block) >= MIN_SKIPPED_COST)
    text_line(out, "if (gf_count_lanes(at%u))", number);
  text_line(out, "GF_EACH_LANE {");
  text_line(out, "const i32 here = at%u[lane];", number);
  text_line(out, "at%u[lane] = 0;", number);
  VEC_EACH (input, lanes->inputs)
    text_line(out, "const %s %s = lanes->%s[lane];", input->type, input->name, input->name);
  visit_live_ins(lanes, number, fetch);
  VEC_EACH (ref, block->code) {
    print_instruction(lanes->printer, lanes->program, *ref, true);
    if (lanes->has_array[*ref]) text_line(out, "all%u[lane] = v%u;", *ref, *ref);
  }
  print_lane_exit(lanes, &block->exit);
  text_line(out, "}");
}

/* An interrupted batch jumps to the stragglers. The fuel stays negative, so each of them fails at
 * its first poll. */
static void print_lane_poll(const LanePrinter *lanes, const char *trips, uint32_t header) {
  const char *cost =
      arena_format(lanes->out->arena, "%s * %u", trips, lanes->polls->by_header[header].cost);
  print_poll(lanes->out, lanes->program, cost, "goto stragglers;");
}

static void print_nest(LanePrinter *lanes, const Loop *loop);

/* A poll is a function call, which would make the loop spill its vector registers. So the loop runs
 * in chunks, and polls between them. */
static void print_loop(LanePrinter *lanes, const Loop *loop) {
  Text *out = lanes->out;
  const PollPlan *plan = lanes->polls ? &lanes->polls->by_header[loop->header] : NULL;
  bool polls = plan && plan->form != POLL_NEVER;
  uint32_t chunk = polls ? FULL_FUEL / plan->cost + 1 : 0;
  if (polls) text_line(out, "for (int left = 0; left == 0;) {");
  if (polls) text_line(out, "left = %u;", chunk);
  text_line(out, "while ((busy = gf_count_lanes(at%u))) {", loop->header);
  if (polls) text_line(out, "if (--left == 0) break;");
  text_line(out, "if ((credit += busy - GF_LANES / %d) < 0) goto stragglers;", MIN_BUSY_DIVISOR);
  print_nest(lanes, loop);
  text_line(out, "}");
  if (!polls) return;
  print_lane_poll(lanes, arena_format(out->arena, "(%u - left)", chunk), loop->header);
  text_line(out, "}");
}

/* Prints the blocks and inner loops of `loop`, or of the whole program if it is NULL. Lanes that
 * leave an inner loop wait until all have left it. */
static void print_nest(LanePrinter *lanes, const Loop *loop) {
  for (uint32_t block = 0; block < lanes->ir->blocks.count; block++) {
    const Loop *inner = lanes->loops.innermost[block];
    if (inner == loop)
      print_lane_block(lanes, block);
    else if (inner && inner->outer == loop && inner->header == block)
      print_loop(lanes, inner);
  }
}

/* Declares the masks, in which each lane is 0 or all ones, and the arrays of values. */
static void print_arrays(LanePrinter *lanes) {
  const IrFunction *ir = lanes->ir;
  for (uint32_t block = 0; block < ir->blocks.count; block++) {
    text_line(lanes->out, "i32 at%u[GF_LANES] = {0};", block);
    VEC_EACH (param, ir->blocks.items[block].params) give_array(lanes, *param);
    visit_live_ins(lanes, block, give_array);
  }
  for (IrRef ref = 1; ref < ir->values.count; ref++) {
    lanes->last_block[ref] = 0;
    if (lanes->has_array[ref])
      text_line(lanes->out, "%s all%u[GF_LANES] = {0};", array_type(lanes, ref), ref);
  }
}

static void print_stragglers(const LanePrinter *lanes) {
  Text *out = lanes->out;
  text_print(out, "stragglers:\n");
  text_line(out, "for (int lane = 0; lane < GF_LANES; lane++) {");
  text_line(out, "if (!lanes->wanted[lane]) continue;");
  text_indent(out);
  text_print(out, "%srun_alone(w", lanes->program->failures.count ? "lanes->failure[lane] = " : "");
  VEC_EACH (input, lanes->inputs) text_print(out, ", lanes->%s[lane]", input->name);
  VEC_EACH (output, lanes->outputs) text_print(out, ", &lanes->%s[lane]", output->name);
  text_print(out, ");\n");
  text_line(out, "}");
}

static void print_runner(LanePrinter *lanes) {
  Text *out = lanes->out;
  text_line(out, "GF_INLINE void run_lanes(Words w, Lanes *lanes) {");
  print_parameters(out, lanes->ir);
  print_arrays(lanes);
  lanes->polls = polls_open(out, lanes->program);
  text_line(out, "GF_EACH_LANE {");
  text_line(out, "at0[lane] = lanes->wanted[lane];");
  text_line(out, "lanes->failure[lane] = 0;");
  VEC_EACH (output, lanes->outputs)
    text_line(out, "lanes->%s[lane] = (%s){0};", output->name, output->type);
  text_line(out, "}");
  text_line(out, "i64 busy, credit = %d * GF_LANES / %d;", GRACE_ITERATIONS, MIN_BUSY_DIVISOR);
  text_line(out, "if (GF_LANES == 1) goto stragglers;");
  if (lanes->polls) print_lane_poll(lanes, "1", 0);
  print_nest(lanes, NULL);
  text_line(out, "return;");
  print_stragglers(lanes);
  text_line(out, "}\n");
}

static void print_lane_interface(const LanePrinter *lanes, const char *name) {
  Text *out = lanes->out;
  text_line(out, "typedef struct {");
  text_line(out, "i32 wanted[GF_LANES], failure[GF_LANES];");
  VEC_EACH (input, lanes->inputs) text_line(out, "%s %s[GF_LANES];", input->type, input->name);
  VEC_EACH (output, lanes->outputs) text_line(out, "%s %s[GF_LANES];", output->type, output->name);
  text_line(out, "} Lanes;\n");
  text_print(out, "GF_INLINE u32 %s(Lanes *lanes, int lane, Words w", name);
  VEC_EACH (input, lanes->inputs) text_print(out, ", %s %s", input->type, input->name);
  VEC_EACH (output, lanes->outputs) text_print(out, ", %s *%s", output->type, output->name);
  text_line(out, ") {");
  text_line(out, "lanes->wanted[lane] = -1;");
  VEC_EACH (input, lanes->inputs) text_line(out, "lanes->%s[lane] = %s;", input->name, input->name);
  VEC_EACH (output, lanes->outputs)
    text_line(out, "*%s = lanes->%s[lane];", output->name, output->name);
  text_line(out, "return lanes->failure[lane];");
  text_line(out, "}\n");
}

void print_program_in_lanes(Printer *printer, const char *name, const Program *program,
                            const ProgramFacts *facts) {
  Arena *arena = printer->text.arena;
  const IrFunction *ir = &program->ir;
  LanePrinter lanes = {.printer = printer,
                       .out = &printer->text,
                       .program = program,
                       .ir = ir,
                       .loops = loops_find(arena, ir),
                       .has_array = ARENA_NEW(arena, bool, ir->values.count),
                       .last_block = ARENA_NEW(arena, uint32_t, ir->values.count)};
  for (uint32_t i = 0; i < program->inputs.count; i++)
    VEC_PUSH(
        arena, lanes.inputs,
        (Variable){element_type_name(program->inputs.items[i]), arena_format(arena, "in%u", i)});
  for (int bit = 0; bit <= FLAT_INDEX_BIT; bit++)
    if (facts->indices >> bit & 1)
      VEC_PUSH(arena, lanes.inputs, (Variable){"i64", arena_format(arena, "index%d", bit)});
  for (uint32_t i = 0; i < program->outputs.count; i++)
    VEC_PUSH(
        arena, lanes.outputs,
        (Variable){element_type_name(program->outputs.items[i]), arena_format(arena, "out%u", i)});
  print_program(printer, "run_alone", program, facts);
  print_lane_interface(&lanes, name);
  print_runner(&lanes);
}
