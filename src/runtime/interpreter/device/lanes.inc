/* What each of the interpreter's instructions does to a batch. On the CPU a batch has up to
 * MOST_CPU_LANES consecutive elements, and an operation is a vectorised loop. On a GPU each thread
 * has GPU_LANES elements, a warp's width apart. */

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
typedef struct GF_ALIGNED(16) {
  u32 low[GPU_LANES], high[GPU_LANES];
} Register;
typedef Register *Lanes;
#define LANE_BITS(lanes) (i64)((u64)(lanes)->high[lane] << 32 | (lanes)->low[lane])
#define LANE_i64(lanes) LANE_BITS(lanes)
#define LANE_f64(lanes) float_of(LANE_BITS(lanes))
#define LANE_f32(lanes) gf_from_bits_f32((lanes)->low[lane])
#define LANE(Type, lanes) LANE_##Type(lanes)
GF_INLINE void set_i64(Lanes lanes, i32 lane, i64 x) {
  lanes->low[lane] = (u32)x, lanes->high[lane] = (u32)((u64)x >> 32);
}
GF_INLINE void set_f64(Lanes lanes, i32 lane, f64 x) {
  set_i64(lanes, lane, bits_of(x));
}
GF_INLINE void set_f32(Lanes lanes, i32 lane, f32 x) {
  lanes->low[lane] = gf_bits(x);
}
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
  case IR_SECH_SQUARED:
    return (f32)(1 / apply_function(IR_COSH, a, 0) / apply_function(IR_COSH, a, 0));
  default: return (f32)apply_function(op, a, b);
  }
}

/* A place's words are its offset, and then a stride, a split and a jump for each axis: see
 * array/access.h. This also says how many of the next positions are a stride apart. */
GF_OUTLINE i64 offset_at(GF_GLOBAL const i64 *extents, i32 rank, GF_GLOBAL const i64 *place,
                         i64 position, i64 *run) {
  i64 offset = place[0];
  for (i32 axis = rank - 1; axis >= 0; axis--) {
    GF_GLOBAL const i64 *along = place + 1 + 3 * axis;
    const i64 outer = axis == 0                          ? 0
                      : (position | extents[axis]) >> 32 ? position / extents[axis]
                                                         : (u32)position / (u32)extents[axis];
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
    if (LANE_SPACING > 1 || run <= 0)
      offset = offset_at(batch->constants, batch->rank, place, POSITION, &run);
    SET_LANE(i64, r, offset);
    offset += stride, run--;
  }
}

#define ELEMENT(Type, at) ((GF_GLOBAL Type *)memory)[at]
#define FLAT (start + POSITION)

GF_INLINE void access_memory(const Batch *batch, const LaneCode *code, Lanes r, Lanes x, Lanes y,
                             Lanes z) {
  GF_GLOBAL u8 *const memory = batch->buffers[code->number];
  const i32 dtype = code->detail, op = code->op;
  const bool is_wide = dtype == DTYPE_F64 || dtype == DTYPE_I64,
             is_flat = op == LANE_LOAD_FLAT || op == LANE_STORE_FLAT;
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
    EACH_LANE if (IS_ACTIVE) SET_LANE(
        i64, r,
        update_element(code->place, memory, dtype, LANE(i64, x), LANE(i64, y), LANE(i64, z)));
  } else if (op <= LANE_LOAD) {
    EACH_LANE {
      const i64 at = is_flat ? FLAT : LANE(i64, x);
      if (dtype == DTYPE_F32)
        SET_LANE(f32, r, IS_ACTIVE ? ELEMENT(f32, at) : 0);
      else
        SET_LANE(i64, r,
                 !IS_ACTIVE ? 0
                 : is_wide  ? ELEMENT(i64, at)
                            : load_element(memory, dtype, at));
    }
  } else {
    EACH_LANE {
      const i64 at = is_flat ? FLAT : LANE(i64, x);
      if (IS_ACTIVE && dtype == DTYPE_F32)
        ELEMENT(f32, at) = LANE(f32, y);
      else if (IS_ACTIVE)
        store_element(memory, dtype, at, LANE(i64, y));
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
    if (code->op == LANE_STORE_LOCAL)
      *entry = is_narrow ? LANE(u32, y) : y[lane];
    else if (is_narrow)
      LANE(u32, r) = (u32)*entry;
    else
      r[lane] = *entry;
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

GF_INLINE void compute(const Batch *batch, const LaneCode *code, Lanes r, Lanes x, Lanes y, Lanes z,
                       bool has_vectors) {
  switch (code->op) {
    LANE_OPERATIONS(LANE_CASE)
  case LANE_FUNCTION_f32:
  case LANE_FUNCTION_f64:
#ifdef GF_NATIVE
    if (has_vectors && apply_to_vectors(code, r, x, y, batch->count)) break;
#endif
    if (code->op == LANE_FUNCTION_f32)
      EACH_LANE SET_LANE(f32, r,
                         IS_ACTIVE ? apply_to_f32(code->detail, LANE(f32, x), LANE(f32, y)) : 0);
    else
      EACH_LANE SET_LANE(f64, r,
                         IS_ACTIVE ? apply_function(code->detail, LANE(f64, x), LANE(f64, y)) : 0);
    break;
  case LANE_SCALAR:
    EACH_LANE SET_LANE(i64, r,
                       IS_ACTIVE ? apply_to_scalars(code->detail, code->number, LANE(i64, x),
                                                    LANE(i64, y), LANE(i64, z))
                                 : 0);
    break;
  case LANE_OFFSET: find_offsets(batch, batch->constants + code->number, r); break;
  case LANE_REPORT: {
    u64 fault = ~(u64)0;
    EACH_LANE fault = lane < batch->count && (u64)LANE(i64, x) < fault ? (u64)LANE(i64, x) : fault;
#ifdef GF_NATIVE
    if (fault < (u64)*batch->fault) *batch->fault = (i64)fault;
#else
    gf_report((GF_GLOBAL u64 *)batch->buffers[code->number] +
                  batch->constants[-1 - code->operands[1]],
              fault);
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
  const i32 taken = is_stopped ? code->detail : code->number,
            other = is_stopped ? code->detail : code->place;
  i32 lowest = 0x7FFFFFFF, highest = 0;
  EACH_LANE {
    const i32 block = IS_ACTIVE ? (LANE(i64, x) ? taken : other) : batch->blocks[lane];
    batch->blocks[lane] = block;
    if (lane < batch->count)
      lowest = block < lowest ? block : lowest, highest = block > highest ? block : highest;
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
