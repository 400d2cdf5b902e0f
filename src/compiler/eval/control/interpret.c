/* Evaluates a function's instructions. A path that reaches a label waits there, and the lowest
 * label is resumed first. So all the forward edges into a label are merged before evaluation
 * continues. */
#include "compiler/eval/builtins/builtin.h"
#include "compiler/eval/control/frame.h"

#include "compiler/eval/luajit/luajit.h"
#include "compiler/eval/operators/operator.h"
#include "compiler/eval/paths/path.h"
#include "compiler/eval/tables/table.h"

static Pending *pending_at(const Frame *frame, int pc) {
  VEC_EACH (pending, frame->pending)
    if (pending->pc == pc) return pending;
  return NULL;
}

void go_to(Evaluator *ev, int pc) {
  Frame *frame = ev->frame;
  if (!ev->alive) return;
  if (!pending_at(frame, pc))
    VEC_PUSH(ev->arena, frame->pending, (Pending){pc, {.scope = frame->returns.scope}});
  join_add(ev, &pending_at(frame, pc)->join, NO_VALUES);
}

void resume_pending(Evaluator *ev, int pc) {
  Frame *frame = ev->frame;
  Pending *pending = pending_at(frame, pc);
  if (!pending) return;
  Join join = pending->join;
  *pending = frame->pending.items[--frame->pending.count];
  frame->pc = pc;
  for (uint32_t i = 0; join.edges.count > 1 && i < join.edges.count; i++) {
    path_resume(ev, join.edges.items[i].path);
    forget_dead_registers(ev, pc);
    join.edges.items[i].path = path_leave(ev);
  }
  join_finish(ev, &join);
}

int lowest_pending(const Evaluator *ev, int first, int end) {
  int lowest = end;
  VEC_EACH (pending, ev->frame->pending)
    if (pending->pc >= first && pending->pc < lowest) lowest = pending->pc;
  return lowest;
}

void run_region(Evaluator *ev, int first, int end) {
  for (int pc; (pc = lowest_pending(ev, first, end)) < end;) {
    resume_pending(ev, pc);
    if (ev->frame->proto->code[pc].loop_end)
      run_loop(ev, pc, false);
    else
      run_from(ev, pc);
  }
}

static Value constant_value(Evaluator *ev, const Constant *constant) {
  switch (constant->kind) {
  case CONSTANT_NIL: return NIL;
  case CONSTANT_BOOL: return value_of_bool(ev, constant->number.i);
  case CONSTANT_INTEGER: return value_of_int(ev, constant->number.i);
  case CONSTANT_FLOAT: return value_float(ir_const(ev->ir, TYPE_F64, constant->number));
  case CONSTANT_INT64: return cdata_constant(ev, DTYPE_I64, constant->number.i);
  case CONSTANT_UINT64: return cdata_constant(ev, DTYPE_U64, constant->number.i);
  case CONSTANT_FUNCTION: return builtin_named(constant->string.bytes);
  default: return value_named(V_STRING, string_intern(ev, constant->string));
  }
}

static Value fetch(Evaluator *ev, Source source) {
  switch (source.from) {
  case FROM_REGISTER: return register_get(ev, source.index);
  case FROM_UPVALUE: return cell_get(ev, upvalue_cell(ev, ev->frame->closure, source.index));
  case FROM_CONSTANT: return constant_value(ev, &ev->frame->proto->constants.items[source.index]);
  default: return NIL;
  }
}

/* Returns `count` registers from `first`. If `count` is MANY, returns the registers below the
 * previous instruction's results, followed by those results, which are in `left`. */
static Values collect(Evaluator *ev, int first, int count, Values left) {
  const Frame *frame = ev->frame;
  int fixed = count;
  if (count != MANY)
    left = NO_VALUES;
  else if (frame->pc == 0 || (fixed = frame->proto->code[frame->pc - 1].a - first) < 0)
    refuse_for_good(ev, "damaged bytecode");
  Value *items = ARENA_NEW(ev->arena, Value, fixed + left.count);
  for (int i = 0; i < fixed; i++) items[i] = register_get(ev, first + i);
  for (int i = 0; i < left.count; i++) items[fixed + i] = left.items[i];
  IrRef actual = left.actual ? ir_binary(ev->ir, IR_ADD, left.actual, ir_int(ev->ir, fixed)) : 0;
  return (Values){items, fixed + left.count, fixed + left.least, actual};
}

static Values deliver(Evaluator *ev, const Instruction *instruction, Values values) {
  for (int i = 0; i < instruction->wanted; i++)
    register_set(ev, instruction->a + i, values_at(values, i));
  return values;
}

static Values varargs(Evaluator *ev) {
  const Frame *frame = ev->frame;
  Value *items = ARENA_NEW(ev->arena, Value, frame->vararg_count);
  for (int i = 0; i < frame->vararg_count; i++)
    items[i] = cell_get(ev, stack_cell(ev, frame->base - (uint32_t)(frame->vararg_count - i)));
  return (Values){.items = items, .count = frame->vararg_count};
}

static void set_list(Evaluator *ev, const Instruction *instruction, Values items) {
  Value table = register_get(ev, instruction->a);
  for (int i = 0; i < items.count; i++)
    table_set(ev, table, value_of_int(ev, instruction->offset + i + 1), items.items[i]);
  if (table.kind == V_TABLE) object_at(ev, table.id)->border = instruction->offset + items.count;
}

/* Keeps partial results in registers, since a metamethod may recurse, and recursion saves only
 * cells. */
static void concatenate_registers(Evaluator *ev, const Instruction *instruction) {
  for (int i = instruction->a + instruction->count - 2; i >= instruction->a && ev->alive; i--)
    register_set(ev, i, concatenate(ev, register_get(ev, i), register_get(ev, i + 1)));
}

/* Sends the taken side to the jump's target, and continues on the other side. */
static void branch(Evaluator *ev, const Instruction *instruction, IrRef truth, Value tested) {
  Path other = path_fork(ev, instruction->sense ? truth : ir_unary(ev->ir, IR_NOT, truth));
  bool forked = ev->alive && other.alive;
  loop_note_test(ev, instruction, !forked);
  if (instruction->action == DO_TEST_SET)
    register_set(ev, instruction->a, value_refine(ev, tested));
  go_to(ev, instruction->target);
  path_resume(ev, other);
}

/* Returns the values that a call or `...` leaves for the next instruction. */
static Values execute(Evaluator *ev, const Instruction *instruction, Values left) {
  Frame *frame = ev->frame;
  int a = instruction->a;
  Value x = fetch(ev, instruction->x), y = fetch(ev, instruction->y);
  switch (instruction->action) {
  case DO_MOVE: register_set(ev, a, x); break;
  case DO_CLEAR:
    for (int i = 0; i < instruction->count; i++) register_set(ev, a + i, NIL);
    break;
  case DO_SET_UPVALUE: cell_set(ev, upvalue_cell(ev, frame->closure, a), x); break;
  case DO_SELF:
    register_set(ev, a + 1, x);
    register_set(ev, a, index_get(ev, x, y));
    break;
  case DO_GET: register_set(ev, a, index_get(ev, x, y)); break;
  case DO_SET: index_set(ev, x, y, fetch(ev, instruction->z)); break;
  case DO_NEW_TABLE: register_set(ev, a, table_construct(ev)); break;
  case DO_ARITHMETIC: register_set(ev, a, operate(ev, instruction->event, x, y)); break;
  case DO_NOT: register_set(ev, a, value_bool(ir_unary(ev->ir, IR_NOT, value_truth(ev, x)))); break;
  case DO_LENGTH: register_set(ev, a, length_of(ev, x)); break;
  case DO_CONCAT: concatenate_registers(ev, instruction); break;
  case DO_CLOSE: close_variables(ev, a); break;
  case DO_TO_BE_CLOSED: mark_to_be_closed(ev, instruction->x.index); break;
  case DO_COMPARE: branch(ev, instruction, compare(ev, instruction->event, x, y), x); break;
  case DO_TEST:
  case DO_TEST_SET: branch(ev, instruction, value_truth(ev, x), x); break;
  case DO_CALL:
    left = collect(ev, a + 1, instruction->count, left);
    return deliver(ev, instruction,
                   call(ev, register_get(ev, a), left, instruction->wanted, false));
  case DO_TAIL_CALL:
    left = collect(ev, a + 1, instruction->count, left);
    frame_return(ev, call(ev, register_get(ev, a), left, frame->wanted, true));
    break;
  case DO_RETURN: frame_return(ev, collect(ev, a, instruction->count, left)); break;
  case DO_NUMERIC_FOR:
  case DO_GENERIC_FOR: run_loop(ev, frame->pc, true); break;
  case DO_SET_LIST: set_list(ev, instruction, collect(ev, a + 1, instruction->count, left)); break;
  case DO_CLOSURE:
    register_set(ev, a, closure_new(ev, frame->proto->children.items[instruction->offset]));
    break;
  case DO_VARARG: return deliver(ev, instruction, varargs(ev));
  case DO_END_FOR: refuse_for_good(ev, "damaged bytecode");
  case DO_NOTHING: break;
  }
  return NO_VALUES;
}

void run_from(Evaluator *ev, int pc) {
  const Instruction *code = ev->frame->proto->code;
  Values left = NO_VALUES;
  while (ev->alive) {
    ev->frame->pc = pc;
    spend(ev, 1);
    left = execute(ev, &code[pc], left);
    pc = code[pc].next;
    if (ev->alive && code[pc].is_label) go_to(ev, pc);
  }
}
