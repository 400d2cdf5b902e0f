/* Describes the block of a cooperative kernel, from its finished code. */
#include "compiler/eval/interface/interface.h"

#include "compiler/eval/arrays/array.h"

/* Takes the shared arrays out of the code's list, and numbers them after the others. */
static void separate_shared(Evaluator *ev, Compact *code, ThreadBlock *block) {
  Numbers captured = {0};
  uint32_t *numbers = ARENA_NEW(ev->arena, uint32_t, code->arrays.count);
  for (uint32_t i = 0; i < code->arrays.count; i++) {
    if (ev->arrays.items[code->arrays.items[i]].shared.length) continue;
    numbers[i] = captured.count;
    VEC_PUSH(ev->arena, captured, code->arrays.items[i]);
  }
  for (uint32_t i = 0; i < code->arrays.count; i++) {
    SharedArray shared = ev->arrays.items[code->arrays.items[i]].shared;
    if (!shared.length) continue;
    numbers[i] = captured.count + block->shared.count;
    VEC_PUSH(ev->arena, block->shared, shared);
  }
  VEC_EACH (value, code->ir.values)
    if (ir_accesses_array(value->op)) value->imm.i = numbers[value->imm.i];
  code->arrays = captured;
}

ThreadBlock finish_block(Evaluator *ev, Compact *code) {
  ThreadBlock block = {(uint32_t)block_size(ev), .first_failure = code->failures.count};
  block.may_diverge = !barriers_are_uniform(&code->ir);
  separate_shared(ev, code, &block);
  VEC_EACH (value, code->ir.values) {
    if (value->op != IR_BARRIER) continue;
    if (block.may_diverge) VEC_PUSH(ev->arena, code->failures, (uint32_t)value->imm.i);
    value->imm.i = block.barriers++;
  }
  uint64_t bytes = shared_bytes_of(&block);
  if (bytes > MAX_BLOCK_BYTES)
    arena_raise(ev->arena, "the kernel needs %llu bytes of shared memory, but a block has %d",
                (unsigned long long)bytes, MAX_BLOCK_BYTES);
  return block;
}
