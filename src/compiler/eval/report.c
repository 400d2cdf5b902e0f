/* Builds the messages of refusals and run-time errors, and enforces the translation's limits. */
#include "compiler/eval/report.h"

#include "base/hash.h"
#include "compiler/eval/control/frame.h"
#include "compiler/eval/evaluator.h"
#include "compiler/eval/paths/path.h"
#include "compiler/eval/stager.h"

enum { SHOWN_CALLS = 10, SHOWN_MESSAGE = 1000 };

static bool is_internal(const Proto *proto) {
  static const char INTERNAL[] = "gpufunc.";
  return !strncmp(proto->chunk, INTERNAL, strlen(INTERNAL));
}

const Frame *users_frame(const Frame *frame) {
  while (frame && is_internal(frame->proto)) frame = frame->caller;
  return frame;
}

static const char *place(Evaluator *ev, const Proto *proto, int line) {
  return line > 0 ? arena_format(ev->arena, "%.200s:%d", proto->chunk, line)
                  : arena_format(ev->arena, "%.200s:?", proto->chunk);
}

static const char *place_of(Evaluator *ev, const Frame *frame) {
  return place(ev, frame->proto, frame->proto->code[frame->pc].line);
}

/* Returns the position of the first user function that was read, or NULL. */
static const char *place_of_function(Evaluator *ev) {
  VEC_EACH (read, ev->protos) {
    const Proto *proto = *read;
    if (!is_internal(proto))
      return place(ev, proto, proto->first_line ? proto->first_line : proto->code->line);
  }
  return NULL;
}

const char *position(Evaluator *ev, int level) {
  const Frame *frame = users_frame(ev->frame);
  for (; frame && level > 1 && users_frame(frame->caller); level--)
    frame = users_frame(frame->caller);
  const char *found = frame ? place_of(ev, frame) : place_of_function(ev);
  return found ? arena_format(ev->arena, "%s: ", found) : "";
}

const char *variable_info(Evaluator *ev, int operand) {
  const Frame *frame = ev->frame;
  if (!frame || frame != users_frame(frame)) return "";
  const Instruction *instruction = &frame->proto->code[frame->pc];
  Source source = operand == 0 ? instruction->x : instruction->y;
  if (instruction->action == DO_CALL || instruction->action == DO_TAIL_CALL)
    source = (Source){FROM_REGISTER, instruction->a};
  const char *name = proto_describe(ev->arena, frame->proto, frame->pc, source);
  return name ? arena_format(ev->arena, " (%.200s)", name) : "";
}

const char *chain_of_calls(Evaluator *ev) {
  const char *chain = "";
  const Frame *frame = users_frame(ev->frame);
  for (int shown = 0; frame && (frame = users_frame(frame->caller)); shown++) {
    bool is_outermost = !users_frame(frame->caller);
    if (shown < SHOWN_CALLS || is_outermost)
      chain = arena_format(ev->arena, "%s\n\tcalled from %s", chain, place_of(ev, frame));
    else if (shown == SHOWN_CALLS)
      chain = arena_format(ev->arena, "%s\n\t...", chain);
  }
  return chain;
}

static const char *refusal(Evaluator *ev, const char *what) {
  const char *name = ev->request->name;
  return arena_format(ev->arena, "cannot translate %.600s%s%s", what, chain_of_calls(ev),
                      name ? arena_format(ev->arena, "\n\tin '%.100s'", name) : "");
}

static _Noreturn void raise_refusal(Evaluator *ev, const char *what, bool is_pure) {
  ev->strategy->is_pure = is_pure;
  arena_raise(ev->arena, "%s%s", position(ev, 1), refusal(ev, what));
}

#define FORMAT_ARGUMENTS(text, format) \
  va_list arguments; \
  va_start(arguments, format); \
  const char *(text) = arena_format_list(ev->arena, format, arguments); \
  va_end(arguments)

void refuse(Evaluator *ev, const char *format, ...) {
  FORMAT_ARGUMENTS(what, format);
  loop_advise_unrolling(ev);
  raise_refusal(ev, what, true);
}

void reject(Evaluator *ev, const char *format, ...) {
  FORMAT_ARGUMENTS(what, format);
  loop_advise_unrolling(ev);
  raise_refusal(ev, what, false);
}

void refuse_for_good(Evaluator *ev, const char *format, ...) {
  FORMAT_ARGUMENTS(what, format);
  ev->strategy->is_final = true;
  raise_refusal(ev, what, true);
}

void refuse_if_reached(Evaluator *ev, bool is_pure, const char *format, ...) {
  FORMAT_ARGUMENTS(what, format);
  if (ev->stager) {
    ev->stager->refuse_if_reached(ev, what);
    return;
  }
  if (!ev->state.facts) (is_pure ? refuse : reject)(ev, "%s", what);
  fail_at_level(ev, 1, refusal(ev, what));
  if (is_pure) note_shortfall(ev);
}

void start_again(Evaluator *ev) {
  ev->strategy->advised = true;
  raise_refusal(ev, "a function with this many recursions and tables indexed by data", true);
}

void fail_at_level(Evaluator *ev, int level, const char *message) {
  if (!ev->alive) return;
  const char *text = arena_format(ev->arena, "%s%.*s", position(ev, level), SHOWN_MESSAGE, message);
  ev->last_failure = value_of_text(ev, text).id;
  ir_fail(ev->ir, ev->last_failure);
  path_leave(ev);
}

Value fail(Evaluator *ev, const char *format, ...) {
  FORMAT_ARGUMENTS(message, format);
  fail_at_level(ev, 1, message);
  return NIL;
}

void fail_unless(Evaluator *ev, IrRef condition, const char *format, ...) {
  condition = decide(ev, condition);
  if (!ev->alive || is_true(ev, condition) || assume_within(ev, condition, (IrRange){1, 1})) return;
  FORMAT_ARGUMENTS(message, format);
  Path passed = path_fork(ev, ir_unary(ev->ir, IR_NOT, condition));
  fail_at_level(ev, 1, message);
  path_resume(ev, passed);
}

void note_shortfall(Evaluator *ev) {
  VEC_PUSH(ev->arena, ev->shortfalls, ev->last_failure);
}

void fall_short_unless(Evaluator *ev, IrRef condition, const char *format, ...) {
  FORMAT_ARGUMENTS(message, format);
  uint32_t earlier = ev->last_failure;
  fail_unless(ev, condition, "%s", message);
  if (ev->last_failure != earlier) note_shortfall(ev);
}

uint64_t current_site(const Evaluator *ev) {
  return (ev->frame ? hash_mix(ev->frame->site, (uint64_t)ev->frame->pc) : 0) | 1;
}

void spend(Evaluator *ev, uint64_t steps) {
  const Strategy *strategy = ev->strategy;
  ev->steps += steps;
  if (strategy->has_fallback && (strategy->earlier_steps + ev->steps > QUICK_STEPS ||
                                 strategy->earlier_values + ev->ir->values.count > QUICK_VALUES))
    refuse_for_good(ev, "this much code quickly");
  if (ev->steps > MAX_EVALUATION_STEPS)
    refuse_for_good(ev, "code that inlines or unrolls past the limit of %d steps",
                    MAX_EVALUATION_STEPS);
  if (ev->ir->values.count > MAX_IR_VALUES || ev->arena->size > MAX_ARENA_BYTES)
    refuse_for_good(ev, "code that inlines or unrolls past the limit of %d operations or %d MiB",
                    MAX_IR_VALUES, MAX_ARENA_BYTES >> 20);
}

void count_trip(Evaluator *ev) {
  IrFunction *ir = ev->ir;
  int64_t most = ev->request->max_trips;
  if (most == 0 || !ev->alive || ev->frame != users_frame(ev->frame)) return;
  IrRef trips = cell_get(ev, ev->trip_cell).parts[INTEGER_PART];
  fail_unless(ev, ir_binary(ir, IR_LT, trips, ir_int(ir, most)),
              "loops and recursion went past max_trips (%lld)", (long long)most);
  cell_set(ev, ev->trip_cell, value_integer(ir_binary(ir, IR_ADD, trips, ir_int(ir, 1))));
}

void nesting_enter(Evaluator *ev) {
  if (++ev->nesting > MAX_NESTING)
    refuse(ev, "calls and loops that nest deeper than the limit of %d", MAX_NESTING);
}

void nesting_leave(Evaluator *ev) {
  ev->nesting--;
}
