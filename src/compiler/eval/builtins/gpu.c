/* The functions of the gpufunc module that can be called inside a translated function. */
#include "compiler/eval/builtins/builtin.h"

#include "compiler/eval/arrays/array.h"
#include "compiler/eval/control/frame.h"
#include "compiler/eval/operators/operator.h"
#include "compiler/eval/paths/path.h"
#include "compiler/eval/tables/table.h"

static Values call_complex(Evaluator *ev, const char *name, Values args) {
  Value function =
      table_field(ev, table_field(ev, library(ev, LIBRARY_COMPLEX), "functions"), name);
  if (function.kind == V_NIL) fail(ev, "'%s' takes real numbers, got a table", name);
  return call(ev, function, args, 1, false);
}

static Values do_complex(Evaluator *ev, const Builtin *self, Values args) {
  return call_complex(ev, builtin_short_name(self), args);
}

static Value emit_elementwise(Evaluator *ev, const Elementwise *function, const Value *numbers) {
  IrRef floats[3], integers[3], is_integer = ir_bool(ev->ir, function->kind == ELEMENTWISE_SAME);
  bool is_integral = true;
  for (int i = 0; i < function->arity; i++) {
    is_integral &= number_is_integral(numbers[i]);
    floats[i] = number_as_float(ev, numbers[i]);
    integers[i] = numbers[i].parts[INTEGER_PART];
    is_integer = ir_binary(ev->ir, IR_AND, is_integer, number_is_integer(ev, numbers[i]));
  }
  IrRef of_floats = function->emit(ev->ir, function, floats, false);
  if (function->kind == ELEMENTWISE_TEST) return value_bool(of_floats);
  if (is_false(ev, is_integer)) return value_float(of_floats);
  IrRef of_integers = function->emit(ev->ir, function, integers, false);
  return integral_if(is_integral, number_either(ev, is_integer, of_integers, of_floats));
}

Values builtin_elementwise(Evaluator *ev, const Elementwise *function, Values args) {
  Builtin named = {.name = function->name};
  Value numbers[3] = {0};
  args = values_adjust(ev, args, function->arity);
  for (int i = 0; i < args.count; i++) {
    Kinds kinds = value_kinds(ev, args.items[i]);
    if (!(kinds & TABLES)) continue;
    if (!(kinds & ~TABLES)) return call_complex(ev, function->name, args);
    Cases cases = cases_by_kind(ev, args.items[i], TABLES);
    for (Value one; cases_next(ev, &cases, &one);)
      join_add(ev, &cases.join, builtin_elementwise(ev, function, values_with(ev, args, i, one)));
    return join_finish(ev, &cases.join);
  }
  for (int i = 0; i < args.count; i++)
    numbers[i] = args.items[i].kind == V_BOOL
                     ? value_integer(ir_convert(ev->ir, TYPE_I64, args.items[i].parts[0]))
                     : number_argument(ev, &named, args, i);
  return values_one(ev, emit_elementwise(ev, function, numbers));
}

/* As on arrays: a number is true unless it is 0, and the two sides are promoted together. */
static Values do_where(Evaluator *ev, const Builtin *self, Values args) {
  Value test = argument_of_kind(ev, self, args, 0, NUMBERS | KIND(V_BOOL), "boolean");
  if (test.kind == V_UNION) return for_each_alternative(ev, self, args, 0);
  IrRef holds =
      value_is(test, NUMBERS)
          ? ir_unary(ev->ir, IR_NOT, number_compare(ev, EVENT_EQ, test, value_of_int(ev, 0)))
          : value_truth(ev, test);
  Value sides[2];
  for (int i = 0; i < 2; i++)
    sides[i] = argument_of_kind(ev, self, args, i + 1, NUMBERS | TABLES | KIND(V_BOOL), "number");
  for (int i = 0; i < 2; i++) {
    if (!value_is(sides[i], NUMBERS)) continue;
    if (sides[1 - i].kind == V_FLOAT) sides[i] = value_float(number_as_float(ev, sides[i]));
    if (value_is(sides[1 - i], TABLES))
      sides[i] =
          values_at(call_complex(ev, "complex", VALUES(ev, sides[i], value_of_int(ev, 0))), 0);
  }
  return values_one(ev, value_select(ev, holds, sides[0], sides[1]));
}

/* A compiled function is called as the function itself: see internal/compile.lua. */
static Values do_attempt(Evaluator *ev, const Builtin *self, Values args) {
  (void)ev, (void)self;
  return values_from(args, 2);
}

enum { ARRAY_GET = IR_ARRAY_LOAD, ARRAY_SET = IR_ARRAY_STORE };

static Values do_array_access(Evaluator *ev, const Builtin *self, Values args) {
  if (values_at(args, 0).kind == V_UNION) return for_each_alternative(ev, self, args, 0);
  Value array = argument_of_kind(ev, self, args, 0, KIND(V_ARRAY), "array");
  Values rest = values_from(args, 1);
  if (!ev->alive) return NO_VALUES;
  if (self->detail == ARRAY_GET) return values_one(ev, array_element(ev, array, rest));
  if (self->detail != ARRAY_SET) return values_one(ev, array_atomic(ev, self->detail, array, rest));
  if (rest.count == 0) return values_one(ev, fail(ev, "'set' needs a value"));
  rest.count--;
  array_set(ev, array, rest, rest.items[rest.count]);
  return values_one(ev, array);
}

const Builtin gpu_builtins[] = {
    {"gpufunc.complex", do_complex, 0},
    {"gpufunc.real", do_complex, 0},
    {"gpufunc.imag", do_complex, 0},
    {"gpufunc.conj", do_complex, 0},
    {"gpufunc.angle", do_complex, 0},
    {"gpufunc.where", do_where, 0},
    {"gpufunc.row", builtin_in_prelude, 0},
    {"gpufunc.derivative", builtin_derivative, 0},
    {"helper.attempt", do_attempt, 0},
    {"function.grad", builtin_grad, 0},
    {"stencil.at", builtin_stencil_at, 0},
    {"array.get", do_array_access, ARRAY_GET},
    {"array.set", do_array_access, ARRAY_SET},
    {"gpufunc.atomic_add", do_array_access, IR_ATOMIC_ADD},
    {"gpufunc.atomic_min", do_array_access, IR_ATOMIC_MIN},
    {"gpufunc.atomic_max", do_array_access, IR_ATOMIC_MAX},
    {"gpufunc.atomic_cas", do_array_access, IR_ATOMIC_CAS},
    {NULL, NULL, 0},
};
