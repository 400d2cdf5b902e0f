/* Builds the IR of each operator from its Recipe. */
#include "ops/map/recipe.h"

#include "runtime/programs.h"

static const struct {
  const char *name, *symbol;
  int arity;
} OPERATORS[OPERATOR_ELEMENTWISE] = {
    [OPERATOR_ADD] = {"add", "+", 2},
    [OPERATOR_SUB] = {"sub", "-", 2},
    [OPERATOR_MUL] = {"mul", "*", 2},
    [OPERATOR_DIV] = {"div", "/", 2},
    [OPERATOR_POW] = {"pow", "^", 2},
    [OPERATOR_IDIV] = {"idiv", "//", 2},
    [OPERATOR_MOD] = {"mod", "%", 2},
    [OPERATOR_UNM] = {"unm", "-", 1},
    [OPERATOR_BAND] = {"band", "&", 2},
    [OPERATOR_BOR] = {"bor", "|", 2},
    [OPERATOR_BXOR] = {"bxor", "~", 2},
    [OPERATOR_SHL] = {"shl", "<<", 2},
    [OPERATOR_SHR] = {"shr", ">>", 2},
    [OPERATOR_BNOT] = {"bnot", "~", 1},
    [OPERATOR_EQ] = {"eq", "eq", 2},
    [OPERATOR_NE] = {"ne", "ne", 2},
    [OPERATOR_LT] = {"lt", "lt", 2},
    [OPERATOR_LE] = {"le", "le", 2},
    [OPERATOR_GT] = {"gt", "gt", 2},
    [OPERATOR_GE] = {"ge", "ge", 2},
    [OPERATOR_WHERE] = {"where", "where", 3},
    [OPERATOR_CAST] = {"astype", "astype", 1},
    [OPERATOR_RANGE] = {"arange", "arange", 0},
};

const Elementwise *operator_function(Operator op) {
  return op < OPERATOR_ELEMENTWISE ? NULL : &elementwise_functions[op - OPERATOR_ELEMENTWISE];
}

const char *operator_name(Operator op) {
  return operator_function(op) ? operator_function(op)->name : OPERATORS[op].name;
}

const char *operator_symbol(Operator op) {
  return operator_function(op) ? operator_function(op)->name : OPERATORS[op].symbol;
}

int operator_arity(Operator op) {
  return operator_function(op) ? operator_function(op)->arity : OPERATORS[op].arity;
}

/* `im` is 0 for a real value. */
typedef struct {
  IrRef re, im;
} Value;

static IrRef is_negative(IrFunction *ir, IrRef a) {
  return ir_binary(ir, IR_LT, a, ir_int(ir, 0));
}

/* Converting through f32 would round twice. A u64 too large for an i64 is halved first. The bit
 * that it loses is ORed into the last place, as a sticky bit, so that it still breaks a tie. */
static IrRef unsigned_to_bf16(IrFunction *ir, IrRef bits) {
  IrRef one = ir_int(ir, 1), is_large = is_negative(ir, bits);
  IrRef half = ir_binary(ir, IR_SHR, bits, one);
  half = ir_binary(ir, IR_OR, half, ir_binary(ir, IR_AND, bits, one));
  IrRef rounded = ir_cast(ir, DTYPE_BF16, ir_select(ir, is_large, half, bits));
  return ir_select(ir, is_large, ir_binary(ir, IR_ADD, rounded, rounded), rounded);
}

static IrRef convert_part(IrFunction *ir, IrRef part, DType from, DType to) {
  if (from == to) return part;
  if (from == DTYPE_U64 && to == DTYPE_BF16) return unsigned_to_bf16(ir, part);
  if (from == DTYPE_U64 && dtype_is_inexact(to))
    part =
        ir_emit(ir, (IrValue){.op = IR_UNSIGNED_TO_FLOAT, .type = ir_type_of(to), .args = {part}});
  return ir_cast(ir, to, part);
}

static Value convert(IrFunction *ir, Value value, DType from, DType to) {
  Value result = {convert_part(ir, value.re, dtype_component(from), dtype_component(to)), 0};
  if (dtypes[to].kind == KIND_COMPLEX)
    result.im = value.im ? convert_part(ir, value.im, dtype_component(from), dtype_component(to))
                         : ir_float(ir, ir_type_of(to), 0);
  if (to == DTYPE_BOOL && value.im)
    result.re = ir_binary(ir, IR_OR, result.re, ir_cast(ir, DTYPE_BOOL, value.im));
  return result;
}

static Value read_argument(Program *program, const Recipe *recipe, int index) {
  IrFunction *ir = &program->ir;
  DType from = recipe->sources[index], to = recipe_argument_dtype(recipe, index);
  Value value = {0};
  if (from == DTYPE_NONE) {
    value.re = program_add_param(program, ir_type_of(to));
    if (dtypes[to].kind == KIND_COMPLEX) value.im = program_add_param(program, ir_type_of(to));
    return value;
  }
  value.re = program_add_input(program, from);
  if (dtypes[from].kind == KIND_COMPLEX)
    value.im = ir_leaf(ir, IR_INPUT_IMAG, ir_type_of(from), program->inputs.count - 1);
  return convert(ir, value, from, to);
}

static IrRef either_negative(IrFunction *ir, IrRef a, IrRef b) {
  return is_negative(ir, ir_binary(ir, IR_OR, a, b));
}

/* When a u64 is compared with a signed integer, a signed comparison is right unless either has its
 * top bit set, and in that case the u64 is the larger. */
static IrRef emit_less(IrFunction *ir, const Recipe *recipe, const IrRef *args, int left) {
  IrRef a = args[left], b = args[1 - left];
  if (recipe->common == DTYPE_U64) return ir_binary(ir, IR_ULT, a, b);
  IrRef less = ir_binary(ir, IR_LT, a, b);
  if (recipe->common != DTYPE_I64) return less;
  if (recipe->sources[left] == DTYPE_U64)
    return ir_binary(ir, IR_AND, less, ir_unary(ir, IR_NOT, either_negative(ir, a, b)));
  if (recipe->sources[1 - left] == DTYPE_U64)
    return ir_binary(ir, IR_OR, less, either_negative(ir, a, b));
  return less;
}

static IrRef emit_equal(IrFunction *ir, const Recipe *recipe, const IrRef *args) {
  IrRef equal = ir_binary(ir, IR_EQ, args[0], args[1]);
  bool mixes_signs = recipe->common == DTYPE_I64 &&
                     (recipe->sources[0] == DTYPE_U64 || recipe->sources[1] == DTYPE_U64);
  if (!mixes_signs) return equal;
  return ir_binary(ir, IR_AND, equal, ir_unary(ir, IR_NOT, is_negative(ir, args[0])));
}

static IrRef emit_at_most(IrFunction *ir, const Recipe *recipe, const IrRef *args, int left) {
  if (dtype_is_inexact(recipe->common)) return ir_binary(ir, IR_LE, args[left], args[1 - left]);
  return ir_unary(ir, IR_NOT, emit_less(ir, recipe, args, 1 - left));
}

static IrRef emit_division(Program *program, const Recipe *recipe, const IrRef *args) {
  IrFunction *ir = &program->ir;
  bool is_quotient = recipe->op == OPERATOR_IDIV;
  if (recipe->checks)
    program_check(program, ir_unary(ir, IR_NOT, ir_binary(ir, IR_EQ, args[1], ir_int(ir, 0))),
                  is_quotient ? "integer division by zero: attempt to perform 'n//0'"
                              : "integer division by zero: attempt to perform 'n%%0'");
  if (dtypes[recipe->common].kind == KIND_UNSIGNED)
    return ir_binary(ir, is_quotient ? IR_UDIV : IR_UMOD, args[0], args[1]);
  return ir_binary(ir, is_quotient ? IR_IDIV : IR_MOD, args[0], args[1]);
}

static IrRef emit_power(IrFunction *ir, const Recipe *recipe, const IrRef *args) {
  if (!recipe->exponent) return ir_binary(ir, IR_POW, args[0], args[1]);
  IrRef square = ir_binary(ir, IR_MUL, args[0], args[0]);
  if (recipe->exponent == 2) return square;
  return ir_binary(ir, IR_MUL, square, recipe->exponent == 3 ? args[0] : square);
}

static IrRef emit_real(Program *program, const Recipe *recipe, const IrRef *args) {
  static const IrOp PLAIN[] = {
      [OPERATOR_ADD] = IR_ADD,  [OPERATOR_SUB] = IR_SUB,  [OPERATOR_MUL] = IR_MUL,
      [OPERATOR_DIV] = IR_DIV,  [OPERATOR_BAND] = IR_AND, [OPERATOR_BOR] = IR_OR,
      [OPERATOR_BXOR] = IR_XOR, [OPERATOR_SHL] = IR_SHL};
  IrFunction *ir = &program->ir;
  bool is_unsigned = recipe->common == DTYPE_U64;
  if (recipe->op >= OPERATOR_ELEMENTWISE) {
    const Elementwise *function = &elementwise_functions[recipe->op - OPERATOR_ELEMENTWISE];
    return function->emit(ir, function, args, is_unsigned);
  }
  switch (recipe->op) {
  case OPERATOR_POW: return emit_power(ir, recipe, args);
  case OPERATOR_IDIV:
  case OPERATOR_MOD: return emit_division(program, recipe, args);
  case OPERATOR_UNM: return ir_unary(ir, IR_NEG, args[0]);
  case OPERATOR_SHR: return ir_binary(ir, is_unsigned ? IR_SHR : IR_SAR, args[0], args[1]);
  case OPERATOR_BNOT:
    return ir_binary(ir, IR_XOR, args[0], ir_int(ir, recipe->common == DTYPE_BOOL ? 1 : -1));
  case OPERATOR_EQ: return emit_equal(ir, recipe, args);
  case OPERATOR_NE: return ir_unary(ir, IR_NOT, emit_equal(ir, recipe, args));
  case OPERATOR_LT: return emit_less(ir, recipe, args, 0);
  case OPERATOR_GT: return emit_less(ir, recipe, args, 1);
  case OPERATOR_LE: return emit_at_most(ir, recipe, args, 0);
  case OPERATOR_GE: return emit_at_most(ir, recipe, args, 1);
  default: return ir_binary(ir, PLAIN[recipe->op], args[0], args[1]);
  }
}

static Value emit_range(Program *program, const Recipe *recipe) {
  IrFunction *ir = &program->ir;
  IrType type = ir_type_of(recipe->common);
  IrRef first = program_add_param(program, type), step = program_add_param(program, type);
  IrRef last = program_add_param(program, type),
        last_position = program_add_param(program, TYPE_I64);
  IrRef position = ir_leaf(ir, IR_INDEX, TYPE_I64, IR_FLAT_INDEX);
  IrRef distance = ir_binary(ir, IR_MUL, ir_convert(ir, type, position), step);
  IrRef value = ir_select(ir, ir_binary(ir, IR_EQ, position, last_position), last,
                          ir_binary(ir, IR_ADD, first, distance));
  return convert(ir, (Value){value, 0}, recipe->common, recipe->result);
}

/* A float fits in an i64 if converting it there and back preserves it. 2^63 needs a separate test,
 * since it saturates to the largest i64, which rounds back to 2^63. */
static void check_is_whole(Program *program, RecipeCheck check, IrRef integer) {
  static const char *const MESSAGES[] = {
      [CHECK_WHOLE_ELEMENT] = ("assign: a number with no integer representation " FRACTION_ADVICE),
      [CHECK_WHOLE_INDEX] = "an index or a bin has no integer representation",
      [CHECK_WHOLE_OPERANDS] = "an operand of a bitwise function has no integer representation"};
  IrFunction *ir = &program->ir;
  uint32_t input = program->inputs.count - 1;
  IrType type = ir_type_of(program->inputs.items[input]);
  IrRef number = ir_leaf(ir, IR_INPUT, type, input);
  IrRef is_kept = ir_binary(ir, IR_EQ, ir_convert(ir, type, integer), number);
  IrRef in_range = ir_binary(ir, IR_LT, number, ir_float(ir, type, 0x1p63));
  program_check(program, ir_binary(ir, IR_AND, is_kept, in_range), MESSAGES[check]);
}

static Value emit(Program *program, const Recipe *recipe) {
  IrFunction *ir = &program->ir;
  if (recipe->op == OPERATOR_RANGE) return emit_range(program, recipe);
  Value values[MAX_ARGUMENTS] = {0};
  IrRef reals[MAX_ARGUMENTS] = {0};
  int count = recipe->exponent ? 1 : operator_arity(recipe->op);
  for (int i = 0; i < count; i++) {
    values[i] = read_argument(program, recipe, i);
    DType source = recipe->sources[i];
    if (recipe->checks >= CHECK_WHOLE_ELEMENT && source != DTYPE_NONE && dtype_is_inexact(source))
      check_is_whole(program, recipe->checks, values[i].re);
  }
  if (recipe->op == OPERATOR_CAST) return values[0];
  if (recipe->op == OPERATOR_WHERE)
    return (Value){ir_select(ir, values[0].re, values[1].re, values[2].re),
                   values[1].im ? ir_select(ir, values[0].re, values[1].im, values[2].im) : 0};
  for (int i = 0; i < count; i++)
    reals[i] = recipe->common == DTYPE_BOOL ? ir_convert(ir, TYPE_I64, values[i].re) : values[i].re;
  return (Value){ir_cast(ir, recipe->result, emit_real(program, recipe, reals)), 0};
}

void recipe_build(Program *program, void *recipe) {
  Value result = emit(program, recipe);
  VEC_PUSH(&program->arena, program->outputs, ((const Recipe *)recipe)->result);
  ir_return(&program->ir, (IrRef[]){result.re, result.im}, result.im ? 2 : 1);
}
