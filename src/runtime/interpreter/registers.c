/* Assigns registers by a linear scan. Without loops, a lane that waits at a later block needs only
 * values whose last use is later still. In a step with loops, a value that outlives its block has a
 * register throughout. */
#include "runtime/interpreter/assemble.h"

typedef struct {
  uint32_t first, last, mentions; /* instructions */
  bool leaves_block;
  int32_t assigned;
  uint32_t next_to_start,
      next_to_end; /* link the values, from 1, that start or end at one instruction */
} Life;

static bool is_value(int32_t operand) {
  return operand >= 0 && operand < LAST_RESULT;
}

static Life *find_lives(Arena *arena, const Assembly *assembly, uint32_t count) {
  Life *lives = ARENA_NEW(arena, Life, count);
  for (uint32_t at = 0, block_start = 0; at < assembly->code.count; at++) {
    const LaneCode *code = &assembly->code.items[at];
    for (int i = 0; i < 4; i++) {
      int32_t value = i < 3 ? code->operands[i] : code->result;
      if (!is_value(value)) continue;
      Life *life = &lives[value];
      if (life->mentions++ == 0) life->first = at;
      life->last = at;
      life->leaves_block |= life->first < block_start || (i == 3 && code->flags & KEEPS_OTHERS);
    }
    if (code->op == LANE_BRANCH) block_start = at + 1;
  }
  return lives;
}

static void span_loops(Assembly *assembly, Life *lives, uint32_t count, CodeRange loop) {
  for (Life *life = lives; life < lives + count; life++) {
    if (!life->leaves_block || life->last < loop.first || life->first > loop.last) continue;
    if (life->first > loop.first) life->first = loop.first;
    if (life->last < loop.last) life->last = loop.last;
  }
  for (LaneCode *code = assembly->code.items + loop.first; code <= assembly->code.items + loop.last;
       code++)
    if (is_value(code->result) && lives[code->result].leaves_block) code->flags |= KEEPS_OTHERS;
}

/* An instruction takes the one before's result directly. If no other needs that, it gets no
 * register. */
static void forward_results(Assembly *assembly, Life *lives) {
  for (LaneCode *code = assembly->code.items; code->op != LANE_END; code++) {
    if (!is_value(code->result) || code->flags & KEEPS_OTHERS) continue;
    Life *life = &lives[code->result];
    for (int i = 0; i < 3; i++)
      if (code[1].operands[i] == code->result) code[1].operands[i] = LAST_RESULT, life->mentions--;
    if (life->mentions == 1) life->mentions = 0, code->result = NO_OPERAND;
  }
}

void assign_registers(Arena *arena, Assembly *assembly, uint32_t count, const CodeRange *loops,
                      uint32_t loop_count, bool keeps_last_result) {
  Life *lives = find_lives(arena, assembly, count);
  for (uint32_t i = 0; i < loop_count; i++) span_loops(assembly, lives, count, loops[i]);
  if (keeps_last_result) forward_results(assembly, lives);
  uint32_t *starting = ARENA_NEW(arena, uint32_t, assembly->code.count),
           *ending = ARENA_NEW(arena, uint32_t, assembly->code.count);
  for (uint32_t value = 0; value < count; value++) {
    Life *life = &lives[value];
    if (life->mentions == 0) continue;
    life->next_to_start = starting[life->first], life->next_to_end = ending[life->last];
    starting[life->first] = ending[life->last] = value + 1;
  }
  int32_t *unused = ARENA_NEW(arena, int32_t, count);
  for (uint32_t at = 0, unused_count = 0; at < assembly->code.count; at++) {
    LaneCode *code = &assembly->code.items[at];
    /* A result never shares an operand's register, since their lanes may differ in width. */
    for (uint32_t value = starting[at]; value; value = lives[value - 1].next_to_start)
      lives[value - 1].assigned =
          unused_count > 0 ? unused[--unused_count] : (int32_t)assembly->registers++;
    for (uint32_t value = ending[at]; value; value = lives[value - 1].next_to_end)
      unused[unused_count++] = lives[value - 1].assigned;
    for (int i = 0; i < 3; i++)
      if (is_value(code->operands[i])) code->operands[i] = lives[code->operands[i]].assigned;
    if (is_value(code->result)) code->result = lives[code->result].assigned;
  }
}
