/* The table of the IR's operations.
 *
 * Every operation is total: it has a value for all arguments and never traps. Checks are explicit
 * branches. Integers wrap. Unless noted, an operation's arguments have its result's type.
 *
 * An entry gives the name, the number of arguments, the class, and the derivative on floats. BY
 * lists the partial derivatives in terms of the arguments `a` and `b` and the result `r`; those
 * that it omits are 0. FLAT means that all are 0, and a CHOICE returns one of its last two
 * arguments. gradient/partials.c defines these macros. */
#ifndef GPUFUNC_COMPILER_IR_OPS_H
#define GPUFUNC_COMPILER_IR_OPS_H

typedef enum {
  CLASS_LEAF,    /* belongs to no block, and is available everywhere */
  CLASS_PHI,     /* a block's parameter */
  CLASS_PLAIN,   /* pure, and about as cheap as an addition */
  CLASS_COMPARE, /* pure; two arguments of one type give a bool */
  CLASS_COSTLY,  /* pure */
  CLASS_LIBRARY, /* pure; floats only, and named as in C's math library */
  CLASS_READ,    /* of memory */
  CLASS_WRITE,
} IrClass;

/* clang-format off */
#define IR_OPERATIONS(X) \
  X(NONE,       "none",       0, LEAF,    FLAT) \
  X(CONST,      "const",      0, LEAF,    FLAT) /* imm is the value */ \
  X(PARAM,      "param",      0, LEAF,    FLAT) /* parameter number imm */ \
  X(INPUT,      "input",      0, LEAF,    FLAT) /* the element of input imm, or its real part */ \
  X(INPUT_IMAG, "input_imag", 0, LEAF,    FLAT) \
  X(INDEX,      "index",      0, LEAF,    FLAT) /* i64 from 0, on axis imm or IR_FLAT_INDEX */ \
  X(THREAD,     "thread",     0, LEAF,    FLAT) /* i64 from 0, among the imm of a ThreadBlock */ \
  X(PHI,        "phi",        0, PHI,     FLAT) \
  X(COPY,       "copy",       1, PLAIN,   BY(1)) /* a, as a distinct value that is never folded */ \
  X(SELECT,     "select",     3, PLAIN,   CHOICE) /* bool a ? b : c */ \
  X(CONVERT,    "convert",    1, PLAIN,   BY(1)) /* from any type, as a store casts */ \
  X(UNSIGNED_TO_FLOAT, "unsigned_to_float", 1, PLAIN, FLAT) /* i64 a, read as u64 */ \
  X(CAST,       "cast",       1, PLAIN,   BY(1)) /* any type, stored as dtype imm and loaded */ \
  X(ADD,        "add",        2, PLAIN,   BY2(1, 1)) \
  X(SUB,        "sub",        2, PLAIN,   BY2(1, -1)) \
  X(MUL,        "mul",        2, PLAIN,   BY2(b, a)) \
  X(FMA,        "fma",        3, PLAIN,   BY3(b, a, 1)) /* float a * b + c, fused if that is fast */ \
  X(NEG,        "neg",        1, PLAIN,   BY(-1)) \
  X(ABS,        "abs",        1, PLAIN,   BY(SIGN(a))) \
  X(MINIMUM,    "minimum",    2, PLAIN,   CHOICE) /* b < a or b is NaN ? b : a */ \
  X(MAXIMUM,    "maximum",    2, PLAIN,   CHOICE) /* a < b or b is NaN ? b : a */ \
  X(DIV,        "div",        2, COSTLY,  BY2(OVER(1, b), TIMES(MINUS(r), OVER(1, b)))) /* floats */ \
  X(IDIV,       "idiv",       2, COSTLY,  FLAT) /* Lua's //; an integer over 0 is 0 */ \
  X(MOD,        "mod",        2, COSTLY,  BY2(1, MINUS(QUOTIENT))) /* Lua's %; likewise */ \
  X(FMOD,       "fmod",       2, COSTLY,  BY2(1, MINUS(QUOTIENT))) /* math.fmod */ \
  X(UDIV,       "udiv",       2, COSTLY,  FLAT) /* unsigned; 0 when b is 0 */ \
  X(UMOD,       "umod",       2, COSTLY,  FLAT) \
  X(AND,        "and",        2, PLAIN,   FLAT) /* these four take integers or bools */ \
  X(OR,         "or",         2, PLAIN,   FLAT) \
  X(XOR,        "xor",        2, PLAIN,   FLAT) \
  X(NOT,        "not",        1, PLAIN,   FLAT) \
  X(SHL,        "shl",        2, PLAIN,   FLAT) /* i64; 0 unless 0 <= b < 64 */ \
  X(SHR,        "shr",        2, PLAIN,   FLAT) /* likewise; shifts zeros in */ \
  X(SAR,        "sar",        2, PLAIN,   FLAT) /* i64; shifts the sign in, by 63 if b is outside */ \
  X(EQ,         "eq",         2, COMPARE, FLAT) \
  X(LT,         "lt",         2, COMPARE, FLAT) \
  X(LE,         "le",         2, COMPARE, FLAT) \
  X(ULT,        "ult",        2, COMPARE, FLAT) /* unsigned */ \
  X(FLOOR,      "floor",      1, LIBRARY, FLAT) \
  X(CEIL,       "ceil",       1, LIBRARY, FLAT) \
  X(TRUNC,      "trunc",      1, LIBRARY, FLAT) \
  X(RINT,       "rint",       1, LIBRARY, FLAT) \
  X(COPYSIGN,   "copysign",   2, LIBRARY, BY(TIMES(SIGN(a), OP2(COPYSIGN, 1, b)))) \
  X(SQRT,       "sqrt",       1, LIBRARY, BY(OVER(0.5, r))) \
  X(CBRT,       "cbrt",       1, LIBRARY, BY(OVER(1, TIMES(3, SQUARE(r))))) \
  X(HYPOT,      "hypot",      2, LIBRARY, BY2(SHARE(a, r), SHARE(b, r))) \
  X(POW,        "pow",        2, LIBRARY, BY2(POWER_RULE, TIMES(r, OP(LOG, ONE_IF(IS_ZERO(a), a))))) \
  X(EXP,        "exp",        1, LIBRARY, BY(r)) \
  X(EXP2,       "exp2",       1, LIBRARY, BY(TIMES(r, LN2))) \
  X(EXPM1,      "expm1",      1, LIBRARY, BY(OP(EXP, a))) \
  X(LOG,        "log",        1, LIBRARY, BY(OVER(1, a))) \
  X(LOG2,       "log2",       1, LIBRARY, BY(OVER(1 / LN2, a))) \
  X(LOG10,      "log10",      1, LIBRARY, BY(OVER(1 / LN10, a))) \
  X(LOG1P,      "log1p",      1, LIBRARY, BY(OVER(1, PLUS(1, a)))) \
  X(SIN,        "sin",        1, LIBRARY, BY(OP(COS, a))) \
  X(COS,        "cos",        1, LIBRARY, BY(MINUS(OP(SIN, a)))) \
  X(TAN,        "tan",        1, LIBRARY, BY(PLUS(1, SQUARE(r)))) \
  X(ASIN,       "asin",       1, LIBRARY, BY(OVER(1, OP(SQRT, ONE_LESS_SQUARE(a))))) \
  X(ACOS,       "acos",       1, LIBRARY, BY(OVER(-1, OP(SQRT, ONE_LESS_SQUARE(a))))) \
  X(ATAN,       "atan",       1, LIBRARY, BY(OVER(1, PLUS(1, SQUARE(a))))) \
  X(ATAN2,      "atan2",      2, LIBRARY, BY2(OVER_NORM(b), OVER_NORM(MINUS(a)))) \
  X(SINH,       "sinh",       1, LIBRARY, BY(OP(COSH, a))) \
  X(COSH,       "cosh",       1, LIBRARY, BY(OP(SINH, a))) \
  X(TANH,       "tanh",       1, LIBRARY, BY(SECH_SQUARED(a))) \
  X(SECH_SQUARED, "sech_squared", 1, COSTLY, BY(TIMES(-2, TIMES(r, OP(TANH, a))))) /* f32 only */ \
  X(ASINH,      "asinh",      1, LIBRARY, BY(OVER(1, OP2(HYPOT, a, 1)))) \
  X(ACOSH,      "acosh",      1, LIBRARY, BY(OVER(1, TIMES(OP(SQRT, LESS(a, 1)), OP(SQRT, PLUS(a, 1)))))) \
  X(ATANH,      "atanh",      1, LIBRARY, BY(OVER(1, ONE_LESS_SQUARE(a)))) \
  X(ERF,        "erf",        1, LIBRARY, BY(TIMES(TWO_OVER_SQRT_PI, OP(EXP, MINUS(SQUARE(a)))))) \
  X(ERFC,       "erfc",       1, LIBRARY, BY(TIMES(-TWO_OVER_SQRT_PI, OP(EXP, MINUS(SQUARE(a)))))) \
  X(LGAMMA,     "lgamma",     1, LIBRARY, BY(DIGAMMA(a))) \
  X(LOGB,       "logb",       1, LIBRARY, FLAT) \
  X(LDEXP,      "ldexp",      2, COSTLY,  BY(OP2(LDEXP, 1, b))) /* float a, i32 b */ \
  /* Philox4x32-10 with key a and counter (b, c), low words first. The result is i64: the first \
   * word of the output, with the second above it. */ \
  X(RANDOM,     "random",     3, COSTLY,  FLAT) \
  /* Entry a (i64, in range) of local number imm. A store puts b there, and has no value. */ \
  X(LOCAL_LOAD,  "local_load",  1, READ,  MEMORY) \
  X(LOCAL_STORE, "local_store", 2, WRITE, MEMORY) \
  /* The element at offset a (i64, in range, maybe negative) from the first of captured array imm. \
   * Values have the dtype's ir_type_of. A store has no value; an atomic gives the old one. */ \
  X(ARRAY_LOAD,  "array_load",  1, READ,  FLAT) \
  X(ARRAY_STORE, "array_store", 2, WRITE, FLAT) \
  X(ATOMIC_ADD,  "atomic_add",  2, WRITE, FLAT) \
  X(ATOMIC_MIN,  "atomic_min",  2, WRITE, FLAT) \
  X(ATOMIC_MAX,  "atomic_max",  2, WRITE, FLAT) \
  X(ATOMIC_CAS,  "atomic_cas",  3, WRITE, FLAT) /* stores c if it finds the bits of b */ \
  X(BARRIER,     "barrier",     0, WRITE, FLAT) /* number imm of a ThreadBlock's */ \
  /* Statement number imm of an array graph, which follows an ARGUMENT for each value that it uses: \
   * see programs/graph.h. */ \
  X(ARGUMENT,    "argument",    1, WRITE, FLAT) \
  X(STATEMENT,   "statement",   0, WRITE, FLAT)
/* clang-format on */

#define IR_OP_ENUMERATOR(op, name, arity, class, derivatives) IR_##op,
typedef enum { IR_OPERATIONS(IR_OP_ENUMERATOR) IR_OP_COUNT } IrOp;

typedef struct {
  const char *name;
  int arity;
  IrClass class;
} IrOpInfo;

extern const IrOpInfo ir_ops[IR_OP_COUNT];

#endif
