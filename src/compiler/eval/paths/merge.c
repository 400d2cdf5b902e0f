/* Merges two paths. The cells that differ between them become the parameters of a new block. */
#include "compiler/eval/paths/path.h"

#include "compiler/eval/control/frame.h"
#include "compiler/passes/passes.h"

/* A block parameter for a condition. Conditions that equal it on both sides, or its negation, reuse
 * it. */
typedef struct {
  Flag sides[2];
  IrRef parameter;
} SharedFlag;

typedef struct {
  Path sides[2];
  IrRefs args[2];
  uint32_t block;
  VEC(SharedFlag) flags;
  HashIndex index;
} Merge;

bool cell_exists(const Evaluator *ev, const State *state, uint32_t cell) {
  uint32_t owner = cell_at(ev, cell)->owner;
  return !owner || object_exists(ev, state, owner);
}

static bool needs_alignment(Evaluator *ev, const Scope *scope, const Merge *merge, Ids cells) {
  const State *a = &merge->sides[0].state, *b = &merge->sides[1].state;
  VEC_EACH (cell, cells)
    if ((refers_to_young(ev, scope, state_get(a, *cell)) ||
         refers_to_young(ev, scope, state_get(b, *cell))) &&
        cell_exists(ev, a, *cell) && cell_exists(ev, b, *cell))
      return true;
  return false;
}

static IrRef new_parameter(Evaluator *ev, Merge *merge, IrRef a, IrRef b) {
  IrFunction *ir = ev->ir;
  IrRef phi = ir_new_phi(ir, merge->block, ir_at(ir, a ? a : b)->type);
  if (ir_at(ir, phi)->type == TYPE_I64)
    ir_at(ir, phi)->range = ir_range_join(ir_at(ir, a ? a : b)->range, ir_at(ir, b ? b : a)->range);
  VEC_PUSH(ev->arena, merge->args[0], a);
  VEC_PUSH(ev->arena, merge->args[1], b);
  return phi;
}

/* Correlated conditions share a parameter, so that a later branch on one decides them all. */
static IrRef merge_flags(Evaluator *ev, Merge *merge, IrRef a, IrRef b) {
  SharedFlag wanted = {.sides = {flag_of(ev, a), flag_of(ev, b)}};
  const Flag *sides = wanted.sides;
  bool are_opposite = sides[0].is_negated != sides[1].is_negated;
  uint64_t hash = (uint64_t)sides[0].root << 32 | sides[1].root;
  uint32_t probe = 0;
  for (uint32_t found; (found = hash_index_next(&merge->index, hash, &probe));) {
    SharedFlag known = merge->flags.items[found - 1];
    if (known.sides[0].root != sides[0].root || known.sides[1].root != sides[1].root ||
        (known.sides[0].is_negated != known.sides[1].is_negated) != are_opposite)
      continue;
    bool is_same = known.sides[0].is_negated == sides[0].is_negated;
    return is_same ? known.parameter : ir_unary(ev->ir, IR_NOT, known.parameter);
  }
  wanted.parameter = new_parameter(ev, merge, a, b);
  VEC_PUSH(ev->arena, merge->flags, wanted);
  hash_index_add(ev->arena, &merge->index, hash, merge->flags.count);
  return wanted.parameter;
}

static IrRef merge_refs(Evaluator *ev, Merge *merge, IrRef a, IrRef b) {
  if (a == b) return a;
  bool are_flags = a && b && ir_at(ev->ir, a)->type == TYPE_BOOL;
  return are_flags ? merge_flags(ev, merge, a, b) : new_parameter(ev, merge, a, b);
}

static Value merge_cell(Evaluator *ev, Merge *merge, uint32_t cell) {
  Value values[2];
  Form form = {0};
  for (int side = 0; side < 2; side++) {
    ev->state.facts = merge->sides[side].state.facts;
    values[side] = value_refine(ev, cell_value(ev, &merge->sides[side].state, cell));
  }
  if (value_identical(values[0], values[1])) return values[0];
  form_add(ev, &form, values[0]);
  form_add(ev, &form, values[1]);
  size_t size = form_size(&form);
  IrRef *refs = ARENA_NEW(ev->arena, IrRef, 2 * size);
  for (int side = 0; side < 2; side++) {
    ev->ir->current = merge->sides[side].block;
    form_split(ev, &form, values[side], refs + (size_t)side * size);
  }
  ev->ir->current = merge->block;
  for (size_t i = 0; i < size; i++) refs[i] = merge_refs(ev, merge, refs[i], refs[size + i]);
  return form_join(ev, &form, refs);
}

static const Fact *common_facts(const Fact *a, const Fact *b) {
  while (a && b && a != b) {
    if (a->depth > b->depth)
      a = a->earlier;
    else
      b = b->earlier;
  }
  return a == b ? a : NULL;
}

Ids cells_that_differ(Evaluator *ev, const State *a, const State *b) {
  Ids cells = {0};
  state_differences(ev->arena, a, b, &cells);
  spend(ev, cells.count / 8);
  return cells;
}

void merge_paths(Evaluator *ev, const Scope *scope, Path other) {
  if (!other.alive) return;
  Merge merge = {.sides = {path_leave(ev), other}};
  Path *sides = merge.sides;
  Ids cells = cells_that_differ(ev, &sides[0].state, &sides[1].state);
  bool aligned = needs_alignment(ev, scope, &merge, cells);
  for (int side = 0; aligned && side < 2; side++) {
    path_resume(ev, sides[side]);
    align_objects(ev, scope, side ? &sides[0].state : NULL);
    sides[side] = path_leave(ev);
  }
  if (aligned) cells = cells_that_differ(ev, &sides[0].state, &sides[1].state);
  merge.block = ir_new_block(ev->ir);
  path_resume(ev, (Path){state_fork(&sides[0].state), merge.block, true});
  VEC_EACH (cell, cells) {
    int owners = cell_exists(ev, &sides[0].state, *cell) + cell_exists(ev, &sides[1].state, *cell);
    uint32_t owner = cell_at(ev, *cell)->owner;
    /* Without alignment, nothing refers to an object that one side lacks. */
    if (owners == 2 || (owners == 1 && aligned))
      state_set(ev->arena, &ev->state, *cell, merge_cell(ev, &merge, *cell));
    else if (*cell == object_at(ev, owner)->header)
      object_kill(ev, owner);
  }
  ev->state.facts = common_facts(sides[0].state.facts, sides[1].state.facts);
  for (int side = 0; side < 2; side++) {
    ev->ir->current = sides[side].block;
    ir_jump(ev->ir, merge.block, merge.args[side].items, merge.args[side].count);
  }
  ev->ir->current = merge.block;
}
