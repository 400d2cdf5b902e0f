/* The interpreter's loop on a GPU, which fetches operands into the hardware's registers. */

GF_INLINE Register fetch(const Batch *batch, const Register *registers, const Register *last,
                         i32 operand, bool is_narrow) {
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

/* Most of a formula is runs of arithmetic in one type. A loop of their own spares them most of the
 * general one's moves. */
#define DEFINE_ARITHMETIC(T) \
  GF_INLINE GF_GLOBAL const LaneCode *run_arithmetic_##T( \
      const Batch *batch, GF_GLOBAL const LaneCode *at, Register *registers, Register *r) { \
    for (const bool is_narrow = sizeof(T) == 4;; at++) { \
      const LaneCode code = *at; \
      const i32 op = code.op; \
      if (op < LANE_ADD_##T || op > LANE_FMA_##T || code.flags & KEEPS_OTHERS) return at; \
      const Register x = fetch(batch, registers, r, code.operands[0], is_narrow), \
                     y = fetch(batch, registers, r, code.operands[1], is_narrow); \
      if (op == LANE_FMA_##T) { \
        const Register z = fetch(batch, registers, r, code.operands[2], is_narrow); \
        EACH_LANE SET_LANE(T, r, FUSED(T, LANE(T, &x), LANE(T, &y), LANE(T, &z))); \
      } else if (op == LANE_MUL_##T) { \
        EACH_LANE SET_LANE(T, r, LANE(T, &x) * LANE(T, &y)); \
      } else if (op == LANE_DIV_##T) { \
        EACH_LANE SET_LANE(T, r, LANE(T, &x) / LANE(T, &y)); \
      } else { \
        EACH_LANE SET_LANE( \
            T, r, op == LANE_ADD_##T ? LANE(T, &x) + LANE(T, &y) : LANE(T, &x) - LANE(T, &y)); \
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
  batch.buffers = buffers, batch.constants = (GF_GLOBAL const i64 *)buffers[w[LANES_CODE_BUFFER]],
  batch.rank = (i32)w[LANES_RANK];
  batch.first =
      w[LANES_FIRST] + thread / LANE_SPACING * LANE_SPACING * GPU_LANES + thread % LANE_SPACING;
  for (; thread < w[LANES_THREADS] && batch.first < w[LANES_END];
       batch.first += w[LANES_THREADS] * GPU_LANES) {
    const i64 left = (w[LANES_END] - batch.first + LANE_SPACING - 1) / LANE_SPACING;
    batch.count = left < GPU_LANES ? (i32)left : GPU_LANES, batch.is_whole = true;
    run_batch(&batch, (GF_GLOBAL const LaneCode *)(batch.constants + w[LANES_CONSTANTS]), w);
  }
}
