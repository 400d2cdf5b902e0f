/* f:grad. The call is inlined like any other, and its IR is differentiated in place. So a gradient
 * can be part of a function, or of another gradient. */
#include "compiler/eval/gradients/derivative.h"

#include "compiler/eval/builtins/builtin.h"
#include "compiler/eval/control/frame.h"

Nest variable_of(Evaluator *ev, Value argument, int position, ValueList *numbers) {
  Nest nest = nest_of(ev, argument, numbers);
  if (nest_holds_complex(ev, &nest))
    refuse_for_good(ev,
                    "a gradient with respect to argument %d: a complex number has no "
                    "derivative here; pass its real and imaginary parts",
                    position);
  return nest;
}

bool is_integer_element(const Evaluator *ev, Value number) {
  if (!number_is_whole_double(number) || number.kind == V_MIXED) return false;
  const IrValue *value = ir_at(ev->ir, number.parts[INTEGER_PART] | number.parts[FLOAT_PART]);
  while (number.kind == V_FLOAT && (value->op == IR_CONVERT || value->op == IR_COPY))
    value = ir_at(ev->ir, value->args[0]);
  return value->op == IR_INPUT;
}

Value add_seed(Evaluator *ev, Derivatives *wanted, Value number) {
  IrRef seed = ir_unary(ev->ir, IR_COPY, number_as_float(ev, number));
  VEC_PUSH(ev->arena, wanted->seeds, seed);
  return value_float(seed);
}

Values call_to_differentiate(Evaluator *ev, Value function, Values args) {
  ev->differentiating++;
  Values results = call(ev, function, args, MANY, false);
  ev->differentiating--;
  return results;
}

const IrRef *take_derivatives(Evaluator *ev, Region region, const Derivatives *wanted) {
  uint64_t count = (uint64_t)(wanted->weights ? 1 : wanted->results.count) * wanted->seeds.count;
  spend(ev, count);
  IrRef *derivatives = ARENA_NEW(ev->arena, IrRef, count);
  Derivatives asked = *wanted;
  asked.is_nested = ev->differentiating > 0;
  const char *obstacle = region_differentiate(ev->ir, region, &asked, derivatives);
  if (obstacle) refuse(ev, "%s", obstacle);
  spend(ev, 0); /* checks the size of the new code */
  return derivatives;
}

/* Reads the function's bytecode early, so that a refusal can give its source position. */
static void read_function(Evaluator *ev, Value function) {
  if (function.kind == V_CLOSURE) closure_proto(ev, function.id);
}

static _Noreturn void refuse_argument(Evaluator *ev, int position, const char *what) {
  refuse_for_good(ev, "a gradient with respect to argument %d: %s has no derivative", position,
                  what);
}

/* Replaces each number with a seed, except for the elements of integer arrays. */
static void seed_numbers(Evaluator *ev, Derivatives *wanted, ValueList numbers, int position) {
  VEC_EACH (number, numbers)
    if (!is_integer_element(ev, *number)) *number = add_seed(ev, wanted, *number);
  if (wanted->seeds.count == 0) refuse_argument(ev, position, "an element of an integer array");
}

/* Builds one result's derivative in the argument's shape: a number for a number, and a record for a
 * record. */
static Value derivative_like(Evaluator *ev, const Nest *variable, ValueList numbers,
                             const IrRef **derivatives) {
  Value *partials = ARENA_NEW(ev->arena, Value, numbers.count);
  for (uint32_t i = 0; i < numbers.count; i++)
    partials[i] = is_integer_element(ev, numbers.items[i]) ? NIL : value_float(*(*derivatives)++);
  return nest_as_derivatives(ev, variable, partials);
}

static Values derivatives_of_results(Evaluator *ev, Region region, Derivatives *wanted,
                                     Values results, const Nest *variable, ValueList inputs) {
  Nest *nests = ARENA_NEW(ev->arena, Nest, results.count);
  ValueList outputs = {0};
  for (int i = 0; i < results.count; i++) {
    if (results.items[i].kind == V_BOOL)
      refuse_for_good(ev, "the gradient of result %d: a boolean has no derivative", i + 1);
    nests[i] = nest_of(ev, results.items[i], &outputs);
  }
  if (!ev->alive) return NO_VALUES;
  VEC_EACH (output, outputs) VEC_PUSH(ev->arena, wanted->results, number_as_float(ev, *output));
  const IrRef *derivatives = take_derivatives(ev, region, wanted);
  VEC_EACH (output, outputs) *output = derivative_like(ev, variable, inputs, &derivatives);
  Value *items = ARENA_NEW(ev->arena, Value, results.count);
  for (int i = 0; i < results.count; i++)
    items[i] = nest_as_derivatives(ev, &nests[i], outputs.items);
  results.items = items;
  return results;
}

static int check_position(Evaluator *ev, const Builtin *self, Values args, int index) {
  IrRef position = pin(ev, integer_argument(ev, self, args, index));
  if (!ir_is_const(ev->ir, position))
    refuse(ev, "a gradient with respect to an argument that data chooses");
  int64_t number = ir_at(ev->ir, position)->imm.i;
  if (number < 1 || number > MAX_VALUE_LIST)
    fail(ev, "the position of an argument must be from 1 to %d, got %lld", MAX_VALUE_LIST,
         (long long)number);
  return ev->alive ? (int)number : 1;
}

/* Its arguments are the function, the position of the variable, and the function's own
 * arguments. */
Values builtin_derivative(Evaluator *ev, const Builtin *self, Values args) {
  Value function = values_at(args, 0);
  ev->strategy->has_fallback = false;
  read_function(ev, function);
  int position = check_position(ev, self, args, 1);
  Value argument = values_at(args, position + 1);
  if (argument.kind == V_UNION) return for_each_alternative(ev, self, args, position + 1);
  args = values_from(args, 2);
  ValueList inputs = {0};
  Nest variable = variable_of(ev, argument, position, &inputs);
  if (inputs.count == 0)
    fail(ev, "a gradient with respect to argument %d: %s has no derivative", position,
         argument.kind == V_NIL     ? "nil"
         : argument.kind == V_ARRAY ? "a whole array"
         : value_is(argument, TABLES)
             ? "a table without numbers"
             : arena_format(ev->arena, "a %s", type_name_of(ev, argument)));
  if (!ev->alive) return NO_VALUES;
  Region region = region_open(ev->ir);
  Derivatives wanted = {0};
  seed_numbers(ev, &wanted, inputs, position);
  args = values_with(ev, args, position - 1, nest_as_argument(ev, &variable, inputs.items));
  Values results = call_to_differentiate(ev, function, args);
  return derivatives_of_results(ev, region, &wanted, results, &variable, inputs);
}

/* Implements a call of f:grad(i) inside a translated function. */
Values builtin_grad(Evaluator *ev, const Builtin *self, Values args) {
  Value function = argument_of_kind(ev, self, args, 0, KIND(V_WRAPPED), "runtime function");
  return call(ev, prelude(ev, "grad"),
              VALUES(ev, builtin_named("gpufunc.derivative"), function, values_at(args, 1)), 1,
              false);
}
