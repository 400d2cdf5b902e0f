/* The code of the IR's interpreter, which the host and the device code share.
 *
 * An instruction works on a batch of elements, its lanes. A register holds an f32, an f64 or an i64
 * for each lane; every integer and boolean is an i64. Each lane is at one block. The interpreter
 * always runs the first block that has lanes, and masks the others. */
#ifndef GPUFUNC_RUNTIME_INTERPRETER_DEVICE_CODE_H
#define GPUFUNC_RUNTIME_INTERPRETER_DEVICE_CODE_H

/* Each entry has a name, the types of the result and of the operands, and the expression. */
/* clang-format off */
#define FLOAT_LANE_OPERATIONS(X, T) \
  X(ADD_##T, T, T, a + b) X(SUB_##T, T, T, a - b) X(MUL_##T, T, T, a * b) X(DIV_##T, T, T, a / b) \
  X(FMA_##T, T, T, FUSED(T, a, b, c)) X(NEG_##T, T, T, -a) X(ABS_##T, T, T, GF_MATH_##T(fabs)(a)) \
  X(MINIMUM_##T, T, T, ((b < a) | (b != b)) ? b : a) \
  X(MAXIMUM_##T, T, T, ((a < b) | (b != b)) ? b : a) \
  X(SQRT_##T, T, T, GF_MATH_##T(sqrt)(a)) X(FLOOR_##T, T, T, GF_MATH_##T(floor)(a)) \
  X(EQ_##T, i64, T, a == b) X(LT_##T, i64, T, a < b) X(LE_##T, i64, T, a <= b) \
  X(FROM_INTEGER_##T, T, i64, (T)a) X(FROM_UNSIGNED_##T, T, i64, (T)(u64)a) \
  X(MOVE_##T, T, T, a) X(SELECT_##T, T, T, CONDITION ? a : b)

#define LANE_OPERATIONS(X) \
  FLOAT_LANE_OPERATIONS(X, f32) FLOAT_LANE_OPERATIONS(X, f64) \
  X(ADD, i64, i64, (i64)((u64)a + (u64)b)) X(SUB, i64, i64, (i64)((u64)a - (u64)b)) \
  X(MUL, i64, i64, (i64)((u64)a * (u64)b)) X(AND, i64, i64, a & b) X(OR, i64, i64, a | b) \
  X(XOR, i64, i64, a ^ b) X(MINIMUM, i64, i64, b < a ? b : a) X(MAXIMUM, i64, i64, a < b ? b : a) \
  X(EQ, i64, i64, a == b) X(LT, i64, i64, a < b) X(LE, i64, i64, a <= b) \
  X(ULT, i64, i64, (u64)a < (u64)b) X(SHL, i64, i64, (u64)b < 64 ? (i64)((u64)a << (b & 63)) : 0) \
  X(SHR, i64, i64, (u64)b < 64 ? (i64)((u64)a >> (b & 63)) : 0) \
  X(SAR, i64, i64, a >> ((u64)b < 64 ? b : 63)) X(WIDEN, f64, f32, (f64)a) X(NARROW, f32, f64, (f32)a)
/* clang-format on */

#define LANE_ENUMERATOR(name, Result, Operand, expression) LANE_##name,

enum {
  LANE_OPERATIONS(LANE_ENUMERATOR) LANE_FUNCTION_f32, /* the IrOp `detail` of a and b */
  LANE_FUNCTION_f64,
  LANE_SCALAR,     /* the IrOp `detail`, which has no vector form; a cast's dtype is `number` */
  LANE_OFFSET,     /* in the place whose words start at `number` */
  LANE_LOAD_FLAT,  /* from buffer `number` of dtype `detail`, at the offset a plus the position */
  LANE_LOAD,       /* at the offset a */
  LANE_STORE_FLAT, /* b */
  LANE_STORE,
  LANE_ATOMIC,      /* the IrOp `place`, with b and c */
  LANE_LOAD_LOCAL,  /* entry a of the local that starts at `number` and has `place` entries */
  LANE_STORE_LOCAL, /* b */
  LANE_REPORT,      /* the fault a, at the offset b in buffer `number` */
  LANE_BRANCH, /* to `number` if a, else to `place`; or to `detail`, if not 0, at an interruption */
  LANE_END,
};

/* An operand is a register's number, or -1 minus the number of a constant. A GPU keeps the last
 * result at hand, and need not store it. */
enum { LAST_RESULT = 1 << 30, NO_OPERAND = LAST_RESULT + 1 };

enum {
  A_IS_NARROW = 1, /* an f32 */
  B_IS_NARROW = 2,
  C_IS_NARROW = 4,
  RESULT_IS_NARROW = 8,
  KEEPS_OTHERS = 16,    /* masked lanes still need what the result's register holds */
  MAY_USE_VECTORS = 32, /* the maths library's vector form, as compiled code would */
};

typedef struct GF_ALIGNED(16) {
  u16 op, flags;
  i32 operands[3], result, detail, number, place;
} LaneCode;

/* The words of a launch. The last buffer has the constants and then the code, and on the CPU the
 * one before it has each thread's registers. The constants start with the index space's extents. */
enum {
  LANES_FIRST,
  LANES_END,
  LANES_RANK,
  LANES_THREADS,
  LANES_CODE_BUFFER,
  LANES_CONSTANTS,
  LANES_REGISTERS,
  LANES_LOCALS, /* entries in all */
  LANES_WIDTH,  /* lanes in a batch, on the CPU */
  LANES_BUDGET, /* of instructions times lanes, after which a thread gives up */
  LANES_WATCH,
};

/* On the CPU, starting an instruction costs as much as this many lanes. */
enum { INSTRUCTION_OVERHEAD = 16 };

enum { GPU_LANES = 4, GPU_REGISTERS = 18, MOST_CPU_LANES = 256 };

/* A thread's memory on the CPU starts with these. */
enum { THREAD_SPENT, THREAD_FAULT, THREAD_HEADER = 8 };

GF_INLINE i64 lane_memory_words(Words w) {
  return THREAD_HEADER +
         (w[LANES_CONSTANTS] + w[LANES_REGISTERS] + 1 + w[LANES_LOCALS]) * w[LANES_WIDTH];
}

#endif
