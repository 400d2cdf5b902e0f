/* Describes what the function leaves behind: its results, and its writes to tables, upvalues and
 * registers. The numbers and addresses in them become the program's outputs. */
#include "programs/stage/stage.h"

#include "compiler/eval/control/frame.h"
#include "compiler/eval/operators/operator.h"

enum { MAX_MADE_DEPTH = 64, MAX_OUTPUTS = 2048 };

typedef struct {
  Evaluator *ev;
  Executable *executable;
  Ids tables;       /* the object of each made table */
  ValueList arrays; /* the value of each made array */
  int depth;
} Describer;

static uint32_t output_of(Describer *d, IrRef ref) {
  Interface *interface = d->ev->stage->interface;
  for (uint32_t i = 0; i < interface->outputs.count; i++)
    if (interface->outputs.items[i] == ref) return i;
  if (interface->outputs.count == MAX_OUTPUTS)
    refuse_for_good(d->ev, "more than the limit of %d numbers to hand back", MAX_OUTPUTS);
  VEC_PUSH(d->ev->arena, interface->outputs, ref);
  return interface->outputs.count - 1;
}

static const Maker *keep(Describer *d, Maker maker) {
  Arena *arena = &d->executable->arena;
  Bytes *bytes = &maker.constant.bytes;
  if (maker.constant.kind == CONCRETE_STRING)
    bytes->bytes = arena_copy(arena, bytes->bytes, bytes->length);
  return arena_copy(arena, &maker, sizeof maker);
}

static const Maker *choice(Describer *d, IrRef condition, const Maker *yes, const Maker *no) {
  return no ? keep(d, (Maker){MAKE_CHOICE, .output = output_of(d, condition), .yes = yes, .no = no})
            : yes;
}

/* The evaluator has a table in place of each of LuaJIT's cdata, which Lua must not be given. */
static void refuse_cdata(Evaluator *ev, Value table) {
  if (host_language(ev)->has_only_doubles && metamethod(ev, table, "__userdata").kind != V_NIL)
    decline(ev, "a cdata that is written, or used afterwards");
}

static const Maker *describe(Describer *d, Value value);

static const Maker *describe_array(Describer *d, Value value) {
  Evaluator *ev = d->ev;
  View view = view_of(ev, value);
  const IrValue *identity = ir_at(ev->ir, view.identity);
  if (identity->op == IR_CONST && identity->imm.f >= 0) {
    uint32_t handle = ev->stage->interface->inputs.items[(int)identity->imm.f];
    return keep(d, (Maker){.constant = {CONCRETE_ARRAY, .handle = handle}});
  }
  if (view.is_padded) decline(ev, "a result whose inner extents are decided at run time");
  uint32_t number = 0;
  while (number < d->arrays.count && !value_identical(d->arrays.items[number], value)) number++;
  if (number == d->arrays.count) {
    MadeArray made = {.layout = view_layout(&view),
                      .address = output_of(d, view.address),
                      .identity = output_of(d, view.identity)};
    for (int axis = 0; axis < view.space.bounds.ndim; axis++)
      made.extents[axis] = output_of(d, view.space.extents[axis]);
    VEC_PUSH(ev->arena, d->arrays, value);
    VEC_PUSH(&d->executable->arena, d->executable->arrays, made);
  }
  return keep(d, (Maker){MAKE_ARRAY, .number = number});
}

static void add_cell(Describer *d, LuaStores *stores, uint32_t id, Value value) {
  Evaluator *ev = d->ev;
  Cell cell = *cell_at(ev, id);
  if (object_at(ev, cell.owner)->kind == V_TABLE)
    refuse_cdata(ev, value_named(V_TABLE, cell.owner));
  const Object *owner = object_at(ev, cell.owner);
  LuaStore store = {STORE_FIELD, .handle = owner->is_captured ? owner->concrete->handle : 0};
  if (cell.key.kind == KEY_HIDDEN && cell.key.bits >= HIDDEN_PAIRS)
    decline(ev, "a table whose keys are tables");
  if (cell.key.kind == KEY_HIDDEN && cell.key.bits != HIDDEN_HEADER) return;
  if (cell.key.kind == KEY_HIDDEN) {
    store.kind = owner->kind == V_VARIABLE ? STORE_UPVALUE : STORE_METATABLE;
    store.number = owner->kind == V_VARIABLE ? owner->concrete->word : 0;
  } else {
    store.key = describe(d, key_value(ev, cell.key));
  }
  store.value = describe(d, value);
  VEC_PUSH(&d->executable->arena, *stores, store);
}

static void add_log(Describer *d, LuaStores *stores, const Object *table) {
  if (!table->memory.capacity) return;
  if (!table->log) decline(d->ev, "a choice among lists that are written with run-time keys");
  VEC_PUSH(&d->executable->arena, *stores,
           (LuaStore){STORE_LOGGED, table->is_captured ? table->concrete->handle : 0,
                      .number = table->log});
}

static const Maker *describe_table(Describer *d, uint32_t id) {
  Evaluator *ev = d->ev;
  uint32_t number = 0;
  while (number < d->tables.count && d->tables.items[number] != id) number++;
  spend(ev, number / 8);
  if (number < d->tables.count) return keep(d, (Maker){MAKE_TABLE, .number = number});
  if (++d->depth > MAX_MADE_DEPTH || object_at(ev, id)->is_copy)
    decline(ev, "tables that nest this deep");
  VEC_PUSH(ev->arena, d->tables, id);
  VEC_PUSH(&d->executable->arena, d->executable->tables, (LuaStores){0});
  LuaStores stores = {0};
  Ids cells = object_at(ev, id)->cells;
  VEC_EACH (cell, cells) {
    Value value = cell_get(ev, *cell);
    if (value.kind != V_NIL) add_cell(d, &stores, *cell, value);
  }
  add_log(d, &stores, object_at(ev, id));
  d->executable->tables.items[number] = stores;
  d->depth--;
  return keep(d, (Maker){MAKE_TABLE, .number = number});
}

static const Maker *describe(Describer *d, Value value) {
  Evaluator *ev = d->ev;
  const IrRef *parts = value.parts;
  const Maker *rest = NULL;
  Maker constant = {.kind = MAKE_CONSTANT};
  if (value.kind == V_TABLE) refuse_cdata(ev, value);
  if (concrete_of_constant(ev, value, &constant.constant)) return keep(d, constant);
  switch (value.kind) {
  case V_BOOL: return keep(d, (Maker){MAKE_BOOL, .output = output_of(d, parts[0])});
  case V_INTEGER:
    return keep(d, (Maker){MAKE_INTEGER, .output = output_of(d, parts[INTEGER_PART])});
  case V_FLOAT: return keep(d, (Maker){MAKE_FLOAT, .output = output_of(d, parts[FLOAT_PART])});
  case V_MIXED:
    return choice(d, parts[0], describe(d, value_integer(parts[INTEGER_PART])),
                  describe(d, value_float(parts[FLOAT_PART])));
  case V_VIEW: return describe_array(d, value);
  case V_TABLE: return describe_table(d, value.id);
  case V_PICK:
    VEC_EACH (id, ev->sets.items[value.id])
      rest = choice(d, ir_binary(ev->ir, IR_EQ, parts[INTEGER_PART], ir_int(ev->ir, *id)),
                    describe(d, value_named(V_TABLE, *id)), rest);
    return rest;
  case V_UNION:
    for (uint32_t i = 0; i < value_alternative_count(ev, value); i++) {
      Alternative one = value_alternative(ev, value, i);
      rest = choice(d, one.guard, describe(d, one.value), rest);
    }
    return rest;
  default: decline(ev, "a %s that is made here and used afterwards", type_name_of(ev, value));
  }
}

static void describe_writes(Describer *d) {
  Evaluator *ev = d->ev;
  for (uint32_t id = 1; id < ev->cells.count; id++) {
    if (!cell_at(ev, id)->write || !object_at(ev, cell_at(ev, id)->owner)->is_captured) continue;
    Value value = state_get(&ev->state, id);
    if (value.kind > V_DEAD && !value_identical(value, cell_at(ev, id)->initial))
      add_cell(d, &d->executable->stores, id, value);
  }
  for (uint32_t id = 1; id < ev->objects.count; id++)
    if (object_at(ev, id)->is_captured) add_log(d, &d->executable->stores, object_at(ev, id));
}

void return_effects(Evaluator *ev, Values results, Values registers_before) {
  Executable *executable = ev->stage->executable;
  Describer d = {.ev = ev, .executable = executable};
  executable->results.count = executable->stores.count = 0;
  executable->arrays.count = executable->tables.count = 0;
  for (int i = 0; i < results.count; i++)
    VEC_PUSH(&executable->arena, executable->results, describe(&d, results.items[i]));
  executable->result_count =
      output_of(&d, results.actual ? results.actual : ir_int(ev->ir, results.count));
  executable->draws = output_of(&d, cell_get(ev, ev->draw_cell).parts[INTEGER_PART]);
  for (int i = 0; i < registers_before.count; i++) {
    Value value = state_get(&ev->state, stack_cell(ev, (uint32_t)i));
    int held = host_register(ev, i);
    if (held != NOWHERE && value.kind > V_DEAD &&
        !value_identical(value, registers_before.items[i]))
      VEC_PUSH(&executable->arena, executable->stores,
               (LuaStore){STORE_REGISTER, .number = held, .value = describe(&d, value)});
  }
  describe_writes(&d);
  const IrRefs *outputs = &ev->stage->interface->outputs;
  ir_return(ev->ir, outputs->items, outputs->count);
}
