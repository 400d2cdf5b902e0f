/* Holds the C spelling of every IR operation. */
#include "codegen/expression.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

PRINTF_LIKE(1, 2) static ValueName name_of(const char *format, ...) {
  ValueName name;
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(name.text, sizeof name.text, format, arguments);
  va_end(arguments);
  return name;
}

/* A float is printed in hexadecimal, which is exact, and with no radix point, which the locale
 * could change. */
static ValueName float_constant(IrType type, double number) {
  if (!isfinite(number))
    return name_of("gf_from_bits_%s(0x%" PRIX64 "u)", value_type_name(type),
                   (uint64_t)parameter_word(type, (Scalar){.f = number}));
  int exponent;
  uint64_t digits = (uint64_t)ldexp(frexp(fabs(number), &exponent), 53);
  int zeros = digits ? __builtin_ctzll(digits) : 53;
  return name_of("(%s0x%" PRIX64 "p%d%s)", signbit(number) ? "-" : "", digits >> zeros,
                 exponent - 53 + zeros, type == TYPE_F32 ? "f" : "");
}

static ValueName constant(const IrValue *value) {
  if (ir_is_float(value->type)) return float_constant(value->type, value->imm.f);
  if (value->imm.i == INT64_MIN) return name_of("(i64)0x8000000000000000u");
  return name_of("(%s)%" PRId64, value_type_name(value->type), value->imm.i);
}

static ValueName input(const Program *program, const IrValue *value) {
  DType dtype = program->inputs.items[value->imm.i];
  if (dtypes[dtype].kind == KIND_COMPLEX)
    return name_of("in%" PRId64 ".%s", value->imm.i, value->op == IR_INPUT ? "re" : "im");
  if (value->op == IR_INPUT_IMAG) return name_of("(%s)0", value_type_name(value->type));
  if (strcmp(value_type_name(value->type), element_type_name(dtype)) == 0)
    return name_of("in%" PRId64, value->imm.i);
  return name_of("(%s)gf_load_%s(in%" PRId64 ")", value_type_name(value->type),
                 element_type_name(dtype), value->imm.i);
}

ValueName value_name(const Program *program, IrRef ref) {
  const IrValue *value = ir_at(&program->ir, ref);
  switch (value->op) {
  case IR_CONST: return constant(value);
  case IR_INPUT:
  case IR_INPUT_IMAG: return input(program, value);
  case IR_INDEX: return name_of("(%s)index%d", value_type_name(value->type), index_bit(value));
  case IR_THREAD: return name_of("(i64)GF_THREAD");
  default: return name_of("v%" PRIu32, ref);
  }
}

/* A half float is converted from an f32. To avoid double rounding, a wider value is first rounded
 * to odd. An integer needs that only for bf16, since every integer in f16's range is exact in
 * f32. */
static const char *conversion_before_half(IrType from, DType half) {
  if (from == TYPE_F64) return "gf_round_to_odd";
  return ir_is_integer(from) && half == DTYPE_BF16 ? "gf_integer_to_odd" : "(f32)";
}

void print_stored(Printer *printer, const Program *program, IrRef ref, DType dtype) {
  Text *out = &printer->text;
  IrType from = ir_at(&program->ir, ref)->type;
  const char *to = element_type_name(dtype);
  ValueName x = value_name(program, ref);
  if (dtype == DTYPE_BOOL)
    text_print(out, from == TYPE_BOOL ? "(%s)%s" : "(%s)(%s != 0)", to, x.text);
  else if (dtype == DTYPE_F16 || dtype == DTYPE_BF16)
    text_print(out, "gf_store_%s(%s(%s))", to, conversion_before_half(from, dtype), x.text);
  else if (dtype_is_integer(dtype) && ir_is_float(from))
    text_print(out, "gf_to_%s_%s(%s)", to, value_type_name(from), x.text);
  else
    text_print(out, "(%s)%s", to, x.text);
}

/* In these patterns %a, %b and %c are the arguments, %t is the result's type, %u is the unsigned
 * type as wide as the first argument, %n is the immediate, %e is the element type of the
 * array that the immediate selects, and %s marks a shared one. */
static const char *const ANY_TYPE[IR_OP_COUNT] = {
    [IR_COPY] = "%a",
    [IR_SELECT] = "%a ? %b : %c",
    [IR_UNSIGNED_TO_FLOAT] = "(%t)(u64)%a",
    [IR_MINIMUM] = "gf_minimum_%t(%a, %b)",
    [IR_MAXIMUM] = "gf_maximum_%t(%a, %b)",
    [IR_AND] = "%a & %b",
    [IR_OR] = "%a | %b",
    [IR_XOR] = "%a ^ %b",
    [IR_EQ] = "%a == %b",
    [IR_LT] = "%a < %b",
    [IR_LE] = "%a <= %b",
    [IR_ULT] = "(%u)%a < (%u)%b",
    [IR_BARRIER] = "GF_GLOBAL_BARRIER",
    [IR_RANDOM] = "gf_philox(%a, %b, %c)",
    [IR_LOCAL_LOAD] = "local%n[%a]",
    [IR_LOCAL_STORE] = "local%n[%a] = %b",
    [IR_ARRAY_LOAD] = "gf_load_%e(array%n[%a])",
    [IR_ATOMIC_ADD] = "gf_%satomic_add_%e(array%n + %a, %b)",
    [IR_ATOMIC_MIN] = "gf_%satomic_min_%e(array%n + %a, %b)",
    [IR_ATOMIC_MAX] = "gf_%satomic_max_%e(array%n + %a, %b)",
    [IR_ATOMIC_CAS] = "gf_%satomic_cas_%e(array%n + %a, %b, %c)",
};

static const char *const ON_INTEGERS[IR_OP_COUNT] = {
    [IR_ADD] = "(%t)((%u)%a + (%u)%b)",
    [IR_SUB] = "(%t)((%u)%a - (%u)%b)",
    [IR_MUL] = "(%t)((%u)%a * (%u)%b)",
    [IR_NEG] = "(%t)(0 - (%u)%a)",
    [IR_ABS] = "%a < 0 ? (%t)(0 - (%u)%a) : %a",
    [IR_IDIV] = "gf_integer_idiv_%t(%a, %b)",
    [IR_MOD] = "gf_integer_mod_%t(%a, %b)",
    [IR_FMOD] = "gf_integer_fmod_%t(%a, %b)",
    [IR_UDIV] = "%b ? (%t)((%u)%a / (%u)%b) : 0",
    [IR_UMOD] = "%b ? (%t)((%u)%a %% (%u)%b) : 0",
    [IR_NOT] = "~%a",
    [IR_SHL] = "(u64)%b < 64 ? (%t)((u64)%a << (%b & 63)) : 0",
    [IR_SHR] = "(u64)%b < 64 ? (%t)((u64)%a >> (%b & 63)) : 0",
    [IR_SAR] = "(%t)((i64)%a >> ((u64)%b < 64 ? %b : 63))",
};

static const char *const ON_FLOATS[IR_OP_COUNT] = {
    [IR_ADD] = "%a + %b",
    [IR_SUB] = "%a - %b",
    [IR_MUL] = "%a * %b",
    [IR_DIV] = "%a / %b",
    [IR_FMA] = "gf_fma_%t(%a, %b, %c)",
    [IR_SECH_SQUARED] = "gf_sech_squared(%a)",
    [IR_NEG] = "-%a",
    [IR_ABS] = "GF_MATH_%t(fabs)(%a)",
    [IR_IDIV] = "gf_idiv_%t(%a, %b)",
    [IR_MOD] = "gf_mod_%t(%a, %b)",
    [IR_FMOD] = "gf_fmod_%t(%a, %b)",
    [IR_LDEXP] = "GF_MATH_%t(ldexp)(%a, (i32)%b)",
};

static ValueName placeholder(const Program *program, const IrValue *value, char letter) {
  switch (letter) {
  case 't': return name_of("%s", value_type_name(value->type));
  case 'u': return name_of(ir_at(&program->ir, value->args[0])->type == TYPE_I32 ? "u32" : "u64");
  case 'n': return name_of("%" PRId64, value->imm.i);
  case 'e': return name_of("%s", element_type_name(program_accessed_dtype(program, value)));
  case 's': return name_of("%s", program_shared(program, value) ? "shared_" : "");
  case '%': return name_of("%%");
  default: return value_name(program, value->args[letter - 'a']);
  }
}

static void expand(Text *out, const char *pattern, const Program *program, const IrValue *value) {
  for (const char *mark; (mark = strchr(pattern, '%')); pattern = mark + 2) {
    text_append(out, pattern, (size_t)(mark - pattern));
    ValueName name = placeholder(program, value, mark[1]);
    text_append(out, name.text, strlen(name.text));
  }
  text_append(out, pattern, strlen(pattern));
}

/* A positive constant divisor needs no checks for 0 and -1. Floor division complements a negative
 * dividend, divides it unsigned, and complements the quotient. Modulo a power of 2 is a mask. */
static const char *integer_pattern(const IrFunction *ir, const IrValue *value) {
  if (value->op != IR_IDIV && value->op != IR_MOD) return ON_INTEGERS[value->op];
  const IrValue *divisor = ir_at(ir, value->args[1]);
  if (divisor->op != IR_CONST || divisor->imm.i <= 0) return ON_INTEGERS[value->op];
  if (value->op == IR_IDIV) return "(%t)((%u)(%a ^ -(%t)(%a < 0)) / (%u)%b) ^ -(%t)(%a < 0)";
  return (divisor->imm.i & (divisor->imm.i - 1)) == 0 ? "%a & (%b - 1)" : ON_INTEGERS[IR_MOD];
}

/* Signed arithmetic tells the compiler that nothing wraps, so it can count a strided loop's trips.
 */
static const char *pattern_of(const Program *program, const IrValue *value) {
  const IrFunction *ir = &program->ir;
  bool is_ring = value->op == IR_ADD || value->op == IR_SUB || value->op == IR_MUL;
  if (program->block.threads > 0 && is_ring && value->type == TYPE_I32 &&
      value->range.low > INT32_MIN)
    return ON_FLOATS[value->op];
  if (ANY_TYPE[value->op]) return ANY_TYPE[value->op];
  if (value->type == TYPE_BOOL) return "!%a";
  return ir_is_float(value->type) ? ON_FLOATS[value->op] : integer_pattern(ir, value);
}

static bool print_version(Printer *printer, const char *version, const IrValue *value) {
  ValueName name =
      name_of("gf_%s%s_%s", version, ir_ops[value->op].name, value_type_name(value->type));
  if (!prelude_defines(&printer->prelude, name.text)) return false;
  text_print(&printer->text, "%s", name.text);
  return true;
}

/* Prints the name of the prelude's version of a library function or of division, if it has one.
 * MATH_EXACT uses the platform's library, as the interpreter does, with its logarithms mended. */
static bool print_dialect_function(Printer *printer, const Program *program, const IrValue *value) {
  if (program->math == MATH_EXACT && value->op != IR_LOG2 && value->op != IR_LOG10) return false;
  return (program->math == MATH_FAST && print_version(printer, "fast_", value)) ||
         (value->imm.i == IR_COARSE && print_version(printer, "coarse_", value)) ||
         (printer->shares_operands && print_version(printer, "shared_", value)) ||
         print_version(printer, "", value);
}

/* In fast mode, a / sqrt(b) becomes a * rsqrt(b), since rsqrt costs no more than sqrt. */
static bool print_division_by_sqrt(Printer *printer, const Program *program, const IrValue *value) {
  const IrValue *root = ir_at(&program->ir, value->args[1]);
  ValueName name = name_of("gf_fast_rsqrt_%s", value_type_name(value->type));
  if (program->math != MATH_FAST || root->op != IR_SQRT ||
      !prelude_defines(&printer->prelude, name.text))
    return false;
  text_print(&printer->text, "%s * %s(%s)", value_name(program, value->args[0]).text, name.text,
             value_name(program, root->args[0]).text);
  return true;
}

static void print_conversion(Printer *printer, const Program *program, const IrValue *value) {
  static const DType DTYPE_OF[] = {[TYPE_BOOL] = DTYPE_BOOL,
                                   [TYPE_I32] = DTYPE_I32,
                                   [TYPE_I64] = DTYPE_I64,
                                   [TYPE_F32] = DTYPE_F32,
                                   [TYPE_F64] = DTYPE_F64};
  DType dtype = value->op == IR_CAST ? dtype_component((DType)value->imm.i) : DTYPE_OF[value->type];
  text_print(&printer->text, "gf_load_%s(", element_type_name(dtype));
  print_stored(printer, program, value->args[0], dtype);
  text_print(&printer->text, ")");
}

void print_operation(Printer *printer, const Program *program, const IrValue *value) {
  Text *out = &printer->text;
  const IrOpInfo *info = &ir_ops[value->op];
  const char *arguments = info->arity == 1 ? "(%a)" : "(%a, %b)";
  bool is_library = info->class == CLASS_LIBRARY;
  if (value->op == IR_DIV && print_division_by_sqrt(printer, program, value)) return;
  if (value->op == IR_CAST || value->op == IR_CONVERT) {
    print_conversion(printer, program, value);
  } else if (value->op == IR_ARRAY_STORE) {
    expand(out, "array%n[%a] = ", program, value);
    print_stored(printer, program, value->args[1], program_accessed_dtype(program, value));
  } else if ((is_library || value->op == IR_DIV) &&
             print_dialect_function(printer, program, value)) {
    expand(out, arguments, program, value);
  } else if (is_library) {
    text_print(out, "GF_MATH_%s(%s)", value_type_name(value->type), info->name);
    expand(out, arguments, program, value);
  } else {
    expand(out, pattern_of(program, value), program, value);
  }
}
