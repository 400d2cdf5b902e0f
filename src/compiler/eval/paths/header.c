/* A header is the top of a loop, or the entry or exit of a subroutine. Its block parameters carry
 * the cells that vary. */
#include "compiler/eval/paths/path.h"

#include "base/hash.h"
#include "compiler/eval/tables/table.h"

enum { MOST_COLUMN_CASES = 8 };

static HeaderCell *header_cell(Evaluator *ev, Header *header, uint32_t cell) {
  uint32_t probe = 0;
  for (uint32_t found; (found = hash_index_next(&header->index, cell, &probe));)
    if (header->cells.items[found - 1].cell == cell) return &header->cells.items[found - 1];
  VEC_PUSH(ev->arena, header->cells, (HeaderCell){.cell = cell});
  hash_index_add(ev->arena, &header->index, cell, header->cells.count);
  header->grew = true;
  return &header->cells.items[header->cells.count - 1];
}

void header_vary(Evaluator *ev, Header *header, uint32_t cell) {
  Form *form = &header_cell(ev, header, cell)->form;
  form_add(ev, form, cell_get(ev, cell));
  if (form->items[0].sample.kind == V_INTEGER) form->items[0].varies = 1U << INTEGER_PART;
}

/* A form's flag is its single guard, or the value of its single bool. It is the first IR value of
 * the form.
 *
 * Correlated flags are grouped to share a parameter. Without that, the evaluator could not prove
 * that a lazily built table exists whenever the variable that records this is true. */
static bool has_flag(const Form *form) {
  return form->count == 2 ||
         (form->count == 1 && form->items[0].sample.kind == V_BOOL && form->items[0].varies);
}

static Flag flag_in(Evaluator *ev, const HeaderCell *entry, const State *state) {
  IrRef *parts = ARENA_NEW(ev->arena, IrRef, form_size(&entry->form));
  form_split(ev, &entry->form, cell_value(ev, state, entry->cell), parts);
  Flag flag = parts[0] ? flag_of(ev, parts[0]) : (Flag){0};
  flag.is_negated ^= entry->is_negated;
  return flag;
}

static uint64_t group_with(uint64_t group, Flag flag) {
  return hash_mix(group, (uint64_t)flag.root << 1 | flag.is_negated);
}

/* Returns the first cell in the same group as `place`. The caller must visit the cells in order. */
static uint32_t leader_of(Evaluator *ev, const Header *header, HashIndex *leaders, uint32_t place) {
  const HeaderCell *entry = &header->cells.items[place];
  uint32_t probe = 0;
  if (entry->grouped_cases != entry->form.count || !entry->grouped_cases) return place;
  for (uint32_t found; (found = hash_index_next(leaders, entry->group, &probe));)
    if (header->cells.items[found - 1].group == entry->group) return found - 1;
  hash_index_add(ev->arena, leaders, entry->group, place + 1);
  return place;
}

static void group_flags(Evaluator *ev, Header *header) {
  VEC_EACH (entry, header->cells) {
    if (entry->grouped_cases == entry->form.count || !has_flag(&entry->form) ||
        !object_at(ev, cell_at(ev, entry->cell)->owner)->is_captured)
      continue;
    entry->grouped_cases = entry->form.count;
    entry->is_negated = false;
    Flag before = flag_in(ev, entry, &header->state);
    entry->is_negated = before.is_negated;
    entry->group = group_with(before.root, flag_in(ev, entry, &ev->state));
  }
}

/* Splits any group whose flags differ on the current path. */
static void split_groups(Evaluator *ev, Header *header) {
  HashIndex leaders = {0};
  for (uint32_t place = 0; place < header->cells.count; place++) {
    for (uint32_t leader; (leader = leader_of(ev, header, &leaders, place)) != place;) {
      HeaderCell *entry = &header->cells.items[place];
      Flag own = flag_in(ev, entry, &ev->state),
           led = flag_in(ev, &header->cells.items[leader], &ev->state);
      if (own.root == led.root && own.is_negated == led.is_negated) break;
      entry->group = group_with(entry->group, own);
      header->grew = true;
    }
  }
}

void header_widen(Evaluator *ev, Header *header) {
  enum { NAMED = KIND(V_TABLE) | KIND(V_CLOSURE) | KIND(V_STRING) };
  VEC_EACH (entry, header->cells) {
    uint32_t known = entry->form.count;
    header->grew |= form_add(ev, &entry->form, cell_value(ev, &ev->state, entry->cell));
    for (; known < entry->form.count; known++) {
      Value sample = entry->form.items[known].sample;
      header->gained_identity |= value_is(sample, NAMED);
      /* Each step of `node = node.next` gathers a new column, so such a loop would never converge.
       */
      if (sample.kind == V_GATHERED && known >= MOST_COLUMN_CASES) avoid_columns(ev);
    }
  }
  group_flags(ev, header);
}

void header_open(Evaluator *ev, Header *header, State base) {
  uint32_t block = ev->ir->current;
  header->block = ev->ir->current = ir_new_block(ev->ir);
  header->state = base;
  header->grew = header->gained_identity = false;
  HashIndex leaders = {0};
  IrRef *flags = ARENA_NEW(ev->arena, IrRef, header->cells.count);
  VEC_EACH (entry, header->cells) {
    uint32_t size = form_size(&entry->form);
    IrType *types = ARENA_NEW(ev->arena, IrType, size);
    IrRef *phis = ARENA_NEW(ev->arena, IrRef, size);
    form_types(&entry->form, types);
    for (uint32_t i = 0; i < size; i++) phis[i] = ir_new_phi(ev->ir, header->block, types[i]);
    uint32_t place = (uint32_t)(entry - header->cells.items),
             leader = leader_of(ev, header, &leaders, place);
    flags[place] = size ? phis[0] : 0;
    if (leader != place)
      phis[0] = entry->is_negated == header->cells.items[leader].is_negated
                    ? flags[leader]
                    : ir_unary(ev->ir, IR_NOT, flags[leader]);
    state_set(ev->arena, &header->state, entry->cell, form_join(ev, &entry->form, phis));
  }
  state_fork(&header->state);
  ev->ir->current = block;
}

void header_meet(Evaluator *ev, Header *header) {
  align_objects(ev, &header->scope, &header->state);
  Ids cells = cells_that_differ(ev, &header->state, &ev->state);
  VEC_EACH (cell, cells)
    if (cell_exists(ev, &ev->state, *cell) && cell_value(ev, &ev->state, *cell).kind != V_ABSENT)
      header_cell(ev, header, *cell);
  header_widen(ev, header);
  split_groups(ev, header);
}

void header_jump(Evaluator *ev, Header *header) {
  split_groups(ev, header);
  uint32_t size = 0;
  VEC_EACH (entry, header->cells) size += form_size(&entry->form);
  IrRef *args = ARENA_NEW(ev->arena, IrRef, size), *next = args;
  VEC_EACH (entry, header->cells) {
    form_split(ev, &entry->form, cell_value(ev, &ev->state, entry->cell), next);
    next += form_size(&entry->form);
  }
  ir_jump(ev->ir, header->block, args, size);
  path_leave(ev);
}

void header_enter(Evaluator *ev, const Header *header) {
  path_resume(ev, (Path){header->state, header->block, true});
}
