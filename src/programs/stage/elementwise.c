/* Operators, casts and assignments. ops/map/operators.c chooses their programs, from a stand-in for
 * each number that is not known yet. The number must then be one for which it would choose the
 * same. */
#include "programs/stage/stage.h"

#include "compiler/eval/arrays/array.h"
#include "compiler/eval/operators/operator.h"
#include "ops/map/operators.h"

#include <string.h>

enum { LARGEST_F16 = 65504 };

static const int64_t EXACT = INT64_C(1) << 53; /* up to which a double holds every integer */

typedef struct {
  Argument arguments[MAX_ARGUMENTS];
  Array layouts[MAX_ARGUMENTS];
  View inputs[MAX_ARGUMENTS];
  Value numbers[MAX_ARGUMENTS];
  IrRef parts[MAX_ARGUMENTS][2];
  int count, input_count;
} Operands;

bool operator_named(const char *name, Operator *op) {
  for (*op = 0; (int)*op < OPERATOR_ELEMENTWISE + elementwise_function_count; ++*op)
    if (*op != OPERATOR_CAST && *op != OPERATOR_RANGE && !strcmp(name, operator_name(*op)))
      return true;
  return false;
}

static Scalar stand_in(const Evaluator *ev, IrRef ref) {
  const IrValue *value = ir_at(ev->ir, ref);
  if (value->op == IR_CONST) return value->imm;
  return ir_is_float(value->type) ? (Scalar){.f = 1} : (Scalar){.i = 1};
}

static void add_view(Operands *operands, View view) {
  int i = operands->count++;
  operands->layouts[i].dtype = view.dtype;
  operands->arguments[i].array = &operands->layouts[i];
  operands->inputs[operands->input_count++] = view;
}

static IrRef complex_part(Evaluator *ev, Value number, const char *name) {
  Value part = table_field(ev, number, name);
  if (!value_is(part, NUMBERS)) decline(ev, "a complex number whose part is not a number");
  return number_as_float(ev, part);
}

/* Beside a float array, an integer is as good as the float that it equals. */
static void add_scalar(Evaluator *ev, Operands *operands, Value value, bool is_beside_float) {
  int i = operands->count++;
  IrRef *parts = operands->parts[i];
  Argument *argument = &operands->arguments[i];
  if (value.kind == V_MIXED && is_beside_float) value = value_float(value.parts[FLOAT_PART]);
  operands->numbers[i] = value = settle_number(ev, value);
  if (value_is(value, TABLES) && is_complex(ev, value)) {
    parts[0] = complex_part(ev, value, "re");
    parts[1] = complex_part(ev, value, "im");
    argument->dtype = DTYPE_C128;
  } else if (value_is(value, NUMBERS | KIND(V_BOOL))) {
    parts[0] = value.parts[0] | value.parts[INTEGER_PART] | value.parts[FLOAT_PART];
    parts[1] = ir_float(ev->ir, TYPE_F64, 0);
    argument->dtype = value.kind == V_BOOL    ? DTYPE_BOOL
                      : value.kind == V_FLOAT ? DTYPE_F64
                                              : DTYPE_I64;
  } else {
    decline(ev, "a %s in place of an array or a number", type_name_of(ev, value));
  }
  argument->value = stand_in(ev, parts[0]);
}

/* LuaJIT's numbers are floats, however the evaluator holds them. Its scripts have cdata too. */
static Value as_host_float(Evaluator *ev, Value value) {
  if (!host_language(ev)->has_only_doubles || !value_is(value, NUMBERS)) return value;
  Scalar bits = stand_in(ev, value.parts[INTEGER_PART]);
  bool is_cdata = value.kind == V_INTEGER && (bits.i > EXACT || bits.i < -EXACT);
  return is_cdata ? value : value_float(number_as_float(ev, value));
}

/* A comparison gives the same with a float, unless that is as large as an element can be. */
static Value compared_number(Evaluator *ev, Value number, DType dtype) {
  if (number.kind != V_FLOAT || values_are_uniform(ev, &number, 1))
    return settle_whole(ev, number, false);
  IrRef size = ir_unary(ev->ir, IR_ABS, number.parts[FLOAT_PART]);
  require(ev,
          dtype == DTYPE_F16
              ? ir_binary(ev->ir, IR_LE, size, float_constant(ev, LARGEST_F16))
              : ir_unary(ev->ir, IR_NOT,
                         ir_binary(ev->ir, IR_EQ, size, float_constant(ev, (double)EXACT))),
          "a large number is compared");
  return number;
}

/* Mirrors settle_floats in ops/map/operators.c. */
static Value host_operand(Evaluator *ev, Operator op, Values args, Value value) {
  if (!host_language(ev)->has_only_doubles || !value_is(value, NUMBERS)) return value;
  if (operator_is_bitwise(op)) return value_integer(integer_of(ev, value));
  for (int i = op == OPERATOR_WHERE; i < args.count; i++) {
    DType dtype = args.items[i].kind == V_VIEW ? view_of(ev, args.items[i]).dtype : DTYPE_F64;
    if (operator_compares(op) && (dtype_is_integer(dtype) || dtype == DTYPE_F16))
      return compared_number(ev, value, dtype);
    if (dtype_is_integer(dtype) && op != OPERATOR_DIV && op != OPERATOR_POW)
      return settle_whole(ev, value, op != OPERATOR_MUL);
  }
  return as_host_float(ev, value);
}

static bool is_wide_float(DType dtype) {
  return dtype_is_inexact(dtype) && !dtype_is_half(dtype);
}

static void require_between(Evaluator *ev, IrRef integer, IrRange range) {
  IrFunction *ir = ev->ir;
  require(ev,
          ir_binary(ir, IR_AND, ir_binary(ir, IR_LE, ir_int(ir, range.low), integer),
                    ir_binary(ir, IR_LE, integer, ir_int(ir, range.high))),
          "an integer is out of range for its dtype");
}

void require_fits(Evaluator *ev, Value number, DType dtype) {
  if (number.kind != V_INTEGER || (dtype != DTYPE_F16 && !dtype_is_integer(dtype))) return;
  require_between(ev, number.parts[INTEGER_PART],
                  dtype == DTYPE_F16   ? (IrRange){-LARGEST_F16, LARGEST_F16}
                  : dtype == DTYPE_U64 ? (IrRange){0, INT64_MAX}
                                       : ir_range_of_dtype(dtype));
}

static View apply_prepared(Evaluator *ev, const OperatorCall *call, const Operands *operands,
                           const Space *space, const View *target) {
  IrRef params[2 * MAX_ARGUMENTS], *param = params;
  for (int i = 0; i < operands->count; i++) {
    DType dtype = recipe_argument_dtype(&call->recipe, i), part = dtype_component(dtype);
    for (int k = 0; !operands->arguments[i].array && k < (part == dtype ? 1 : 2); k++)
      *param++ = ir_cast(ev->ir, part, operands->parts[i][k]);
  }
  View result;
  apply(ev,
        (Application){call->call.program, operands->inputs, params, NULL, space, .targets = target},
        &result);
  return result;
}

static void check_prepared(Evaluator *ev, bool ok, const Error *error) {
  if (!ok && error->out_of_memory) arena_rethrow(ev->arena, error);
  if (!ok) decline(ev, "code in which %s", error->message);
}

/* The exponents 2, 3 and 4 have programs of their own, and so has a divisor of 0. */
static void require_usual(Evaluator *ev, const Recipe *recipe, const Operands *operands) {
  IrFunction *ir = ev->ir;
  for (int i = 0; i < operands->count; i++) {
    Value number = operands->numbers[i];
    if (!value_is(number, NUMBERS) || ir_is_const(ir, operands->parts[i][0])) continue;
    require_fits(ev, number, recipe_argument_dtype(recipe, i));
    bool divides = recipe->op == OPERATOR_IDIV || recipe->op == OPERATOR_MOD;
    int first = recipe->op == OPERATOR_POW ? 2 : 0, last = recipe->op == OPERATOR_POW ? 4 : 0;
    if (i == 0 || (recipe->op != OPERATOR_POW && !(divides && !dtype_is_inexact(recipe->common))))
      continue;
    for (int special = first; special <= last; special++)
      require(ev,
              ir_unary(ir, IR_NOT, number_compare(ev, EVENT_EQ, number, value_of_int(ev, special))),
              "an exponent is 2, 3 or 4 by chance, or a divisor is 0");
  }
}

static Value pin_small_exponent(Evaluator *ev, Value exponent) {
  if (!value_is(exponent, NUMBERS) || !values_are_uniform(ev, &exponent, 1)) return exponent;
  double now = known_now(ev, number_as_float(ev, exponent)).now.f;
  return now == 2 || now == 3 || now == 4 ? pin_number(ev, exponent, pin) : exponent;
}

Value apply_operator(Evaluator *ev, Operator op, Values args) {
  if (args.count != operator_arity(op)) decline(ev, "a wrong number of operands");
  for (int i = 0; i < args.count; i++)
    if (mask_number(ev, args.items[i])) return masked_operator(ev, op, args, args.items[i]);
  if (op == OPERATOR_POW) args = values_with(ev, args, 1, pin_small_exponent(ev, args.items[1]));
  Operands operands = {0};
  bool has_float = false, has_complex = false;
  for (int i = op == OPERATOR_WHERE; i < args.count; i++)
    has_float |= args.items[i].kind == V_VIEW && is_wide_float(view_of(ev, args.items[i]).dtype);
  for (int i = 0; i < args.count; i++) {
    if (args.items[i].kind == V_VIEW)
      add_view(&operands, view_of(ev, args.items[i]));
    else
      add_scalar(ev, &operands, host_operand(ev, op, args, args.items[i]), has_float);
    operands.arguments[i].may_be_integer =
        args.items[i].kind == V_VIEW && host_language(ev)->has_only_doubles;
    has_complex |= dtypes[argument_dtype(&operands.arguments[i])].kind == KIND_COMPLEX;
  }
  if (has_complex && op != OPERATOR_WHERE)
    return apply_complex(ev, operator_name(op), args,
                         arguments_promote(operands.arguments, args.count), DTYPE_NONE);
  OperatorCall call;
  Error error;
  check_prepared(
      ev,
      operator_call_prepare(&call, ev->stage->executable->runtime, op, operands.arguments, &error),
      &error);
  require_usual(ev, &call.recipe, &operands);
  return view_value(ev, apply_prepared(ev, &call, &operands, NULL, NULL));
}

static View cast_operand(Evaluator *ev, const Operands *operands, DType dtype, const Space *space,
                         const View *target) {
  OperatorCall call;
  Error error;
  check_prepared(ev,
                 (target ? operator_call_assign : operator_call_cast)(
                     &call, ev->stage->executable->runtime, operands->arguments, dtype, &error),
                 &error);
  return apply_prepared(ev, &call, operands, space, target);
}

View view_cast(Evaluator *ev, View view, DType dtype) {
  Operands operands = {0};
  add_view(&operands, view);
  return cast_operand(ev, &operands, dtype, NULL, NULL);
}

View view_whole(Evaluator *ev, View view) {
  Operands operands = {0};
  add_view(&operands, view);
  OperatorCall call;
  Error error;
  check_prepared(
      ev, operator_call_whole(&call, ev->stage->executable->runtime, operands.layouts, &error),
      &error);
  return apply_prepared(ev, &call, &operands, NULL, NULL);
}

View view_rolled(Evaluator *ev, View view, const int64_t *shifts) {
  OperatorCall cast;
  Error error;
  Array layout = view_layout(&view);
  check_prepared(ev,
                 operator_call_cast(&cast, ev->stage->executable->runtime,
                                    &(Argument){.array = &layout}, view.dtype, &error),
                 &error);
  View result;
  apply(ev,
        (Application){cast.call.program, &view, .shifts = (const int64_t(*)[MAX_DIMENSIONS])shifts},
        &result);
  return result;
}

static DType add_stored_scalar(Evaluator *ev, Operands *operands, Value value, DType dtype) {
  bool is_integer = dtype != DTYPE_NONE && dtype_is_integer(dtype);
  value = is_integer ? settle_whole(ev, value, true) : as_host_float(ev, value);
  add_scalar(ev, operands, value, dtype != DTYPE_NONE && is_wide_float(dtype));
  if (dtype == DTYPE_NONE) return operands->arguments->dtype;
  if (operands->arguments->dtype == DTYPE_C128 && dtypes[dtype].kind != KIND_COMPLEX)
    decline(ev, "a complex number in a real array");
  require_fits(ev, operands->numbers[0], dtype);
  return dtype;
}

View view_full(Evaluator *ev, const Space *space, Value value, DType dtype) {
  Operands operands = {0};
  dtype = add_stored_scalar(ev, &operands, value, dtype);
  return cast_operand(ev, &operands, dtype, space, NULL);
}

void view_assign(Evaluator *ev, View target, Value value) {
  Operands operands = {0};
  if (value.kind == V_VIEW) {
    add_view(&operands, source_view_of(ev, value));
  } else {
    if (target.dtype == DTYPE_I64 && value_is(value, NUMBERS)) {
      IrRef is_exact;
      value = value_integer(number_as_integer(ev, value, &is_exact));
      require(ev, is_exact, "a fraction is stored in an array of i64");
    }
    add_stored_scalar(ev, &operands, value, target.dtype);
  }
  cast_operand(ev, &operands, target.dtype, &target.space, &target);
}
