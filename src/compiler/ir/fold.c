/* Constant folding: computes the pure operations on the host. An f32 operation is done in f64 and
 * then rounded, which gives the IEEE result for + - * / and sqrt. */
#include "compiler/ir/ir.h"

#include <math.h>

int64_t ir_philox(uint64_t key, uint64_t low, uint64_t high) {
  uint32_t k[2] = {(uint32_t)key, (uint32_t)(key >> 32)};
  uint32_t c[4] = {(uint32_t)low, (uint32_t)(low >> 32), (uint32_t)high, (uint32_t)(high >> 32)};
  for (int round = 0; round < 10; round++) {
    uint64_t first = (uint64_t)0xD2511F53U * c[0], second = (uint64_t)0xCD9E8D57U * c[2];
    c[0] = (uint32_t)(second >> 32) ^ c[1] ^ k[0];
    c[1] = (uint32_t)second;
    c[2] = (uint32_t)(first >> 32) ^ c[3] ^ k[1];
    c[3] = (uint32_t)first;
    k[0] += 0x9E3779B9U;
    k[1] += 0xBB67AE85U;
  }
  return (int64_t)((uint64_t)c[1] << 32 | c[0]);
}

static int64_t divide_integers(IrOp op, int64_t a, int64_t b) {
  if (b == 0) return 0;
  if (op == IR_UDIV) return (int64_t)((uint64_t)a / (uint64_t)b);
  if (op == IR_UMOD) return (int64_t)((uint64_t)a % (uint64_t)b);
  if (b == -1) return op == IR_IDIV ? (int64_t)(0 - (uint64_t)a) : 0;
  bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
  if (op == IR_IDIV) return a / b - rounded_up;
  return a % b + (op == IR_MOD && rounded_up ? b : 0);
}

static int64_t fold_integer(IrOp op, int64_t a, int64_t b, int64_t c) {
  uint64_t x = (uint64_t)a, y = (uint64_t)b;
  switch (op) {
  case IR_ADD: return (int64_t)(x + y);
  case IR_SUB: return (int64_t)(x - y);
  case IR_MUL: return (int64_t)(x * y);
  case IR_NEG: return (int64_t)(0 - x);
  case IR_ABS: return (int64_t)(a < 0 ? 0 - x : x);
  case IR_MINIMUM: return b < a ? b : a;
  case IR_MAXIMUM: return a < b ? b : a;
  case IR_AND: return a & b;
  case IR_OR: return a | b;
  case IR_XOR: return a ^ b;
  case IR_NOT: return ~a;
  case IR_SHL: return y < 64 ? (int64_t)(x << y) : 0;
  case IR_SHR: return y < 64 ? (int64_t)(x >> y) : 0;
  case IR_SAR: return a >> (y < 64 ? y : 63);
  case IR_RANDOM: return ir_philox(x, y, (uint64_t)c);
  default: return divide_integers(op, a, b);
  }
}

static double floored_modulo(double a, double b) {
  double remainder = fmod(a, b);
  bool signs_differ = (remainder > 0 && b < 0) || (remainder < 0 && b > 0);
  return signs_differ ? remainder + b : remainder;
}

static double sech_squared(double x) {
  return 1 / (cosh(x) * cosh(x));
}

static double (*const UNARY_FUNCTIONS[IR_OP_COUNT])(double) = {
    [IR_ABS] = fabs,
    [IR_FLOOR] = floor,
    [IR_CEIL] = ceil,
    [IR_TRUNC] = trunc,
    [IR_RINT] = rint,
    [IR_SQRT] = sqrt,
    [IR_CBRT] = cbrt,
    [IR_EXP] = exp,
    [IR_EXP2] = exp2,
    [IR_EXPM1] = expm1,
    [IR_LOG] = log,
    [IR_LOG2] = log2,
    [IR_LOG10] = log10,
    [IR_LOG1P] = log1p,
    [IR_SIN] = sin,
    [IR_COS] = cos,
    [IR_TAN] = tan,
    [IR_ASIN] = asin,
    [IR_ACOS] = acos,
    [IR_ATAN] = atan,
    [IR_SINH] = sinh,
    [IR_COSH] = cosh,
    [IR_TANH] = tanh,
    [IR_ASINH] = asinh,
    [IR_ACOSH] = acosh,
    [IR_ATANH] = atanh,
    [IR_ERF] = erf,
    [IR_ERFC] = erfc,
    [IR_LOGB] = logb,
    [IR_LGAMMA] = lgamma,
    [IR_SECH_SQUARED] = sech_squared,
};

static double fold_float(const IrValue *value, const Scalar args[3]) {
  double a = args[0].f, b = args[1].f;
  switch (value->op) {
  case IR_ADD: return a + b;
  case IR_SUB: return a - b;
  case IR_MUL: return a * b;
  case IR_FMA: return fma(a, b, args[2].f);
  case IR_NEG: return -a;
  case IR_MINIMUM: return b < a || isnan(b) ? b : a;
  case IR_MAXIMUM: return a < b || isnan(b) ? b : a;
  case IR_DIV: return a / b;
  case IR_IDIV: return floor(value->type == TYPE_F32 ? (float)(a / b) : a / b);
  case IR_MOD: return floored_modulo(a, b);
  case IR_FMOD: return fmod(a, b);
  case IR_COPYSIGN: return copysign(a, b);
  case IR_HYPOT: return hypot(a, b);
  case IR_POW: return pow(a, b);
  case IR_ATAN2: return atan2(a, b);
  case IR_LDEXP: return ldexp(a, (int)args[1].i);
  default: return UNARY_FUNCTIONS[value->op](a);
  }
}

static bool compare(IrOp op, bool floats, Scalar a, Scalar b) {
  switch (op) {
  case IR_EQ: return floats ? a.f == b.f : a.i == b.i;
  case IR_LT: return floats ? a.f < b.f : a.i < b.i;
  case IR_LE: return floats ? a.f <= b.f : a.i <= b.i;
  default: return (uint64_t)a.i < (uint64_t)b.i;
  }
}

Scalar ir_fold(const IrFunction *ir, const IrValue *value, const Scalar args[3]) {
  static const DType DTYPE_OF[] = {[TYPE_BOOL] = DTYPE_BOOL,
                                   [TYPE_I32] = DTYPE_I32,
                                   [TYPE_I64] = DTYPE_I64,
                                   [TYPE_F32] = DTYPE_F32,
                                   [TYPE_F64] = DTYPE_F64};
  bool from_float = ir_is_float(ir_at(ir, value->args[0])->type);
  DType dtype = value->op == IR_CAST ? (DType)value->imm.i : DTYPE_OF[value->type];
  if (value->op == IR_COPY) return args[0];
  if (value->op == IR_SELECT) return args[args[0].i ? 1 : 2];
  if (value->op == IR_CONVERT || value->op == IR_CAST)
    return from_float ? dtype_cast_float(dtype, args[0].f) : dtype_cast_integer(dtype, args[0].i);
  if (value->op == IR_UNSIGNED_TO_FLOAT)
    return (Scalar){.f = dtype == DTYPE_F32 ? (float)(uint64_t)args[0].i
                                            : (double)(uint64_t)args[0].i};
  if (ir_ops[value->op].class == CLASS_COMPARE)
    return (Scalar){.i = compare(value->op, from_float, args[0], args[1])};
  if (from_float) return dtype_cast_float(dtype, fold_float(value, args));
  int64_t result = fold_integer(value->op, args[0].i, args[1].i, args[2].i);
  return dtype_cast_integer(dtype, dtype == DTYPE_BOOL ? result & 1 : result);
}
