/* The driver of a translation. It makes attempts until one succeeds. An attempt restarts when it
 * learns that a table needs memory, a recursion's depth depends on data, a loop must be unrolled,
 * or the precision is wrong. */
#include "compiler/eval/evaluator.h"

#include "compiler/eval/control/frame.h"
#include "compiler/eval/interface/interface.h"
#include "compiler/eval/paths/path.h"
#include "compiler/eval/stager.h"
#include "compiler/eval/tables/table.h"
#include "compiler/passes/graph.h"
#include "compiler/passes/literals.h"
#include "compiler/passes/passes.h"
#include "compiler/precision/precision.h"

#include <string.h>

enum { MOST_ATTEMPTS = 100, STEPS_OF_ALL_ATTEMPTS = 3 * MAX_EVALUATION_STEPS };

typedef struct {
  Inspector *inspector;
  const Request *request;
  Arena *arena;
  Strategy strategy;
  Evaluator *ev;
  Interface interface;
  Compact code;
  ThreadBlock block;
  Translation *translation;
} Attempt;

static void call_function(Evaluator *ev, Interface *interface) {
  Values results = call(ev, interface->function, interface->args,
                        ev->request->purpose == PURPOSE_KERNEL ? 0 : MANY, false);
  if (ev->alive) bind_results(ev, interface, results);
}

Path run_element(Evaluator *ev, Interface *interface) {
  boxed_begin_element(ev);
  bind_operands(ev, interface);
  settle_precision(ev);
  (ev->request->purpose == PURPOSE_PULLBACK ? pull_back : call_function)(ev, interface);
  ir_return(ev->ir, interface->outputs.items, interface->outputs.count);
  return path_leave(ev);
}

static Evaluator *evaluator_new(Attempt *attempt) {
  Evaluator *ev = ARENA_NEW(attempt->arena, Evaluator, 1);
  *ev = (Evaluator){.arena = attempt->arena,
                    .inspector = attempt->inspector,
                    .request = attempt->request,
                    .language = attempt->inspector->host.language,
                    .strategy = &attempt->strategy,
                    .ir = ARENA_NEW(attempt->arena, IrFunction, 1),
                    .precision = attempt->strategy.precision,
                    .alive = true,
                    .differentiating = attempt->request->is_differentiated,
                    .stager = attempt->request->stager};
  ir_init(ev->ir, ev->arena);
  ev->ir->hoists = true;
  ev->ir->current = ir_new_block(ev->ir);
  objects_init(ev);
  return ev;
}

static void check_local_memory(Evaluator *ev, const IrFunction *ir) {
  uint64_t bytes = 0;
  VEC_EACH (local, ir->locals) bytes += ir_local_bytes(*local);
  if (bytes > ROOMY_LOCAL_BYTES && !ev->strategy->limits_table_growth) {
    ev->strategy->limits_table_growth = true;
    start_again(ev);
  }
  if (bytes > MAX_LOCAL_BYTES)
    refuse_for_good(ev,
                    "tables and recursion that need more than the limit of %d KiB for each element",
                    MAX_LOCAL_BYTES >> 10);
}

/* A device's compiler takes far longer over blown-up code than the evaluator has. */
static void check_size(Evaluator *ev, const IrFunction *ir) {
  size_t bytecode = 0;
  VEC_EACH (dump, ev->dumps) bytecode += dump->length;
  if (ev->strategy->has_fallback && ir->values.count > QUICK_RESULT && ir->values.count > bytecode)
    refuse_for_good(ev, "code that inlines or unrolls to %u operations", ir->values.count);
}

/* Lowers the code to f32, unless it has a hazard with this call's captured numbers. */
static void choose_precision(Evaluator *ev, uint32_t entry, Uniforms *uniforms) {
  IrRefs *tables = ARENA_NEW(ev->arena, IrRefs, ev->arrays.count);
  for (uint32_t i = 0; i < ev->arrays.count; i++) {
    const UsedArray *array = &ev->arrays.items[i];
    tables[i] = array->source.is_packed ? array->extremes : array->source.entries;
  }
  bool is_forced = ev->request->precision == TYPE_F32;
  Flow flow = flow_of(ev->ir, entry, tables, ev->arrays.count, is_forced);
  if (!is_forced) uniforms->hazards = find_hazards(&flow);
  Roles violated = uniforms->hazards.certain;
  VEC_EACH (number, uniforms->hazards.numbers)
    violated |= roles_violated(number->roles, ir_at(ev->ir, number->value)->type,
                               known_now(ev, number->value).now);
  uniforms->hazards_needed_f64 = roles_need_f64(violated);
  if (uniforms->hazards_needed_f64) return;
  lower_to_f32(&flow);
  ir_clean_up(ev->ir, entry);
}

/* Copies the uniforms that are used into an IrFunction of their own, and renumbers the
 * references. */
static Uniforms gather_uniforms(Evaluator *ev, const Compact *code, Uniforms uniforms) {
  uniforms.params = code->params;
  uniforms.assumptions = ev->bounds;
  VEC_EACH (pin, ev->pins) VEC_PUSH(ev->arena, uniforms.assumptions, *pin);
  VEC_EACH (slot, code->arrays)
    VEC_PUSH(ev->arena, uniforms.arrays, ev->arrays.items[*slot].source);
  VEC(IrRef *) uses = {0};
  VEC_EACH (ref, uniforms.params) VEC_PUSH(ev->arena, uses, ref);
  VEC_EACH (assumption, uniforms.assumptions) VEC_PUSH(ev->arena, uses, &assumption->value);
  VEC_EACH (number, uniforms.hazards.numbers) VEC_PUSH(ev->arena, uses, &number->value);
  VEC_EACH (array, uniforms.arrays)
    VEC_EACH (ref, array->entries) VEC_PUSH(ev->arena, uses, ref);
  IrRef *numbers = ARENA_NEW(ev->arena, IrRef, ev->ir->values.count);
  VEC_EACH (use, uses) numbers[**use] = true;
  for (IrRef ref = ev->ir->values.count; ref-- > 1;)
    for (int i = 0; numbers[ref] && i < 3; i++) numbers[ir_at(ev->ir, ref)->args[i]] = true;
  numbers[0] = 0;
  ir_init(&uniforms.ir, ev->arena);
  for (IrRef ref = 1; ref < ev->ir->values.count; ref++) {
    if (!numbers[ref]) continue;
    IrValue value = *ir_at(ev->ir, ref);
    for (int i = 0; i < 3; i++) value.args[i] = numbers[value.args[i]];
    numbers[ref] = uniforms.ir.values.count;
    VEC_PUSH(ev->arena, uniforms.ir.values, value);
  }
  VEC_EACH (use, uses) **use = numbers[**use];
  return uniforms;
}

/* No path returns, so every element would fail. Raises an error now that lists the possible
 * failures. */
static _Noreturn void raise_certain_failure(Evaluator *ev, uint32_t entry) {
  ev->strategy->is_final = true;
  if (!ev->last_failure) reject(ev, "a loop that never ends, whatever the data");
  ev->strategy->is_pure = ev->shortfalls.count > 0;
  const char *message = ev->strings.items[ev->last_failure].bytes;
  bool *is_listed = ARENA_NEW(ev->arena, bool, ev->strings.count);
  is_listed[ev->last_failure] = true;
  Graph graph = graph_of(ev->ir, entry);
  VEC_EACH (block, graph.order) {
    const IrExit *exit = &ev->ir->blocks.items[*block].exit;
    if (exit->kind != EXIT_FAIL || is_listed[exit->failure]) continue;
    if (strlen(message) >= ERROR_MESSAGE_SIZE) break;
    is_listed[exit->failure] = true;
    message = arena_format(ev->arena, "%s\n\tor, for some data, %s", message,
                           ev->strings.items[exit->failure].bytes);
  }
  arena_raise(ev->arena, "%s", message);
}

static bool has_table_written_by_data(const Evaluator *ev) {
  for (uint32_t id = 1; id < ev->objects.count; id++)
    if (object_at(ev, id)->is_captured &&
        (object_at(ev, id)->was_written_by_data || object_at(ev, id)->memory.capacity))
      return true;
  return false;
}

static void check_side_effects(Evaluator *ev, const Interface *interface, Path end,
                               uint32_t entry) {
  const Cell *lost = find_lost_write(ev, interface, &end.state); /* before the proof adds reads */
  /* General code checks the writes as it runs, which tells a memo table from shared state. */
  ev->strategy->is_pure = !lost || has_table_written_by_data(ev);
  if (find_carried_cell(ev)) prove_elements_independent(ev, end, entry);
  if (lost) refuse_lost_write(ev, lost);
  ev->strategy->is_pure = false;
}

static void run_attempt(void *context) {
  Attempt *attempt = context;
  Strategy *strategy = &attempt->strategy;
  VEC_COPY(attempt->arena, strategy->advice, strategy->advice);
  strategy->is_pure = false;
  attempt->inspector->restart(attempt->inspector, attempt->arena);
  Evaluator *ev = attempt->ev = evaluator_new(attempt);
  uint32_t entry = ev->ir->current;
  Interface *interface = &attempt->interface;
  Path end = (ev->stager ? ev->stager->run : run_element)(ev, interface);
  settle_precision(ev);
  boxed_check_layouts(ev);
  columns_check_unwritten(ev);
  if (!end.alive) raise_certain_failure(ev, entry);
  ir_clean_up(ev->ir, entry);
  if (!ev->stager) check_side_effects(ev, interface, end, entry);
  Uniforms uniforms = {0};
  if (ev->precision == TYPE_F32 && !ev->needs_f64) choose_precision(ev, entry, &uniforms);
  if (!ev->stager) ir_optimise(ev->ir, entry, attempt->request->math);
  attempt->code = ir_compact(ev->ir, entry);
  if (attempt->request->block.ndim > 0) attempt->block = finish_block(ev, &attempt->code);
  check_local_memory(ev, &attempt->code.ir);
  check_size(ev, &attempt->code.ir);
  if (ev->stager) ev->stager->finish(ev, interface, &attempt->code);
  Translation *translation = attempt->translation;
  *translation = (Translation){.uniforms = gather_uniforms(ev, &attempt->code, uniforms),
                               .inputs = interface->inputs,
                               .targets = interface->targets,
                               .taps = interface->taps,
                               .pullback = interface->pullback,
                               .may_write_ghosts = ev->may_write_ghosts,
                               .draws = ev->draws,
                               .relies_on_identity = ev->relies_on_identity};
  VEC_COPY(ev->arena, translation->results, interface->results);
}

static void fill_program(Program *program, void *context) {
  const Attempt *attempt = context;
  const Compact *code = &attempt->code;
  const Uniforms *uniforms = &attempt->translation->uniforms;
  Arena *arena = &program->arena;
  program->ir = ir_copy(arena, &code->ir);
  program->math = attempt->request->math;
  program->block = attempt->block;
  VEC_COPY(arena, program->block.shared, attempt->block.shared);
  VEC_COPY(arena, program->inputs, attempt->interface.input_dtypes);
  VEC_COPY(arena, program->outputs, attempt->interface.output_dtypes);
  VEC_EACH (ref, uniforms->params)
    VEC_PUSH(arena, program->params, ir_at(&uniforms->ir, *ref)->type);
  VEC_EACH (slot, code->arrays)
    VEC_PUSH(arena, program->arrays, attempt->ev->arrays.items[*slot].array);
  VEC_EACH (value, code->ir.values) /* a table of f64 uniforms may have been lowered to f32 */
    if (value->op == IR_ARRAY_LOAD && value->type == TYPE_F32 && !program_shared(program, value) &&
        program->arrays.items[value->imm.i].dtype == DTYPE_F64)
      program->arrays.items[value->imm.i].dtype = DTYPE_F32;
  VEC_EACH (failure, code->failures) {
    const char *message = arena_format(arena, "%s", attempt->ev->strings.items[*failure].bytes);
    VEC_PUSH(arena, program->failures, message);
    VEC_EACH (shortfall, attempt->ev->shortfalls) {
      if (*shortfall != *failure) continue;
      VEC_PUSH(arena, program->shortfalls, message);
      break;
    }
  }
  program->is_translated = true;
  if (attempt->request->has_fallback && attempt->request->purpose != PURPOSE_COMBINE)
    program_find_literals(program);
}

static void note_refusal(void *context) {
  Attempt *attempt = context;
  *attempt->translation = (Translation){
      .uniforms = gather_uniforms(attempt->ev, &(Compact){.ir = {0}}, (Uniforms){.ir = {0}})};
}

bool translate(Inspector *inspector, const Request *request, Arena arenas[2],
               Translation *translation, Error *error) {
  Attempt attempt = {.inspector = inspector, .request = request, .translation = translation};
  attempt.strategy.precision_is_fixed = request->precision != TYPE_VOID;
  attempt.strategy.precision = attempt.strategy.precision_is_fixed ? request->precision : TYPE_F64;
  attempt.strategy.has_fallback = request->has_fallback;
  for (int count = 0;
       count < MOST_ATTEMPTS && attempt.strategy.earlier_steps < STEPS_OF_ALL_ATTEMPTS; count++) {
    attempt.arena = &arenas[count % 2]; /* the other arena holds the last attempt's advice */
    arena_free(attempt.arena);
    if (arena_run(attempt.arena, run_attempt, &attempt, error)) {
      translation->program = program_build(fill_program, &attempt, error);
      return translation->program != NULL;
    }
    /* A whole program can run plainly, so it is not worth the aggressive strategy. */
    attempt.strategy.is_final |= request->stager && !attempt.strategy.advised;
    if (error->out_of_memory || !strategy_revise(&attempt.strategy)) break;
    attempt.strategy.earlier_steps += attempt.ev->steps;
    attempt.strategy.earlier_values += attempt.ev->ir->values.count;
  }
  return (request->stager || (attempt.strategy.has_fallback && attempt.strategy.is_pure)) &&
         !error->out_of_memory && arena_run(attempt.arena, note_refusal, &attempt, error);
}
