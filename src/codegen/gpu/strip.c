/* Recognises the loops that can be strip-mined. */
#include "codegen/gpu/strip.h"

#include "compiler/passes/graph.h"

/* MAX_STRIP_SIZE limits a strip's instructions, and MAX_STRIP_LOOPS bounds the compile time. */
enum { MAX_STRIP_SIZE = 512, MAX_STRIP_LOOPS = 4 };
enum { LONGEST_STRIP = 16, SHORTEST_STRIP = 4, DEEPEST_SUM = 8 };

typedef struct {
  Arena *arena;
  const Program *program;
  const IrFunction *ir;
  Graph graph;
  uint32_t *defining_block; /* by value: its block plus 1, or 0 for a leaf */
  uint32_t *marks;          /* by block: the header, plus 1, of the last loop found to contain it */
  StripLoop loop;
} Finder;

static bool is_within(const Finder *finder, uint32_t block) {
  return finder->marks[block] == finder->loop.header + 1;
}

static bool is_defined_within(const Finder *finder, IrRef ref) {
  return finder->defining_block[ref] && is_within(finder, finder->defining_block[ref] - 1);
}

static bool is_uniform(const IrFunction *ir, IrRef ref) {
  return ir_at(ir, ref)->op == IR_CONST || ir_at(ir, ref)->op == IR_PARAM;
}

/* Whether `ref` is a parameter of the header that has the same initial value in all threads, and
 * rises by 1 in each iteration. */
static bool is_counter(const Finder *finder, IrRef ref) {
  const IrFunction *ir = finder->ir;
  const IrRefs *params = &ir->blocks.items[finder->loop.header].params;
  uint32_t place = 0;
  while (place < params->count && params->items[place] != ref) place++;
  if (place == params->count) return false;
  VEC_EACH (from, finder->graph.nodes[finder->loop.header].predecessors) {
    IrRef given = ir->blocks.items[*from].exit.args.items[place];
    const IrValue *next = ir_at(ir, given);
    bool is_next = next->op == IR_ADD && next->args[0] == ref && ir_is_const(ir, next->args[1]) &&
                   ir_at(ir, next->args[1])->imm.i == 1;
    if (*from == finder->loop.latch ? !is_next : !is_uniform(ir, given)) return false;
  }
  return true;
}

/* Whether `ref` is a counter plus terms that are the same in all threads. If so, the instructions
 * that compute it are added to `setup`. */
static bool follows_counter(Finder *finder, IrRef ref, int depth) {
  const IrFunction *ir = finder->ir;
  const IrValue *value = ir_at(ir, ref);
  if (!ir_is_integer(value->type) || depth == 0) return false;
  if (value->op == IR_PHI) return is_counter(finder, ref);
  IrRef moving = value->args[0], other = value->args[1];
  if (value->op == IR_ADD && is_uniform(ir, moving)) moving = other, other = value->args[0];
  bool is_step = value->op == IR_CONVERT
                     ? value->type == TYPE_I64
                     : (value->op == IR_ADD || value->op == IR_SUB) && is_uniform(ir, other);
  if (!is_step || !follows_counter(finder, moving, depth - 1)) return false;
  VEC_EACH (known, finder->loop.setup)
    if (*known == ref) return true;
  VEC_PUSH(finder->arena, finder->loop.setup, ref);
  return true;
}

/* Finds the blocks that lead to the latch without passing the header. */
static bool gather_blocks(Finder *finder) {
  StripLoop *loop = &finder->loop;
  finder->marks[loop->header] = finder->marks[loop->latch] = loop->header + 1;
  for (uint32_t block = loop->latch; block > loop->header; block--) {
    if (!is_within(finder, block)) continue;
    VEC_EACH (from, finder->graph.nodes[block].predecessors) {
      /* An inner loop or a second entry. */
      if (*from >= block || *from < loop->header) return false;
      finder->marks[*from] = loop->header + 1;
    }
  }
  for (uint32_t block = loop->header; block <= loop->latch; block++)
    if (is_within(finder, block)) VEC_PUSH(finder->arena, loop->blocks, block);
  return true;
}

static bool find_exiting_block(Finder *finder) {
  StripLoop *loop = &finder->loop;
  int exits = 0;
  VEC_EACH (block, loop->blocks) {
    const IrExit *exit = &finder->ir->blocks.items[*block].exit;
    for (int i = 0; i < ir_target_count(exit); i++) {
      if (is_within(finder, exit->targets[i])) continue;
      if (i == 0 || exits++ > 0) return false;
      loop->exiting_block = *block;
    }
  }
  if (exits == 0) return false;
  const IrValue *test =
      ir_at(finder->ir, finder->ir->blocks.items[loop->exiting_block].exit.condition);
  return (test->op == IR_LT || test->op == IR_LE || test->op == IR_ULT) &&
         !is_defined_within(finder, test->args[1]) &&
         follows_counter(finder, test->args[0], DEEPEST_SUM);
}

/* Whether the loop has an integer comparison besides its exit test. The loop has no failing exit,
 * so a load is either always in bounds, or is guarded by such a comparison, as in `ipairs`. */
static bool may_guard_loads(const Finder *finder) {
  const IrFunction *ir = finder->ir;
  IrRef test = ir->blocks.items[finder->loop.exiting_block].exit.condition;
  VEC_EACH (block, finder->loop.blocks) {
    VEC_EACH (ref, ir->blocks.items[*block].code) {
      const IrValue *value = ir_at(ir, *ref);
      if (*ref != test && ir_ops[value->op].class == CLASS_COMPARE && value->op != IR_EQ &&
          ir_is_integer(ir_at(ir, value->args[0])->type))
        return true;
    }
  }
  return false;
}

static bool find_loads(Finder *finder) {
  StripLoop *loop = &finder->loop;
  bool is_guarded = may_guard_loads(finder);
  VEC_EACH (block, loop->blocks) {
    bool is_in_range = !is_guarded || graph_dominates(&finder->graph, *block, loop->latch);
    VEC_EACH (ref, finder->ir->blocks.items[*block].code) {
      const IrValue *value = ir_at(finder->ir, *ref);
      IrClass class = ir_ops[value->op].class;
      loop->size += class == CLASS_LIBRARY && value->op != IR_SQRT ? 8 : 1;
      if (class == CLASS_WRITE || value->op == IR_RANDOM) return false;
      if (value->op == IR_ARRAY_LOAD && is_in_range &&
          dtypes[finder->program->arrays.items[value->imm.i].dtype].size >= 4 &&
          follows_counter(finder, value->args[0], DEEPEST_SUM))
        VEC_PUSH(finder->arena, loop->loads, *ref);
    }
  }
  for (loop->length = LONGEST_STRIP; loop->length * loop->size > MAX_STRIP_SIZE;) loop->length /= 2;
  return loop->loads.count > 0 && loop->length >= SHORTEST_STRIP;
}

static bool can_strip_mine(Finder *finder, uint32_t header) {
  int latches = 0;
  finder->loop = (StripLoop){.header = header};
  VEC_EACH (from, finder->graph.nodes[header].predecessors)
    if (*from >= header) finder->loop.latch = *from, latches++;
  return latches == 1 && finder->ir->blocks.items[header].params.count > 0 &&
         gather_blocks(finder) && find_exiting_block(finder) && find_loads(finder);
}

const StripLoop **strip_loops_find(Arena *arena, const Program *program) {
  IrFunction ir = program->ir;
  ir.arena = arena;
  const StripLoop **loops = ARENA_NEW(arena, const StripLoop *, ir.blocks.count);
  Finder finder = {.arena = arena,
                   .program = program,
                   .ir = &ir,
                   .graph = graph_of(&ir, 0),
                   .defining_block = ARENA_NEW(arena, uint32_t, ir.values.count),
                   .marks = ARENA_NEW(arena, uint32_t, ir.blocks.count)};
  graph_find_dominators(arena, &finder.graph);
  for (uint32_t block = 0; block < ir.blocks.count; block++) {
    VEC_EACH (ref, ir.blocks.items[block].params) finder.defining_block[*ref] = block + 1;
    VEC_EACH (ref, ir.blocks.items[block].code) finder.defining_block[*ref] = block + 1;
  }
  for (uint32_t header = 1, found = 0; header < ir.blocks.count; header++) {
    if (found == MAX_STRIP_LOOPS || !can_strip_mine(&finder, header)) continue;
    const StripLoop *loop = arena_copy(arena, &finder.loop, sizeof finder.loop);
    VEC_EACH (block, loop->blocks) loops[*block] = loop;
    found++;
  }
  return loops;
}

bool program_has_strips(Arena *arena, const Program *program) {
  if (program->arrays.count == 0) return false;
  const StripLoop **loops = strip_loops_find(arena, program);
  for (uint32_t block = 0; block < program->ir.blocks.count; block++)
    if (loops[block]) return true;
  return false;
}
