/* The interpreter's loop on the CPU, where registers are runs of memory. */

GF_INLINE i64 *register_of(const Batch *batch, i32 operand) {
  return batch->registers + (operand == NO_OPERAND ? -1 : operand) * batch->width;
}

/* Returns the instructions that it ran. The register after the last is for results that must be
 * blended. */
GF_INLINE i64 run_batch(Batch *batch, const LaneCode *start, Words w, i64 budget, i32 *fuel,
                        bool has_vectors) {
  i64 spent = 0;
  for (const LaneCode *code = start; code->op != LANE_END; spent++) {
    i64 *const x = register_of(batch, code->operands[0]), *const spare = register_of(
                                                              batch, (i32)w[LANES_REGISTERS]);
    if (code->op == LANE_BRANCH) {
      if (spent > budget) break;
      branch(batch, code, x, must_stop(code, fuel, w));
      code = start + batch->block;
      continue;
    }
    const bool blends = code->flags & KEEPS_OTHERS && !batch->is_whole;
    i64 *const r = code->result == NO_OPERAND ? spare : register_of(batch, code->result);
    compute(batch, code, blends ? spare : r, x, register_of(batch, code->operands[1]),
            register_of(batch, code->operands[2]), has_vectors);
    if (blends && code->flags & RESULT_IS_NARROW)
      EACH_LANE LANE(u32, r) =
          batch->blocks[lane] == batch->block ? LANE(u32, spare) : LANE(u32, r);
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
  Batch batch = {buffers,
                 (const i64 *)buffers[w[LANES_CODE_BUFFER]],
                 .rank = (i32)w[LANES_RANK],
                 .width = width,
                 .registers = memory + THREAD_HEADER + w[LANES_CONSTANTS] * width,
                 .fault = memory + THREAD_FAULT};
  const LaneCode *const code = (const LaneCode *)(batch.constants + w[LANES_CONSTANTS]);
  batch.locals = batch.registers + (w[LANES_REGISTERS] + 1) * width;
  memory[THREAD_SPENT] = 0, memory[THREAD_FAULT] = -1;
  for (const LaneCode *user = code; user->op != LANE_END; user++)
    for (i32 i = 0; i < 3; i++)
      for (i64 lane = 0; user->operands[i] < 0 && lane < width; lane++)
        register_of(&batch, user->operands[i])[lane] = batch.constants[-1 - user->operands[i]];
  i32 fuel = BRANCHES_FOR_A_POLL;
  for (i64 number = batches * thread / w[LANES_THREADS];
       number < batches * (thread + 1) / w[LANES_THREADS]; number++) {
    batch.first = w[LANES_FIRST] + number * width, batch.is_whole = true;
    batch.count = (i32)(w[LANES_END] - batch.first < width ? w[LANES_END] - batch.first : width);
    const i64 cost = batch.count + INSTRUCTION_OVERHEAD;
    memory[THREAD_SPENT] +=
        cost * run_batch(&batch, code, w, (w[LANES_BUDGET] - memory[THREAD_SPENT]) / cost, &fuel,
                         has_vectors);
    if (memory[THREAD_SPENT] > w[LANES_BUDGET]) return;
  }
}
