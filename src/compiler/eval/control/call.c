/* Function calls and closures. Each call is inlined, with a frame on the evaluator's stack. */
#include "compiler/eval/control/frame.h"

#include "base/hash.h"
#include "compiler/eval/builtins/builtin.h"
#include "compiler/eval/operators/operator.h"
#include "compiler/eval/paths/path.h"
#include "compiler/eval/stager.h"

Values values_adjust(Evaluator *ev, Values values, int wanted) {
  if (wanted == MANY) return values;
  if (values.count >= wanted) return (Values){.items = values.items, .count = wanted};
  Value *items = ARENA_NEW(ev->arena, Value, wanted);
  for (int i = 0; i < wanted; i++) items[i] = values_at(values, i);
  return (Values){.items = items, .count = wanted};
}

static uint32_t register_cell(Evaluator *ev, int index) {
  return stack_cell(ev, ev->frame->base + (uint32_t)index);
}

Value register_get(Evaluator *ev, int index) {
  return cell_get(ev, register_cell(ev, index));
}

void register_set(Evaluator *ev, int index, Value value) {
  cell_set(ev, register_cell(ev, index), value);
}

void forget_dead_registers(Evaluator *ev, int pc) {
  const Proto *proto = ev->frame->proto;
  spend(ev, (uint64_t)proto->register_count / 16);
  for (int i = 0; i < proto->register_count; i++)
    if (!register_set_has(&proto->live[pc], i)) register_set(ev, i, ABSENT);
}

/* A variable is open while its own cell is absent. Like Lua's open upvalue, it then refers to a
 * register. */
static bool is_open(const Evaluator *ev, uint32_t variable) {
  return variable && (!object_at(ev, variable)->is_captured || object_at(ev, variable)->holder) &&
         state_get(&ev->state, object_at(ev, variable)->header).kind == V_ABSENT;
}

static Value variable_in_register(Evaluator *ev, int index) {
  Frame *frame = ev->frame;
  if (!frame->variables)
    frame->variables = ARENA_NEW(ev->arena, uint32_t, frame->proto->register_count);
  if (!is_open(ev, frame->variables[index])) {
    frame->variables[index] = object_new(ev, V_VARIABLE);
    object_at(ev, frame->variables[index])->holder = register_cell(ev, index);
  }
  return value_named(V_VARIABLE, frame->variables[index]);
}

/* A function with <close> variables has a second set of registers, for the values to close. */
void mark_to_be_closed(Evaluator *ev, int index) {
  Value value = register_get(ev, index);
  IrRef is_due = value_truth(ev, value);
  if (is_false(ev, is_due)) return;
  if (value.kind != V_VIEW) refuse_foreign(ev, value, "closing");
  IrRef can_close = value.kind == V_VIEW
                        ? is_due
                        : value_has_kind(ev, metamethod(ev, value, "__close"), ~KIND(V_NIL));
  fail_unless(ev, ir_select(ev->ir, is_due, can_close, ir_bool(ev->ir, true)),
              "a <close> variable got a non-closable value");
  register_set(ev, ev->frame->proto->register_count + index, value);
}

static void close_value(Evaluator *ev, int index) {
  Value value = register_get(ev, index);
  Cases cases = cases_by_kind(ev, value, TABLES);
  while (cases_next(ev, &cases, &value)) {
    if (value_kinds(ev, value) & KIND(V_VIEW)) ev->stager->close(ev, value);
    if (value_kinds(ev, value) & TABLES)
      call(ev, metamethod(ev, value, "__close"), VALUES(ev, value, NIL), 0, false);
    join_add(ev, &cases.join, NO_VALUES);
  }
  join_finish(ev, &cases.join);
  register_set(ev, index, NIL);
}

void close_variables(Evaluator *ev, int first_register) {
  const Frame *frame = ev->frame;
  int count = frame->proto->register_count;
  for (int i = count - 1; frame->proto->closes_values && i >= first_register; i--)
    close_value(ev, count + i);
  for (int i = first_register; frame->variables && i < frame->proto->register_count; i++)
    if (is_open(ev, frame->variables[i]))
      cell_set(ev, object_at(ev, frame->variables[i])->header, register_get(ev, i));
}

static Value variable_of_upvalue(Evaluator *ev, uint32_t closure, int upvalue) {
  return field_get(ev, closure, key_hidden(HIDDEN_COUNT + (uint32_t)upvalue));
}

uint32_t upvalue_cell(Evaluator *ev, uint32_t closure, int upvalue) {
  Value variable = variable_of_upvalue(ev, closure, upvalue);
  if (variable.kind != V_VARIABLE)
    refuse(ev, "a closure whose upvalue is a different variable depending on data");
  const Object *object = object_at(ev, variable.id);
  return is_open(ev, variable.id) ? object->holder : object->header;
}

Value closure_new(Evaluator *ev, Proto *proto) {
  uint32_t id = object_new(ev, V_CLOSURE);
  object_at(ev, id)->proto = proto;
  cell_set(ev, object_at(ev, id)->header, NIL);
  for (uint32_t i = 0; i < proto->upvalues.count; i++) {
    Upvalue upvalue = proto->upvalues.items[i];
    field_set(ev, id, key_hidden(HIDDEN_COUNT + i),
              upvalue.in_register ? variable_in_register(ev, upvalue.index)
                                  : variable_of_upvalue(ev, ev->frame->closure, upvalue.index));
  }
  return value_named(V_CLOSURE, id);
}

void frame_return(Evaluator *ev, Values results) {
  Frame *frame = ev->frame;
  if (!ev->alive) return;
  ev->native_calls++;
  close_variables(ev, 0);
  ev->native_calls--;
  stack_clear(ev, frame->base - (uint32_t)frame->vararg_count, ev->stack_top);
  join_add(ev, &frame->returns, values_adjust(ev, results, frame->wanted));
}

Frame *frame_open(Evaluator *ev, uint32_t closure, int vararg_count) {
  Proto *proto = closure_proto(ev, closure);
  Frame *frame = ARENA_NEW(ev->arena, Frame, 1);
  *frame = (Frame){.caller = ev->frame,
                   .proto = proto,
                   .closure = closure,
                   .base = ev->stack_top + (uint32_t)vararg_count,
                   .vararg_count = vararg_count,
                   .site = hash_mix(current_site(ev), proto->hash),
                   .first_step = ev->steps,
                   .returns = join_here(ev)};
  ev->frame = frame;
  ev->stack_top = frame->base + (uint32_t)proto->register_count * (proto->closes_values ? 2 : 1);
  for (int i = 0; proto->closes_values && i < proto->register_count; i++)
    register_set(ev, proto->register_count + i, NIL);
  return frame;
}

Values call_inline(Evaluator *ev, uint32_t closure, Values args, int wanted, Subroutine *subroutine,
                   bool is_tail) {
  Proto *proto = closure_proto(ev, closure);
  Values varargs = proto->is_vararg ? values_from(args, proto->parameter_count) : NO_VALUES;
  uint32_t bottom = ev->stack_top;
  nesting_enter(ev);
  Frame *frame = frame_open(ev, closure, varargs.count);
  frame->wanted = wanted;
  frame->is_tail = is_tail;
  frame->subroutine = subroutine;
  for (int i = 0; i < varargs.count; i++)
    cell_set(ev, stack_cell(ev, bottom + (uint32_t)i), varargs.items[i]);
  for (int i = 0; i < proto->parameter_count; i++) register_set(ev, i, values_at(args, i));
  go_to(ev, 0);
  run_region(ev, 0, proto->length);
  ev->stack_top = bottom;
  ev->frame = frame->caller;
  Values results = join_finish(ev, &frame->returns);
  nesting_leave(ev);
  return results;
}

static Values call_by_metamethod(Evaluator *ev, Value callee, Values args, int wanted) {
  if (callee.kind == V_FOREIGN && object_at(ev, callee.id)->concrete->kind == CONCRETE_NATIVE) {
    const char *name = object_at(ev, callee.id)->concrete->bytes.bytes;
    bool is_pure =
        !strstr(name, "C function") && !strstr(name, "gpufunc.") && !strstr(name, "file");
    refuse_if_reached(ev, is_pure,
                      is_pure && ev->strategy->has_fallback ? "a call to %s"
                      : is_pure && ev->request->block.ndim > 0
                          ? "a call to %s in a cooperative kernel"
                          : "a call to %s, which runs only on the host",
                      name);
    return NO_VALUES;
  }
  refuse_foreign(ev, callee, "a call to");
  Value handler = metamethod(ev, callee, "__call");
  fail_unless(ev, value_has_kind(ev, handler, ~KIND(V_NIL)), "attempt to call %s",
              wrong_operand(ev, callee, 0));
  nesting_enter(ev);
  Values results = call(ev, value_only(ev, handler, ~KIND(V_NIL)), values_prepend(ev, callee, args),
                        wanted, false);
  nesting_leave(ev);
  return results;
}

static Values call_each_case(Evaluator *ev, Value callee, Values args, int wanted, bool is_tail) {
  Cases cases = cases_of(ev, callee);
  while (cases_next(ev, &cases, &callee))
    join_add(ev, &cases.join, call(ev, callee, args, wanted, is_tail));
  return join_finish(ev, &cases.join);
}

/* Forks a path for each number of arguments that the call may have at run time. */
static Values call_each_count(Evaluator *ev, Value callee, Values args, int wanted, bool is_tail) {
  Cases cases = cases_of_integer(ev, args.actual, args.least, args.count);
  for (Value one; cases_next(ev, &cases, &one);) {
    Values given = {.items = args.items,
                    .count = (int)ir_at(ev->ir, one.parts[INTEGER_PART])->imm.i};
    join_add(ev, &cases.join, call(ev, callee, given, wanted, is_tail));
  }
  return join_finish(ev, &cases.join);
}

Values call(Evaluator *ev, Value callee, Values args, int wanted, bool is_tail) {
  if (!ev->alive) return NO_VALUES;
  if (args.count > MAX_VALUE_LIST)
    refuse(ev, "more than the limit of %d arguments", MAX_VALUE_LIST);
  spend(ev, 1 + (uint64_t)args.count / 4);
  Values staged;
  if (ev->stager && !args.actual && ev->stager->call(ev, callee, args, &staged))
    return values_adjust(ev, staged, wanted);
  if (callee.kind == V_WRAPPED && ev->stager && args.actual)
    return call_each_count(ev, callee, args, wanted, is_tail);
  if (callee.kind == V_WRAPPED) {
    ev->needs_f64 |= object_at(ev, callee.id)->concrete->dtype == DTYPE_F64;
    callee = cell_get(ev, object_at(ev, callee.id)->header);
  }
  if (callee.kind == V_CLOSURE && (!args.actual || !closure_proto(ev, callee.id)->is_vararg))
    return call_closure(ev, callee.id, args, wanted, is_tail);
  if (args.actual) return call_each_count(ev, callee, args, wanted, is_tail);
  if (callee.kind == V_UNION) return call_each_case(ev, callee, args, wanted, is_tail);
  if (callee.kind == V_BUILTIN) return values_adjust(ev, builtin_call(ev, callee, args), wanted);
  return call_by_metamethod(ev, callee, args, wanted);
}

Value call_one(Evaluator *ev, Value callee, Values args) {
  return values_at(call(ev, callee, args, 1, false), 0);
}
