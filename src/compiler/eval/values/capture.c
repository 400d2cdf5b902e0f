/* Turns concrete Lua values into abstract ones. Each is read once, when the function first uses
 * it. */
#include "compiler/eval/evaluator.h"

#include "compiler/eval/builtins/builtin.h"
#include "compiler/eval/stager.h"
#include "compiler/eval/tables/table.h"

#include <string.h>

static uint32_t *slot_for(Evaluator *ev, Ids *ids, uint32_t index) {
  while (ids->count <= index) VEC_PUSH(ev->arena, *ids, 0);
  return &ids->items[index];
}

static Proto *proto_of(Evaluator *ev, Bytes dump) {
  for (uint32_t i = 0; i < ev->dumps.count; i++)
    if (ev->dumps.items[i].bytes == dump.bytes) return ev->protos.items[i];
  VEC_PUSH(ev->arena, ev->protos, proto_read(ev->arena, dump));
  VEC_PUSH(ev->arena, ev->dumps, dump);
  return ev->protos.items[ev->protos.count - 1];
}

Proto *closure_proto(Evaluator *ev, uint32_t closure) {
  Object *object = object_at(ev, closure);
  Inspector *inspector = ev->inspector;
  if (!object->proto)
    object->proto = inspector->proto
                        ? inspector->proto(inspector, object->concrete->handle)
                        : proto_of(ev, inspector->dump(inspector, object->concrete->handle));
  proto_analyse(ev->arena, object->proto);
  return object->proto;
}

static uint32_t new_captured(Evaluator *ev, ValueKind kind, Concrete concrete) {
  uint32_t id = object_new(ev, kind);
  Object *object = object_at(ev, id);
  object->is_captured = true;
  object->concrete = arena_copy(ev->arena, &concrete, sizeof concrete);
  object->site = concrete.identity;
  if (kind == V_TABLE) memory_attach(ev, id);
  return id;
}

static Value capture_object(Evaluator *ev, ValueKind kind, Concrete concrete) {
  uint32_t *known = slot_for(ev, &ev->objects_by_handle, concrete.handle);
  if (!*known) *known = new_captured(ev, kind, concrete);
  Value value = value_named(kind, *known);
  if (kind == V_ARRAY) value.parts[INTEGER_PART] = ir_int(ev->ir, 0);
  return value;
}

static IrRef capture_number(Evaluator *ev, IrType type, Concrete concrete) {
  if (concrete.word == NO_WORD) return ir_const(ev->ir, type, concrete.number);
  IrRef word = word_value(ev, concrete.word, type, (Known){concrete.number, concrete.must_vary});
  /* A cooperative kernel's captured integers are mostly the sizes of its tiles. */
  bool is_fixed = ev->request->block.ndim > 0 && ev->frame && type == TYPE_I64 &&
                  !concrete.must_vary &&
                  assume_within(ev, word, (IrRange){concrete.number.i, concrete.number.i});
  return is_fixed ? ir_const(ev->ir, type, concrete.number) : word;
}

/* The parameter is not uniform, so the program itself does all the arithmetic that a derivative
 * has to pass through. */
static IrRef capture_tracked(Evaluator *ev, Concrete concrete) {
  IrRef param = capture_number(ev, TYPE_F64, concrete);
  ir_at(ev->ir, param)->uniform = false;
  return param;
}

static Value capture_float(Evaluator *ev, Concrete concrete) {
  Value number = value_float(capture_number(ev, TYPE_F64, concrete));
  number.may_be_whole = concrete.word != NO_WORD && host_language(ev)->has_only_doubles;
  return number;
}

Value capture(Evaluator *ev, Concrete concrete) {
  switch (concrete.kind) {
  case CONCRETE_NIL: return NIL;
  case CONCRETE_BOOL: return value_of_bool(ev, concrete.number.i);
  case CONCRETE_INTEGER: return value_integer(capture_number(ev, TYPE_I64, concrete));
  case CONCRETE_FLOAT: return capture_float(ev, concrete);
  case CONCRETE_TRACKED: return value_float(capture_tracked(ev, concrete));
  case CONCRETE_STRING: return value_named(V_STRING, string_intern(ev, concrete.bytes));
  case CONCRETE_TABLE: return capture_object(ev, V_TABLE, concrete);
  case CONCRETE_CLOSURE: return capture_object(ev, V_CLOSURE, concrete);
  case CONCRETE_WRAPPED: return capture_object(ev, V_WRAPPED, concrete);
  case CONCRETE_STRINGS: refuse_for_good(ev, "a column of strings");
  case CONCRETE_ARRAY:
    return ev->stager ? ev->stager->capture(ev, &concrete) : capture_object(ev, V_ARRAY, concrete);
  default: break;
  }
  Value builtin = concrete.kind == CONCRETE_NATIVE ? builtin_named(concrete.bytes.bytes) : NIL;
  return builtin.kind == V_BUILTIN ? builtin : capture_object(ev, V_FOREIGN, concrete);
}

bool concrete_of_constant(Evaluator *ev, Value value, Concrete *concrete) {
  *concrete = (Concrete){.kind = CONCRETE_NIL, .word = NO_WORD};
  if (value_is(value, KIND(V_BOOL) | KIND(V_INTEGER) | KIND(V_FLOAT))) {
    const IrValue *number = ir_at(ev->ir, value.parts[0] | value.parts[1] | value.parts[2]);
    concrete->kind = value.kind == V_BOOL    ? CONCRETE_BOOL
                     : value.kind == V_FLOAT ? CONCRETE_FLOAT
                                             : CONCRETE_INTEGER;
    concrete->number = number->imm;
    return number->op == IR_CONST;
  }
  if (value.kind == V_STRING) {
    concrete->kind = CONCRETE_STRING;
    concrete->bytes = ev->strings.items[value.id];
    return true;
  }
  enum { OBJECTS = KIND(V_TABLE) | KIND(V_CLOSURE) | KIND(V_FOREIGN) | KIND(V_WRAPPED) };
  if (!value_is(value, OBJECTS) || !object_at(ev, value.id)->is_captured)
    return value.kind == V_NIL;
  *concrete = *object_at(ev, value.id)->concrete;
  return true;
}

static uint32_t capture_variable(Evaluator *ev, uint32_t closure, int upvalue) {
  uint32_t variable = ev->inspector->variable(ev->inspector, closure, upvalue);
  uint32_t *known = slot_for(ev, &ev->objects_by_variable, variable);
  if (*known) return *known;
  *known = new_captured(ev, V_VARIABLE, (Concrete){.handle = closure, .word = upvalue});
  if (!ev->request->loop) return *known;
  Concrete number = {CONCRETE_INTEGER, .number.i = upvalue};
  int64_t held =
      ev->inspector->property(ev->inspector, PROPERTY_REGISTER, closure, &number).number.i;
  for (int i = (int)held; held >= 0 && i < MAX_REGISTERS; i++)
    if (host_register(ev, i) == held) object_at(ev, *known)->holder = stack_cell(ev, (uint32_t)i);
  return *known;
}

static Value read_hidden(Evaluator *ev, const Object *owner, int64_t hidden) {
  Inspector *inspector = ev->inspector;
  uint32_t handle = owner->concrete->handle;
  switch (owner->kind) {
  case V_VARIABLE: return capture(ev, inspector->upvalue(inspector, handle, owner->concrete->word));
  case V_WRAPPED: return capture(ev, inspector->unwrap(inspector, handle));
  case V_CLOSURE:
    return value_named(V_VARIABLE, capture_variable(ev, handle, (int)(hidden - HIDDEN_COUNT)));
  default:
    if (hidden == HIDDEN_HEADER) return capture(ev, inspector->metatable(inspector, handle));
    return hidden == HIDDEN_TOP || hidden == HIDDEN_BORDER ? value_of_int(ev, 0) : NIL;
  }
}

static Value read_field(Evaluator *ev, uint32_t table, Key key) {
  Concrete concrete_key;
  if (object_at(ev, table)->is_listed) return NIL;
  if (concrete_of_constant(ev, key_value(ev, key), &concrete_key))
    return capture(ev, ev->inspector->field(ev->inspector, object_at(ev, table)->concrete->handle,
                                            &concrete_key));
  capture_entries(ev, table);
  Value found = cell_at(ev, cell_for(ev, table, key))->initial;
  return found.kind == V_ABSENT ? NIL : found;
}

Value capture_initial(Evaluator *ev, uint32_t id) {
  Cell cell = *cell_at(ev, id);
  const Object *owner = object_at(ev, cell.owner);
  if (cell.initial.kind == V_ABSENT)
    cell.initial = cell.key.kind == KEY_HIDDEN ? read_hidden(ev, owner, cell.key.bits)
                                               : read_field(ev, cell.owner, cell.key);
  cell_at(ev, id)->initial = cell.initial;
  cell_at(ev, id)->was_observed = cell.key.kind != KEY_HIDDEN || cell.key.bits == HIDDEN_HEADER;
  return cell.initial;
}

void capture_entries(Evaluator *ev, uint32_t table) {
  Object *object = object_at(ev, table);
  if (!object->is_captured || object->is_listed) return;
  ConcreteEntries entries = {0};
  if (!ev->inspector->entries(ev->inspector, object->concrete->handle, MAX_TABLE_ENTRIES, &entries))
    refuse_for_good(ev, "a table with more than the limit of %d entries; make it an array",
                    MAX_TABLE_ENTRIES);
  object->is_listed = true;
  spend(ev, entries.count);
  VEC_EACH (entry, entries) {
    Key key = {0};
    if (!key_of(ev, capture(ev, entry->key), &key)) refuse_for_good(ev, "a key that is an array");
    uint32_t cell = cell_for(ev, table, key);
    VEC_PUSH(ev->arena, object->listing, cell);
    if (cell_at(ev, cell)->initial.kind != V_ABSENT) continue;
    Value initial = capture(ev, entry->value);
    cell_at(ev, cell)->initial = initial;
  }
}

Value capture_root(Evaluator *ev, int index) {
  while (ev->roots.count <= (uint32_t)index)
    VEC_PUSH(ev->arena, ev->roots,
             capture(ev, ev->inspector->root(ev->inspector, (int)ev->roots.count)));
  return ev->roots.items[index];
}

Value library(Evaluator *ev, Library which) {
  if (ev->libraries[which].kind == V_ABSENT)
    ev->libraries[which] = capture(ev, ev->inspector->library(ev->inspector, which));
  return ev->libraries[which];
}

Value prelude(Evaluator *ev, const char *name) {
  return table_field(ev, library(ev, LIBRARY_PRELUDE), name);
}
