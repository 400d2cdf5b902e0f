/* The IR's interpreter. On the CPU a batch has up to MOST_CPU_LANES consecutive elements, and an operation is
 * a vectorised loop over memory. On a GPU each thread has GPU_LANES elements, a warp's width apart, and
 * fetches its operands into the hardware's registers. */

#ifdef GF_NATIVE
#define LANE_SPACING 1
#define MOST_LANES MOST_CPU_LANES
#define EACH_LANE for (i32 lane = 0; lane < batch->count; lane++)
typedef i64 *restrict Lanes;
#define LANE(Type, lanes) ((Type *)(lanes))[lane]
#define LANE_BITS(lanes) (lanes)[lane]
#define SET_LANE(Type, lanes, value) LANE(Type, lanes) = (value)
#else
#define LANE_SPACING 32
#define MOST_LANES GPU_LANES
#define EACH_LANE GF_UNROLL for (i32 lane = 0; lane < GPU_LANES; lane++)
#define FUSED(Type, a, b, c) GF_MATH_##Type(fma)(a, b, c)
/* The low halves come first, so that an f32's lanes move at once. */
typedef struct GF_ALIGNED(16) { u32 low[GPU_LANES], high[GPU_LANES]; } Register;
typedef Register *Lanes;
#define LANE_BITS(lanes) (i64)((u64)(lanes)->high[lane] << 32 | (lanes)->low[lane])
#define LANE_i64(lanes) LANE_BITS(lanes)
#define LANE_f64(lanes) float_of(LANE_BITS(lanes))
#define LANE_f32(lanes) gf_from_bits_f32((lanes)->low[lane])
#define LANE(Type, lanes) LANE_##Type(lanes)
GF_INLINE void set_i64(Lanes lanes, i32 lane, i64 x) { lanes->low[lane] = (u32)x, lanes->high[lane] = (u32)((u64)x >> 32); }
GF_INLINE void set_f64(Lanes lanes, i32 lane, f64 x) { set_i64(lanes, lane, bits_of(x)); }
GF_INLINE void set_f32(Lanes lanes, i32 lane, f32 x) { lanes->low[lane] = gf_bits(x); }
#define SET_LANE(Type, lanes, value) set_##Type(lanes, lane, value)
#endif

typedef struct {
  Buffers buffers;
  GF_GLOBAL const i64 *constants;
  i64 first; /* the position of lane 0 */
  i32 count, rank, block;
  i32 blocks[MOST_LANES]; /* where each lane is; valid only while some are masked */
  bool is_whole;          /* no lane is masked */
#ifdef GF_NATIVE
  i64 *registers, *locals, *fault, width;
#endif
} Batch;

#define IS_ACTIVE (lane < batch->count && (batch->is_whole || batch->blocks[lane] == batch->block))
#define POSITION (batch->first + lane * LANE_SPACING)

GF_OUTLINE i64 apply_to_scalars(i32 op, i32 dtype, i64 a, i64 b, i64 c) {
  switch (op) {
  case IR_CAST: return cast_float(dtype, float_of(a));
  case IR_CONVERT: return cast_integer(dtype, a);
  case IR_RANDOM: return gf_philox((u64)a, (u64)b, (u64)c);
  case IR_LDEXP: return bits_of(GF_MATH_f64(ldexp)(float_of(a), (i32)b));
  case IR_IDIV: return b ? floor_divide(a, b) : 0;
  case IR_MOD: return b ? floor_modulo(a, b) : 0;
  case IR_FMOD: return b && b != -1 ? a % b : 0;
  default: return !b ? 0 : (i64)(op == IR_UDIV ? (u64)a / (u64)b : (u64)a % (u64)b);
  }
}

/* The commonest functions have f32 forms. The others are rounded from f64. */
GF_OUTLINE f32 apply_to_f32(i32 op, f32 a, f32 b) {
  switch (op) {
  case IR_EXP: return GF_MATH_f32(exp)(a);
  case IR_LOG: return GF_MATH_f32(log)(a);
  case IR_SIN: return GF_MATH_f32(sin)(a);
  case IR_COS: return GF_MATH_f32(cos)(a);
  case IR_POW: return GF_MATH_f32(pow)(a, b);
  case IR_TANH: return GF_MATH_f32(tanh)(a);
  case IR_SECH_SQUARED: return (f32)(1 / apply_function(IR_COSH, a, 0) / apply_function(IR_COSH, a, 0));
  default: return (f32)apply_function(op, a, b);
  }
}

/* A place's words are its offset, and then a stride, a split and a jump for each axis: see array/access.h.
 * This also says how many of the next positions are a stride apart. */
GF_OUTLINE i64 offset_at(GF_GLOBAL const i64 *extents, i32 rank, GF_GLOBAL const i64 *place, i64 position, i64 *run) {
  i64 offset = place[0];
  for (i32 axis = rank - 1; axis >= 0; axis--) {
    GF_GLOBAL const i64 *along = place + 1 + 3 * axis;
    const i64 outer = axis == 0 ? 0 : (position | extents[axis]) >> 32 ? position / extents[axis] : (u32)position / (u32)extents[axis];
    const i64 index = position - outer * extents[axis];
    if (axis == rank - 1) *run = (index < along[1] ? along[1] : extents[axis]) - index;
    offset += index * along[0] + (index >= along[1] ? along[2] : 0), position = outer;
  }
  return offset;
}

GF_INLINE void find_offsets(const Batch *batch, GF_GLOBAL const i64 *place, Lanes r) {
  i64 offset = 0, run = 0;
  const i64 stride = place[3 * batch->rank - 2];
  EACH_LANE {
    if (LANE_SPACING > 1 || run <= 0) offset = offset_at(batch->constants, batch->rank, place, POSITION, &run);
    SET_LANE(i64, r, offset);
    offset += stride, run--;
  }
}

#define ELEMENT(Type, at) ((GF_GLOBAL Type *)memory)[at]
#define FLAT (start + POSITION)

GF_INLINE void access_memory(const Batch *batch, const LaneCode *code, Lanes r, Lanes x, Lanes y, Lanes z) {
  GF_GLOBAL u8 *const memory = batch->buffers[code->number];
  const i32 dtype = code->detail, op = code->op;
  const bool is_wide = dtype == DTYPE_F64 || dtype == DTYPE_I64, is_flat = op == LANE_LOAD_FLAT || op == LANE_STORE_FLAT;
  const i64 start = is_flat ? batch->constants[-1 - code->operands[0]] : 0;
  /* Flat accesses are made only where no lane is masked. */
  if (op == LANE_LOAD_FLAT && dtype == DTYPE_F32) {
    EACH_LANE if (lane < batch->count) SET_LANE(f32, r, ELEMENT(f32, FLAT));
  } else if (op == LANE_LOAD_FLAT && is_wide) {
    EACH_LANE if (lane < batch->count) SET_LANE(i64, r, ELEMENT(i64, FLAT));
  } else if (op == LANE_STORE_FLAT && dtype == DTYPE_F32) {
    EACH_LANE if (lane < batch->count) ELEMENT(f32, FLAT) = LANE(f32, y);
  } else if (op == LANE_STORE_FLAT && is_wide) {
    EACH_LANE if (lane < batch->count) ELEMENT(i64, FLAT) = LANE(i64, y);
  } else if (op == LANE_ATOMIC) {
    EACH_LANE if (IS_ACTIVE) SET_LANE(i64, r, update_element(code->place, memory, dtype, LANE(i64, x), LANE(i64, y), LANE(i64, z)));
  } else if (op <= LANE_LOAD) {
    EACH_LANE {
      const i64 at = is_flat ? FLAT : LANE(i64, x);
      if (dtype == DTYPE_F32) SET_LANE(f32, r, IS_ACTIVE ? ELEMENT(f32, at) : 0);
      else SET_LANE(i64, r, !IS_ACTIVE ? 0 : is_wide ? ELEMENT(i64, at) : load_element(memory, dtype, at));
    }
  } else {
    EACH_LANE {
      const i64 at = is_flat ? FLAT : LANE(i64, x);
      if (IS_ACTIVE && dtype == DTYPE_F32) ELEMENT(f32, at) = LANE(f32, y);
      else if (IS_ACTIVE) store_element(memory, dtype, at, LANE(i64, y));
    }
  }
}

#ifdef GF_NATIVE
/* The lanes' entries of a local are interleaved. */
GF_INLINE void access_local(const Batch *batch, const LaneCode *code, Lanes r, Lanes x, Lanes y) {
  const bool is_narrow = code->flags & (RESULT_IS_NARROW | B_IS_NARROW);
  EACH_LANE {
    if (!IS_ACTIVE || (u64)x[lane] >= (u64)code->place) continue;
    i64 *entry = batch->locals + (code->number + x[lane]) * batch->width + lane;
    if (code->op == LANE_STORE_LOCAL) *entry = is_narrow ? LANE(u32, y) : y[lane];
    else if (is_narrow) LANE(u32, r) = (u32)*entry;
    else r[lane] = *entry;
  }
}
#endif

#define CONDITION LANE(i64, z)
#define LANE_CASE(name, Result, Operand, expression) \
  case LANE_##name: \
    EACH_LANE { \
      const Operand a = LANE(Operand, x), b = LANE(Operand, y), c = LANE(Operand, z); \
      (void)b, (void)c; \
      SET_LANE(Result, r, expression); \
    } \
    break;

GF_INLINE void compute(const Batch *batch, const LaneCode *code, Lanes r, Lanes x, Lanes y, Lanes z, bool has_vectors) {
  switch (code->op) {
  LANE_OPERATIONS(LANE_CASE)
  case LANE_FUNCTION_f32:
  case LANE_FUNCTION_f64:
#ifdef GF_NATIVE
    if (has_vectors && apply_to_vectors(code, r, x, y, batch->count)) break;
#endif
    if (code->op == LANE_FUNCTION_f32) EACH_LANE SET_LANE(f32, r, IS_ACTIVE ? apply_to_f32(code->detail, LANE(f32, x), LANE(f32, y)) : 0);
    else EACH_LANE SET_LANE(f64, r, IS_ACTIVE ? apply_function(code->detail, LANE(f64, x), LANE(f64, y)) : 0);
    break;
  case LANE_SCALAR:
    EACH_LANE SET_LANE(i64, r, IS_ACTIVE ? apply_to_scalars(code->detail, code->number, LANE(i64, x), LANE(i64, y), LANE(i64, z)) : 0);
    break;
  case LANE_OFFSET: find_offsets(batch, batch->constants + code->number, r); break;
  case LANE_REPORT: {
    u64 fault = ~(u64)0;
    EACH_LANE fault = lane < batch->count && (u64)LANE(i64, x) < fault ? (u64)LANE(i64, x) : fault;
#ifdef GF_NATIVE
    if (fault < (u64)*batch->fault) *batch->fault = (i64)fault;
#else
    gf_report((GF_GLOBAL u64 *)batch->buffers[code->number] + batch->constants[-1 - code->operands[1]], fault);
#endif
    break;
  }
#ifdef GF_NATIVE
  case LANE_LOAD_LOCAL:
  case LANE_STORE_LOCAL: access_local(batch, code, r, x, y); break;
#endif
  default: access_memory(batch, code, r, x, y, z);
  }
}

/* Moves the active lanes on, and chooses the block to run next. */
GF_INLINE void branch(Batch *batch, const LaneCode *code, Lanes x, bool is_stopped) {
  const i32 taken = is_stopped ? code->detail : code->number, other = is_stopped ? code->detail : code->place;
  i32 lowest = 0x7FFFFFFF, highest = 0;
  EACH_LANE {
    const i32 block = IS_ACTIVE ? (LANE(i64, x) ? taken : other) : batch->blocks[lane];
    batch->blocks[lane] = block;
    if (lane < batch->count) lowest = block < lowest ? block : lowest, highest = block > highest ? block : highest;
  }
  batch->block = lowest, batch->is_whole = lowest == highest;
}

enum { BRANCHES_FOR_A_POLL = 1024 };

/* Once it has seen the flag set, it stays stopped. */
GF_INLINE bool must_stop(const LaneCode *code, i32 *fuel, Words w) {
  if (!code->detail || --*fuel > 0) return false;
  *fuel = gf_is_stopped(w[LANES_WATCH]) ? 0 : BRANCHES_FOR_A_POLL;
  return *fuel == 0;
}

#ifdef GF_NATIVE

GF_INLINE i64 *register_of(const Batch *batch, i32 operand) {
  return batch->registers + (operand == NO_OPERAND ? -1 : operand) * batch->width;
}

/* Returns the instructions that it ran. The register after the last is for results that must be blended. */
GF_INLINE i64 run_batch(Batch *batch, const LaneCode *start, Words w, i64 budget, i32 *fuel, bool has_vectors) {
  i64 spent = 0;
  for (const LaneCode *code = start; code->op != LANE_END; spent++) {
    i64 *const x = register_of(batch, code->operands[0]), *const spare = register_of(batch, (i32)w[LANES_REGISTERS]);
    if (code->op == LANE_BRANCH) {
      if (spent > budget) break;
      branch(batch, code, x, must_stop(code, fuel, w));
      code = start + batch->block;
      continue;
    }
    const bool blends = code->flags & KEEPS_OTHERS && !batch->is_whole;
    i64 *const r = code->result == NO_OPERAND ? spare : register_of(batch, code->result);
    compute(batch, code, blends ? spare : r, x, register_of(batch, code->operands[1]), register_of(batch, code->operands[2]), has_vectors);
    if (blends && code->flags & RESULT_IS_NARROW)
      EACH_LANE LANE(u32, r) = batch->blocks[lane] == batch->block ? LANE(u32, spare) : LANE(u32, r);
    else if (blends)
      EACH_LANE r[lane] = batch->blocks[lane] == batch->block ? spare[lane] : r[lane];
    code++;
  }
  return spent;
}

/* A constant's register is below the first. An f32 fills both halves of its word. */
GF_INLINE void work(Buffers buffers, Words w, i64 thread, bool has_vectors) {
  const i64 width = w[LANES_WIDTH], batches = (w[LANES_END] - w[LANES_FIRST] + width - 1) / width;
  i64 *const memory = (i64 *)buffers[w[LANES_CODE_BUFFER] - 1] + thread * lane_memory_words(w);
  Batch batch = {buffers, (const i64 *)buffers[w[LANES_CODE_BUFFER]], .rank = (i32)w[LANES_RANK], .width = width,
                 .registers = memory + THREAD_HEADER + w[LANES_CONSTANTS] * width, .fault = memory + THREAD_FAULT};
  const LaneCode *const code = (const LaneCode *)(batch.constants + w[LANES_CONSTANTS]);
  batch.locals = batch.registers + (w[LANES_REGISTERS] + 1) * width;
  memory[THREAD_SPENT] = 0, memory[THREAD_FAULT] = -1;
  for (const LaneCode *user = code; user->op != LANE_END; user++)
    for (i32 i = 0; i < 3; i++)
      for (i64 lane = 0; user->operands[i] < 0 && lane < width; lane++)
        register_of(&batch, user->operands[i])[lane] = batch.constants[-1 - user->operands[i]];
  i32 fuel = BRANCHES_FOR_A_POLL;
  for (i64 number = batches * thread / w[LANES_THREADS]; number < batches * (thread + 1) / w[LANES_THREADS]; number++) {
    batch.first = w[LANES_FIRST] + number * width, batch.is_whole = true;
    batch.count = (i32)(w[LANES_END] - batch.first < width ? w[LANES_END] - batch.first : width);
    const i64 cost = batch.count + INSTRUCTION_OVERHEAD;
    memory[THREAD_SPENT] += cost * run_batch(&batch, code, w, (w[LANES_BUDGET] - memory[THREAD_SPENT]) / cost, &fuel, has_vectors);
    if (memory[THREAD_SPENT] > w[LANES_BUDGET]) return;
  }
}

#else

GF_INLINE Register fetch(const Batch *batch, const Register *registers, const Register *last, i32 operand, bool is_narrow) {
  Register fetched = *last;
  if (operand < 0) {
    const i64 bits = batch->constants[-1 - operand];
    EACH_LANE set_i64(&fetched, lane, bits);
  } else if (operand < LAST_RESULT) {
    EACH_LANE fetched.low[lane] = registers[operand].low[lane];
    if (!is_narrow) EACH_LANE fetched.high[lane] = registers[operand].high[lane];
  }
  return fetched;
}

GF_INLINE void keep(Register *to, const Register *r, bool is_narrow) {
  EACH_LANE to->low[lane] = r->low[lane];
  if (!is_narrow) EACH_LANE to->high[lane] = r->high[lane];
}

/* Most of a formula is runs of arithmetic in one type. A loop of their own spares them most of the general one's moves. */
#define DEFINE_ARITHMETIC(T) \
  GF_INLINE GF_GLOBAL const LaneCode *run_arithmetic_##T(const Batch *batch, GF_GLOBAL const LaneCode *at, Register *registers, Register *r) { \
    for (const bool is_narrow = sizeof(T) == 4;; at++) { \
      const LaneCode code = *at; \
      const i32 op = code.op; \
      if (op < LANE_ADD_##T || op > LANE_FMA_##T || code.flags & KEEPS_OTHERS) return at; \
      const Register x = fetch(batch, registers, r, code.operands[0], is_narrow), y = fetch(batch, registers, r, code.operands[1], is_narrow); \
      if (op == LANE_FMA_##T) { \
        const Register z = fetch(batch, registers, r, code.operands[2], is_narrow); \
        EACH_LANE SET_LANE(T, r, FUSED(T, LANE(T, &x), LANE(T, &y), LANE(T, &z))); \
      } else if (op == LANE_MUL_##T) { \
        EACH_LANE SET_LANE(T, r, LANE(T, &x) * LANE(T, &y)); \
      } else if (op == LANE_DIV_##T) { \
        EACH_LANE SET_LANE(T, r, LANE(T, &x) / LANE(T, &y)); \
      } else { \
        EACH_LANE SET_LANE(T, r, op == LANE_ADD_##T ? LANE(T, &x) + LANE(T, &y) : LANE(T, &x) - LANE(T, &y)); \
      } \
      if (code.result != NO_OPERAND) keep(registers + code.result, r, is_narrow); \
    } \
  }

DEFINE_ARITHMETIC(f32)
DEFINE_ARITHMETIC(f64)

GF_INLINE void run_batch(Batch *batch, GF_GLOBAL const LaneCode *start, Words w) {
  Register registers[GPU_REGISTERS], r = {{0}};
  i32 fuel = BRANCHES_FOR_A_POLL;
  for (GF_GLOBAL const LaneCode *at = start;;) {
    at = run_arithmetic_f64(batch, run_arithmetic_f32(batch, at, registers, &r), registers, &r);
    const LaneCode code = *at++;
    if (code.op == LANE_END) return;
    Register x = fetch(batch, registers, &r, code.operands[0], code.flags & A_IS_NARROW);
    Register y = fetch(batch, registers, &r, code.operands[1], code.flags & B_IS_NARROW);
    Register z = fetch(batch, registers, &r, code.operands[2], code.flags & C_IS_NARROW);
    if (code.op == LANE_BRANCH) {
      branch(batch, &code, &x, must_stop(&code, &fuel, w));
      at = start + batch->block;
      continue;
    }
    compute(batch, &code, &r, &x, &y, &z, false);
    if (code.result == NO_OPERAND) continue;
    Register *const to = &registers[code.result];
    if (code.flags & KEEPS_OTHERS) {
      EACH_LANE if (IS_ACTIVE) to->low[lane] = r.low[lane], to->high[lane] = r.high[lane];
    } else {
      keep(to, &r, code.flags & RESULT_IS_NARROW);
    }
  }
}

GF_INLINE void work(Buffers buffers, Words w, i64 thread) {
  Batch batch = {0};
  batch.buffers = buffers, batch.constants = (GF_GLOBAL const i64 *)buffers[w[LANES_CODE_BUFFER]], batch.rank = (i32)w[LANES_RANK];
  batch.first = w[LANES_FIRST] + thread / LANE_SPACING * LANE_SPACING * GPU_LANES + thread % LANE_SPACING;
  for (; thread < w[LANES_THREADS] && batch.first < w[LANES_END]; batch.first += w[LANES_THREADS] * GPU_LANES) {
    const i64 left = (w[LANES_END] - batch.first + LANE_SPACING - 1) / LANE_SPACING;
    batch.count = left < GPU_LANES ? (i32)left : GPU_LANES, batch.is_whole = true;
    run_batch(&batch, (GF_GLOBAL const LaneCode *)(batch.constants + w[LANES_CONSTANTS]), w);
  }
}

#endif
