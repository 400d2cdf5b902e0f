/* Where paths meet, the cells that differ between them become the parameters of a block. */
#include "compiler/eval/evaluator.h"

#include "compiler/simplify.h"

typedef struct {
  Path sides[2];
  IrRefs args[2];
  uint32_t block;
  IrRef came_first;
} Meeting;

static bool owner_exists(const Evaluator *ev, const State *state, uint32_t cell) {
  uint32_t owner = cell_at(ev, cell)->owner;
  return !owner || object_exists(ev, state, owner);
}

static bool needs_alignment(Evaluator *ev, const Scope *scope, const Meeting *meeting, Ids cells) {
  const State *a = &meeting->sides[0].state, *b = &meeting->sides[1].state;
  VEC_EACH (cell, cells)
    if ((refers_to_young(ev, scope, state_get(a, *cell)) ||
         refers_to_young(ev, scope, state_get(b, *cell))) &&
        owner_exists(ev, a, *cell) && owner_exists(ev, b, *cell))
      return true;
  return false;
}

static IrRef new_parameter(Evaluator *ev, Meeting *meeting, IrRef a, IrRef b) {
  IrFunction *ir = ev->ir;
  IrRef phi = ir_new_phi(ir, meeting->block, ir_at(ir, a ? a : b)->type);
  if (ir_at(ir, phi)->type == TYPE_I64)
    ir_at(ir, phi)->range = ir_range_join(ir_at(ir, a ? a : b)->range, ir_at(ir, b ? b : a)->range);
  VEC_PUSH(ev->arena, meeting->args[0], a);
  VEC_PUSH(ev->arena, meeting->args[1], b);
  return phi;
}

/* All the flags that only tell the sides apart share a parameter, so a branch on one decides all.
 */
static IrRef merge_refs(Evaluator *ev, Meeting *meeting, IrRef a, IrRef b) {
  IrFunction *ir = ev->ir;
  if (a == b) return a;
  if (!ir_is_const(ir, a) || !ir_is_const(ir, b) || ir_at(ir, a)->type != TYPE_BOOL)
    return new_parameter(ev, meeting, a, b);
  if (!meeting->came_first)
    meeting->came_first = new_parameter(ev, meeting, ir_bool(ir, true), ir_bool(ir, false));
  return is_true(ev, a) ? meeting->came_first : ir_unary(ir, IR_NOT, meeting->came_first);
}

static Value merge_cell(Evaluator *ev, Meeting *meeting, uint32_t cell) {
  Value values[2];
  Form form = {0};
  for (int side = 0; side < 2; side++) {
    ev->state.facts = meeting->sides[side].state.facts;
    values[side] = value_refine(ev, cell_value(ev, &meeting->sides[side].state, cell));
  }
  if (value_identical(values[0], values[1])) return values[0];
  form_add(ev, &form, values[0]);
  form_add(ev, &form, values[1]);
  size_t width = form_width(&form);
  IrRef *refs = ARENA_NEW(ev->arena, IrRef, 2 * width);
  for (int side = 0; side < 2; side++) {
    ev->ir->current = meeting->sides[side].block;
    form_split(ev, &form, values[side], refs + (size_t)side * width);
  }
  ev->ir->current = meeting->block;
  for (size_t i = 0; i < width; i++) refs[i] = merge_refs(ev, meeting, refs[i], refs[width + i]);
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

static Ids differences(Evaluator *ev, const State *a, const State *b) {
  Ids cells = {0};
  state_differences(ev->arena, a, b, &cells);
  spend(ev, cells.count / 8);
  return cells;
}

void merge_paths(Evaluator *ev, const Scope *scope, Path other) {
  if (!other.alive) return;
  Meeting meeting = {.sides = {path_leave(ev), other}};
  Path *sides = meeting.sides;
  Ids cells = differences(ev, &sides[0].state, &sides[1].state);
  bool aligned = needs_alignment(ev, scope, &meeting, cells);
  for (int side = 0; aligned && side < 2; side++) {
    path_resume(ev, sides[side]);
    align_objects(ev, scope, side ? &sides[0].state : NULL);
    sides[side] = path_leave(ev);
  }
  if (aligned) cells = differences(ev, &sides[0].state, &sides[1].state);
  meeting.block = ir_new_block(ev->ir);
  path_resume(ev, (Path){state_fork(&sides[0].state), meeting.block, true});
  VEC_EACH (cell, cells) {
    int owners =
        owner_exists(ev, &sides[0].state, *cell) + owner_exists(ev, &sides[1].state, *cell);
    uint32_t owner = cell_at(ev, *cell)->owner;
    /* Without alignment, nothing refers to an object that one side lacks. */
    if (owners == 2 || (owners == 1 && aligned))
      state_set(ev->arena, &ev->state, *cell, merge_cell(ev, &meeting, *cell));
    else if (*cell == object_at(ev, owner)->header)
      object_kill(ev, owner);
  }
  ev->state.facts = common_facts(sides[0].state.facts, sides[1].state.facts);
  for (int side = 0; side < 2; side++) {
    ev->ir->current = sides[side].block;
    ir_jump(ev->ir, meeting.block, meeting.args[side].items, meeting.args[side].count);
  }
  ev->ir->current = meeting.block;
}

static HeaderCell *header_cell(Evaluator *ev, Header *header, uint32_t cell) {
  uint64_t hash = cell * 0x9E3779B97F4A7C15U;
  uint32_t probe = 0;
  for (uint32_t found; (found = index_next(&header->index, hash, &probe));)
    if (header->cells.items[found - 1].cell == cell) return &header->cells.items[found - 1];
  VEC_PUSH(ev->arena, header->cells, (HeaderCell){.cell = cell});
  index_add(ev->arena, &header->index, hash, header->cells.count);
  header->grew = true;
  return &header->cells.items[header->cells.count - 1];
}

void header_vary(Evaluator *ev, Header *header, uint32_t cell) {
  Form *form = &header_cell(ev, header, cell)->form;
  form_add(ev, form, cell_get(ev, cell));
  if (form->items[0].sample.kind == V_INTEGER) form->items[0].varies = 1U << INTEGER_PART;
}

void header_widen(Evaluator *ev, Header *header) {
  enum { NAMED = KIND(V_TABLE) | KIND(V_CLOSURE) | KIND(V_STRING) };
  VEC_EACH (entry, header->cells) {
    uint32_t known = entry->form.count;
    header->grew |= form_add(ev, &entry->form, cell_value(ev, &ev->state, entry->cell));
    for (; known < entry->form.count; known++)
      header->gained_identity |= value_is(entry->form.items[known].sample, NAMED);
  }
}

void header_open(Evaluator *ev, Header *header, State base) {
  uint32_t block = ev->ir->current;
  header->block = ev->ir->current = ir_new_block(ev->ir);
  header->state = base;
  header->grew = header->gained_identity = false;
  VEC_EACH (entry, header->cells) {
    uint32_t width = form_width(&entry->form);
    IrType *types = ARENA_NEW(ev->arena, IrType, width);
    IrRef *phis = ARENA_NEW(ev->arena, IrRef, width);
    form_types(ev, &entry->form, types);
    for (uint32_t i = 0; i < width; i++) phis[i] = ir_new_phi(ev->ir, header->block, types[i]);
    state_set(ev->arena, &header->state, entry->cell, form_join(ev, &entry->form, phis));
  }
  state_fork(&header->state);
  ev->ir->current = block;
}

void header_meet(Evaluator *ev, Header *header) {
  align_objects(ev, &header->scope, &header->state);
  Ids cells = differences(ev, &header->state, &ev->state);
  VEC_EACH (cell, cells)
    if (owner_exists(ev, &ev->state, *cell) && cell_value(ev, &ev->state, *cell).kind != V_ABSENT)
      header_cell(ev, header, *cell);
  header_widen(ev, header);
}

void header_jump(Evaluator *ev, Header *header) {
  uint32_t width = 0;
  VEC_EACH (entry, header->cells) width += form_width(&entry->form);
  IrRef *args = ARENA_NEW(ev->arena, IrRef, width), *next = args;
  VEC_EACH (entry, header->cells) {
    form_split(ev, &entry->form, cell_value(ev, &ev->state, entry->cell), next);
    next += form_width(&entry->form);
  }
  ir_jump(ev->ir, header->block, args, width);
  path_leave(ev);
}

void header_enter(Evaluator *ev, const Header *header) {
  path_resume(ev, (Path){header->state, header->block, true});
}
