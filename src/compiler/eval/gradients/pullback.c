/* f:vjp, for one element. It differentiates the sum of the results, weighted by the cotangent, with
 * respect to every number among the operands. The caller sums the derivatives over broadcast
 * axes. */
#include "compiler/eval/gradients/derivative.h"

#include "compiler/eval/arrays/array.h"
#include "compiler/eval/control/frame.h"
#include "compiler/eval/interface/interface.h"
#include "compiler/eval/operators/operator.h"
#include "compiler/eval/paths/path.h"
#include "compiler/eval/tables/table.h"
#include "compiler/passes/passes.h"

typedef struct {
  Evaluator *ev;
  Value function, cotangent;
  VEC(Nest) operands;
  ValueList numbers;
  Value *gradients; /* for each number; nil if it has none */
} Operands;

typedef struct {
  Derivatives wanted;
  IrRefs weights;
} WeightedSum;

static void weigh(Evaluator *ev, WeightedSum *sum, Value result, Value cotangent, const char *name,
                  int depth);

static void check_no_more(Evaluator *ev, Value cotangent, Value record, const char *name) {
  Keys keys = record_keys(ev, cotangent);
  VEC_EACH (key, keys)
    if (ev->alive && table_get_key(ev, record, *key).kind == V_NIL)
      fail(ev, "the cotangent has the field '%s', which %s lacks", key_text(ev, *key), name);
}

static void weigh_record(Evaluator *ev, WeightedSum *sum, Value record, Value cotangent,
                         const char *name, int depth) {
  if (depth > MAX_RECORD_DEPTH)
    refuse(ev, "a result whose tables have a cycle, or nest deeper than the limit of %d",
           MAX_RECORD_DEPTH);
  if (is_complex(ev, record) && value_is(cotangent, NUMBERS)) {
    weigh(ev, sum, table_field(ev, record, "re"), cotangent, name, depth + 1);
    return;
  }
  if (cotangent.kind != V_TABLE) {
    fail(ev, "the cotangent of %s must be a table with its fields, got %s", name,
         type_name_of(ev, cotangent));
    return;
  }
  check_no_more(ev, cotangent, record, name);
  Keys keys = record_keys(ev, record);
  VEC_EACH (key, keys) {
    const char *field = key_text(ev, *key);
    weigh(ev, sum, table_get_key(ev, record, *key), table_get_key(ev, cotangent, *key),
          arena_format(ev->arena, "%.200s.%.100s", name, field), depth + 1);
  }
}

static void weigh(Evaluator *ev, WeightedSum *sum, Value result, Value cotangent, const char *name,
                  int depth) {
  spend(ev, 8);
  result = unbox(ev, result);
  if (!(value_kinds(ev, result) & (NUMBERS | TABLES))) return;
  fail_unless(ev, value_has_kind(ev, result, ~KIND(V_NIL)),
              "a result is nil, which an array cannot hold");
  result = value_only(ev, result, ~KIND(V_NIL));
  if (!ev->alive || number_is_integral(result)) return;
  if (!(value_kinds(ev, result) & ~TABLES)) {
    weigh_record(ev, sum, result, cotangent, name, depth);
    return;
  }
  if (result.kind == V_UNION) refuse(ev, "a result that is only sometimes a number");
  if (cotangent.kind == V_BOOL)
    cotangent = value_integer(ir_convert(ev->ir, TYPE_I64, cotangent.parts[0]));
  if (!value_is(cotangent, NUMBERS)) {
    fail(ev, "the cotangent of %s must be a real number or array, got %s", name,
         is_complex(ev, cotangent) ? "a complex one" : type_name_of(ev, cotangent));
    return;
  }
  VEC_PUSH(ev->arena, sum->wanted.results, number_as_float(ev, result));
  VEC_PUSH(ev->arena, sum->weights, number_as_float(ev, cotangent));
}

static bool is_list_for(Evaluator *ev, Value cotangent, Values results) {
  if (cotangent.kind != V_TABLE || is_complex(ev, cotangent)) return false;
  return results.count > 1 || !(value_kinds(ev, results.items[0]) & TABLES);
}

static void weigh_results(Evaluator *ev, WeightedSum *sum, Values results, Value cotangent) {
  results = results_that_count(ev, results);
  bool has_numbers = false;
  for (int i = 0; i < results.count; i++)
    has_numbers |= (value_kinds(ev, results.items[i]) & (NUMBERS | TABLES)) != 0;
  if (!has_numbers)
    refuse_for_good(ev, "the gradient of result 1: a %s has no derivative",
                    type_name_of(ev, results.items[0]));
  if (results.count == 1 && !is_list_for(ev, cotangent, results)) {
    weigh(ev, sum, value_refine(ev, results.items[0]), cotangent, "result", 0);
    return;
  }
  Keys keys = is_list_for(ev, cotangent, results) ? record_keys(ev, cotangent) : (Keys){0};
  bool fits = keys.count > 0;
  VEC_EACH (key, keys)
    fits &= key->kind == KEY_INTEGER && key->bits >= 1 && key->bits <= results.count;
  if (!fits)
    fail(ev, "the cotangent must be a list with one entry for each result, and there %s %d",
         results.count == 1 ? "is" : "are", results.count);
  for (int i = 0; i < results.count && ev->alive; i++)
    weigh(ev, sum, value_refine(ev, results.items[i]),
          table_get_key(ev, cotangent, key_integer(i + 1)),
          arena_format(ev->arena, "result %d", i + 1), 0);
}

static bool is_variable(const Evaluator *ev, Value number, ValueKind kind) {
  return number.kind == kind && !is_integer_element(ev, number);
}

/* Calls the function, and finds the gradients of the operands' numbers of one kind, V_FLOAT or
 * V_INTEGER. */
static void pull_back_to(Operands *operands, ValueKind kind) {
  Evaluator *ev = operands->ev;
  Region region = region_open(ev->ir);
  WeightedSum sum = {0};
  ValueList numbers, args = {0};
  VEC_COPY(ev->arena, numbers, operands->numbers);
  VEC_EACH (number, numbers)
    if (is_variable(ev, *number, kind)) *number = add_seed(ev, &sum.wanted, *number);
  VEC_EACH (operand, operands->operands)
    VEC_PUSH(ev->arena, args, nest_as_argument(ev, operand, numbers.items));
  Values results = call_to_differentiate(ev, operands->function,
                                         (Values){.items = args.items, .count = (int)args.count});
  if (ev->alive) weigh_results(ev, &sum, results, operands->cotangent);
  if (!ev->alive) return;
  sum.wanted.weights = sum.weights.count ? sum.weights.items : &(IrRef){0};
  const IrRef *derivatives = take_derivatives(ev, region, &sum.wanted);
  for (uint32_t i = 0; i < numbers.count; i++)
    if (is_variable(ev, operands->numbers.items[i], kind))
      operands->gradients[i] = value_float(*derivatives++);
}

/* A Lua integer is differentiated as the float that it equals, in a call of its own. The other
 * gradients come from a call in which it stays an integer, since it may be a count or a random
 * seed. If no integer has a derivative that varies, the extra call is discarded. */
static void pull_back_to_integers(Operands *operands) {
  Evaluator *ev = operands->ev;
  bool has_integer = false, has_derivative = false;
  VEC_EACH (number, operands->numbers) has_integer |= is_variable(ev, *number, V_INTEGER);
  if (!has_integer) return;
  Path before = path_leave(ev);
  path_branch_off(ev, &before);
  pull_back_to(operands, V_INTEGER);
  for (uint32_t i = 0; i < operands->numbers.count; i++) {
    Value gradient = operands->gradients[i];
    has_derivative |=
        gradient.kind == V_FLOAT && !ir_at(ev->ir, gradient.parts[FLOAT_PART])->uniform;
  }
  if (has_derivative)
    ev->state = state_fork(&before.state);
  else
    path_branch_off(ev, &before);
}

/* Returns 1 plus the index of the input that the number is an element of, or else 0. */
static uint32_t owner_of(const Evaluator *ev, Value number) {
  const IrValue *value = ir_at(ev->ir, number.parts[FLOAT_PART]);
  while (value->op == IR_CONVERT) value = ir_at(ev->ir, value->args[0]);
  return value->op == IR_INPUT ? (uint32_t)value->imm.i + 1 : 0;
}

static void add_gradient(const Operands *operands, Interface *interface, const Nest *nest,
                         Concrete key) {
  Evaluator *ev = operands->ev;
  ResultNode node = {.kind = RESULT_CONSTANT, .key = key, .value.kind = CONCRETE_NIL};
  if (nest->kind == NEST_NUMBER && operands->gradients[nest->number].kind == V_FLOAT) {
    node.kind = RESULT_OUTPUT;
    IrRef gradient = operands->gradients[nest->number].parts[FLOAT_PART];
    VEC_PUSH(ev->arena, interface->outputs, ir_convert(ev->ir, ev->precision, gradient));
    VEC_PUSH(ev->arena, interface->output_dtypes,
             ev->precision == TYPE_F32 ? DTYPE_F32 : DTYPE_F64);
    VEC_PUSH(ev->arena, interface->pullback.owners, owner_of(ev, nest->value));
  } else if (nest->kind == NEST_RECORD) {
    node.kind = RESULT_RECORD;
    node.field_count = nest->parts.count;
    concrete_of_constant(ev, nest->metatable, &node.value);
  }
  VEC_PUSH(ev->arena, interface->results, node);
  for (uint32_t i = 0; i < node.field_count; i++) {
    if (!concrete_of_constant(ev, key_value(ev, nest->parts.items[i].key), &key))
      refuse(ev, "an operand with an array as a key");
    add_gradient(operands, interface, &nest->parts.items[i], key);
  }
}

void pull_back(Evaluator *ev, Interface *interface) {
  Operands operands = {ev, interface->function, interface->args.items[0], {0}, {0}, NULL};
  for (int i = 1; i < interface->args.count; i++)
    VEC_PUSH(ev->arena, operands.operands,
             variable_of(ev, interface->args.items[i], i, &operands.numbers));
  if (operands.numbers.count > MAX_VALUE_LIST)
    refuse_for_good(ev, "more than the limit of %d gradients", MAX_VALUE_LIST);
  operands.gradients = ARENA_NEW(ev->arena, Value, operands.numbers.count);
  pull_back_to_integers(&operands);
  pull_back_to(&operands, V_FLOAT);
  VEC_EACH (operand, operands.operands)
    add_gradient(&operands, interface, operand, (Concrete){.kind = CONCRETE_NIL});
}
