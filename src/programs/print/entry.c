/* Prints the kernel's entry: its arguments, the control flow, and the statements that need no loop.
 */
#include "programs/print/print.h"

#include "base/embed.h"
#include "codegen/expression.h"
#include "codegen/statement.h"

#include <inttypes.h>

EMBED_TEXT(code_team, "src/programs/print/device/team.inc");

/* In nanoseconds. Loops poll at these intervals, and a trip takes at least the last. */
enum { POLL_INTERVAL = 2000000, LONGEST_UNSTOPPABLE_RUN = 300000000, LEAST_TRIP = 20 };

static void print_constants(GraphPrinter *p) {
  const Team *team = &p->graph->team;
  const Target *target = p->entry.target;
  const struct {
    const char *name;
    int64_t value;
  } constants[] = {{"HAS_BLOCKS", target->has_blocks},
                   {"CAN_STOP", target->can_stop},
                   {"BLOCKS", team->blocks},
                   {"THREADS", team->threads},
                   {"IS_CLUSTER", team->is_cluster},
                   {"CONTROL_FAILURE", CONTROL_FAILURE},
                   {"CONTROL_ARRIVALS", CONTROL_ARRIVALS},
                   {"CONTROL_STOP", CONTROL_STOP},
                   {"FAILURE_BITS", FAILURE_BITS},
                   {"FAILED_ELEMENT", FAILED_ELEMENT},
                   {"PARTIAL_WORDS", PARTIAL_WORDS},
                   {"FIRST_SCRATCH", reported_words(p->executable)},
                   {"SCRATCH_WORDS", p->executable->scratch_words}};
  for (size_t i = 0; i < COUNT_OF(constants); i++)
    text_line(&p->functions.text, "#define %s %" PRId64, constants[i].name, constants[i].value);
}

static uint32_t buffer_count(const GraphPrinter *p) {
  return p->graph->inputs.count + p->graph->slots.count;
}

static const char *array_type(const GraphPrinter *p, uint32_t array) {
  return element_type_name(p->outer->arrays.items[array].dtype);
}

/* The buffers are the control words, then b0, b1... for the inputs and the slots, and then the
 * lists that the control flow looks up. */
static void print_signature(GraphPrinter *p) {
  Text *out = &p->entry.text;
  uint32_t buffers = buffer_count(p), arrays = p->outer->arrays.count;
  uint32_t extra = p->outer->params.count + p->graph->inputs.count;
  text_line(out, "typedef struct { i64 at[%u]; } Parameters;", extra + EXTRA_WORDS);
  if (p->entry.target->has_blocks) {
    text_print(out, "GF_RESIDENT_KERNEL(%d, 1) %s(GF_GLOBAL u64 *control, ",
               (int)p->graph->team.threads, p->executable->entry);
    for (uint32_t i = 0; i < buffers; i++) text_print(out, "GF_GLOBAL u8 *b%u, ", i);
    for (uint32_t i = 0; i < arrays; i++)
      text_print(out, "GF_GLOBAL %s *array%u, ", array_type(p, i), i);
    text_line(out, "GF_BY_VALUE Parameters words) {");
    int words = (int)(p->graph->tile_bytes + 7) / 8; /* for each thread */
    if (p->states.count && words < 2 * PARTIAL_WORDS) words = 2 * PARTIAL_WORDS;
    text_line(out, "GF_SHARED u64 shared[%d * (THREADS + 1) + 1];", words);
    text_line(out, "GF_AWAIT_EARLIER_KERNELS;");
    text_line(out, "Words w = words.at;");
    text_line(out, "Team own_team = {control, w[%u], shared}, *const team = &own_team;",
              extra + EXTRA_WATCH);
    return;
  }
  text_line(out, "__attribute__((visibility(\"default\")))");
  text_line(out, "void %s(void *const *buffers, const void *parameters, i64 first, i64 end) {",
            p->executable->entry);
  text_line(out, "u64 *const control = buffers[0];");
  for (uint32_t i = 0; i < buffers; i++) text_line(out, "u8 *const b%u = buffers[%u];", i, 1 + i);
  for (uint32_t i = 0; i < arrays; i++)
    text_line(out, "%s *const array%u = buffers[%u];", array_type(p, i), i, 1 + buffers + i);
  text_line(out, "Words w = parameters;");
  text_line(out, "Team own_team = {control, w[%u], (void *)w[%u]}, *const team = &own_team;",
            extra + EXTRA_WATCH, extra + EXTRA_WORKERS);
}

static int64_t full_fuel(const GraphPrinter *p) {
  return p->entry.target->can_stop ? POLL_INTERVAL : LONGEST_UNSTOPPABLE_RUN;
}

static void declare(GraphPrinter *p, IrRefs refs) {
  VEC_EACH (ref, refs) {
    IrType type = ir_at(p->graph->ir, *ref)->type;
    if (type != TYPE_VOID) text_line(&p->entry.text, "%s v%u;", value_type_name(type), *ref);
  }
}

static void print_declarations(GraphPrinter *p) {
  Text *out = &p->entry.text;
  for (uint32_t i = 0; i < p->graph->inputs.count; i++)
    text_line(out, "const i64 in%u = (i64)b%u + w[%u];", i, i, p->outer->params.count + i);
  print_parameters(out, p->graph->ir);
  uint32_t first = p->outer->params.count + p->graph->inputs.count + EXTRA_GENERATOR;
  text_line(out, "u64 generator[] = {(u64)w[%u], (u64)w[%u], (u64)w[%u], (u64)w[%u]};", first,
            first + 1, first + 2, first + 3);
  text_line(out, "i32 trips = 0, logged = 0, fuel = %" PRId64 ";", full_fuel(p));
  VEC_EACH (block, p->graph->ir->blocks) {
    declare(p, block->params);
    declare(p, block->code);
  }
}

static void print_allocation(GraphPrinter *p, const Statement *statement) {
  Text *out = &p->entry.text;
  text_indent(out);
  text_print(out, "v%u = ", statement->value);
  for (uint32_t i = 0; i < statement->slots.count; i++) {
    uint32_t buffer = p->graph->inputs.count + statement->slots.items[i];
    if (i == statement->slots.count - 1) {
      text_print(out, "(i64)b%u;\n", buffer);
      break;
    }
    VEC_EACH (rival, statement->rivals)
      text_print(out, "(u64)v%u - (u64)b%u >= %" PRId64 "u && ", *rival, buffer,
                 statement->count * dtypes[statement->dtype].size);
    text_print(out, "1 ? (i64)b%u : ", buffer);
  }
}

static void print_log(GraphPrinter *p, const Statement *statement) {
  Text *out = &p->entry.text;
  text_line(out, "if (logged == %d) FAIL(%d)", MAX_LOGGED, FAILED_POLL);
  for (int i = 0; i < LOG_WORDS; i++)
    text_line(out, "if (ME == 0) control[FIRST_SCRATCH + SCRATCH_WORDS + logged * %d + %d] = %s;",
              LOG_WORDS, i, word_of(p, statement->numbers[i]));
  text_line(out, "logged++;");
}

static void print_array_statement(GraphPrinter *p, Statement *statement) {
  StatementPrinter s = statement_printer(p, statement);
  Text *out = s.out;
  if (statement->barrier)
    text_line(out, statement->barrier == BARRIER_TEAM ? "team_barrier(team);" : "BLOCK_BARRIER;");
  text_line(out, "{");
  text_indent(out);
  text_print(out, "const i64 w[] = {");
  VEC_EACH (ref, s.refs) text_print(out, "%s, ", word_of(p, **ref));
  text_print(out, "0};\n");
  text_line(out, "u32 failed = 0;");
  if (s.state || statement->space.bounds.ndim > 0) {
    (p->entry.target->has_blocks ? print_for_blocks : print_for_loops)(&s);
  } else {
    print_pointers(&s);
    text_line(out, gives_number(statement) ? "{" : "if (ME == 0) {");
    print_element(&s);
    for (uint32_t i = 0; i < statement->writes.count; i++)
      text_line(out, "%s = %s;", target_text(&s, i), result_text(&s, i));
    if (gives_number(statement))
      text_line(out, "v%u = gf_load_%s(%s);", statement->value, element_type_name(statement->dtype),
                result_text(&s, 0));
    text_line(out, "}");
  }
  if (statement_can_fail(statement)) text_line(out, "if (failed) REPORT(FAILED_ELEMENT);");
  text_line(out, "}");
}

static void print_value(GraphPrinter *p, IrRef ref) {
  Statement *statement = graph_statement(p->graph, ref);
  if (!statement)
    print_instruction(&p->entry, p->outer, ref, false);
  else if (statement->kind == STATEMENT_ALLOCATE)
    print_allocation(p, statement);
  else if (statement->kind == STATEMENT_LOG)
    print_log(p, statement);
  else if (statement->kind == STATEMENT_SEED)
    text_line(&p->entry.text, "v%u = (i64)%s(generator);", ref,
              p->graph->host == LUA_JIT ? "gf_luajit_seed" : "gf_xoshiro");
  else if (statement->kind == STATEMENT_TRIP)
    text_line(&p->entry.text, "trips++;");
  else
    print_array_statement(p, statement);
}

static void print_return(GraphPrinter *p, IrRefs outputs) {
  Text *out = &p->entry.text;
  text_line(out, "if (ME == 0) {");
  for (uint32_t i = 0; i < outputs.count; i++)
    if (p->executable->outputs.items[i].kind == OUTPUT_DEVICE)
      text_line(out, "control[%u] = %s;", CONTROL_WORDS + i, word_of(p, outputs.items[i]));
  for (uint32_t i = 0; p->executable->must_wait && i < buffer_count(p); i++)
    text_line(out, "control[%u] = (u64)b%u;", CONTROL_WORDS + outputs.count + i, i);
  if (p->executable->has_log) text_line(out, "control[%d] = logged;", CONTROL_LOGGED);
  text_line(out, "}");
  text_line(out, "return;");
}

static void print_exit(GraphPrinter *p, const IrExit *exit) {
  Text *out = &p->entry.text;
  if (exit->kind == EXIT_RETURN) print_return(p, exit->args);
  if (exit->kind == EXIT_FAIL) text_line(out, "FAIL(%u)", FAILED_CHECKS + exit->failure);
  if (exit->kind == EXIT_JUMP) print_block_arguments(out, p->outer, exit);
  if (exit->kind == EXIT_BRANCH)
    text_line(out, "if (%s) goto block%u;", value_name(p->outer, exit->condition).text,
              exit->targets[0]);
  if (ir_target_count(exit))
    text_line(out, "goto block%u;", exit->targets[exit->kind == EXIT_BRANCH]);
}

/* A trip pays for the statements that are in its loop and in no inner one. */
static void print_poll(GraphPrinter *p, uint32_t header) {
  const ArrayGraph *graph = p->graph;
  bool is_header = false;
  VEC_EACH (from, graph->flow.nodes[header].predecessors) is_header |= *from >= header;
  double cost = LEAST_TRIP;
  VEC_EACH (statement, graph->order)
    if (graph->trips.loops.innermost[(*statement)->block] == graph->trips.loops.innermost[header])
      cost += (*statement)->nanoseconds;
  if (!is_header) return;
  text_line(&p->entry.text, "if (__builtin_expect((fuel -= %" PRId64 ") < 0, 0)) {",
            cost < (double)full_fuel(p) ? (int64_t)cost : full_fuel(p));
  text_line(&p->entry.text, "if (team_must_stop(team)) FAIL(%d)", FAILED_POLL);
  text_line(&p->entry.text, "fuel = %" PRId64 ";", full_fuel(p));
  text_line(&p->entry.text, "}");
}

Text graph_source(const ArrayGraph *graph, const Program *outer, const Executable *executable) {
  Arena *arena = graph->arena;
  Printer printer = {.text.arena = arena, .target = &graph->device->target};
  prelude_read(&printer.prelude, arena, printer.target->dialect);
  GraphPrinter p = {printer, printer, arena, graph, outer, .executable = executable};
  text_line(&p.functions.text, "typedef const i64 *Words;");
  print_constants(&p);
  print_file(&p.functions.text, code_team);
  VEC_EACH (statement, graph->order) statement_printer(&p, *statement); /* defines its functions */
  print_signature(&p);
  print_declarations(&p);
  for (uint32_t number = 0; number < graph->ir->blocks.count; number++) {
    const IrBlock *block = &graph->ir->blocks.items[number];
    text_print(&p.entry.text, "block%u:;\n", number);
    print_poll(&p, number);
    VEC_EACH (ref, block->code) print_value(&p, *ref);
    print_exit(&p, &block->exit);
  }
  text_line(&p.entry.text, "}");
  text_append(&p.functions.text, p.entry.text.chars, p.entry.text.length);
  Text source = {.arena = arena};
  prelude_print_with(&source, &printer.prelude, &p.functions.text);
  return source;
}
