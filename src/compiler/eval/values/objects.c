/* Creates and finds strings, objects and cells, and reads and writes cells on the current path. */
#include "compiler/eval/values/objects.h"

#include "base/hash.h"
#include "compiler/eval/evaluator.h"
#include "compiler/eval/interface/interface.h"
#include "compiler/eval/tables/table.h"

#include <math.h>

void objects_init(Evaluator *ev) {
  /* Id 0 means none. */
  VEC_PUSH(ev->arena, ev->strings, (Bytes){"", 0});
  VEC_PUSH(ev->arena, ev->objects, ARENA_NEW(ev->arena, Object, 1));
  cell_new(ev, 0, key_hidden(0));
  ev->draw_cell = cell_new(ev, 0, key_hidden(0));
  ev->generator_cell = cell_new(ev, 0, key_hidden(0));
  ev->trip_cell = cell_new(ev, 0, key_hidden(0));
}

uint32_t string_intern(Evaluator *ev, Bytes bytes) {
  if (bytes.length > MAX_STRING)
    refuse(ev, "a string longer than the limit of %d bytes", MAX_STRING);
  uint64_t hash = hash_bytes(0, bytes.bytes, bytes.length);
  uint32_t probe = 0;
  for (uint32_t id; (id = hash_index_next(&ev->string_index, hash, &probe));) {
    Bytes known = ev->strings.items[id];
    if (known.length == bytes.length && !memcmp(known.bytes, bytes.bytes, bytes.length)) return id;
  }
  bytes.bytes = arena_copy(ev->arena, bytes.bytes, bytes.length);
  VEC_PUSH(ev->arena, ev->strings, bytes);
  hash_index_add(ev->arena, &ev->string_index, hash, ev->strings.count - 1);
  return ev->strings.count - 1;
}

const char *string_text(const Evaluator *ev, Value string) {
  return ev->strings.items[string.id].bytes;
}

uint32_t object_new(Evaluator *ev, ValueKind kind) {
  Object *object = ARENA_NEW(ev->arena, Object, 1);
  object->kind = kind;
  VEC_PUSH(ev->arena, ev->objects, object);
  object->header = cell_new(ev, ev->objects.count - 1, key_hidden(HIDDEN_HEADER));
  return ev->objects.count - 1;
}

bool object_exists(const Evaluator *ev, const State *state, uint32_t object) {
  return object_at(ev, object)->is_captured ||
         state_get(state, object_at(ev, object)->header).kind > V_DEAD;
}

void object_kill(Evaluator *ev, uint32_t object) {
  VEC_EACH (cell, object_at(ev, object)->cells) state_set(ev->arena, &ev->state, *cell, ABSENT);
  state_set(ev->arena, &ev->state, object_at(ev, object)->header, value_named(V_DEAD, 0));
}

Key key_integer(int64_t number) {
  return (Key){KEY_INTEGER, number};
}

Key key_hidden(uint32_t hidden) {
  return (Key){KEY_HIDDEN, hidden};
}

bool key_of(Evaluator *ev, Value constant, Key *key) {
  if (value_is(constant, KIND(V_MIXED) | KIND(V_TEXT) | KIND(V_PICK) | KIND(V_BOXED) |
                             KIND(V_GATHERED) | KIND(V_UNION) | KIND(V_VIEW)))
    return false;
  if (!value_is(constant, NUMBERS | KIND(V_BOOL))) {
    *key = (Key){KEY_VALUE, (int64_t)constant.kind << 32 | constant.id};
    return true;
  }
  IrRef ref = constant.parts[0] | constant.parts[INTEGER_PART] | constant.parts[FLOAT_PART];
  if (!ir_is_const(ev->ir, ref)) return false;
  Scalar number = ir_at(ev->ir, ref)->imm;
  if (constant.kind == V_BOOL)
    *key = (Key){KEY_VALUE, (int64_t)V_BOOL << 32 | number.i};
  else if (constant.kind == V_INTEGER)
    *key = key_integer(number.i);
  else if (number.f == floor(number.f) && number.f >= -0x1p63 && number.f < 0x1p63)
    *key = key_integer((int64_t)number.f);
  else
    *key = (Key){KEY_FLOAT, number.i};
  return true;
}

Value key_value(Evaluator *ev, Key key) {
  if (key.kind == KEY_INTEGER && host_language(ev)->has_only_doubles &&
      fabs((double)key.bits) > LARGEST_HELD_INTEGER)
    return value_float(ir_float(ev->ir, TYPE_F64, (double)key.bits));
  if (key.kind == KEY_INTEGER) return value_of_int(ev, key.bits);
  if (key.kind == KEY_FLOAT) return value_float(ir_const(ev->ir, TYPE_F64, (Scalar){key.bits}));
  Value value = value_named((ValueKind)(key.bits >> 32), (uint32_t)key.bits);
  if (value.kind == V_ARRAY) value.parts[INTEGER_PART] = ir_int(ev->ir, 0);
  return value.kind == V_BOOL ? value_of_bool(ev, value.id) : value;
}

static uint64_t hash_field(uint32_t owner, Key key) {
  return hash_mix(hash_mix((uint64_t)owner << 8 | key.kind, 0), (uint64_t)key.bits);
}

static bool is_header(Key key) {
  return key.kind == KEY_HIDDEN && key.bits == HIDDEN_HEADER;
}

uint32_t cell_new(Evaluator *ev, uint32_t owner, Key key) {
  uint32_t cell = ev->cells.count;
  VEC_PUSH(ev->arena, ev->cells, (Cell){.owner = owner, .key = key});
  if (owner) VEC_PUSH(ev->arena, object_at(ev, owner)->cells, cell);
  if (owner && !is_header(key))
    hash_index_add(ev->arena, &ev->cell_index, hash_field(owner, key), cell);
  return cell;
}

uint32_t cell_find(const Evaluator *ev, uint32_t owner, Key key) {
  if (is_header(key)) return object_at(ev, owner)->header;
  uint64_t hash = hash_field(owner, key);
  uint32_t probe = 0;
  for (uint32_t id; (id = hash_index_next(&ev->cell_index, hash, &probe));) {
    const Cell *cell = cell_at(ev, id);
    if (cell->owner == owner && key_equal(cell->key, key)) return id;
  }
  return 0;
}

uint32_t cell_for(Evaluator *ev, uint32_t owner, Key key) {
  uint32_t cell = cell_find(ev, owner, key);
  return cell ? cell : cell_new(ev, owner, key);
}

uint32_t stack_cell(Evaluator *ev, uint32_t position) {
  enum { TOGETHER = 32 }; /* consecutive ids keep a frame in few nodes of the state's tree */
  while (ev->stack_cells.count <= position || ev->stack_cells.count % TOGETHER)
    VEC_PUSH(ev->arena, ev->stack_cells, cell_new(ev, 0, key_integer(ev->stack_cells.count)));
  return ev->stack_cells.items[position];
}

void stack_clear(Evaluator *ev, uint32_t first, uint32_t end) {
  for (; first < end; first++) state_set(ev->arena, &ev->state, stack_cell(ev, first), ABSENT);
}

Value cell_value(Evaluator *ev, const State *state, uint32_t cell) {
  Value value = state_get(state, cell);
  if (value.kind > V_DEAD) return value;
  uint32_t owner = cell_at(ev, cell)->owner;
  if (object_at(ev, owner)->is_captured) return capture_initial(ev, cell);
  return owner && object_exists(ev, state, owner) ? NIL : ABSENT;
}

Value cell_get(Evaluator *ev, uint32_t cell) {
  Value value = state_get(&ev->state, cell);
  if (value.kind > V_DEAD) {
    cell_at(ev, cell)->was_read_back |= cell_at(ev, cell)->write != NULL;
  } else {
    cell_at(ev, cell)->was_read_first = true;
    value = cell_value(ev, &ev->state, cell);
  }
  return value.kind == V_ABSENT ? NIL : value_refine(ev, value);
}

void cell_set(Evaluator *ev, uint32_t id, Value value) {
  if (!ev->alive) return;
  Cell *cell = cell_at(ev, id);
  Object *owner = object_at(ev, cell->owner);
  if (owner->is_copy)
    box_or_refuse(ev, cell->owner,
                  "a change to a table that has been passed through a run-time recursion");
  if (owner->is_captured) {
    ev->relies_on_identity = true;
    owner->has_written_number_key |= cell->key.kind == KEY_INTEGER || cell->key.kind == KEY_FLOAT;
  }
  if (owner->is_captured || owner->is_operand) note_write(ev, id, value);
  state_set(ev->arena, &ev->state, id, value);
}

Value field_get(Evaluator *ev, uint32_t object, Key key) {
  Object *owner = object_at(ev, object);
  bool must_ask = owner->is_captured && (!owner->is_listed || key.kind == KEY_HIDDEN);
  uint32_t cell = must_ask ? cell_for(ev, object, key) : cell_find(ev, object, key);
  if (!cell) owner->was_measured = true;
  return cell ? cell_get(ev, cell) : NIL;
}

void field_set(Evaluator *ev, uint32_t object, Key key, Value value) {
  cell_set(ev, cell_for(ev, object, key), value);
}
