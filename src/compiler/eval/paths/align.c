/* Aligns the objects of two paths before they merge. If each path made a vector, the merged state
 * should hold one vector rather than a union of two. Lua cannot observe object ids, so one side's
 * objects are renamed to match those in the same places on the other side. Objects that cannot be
 * paired stay a union. */
#include "compiler/eval/paths/path.h"

#include "compiler/eval/control/frame.h"
#include "compiler/eval/tables/table.h"
#include "compiler/passes/passes.h"

enum { LOCAL_OBJECTS = KIND(V_TABLE) | KIND(V_CLOSURE) | KIND(V_VARIABLE) };

typedef struct {
  Value model, value;
} Place;

typedef struct {
  Evaluator *ev;
  const Scope *scope;
  const State *model;
  Ids roots, existing, living;
  Ids union_cells;
  Ids paired, unmatched;
  VEC(Place) undecided;
} Alignment;

bool is_young(const Evaluator *ev, const Scope *scope, uint32_t object) {
  return object >= scope->first_object && !object_at(ev, object)->is_captured;
}

/* Returns the object in alternative `index` of the value if it is young, or else 0. */
static uint32_t young_at(Evaluator *ev, const Scope *scope, Value value, uint32_t index) {
  if (value.kind == V_UNION) value = value_alternative(ev, value, index).value;
  return value_is(value, LOCAL_OBJECTS) && is_young(ev, scope, value.id) ? value.id : 0;
}

bool refers_to_young(Evaluator *ev, const Scope *scope, Value value) {
  for (uint32_t i = 0; i < value_alternative_count(ev, value); i++)
    if (young_at(ev, scope, value, i)) return true;
  return false;
}

static void find_roots(Alignment *a) {
  Evaluator *ev = a->ev;
  Ids changed = {0};
  state_differences(ev->arena, &a->scope->base, &ev->state, &changed);
  spend(ev, changed.count / 8);
  a->roots.count = a->existing.count = 0;
  VEC_EACH (cell, changed) {
    uint32_t owner = cell_at(ev, *cell)->owner;
    if (!owner || !is_young(ev, a->scope, owner)) {
      if (refers_to_young(ev, a->scope, state_get(&ev->state, *cell)))
        VEC_PUSH(ev->arena, a->roots, *cell);
    } else if (*cell == object_at(ev, owner)->header && object_exists(ev, &ev->state, owner)) {
      VEC_PUSH(ev->arena, a->existing, owner);
    }
  }
}

static void reach_from(Alignment *a, uint32_t cell) {
  Evaluator *ev = a->ev;
  Value value = state_get(&ev->state, cell);
  if (value.kind == V_UNION) VEC_PUSH(ev->arena, a->union_cells, cell);
  for (uint32_t i = 0; i < value_alternative_count(ev, value); i++) {
    uint32_t id = young_at(ev, a->scope, value, i);
    if (!id) continue;
    Object *object = object_at(ev, id);
    if (object->mark != ev->mark) {
      object->mark = ev->mark;
      object->references = object->partner = 0;
      VEC_PUSH(ev->arena, a->living, id);
    }
    object->references++;
  }
}

static void find_living(Alignment *a) {
  a->ev->mark++;
  a->living.count = a->union_cells.count = 0;
  VEC_EACH (root, a->roots) reach_from(a, *root);
  for (uint32_t i = 0; i < a->living.count; i++) {
    Ids cells = object_at(a->ev, a->living.items[i])->cells;
    VEC_EACH (cell, cells) reach_from(a, *cell);
  }
}

static bool same_or_both_young(const Alignment *a, Value x, Value y) {
  return value_identical(x, y) ||
         (refers_to_young(a->ev, a->scope, x) && refers_to_young(a->ev, a->scope, y));
}

/* Pairing objects of different shapes would be correct too, but would lose what is known of
 * each. */
static bool are_alike(const Alignment *a, const State *state, uint32_t first, uint32_t second) {
  Evaluator *ev = a->ev;
  const Object *x = object_at(ev, first), *y = object_at(ev, second);
  if (x->kind != y->kind || x->proto != y->proto || x->memory.capacity != y->memory.capacity ||
      !object_exists(ev, state, first) || !object_exists(ev, &ev->state, second))
    return false;
  if (x->kind == V_TABLE)
    return same_or_both_young(a, state_get(state, x->header), state_get(&ev->state, y->header));
  for (uint32_t i = 0; x->kind == V_CLOSURE && i < x->proto->upvalues.count; i++) {
    Key key = key_hidden(HIDDEN_COUNT + i);
    Value u = state_get(state, cell_find(ev, first, key));
    Value v = state_get(&ev->state, cell_find(ev, second, key));
    if (value_identical(u, v)) continue;
    if (u.kind != V_VARIABLE || v.kind != V_VARIABLE || !same_or_both_young(a, u, v) ||
        !are_alike(a, state, u.id, v.id))
      return false;
  }
  return true;
}

/* Merges `other` into `kept`, whose fields take the values of `other` where `guard` holds. */
static void absorb(Evaluator *ev, uint32_t kept, uint32_t other, IrRef guard) {
  Ids others = object_at(ev, other)->cells;
  VEC_EACH (cell, others) cell_for(ev, kept, cell_at(ev, *cell)->key);
  Ids cells = object_at(ev, kept)->cells;
  VEC_EACH (cell, cells) {
    Value theirs = field_get(ev, other, cell_at(ev, *cell)->key);
    state_set(ev->arena, &ev->state, *cell, value_select(ev, guard, theirs, cell_get(ev, *cell)));
  }
  object_at(ev, kept)->is_copy |= object_at(ev, other)->is_copy;
}

static bool is_private_table(const Alignment *a, Value value) {
  if (value.kind != V_TABLE || !is_young(a->ev, a->scope, value.id)) return false;
  return object_at(a->ev, value.id)->references == 1 &&
         !object_at(a->ev, value.id)->memory.capacity;
}

/* Coalesces the tables that only this union refers to. Otherwise a loop that keeps the best of the
 * records that it makes would gain an alternative on every pass, and never converge. */
static bool coalesce_union(const Alignment *a, uint32_t cell) {
  Evaluator *ev = a->ev;
  Alternatives all = ev->unions.items[state_get(&ev->state, cell).id], kept = {0};
  VEC_EACH (one, all) {
    Alternative *twin = NULL;
    VEC_EACH (earlier, kept)
      if (!twin && is_private_table(a, one->value) && is_private_table(a, earlier->value) &&
          are_alike(a, &ev->state, earlier->value.id, one->value.id))
        twin = earlier;
    if (!twin) {
      VEC_PUSH(ev->arena, kept, *one);
      continue;
    }
    absorb(ev, twin->value.id, one->value.id, one->guard);
    twin->guard = ir_binary(ev->ir, IR_OR, twin->guard, one->guard);
  }
  if (kept.count < all.count) state_set(ev->arena, &ev->state, cell, value_union(ev, kept));
  return kept.count < all.count;
}

static bool coalesce_one_union(const Alignment *a) {
  VEC_EACH (cell, a->union_cells)
    if (coalesce_union(a, *cell)) return true;
  return false;
}

static bool is_claimed(const Alignment *a, uint32_t id) {
  return object_at(a->ev, id)->claimed == a->ev->mark;
}

static void pair(Alignment *a, uint32_t id, uint32_t partner) {
  object_at(a->ev, id)->partner = partner;
  object_at(a->ev, partner)->claimed = a->ev->mark;
  VEC_PUSH(a->ev->arena, a->paired, id);
}

/* Pairs the young objects in one place. With `by_name`, an object pairs only with itself, which is
 * tried first. Otherwise it pairs with any similar object. Returns whether all are paired. */
static bool pair_place(Alignment *a, Place place, bool by_name) {
  Evaluator *ev = a->ev;
  bool all_paired = true;
  for (uint32_t i = 0; i < value_alternative_count(ev, place.value); i++) {
    uint32_t id = young_at(ev, a->scope, place.value, i);
    if (!id) continue;
    const Object *object = object_at(ev, id);
    for (uint32_t j = 0; !object->partner && j < value_alternative_count(ev, place.model); j++) {
      uint32_t other = young_at(ev, a->scope, place.model, j);
      if (other && !is_claimed(a, other) &&
          (by_name ? other == id : are_alike(a, a->model, other, id)))
        pair(a, id, other);
    }
    if (!object->partner && !by_name) VEC_PUSH(ev->arena, a->unmatched, id);
    all_paired &= object->partner != 0;
  }
  return all_paired;
}

static void visit(Alignment *a, uint32_t model_cell, uint32_t cell) {
  Place place = {model_cell ? state_get(a->model, model_cell) : ABSENT,
                 state_get(&a->ev->state, cell)};
  if (!pair_place(a, place, true)) VEC_PUSH(a->ev->arena, a->undecided, place);
}

static uint32_t object_like(Evaluator *ev, uint32_t id) {
  uint32_t twin = object_new(ev, object_at(ev, id)->kind);
  const Object *model = object_at(ev, id);
  Object *object = object_at(ev, twin);
  object->proto = model->proto;
  object->site = model->site;
  object->border = model->border;
  if (model->memory.capacity) object->memory = memory_new(ev, model->memory.capacity);
  return twin;
}

static void find_partners(Alignment *a) {
  Evaluator *ev = a->ev;
  VEC_EACH (root, a->roots) visit(a, *root, *root);
  for (uint32_t paired = 0, undecided = 0, unmatched = 0;;) {
    if (paired < a->paired.count) {
      const Object *object = object_at(ev, a->paired.items[paired++]);
      VEC_EACH (cell, object->cells)
        visit(a, cell_find(ev, object->partner, cell_at(ev, *cell)->key), *cell);
    } else if (undecided < a->undecided.count) {
      pair_place(a, a->undecided.items[undecided++], false);
    } else if (unmatched < a->unmatched.count) {
      uint32_t id = a->unmatched.items[unmatched++];
      if (!object_at(ev, id)->partner) pair(a, id, is_claimed(a, id) ? object_like(ev, id) : id);
    } else {
      return;
    }
  }
}

static Value renamed(Evaluator *ev, Value value) {
  if (value.kind == V_UNION) {
    Alternatives all = ev->unions.items[value.id], changed = {0};
    bool differs = false;
    VEC_EACH (one, all) {
      VEC_PUSH(ev->arena, changed, (Alternative){one->guard, renamed(ev, one->value)});
      differs |= changed.items[changed.count - 1].value.id != one->value.id;
    }
    return differs ? value_union(ev, changed) : value;
  }
  if (value_is(value, LOCAL_OBJECTS) && object_at(ev, value.id)->mark == ev->mark)
    value.id = object_at(ev, value.id)->partner;
  return value;
}

/* Copies each object's contents to its partner, and rewrites the references in `cells`. */
static void copy_renamed(Evaluator *ev, const State *from, Ids objects, Ids cells) {
  VEC_EACH (id, objects) {
    const Object *object = object_at(ev, *id);
    Object *partner = object_at(ev, object->partner);
    partner->is_copy |= object->is_copy;
    if (partner->slots < object->slots) partner->slots = object->slots;
    if (partner->border < object->border) partner->border = object->border;
    for (uint32_t i = 0; i < object->cells.count; i++) {
      uint32_t cell = object->cells.items[i];
      Value value = state_get(from, cell);
      if (value.kind == V_ABSENT) continue;
      uint32_t target = cell_for(ev, object->partner, cell_at(ev, cell)->key);
      state_set(ev->arena, &ev->state, target, renamed(ev, value));
    }
  }
  VEC_EACH (cell, cells)
    state_set(ev->arena, &ev->state, *cell, renamed(ev, state_get(from, *cell)));
}

static Memory spare_memory(Evaluator *ev, uint32_t capacity, uint32_t *taken) {
  while (*taken < ev->spares.count && ev->spares.items[*taken].capacity != capacity) ++*taken;
  if (*taken == ev->spares.count) VEC_PUSH(ev->arena, ev->spares, memory_new(ev, capacity));
  return ev->spares.items[(*taken)++];
}

/* Copies each table's memory to its partner's. Two tables may swap places, so a copy goes through
 * spare memory if the partner's is in use. */
static void move_memories(const Alignment *a) {
  Evaluator *ev = a->ev;
  Memory *spares = ARENA_NEW(ev->arena, Memory, a->living.count);
  uint32_t taken = 0;
  for (uint32_t i = 0; i < a->living.count; i++) {
    const Object *object = object_at(ev, a->living.items[i]);
    const Object *partner = object_at(ev, object->partner);
    if (!object->memory.capacity || object == partner) continue;
    bool is_in_use = partner->mark == ev->mark;
    if (is_in_use) spares[i] = spare_memory(ev, object->memory.capacity, &taken);
    memory_copy(ev, is_in_use ? spares[i] : partner->memory, object->memory,
                memory_top(ev, a->living.items[i]));
  }
  for (uint32_t i = 0; i < a->living.count; i++) {
    const Object *partner = object_at(ev, object_at(ev, a->living.items[i])->partner);
    if (spares[i].capacity)
      memory_copy(ev, partner->memory, spares[i], memory_top(ev, a->living.items[i]));
  }
}

Ids align_objects(Evaluator *ev, const Scope *scope, const State *model) {
  Alignment a = {.ev = ev, .scope = scope, .model = model};
  find_roots(&a);
  do {
    find_living(&a);
    spend(ev, a.living.count);
  } while (coalesce_one_union(&a));
  VEC_EACH (id, a.existing)
    if (object_at(ev, *id)->mark != ev->mark) object_kill(ev, *id);
  if (!model) return a.living;
  find_partners(&a);
  move_memories(&a);
  State before = state_fork(&ev->state);
  VEC_EACH (id, a.living)
    if (object_at(ev, *id)->partner != *id) object_kill(ev, *id);
  copy_renamed(ev, &before, a.living, a.roots);
  return a.living;
}

void clone_objects(Evaluator *ev, const State *from, Ids objects, Ids cells, bool are_copies) {
  ev->mark++;
  VEC_EACH (id, objects) {
    uint32_t twin = object_like(ev, *id);
    object_at(ev, twin)->is_copy = are_copies;
    object_at(ev, *id)->mark = ev->mark;
    object_at(ev, *id)->partner = twin;
  }
  copy_renamed(ev, from, objects, cells);
}
