/* Values that come from the host. Each is read once, when the function first looks at it. */
#include "compiler/eval/evaluator.h"

#include "compiler/eval/builtins/builtin.h"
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
  if (!object->proto) object->proto = proto_of(ev, ev->host->dump(ev->host, object->host->handle));
  proto_analyse(ev->arena, object->proto);
  return object->proto;
}

static uint32_t new_captured(Evaluator *ev, ValueKind kind, HostValue host) {
  uint32_t id = object_new(ev, kind);
  Object *object = object_at(ev, id);
  object->is_captured = true;
  object->host = arena_copy(ev->arena, &host, sizeof host);
  object->site = host.identity;
  if (kind == V_TABLE) memory_attach(ev, id);
  return id;
}

static Value capture_object(Evaluator *ev, ValueKind kind, HostValue host) {
  uint32_t *known = slot_for(ev, &ev->objects_by_handle, host.handle);
  if (!*known) *known = new_captured(ev, kind, host);
  Value value = value_named(kind, *known);
  if (kind == V_ARRAY) value.parts[INTEGER_PART] = ir_int(ev->ir, 0);
  return value;
}

static IrRef capture_number(Evaluator *ev, IrType type, HostValue host) {
  if (host.word == NO_WORD) return ir_const(ev->ir, type, host.number);
  return word_value(ev, host.word, type, (Known){.now = host.number});
}

Value capture(Evaluator *ev, HostValue host) {
  switch (host.kind) {
  case HOST_NIL: return NIL;
  case HOST_BOOL: return value_of_bool(ev, host.number.i);
  case HOST_INTEGER: return value_integer(capture_number(ev, TYPE_I64, host));
  case HOST_FLOAT: return value_float(capture_number(ev, TYPE_F64, host));
  case HOST_STRING: return value_named(V_STRING, string_intern(ev, host.bytes));
  case HOST_TABLE: return capture_object(ev, V_TABLE, host);
  case HOST_CLOSURE: return capture_object(ev, V_CLOSURE, host);
  case HOST_WRAPPED: return capture_object(ev, V_WRAPPED, host);
  case HOST_ARRAY: return capture_object(ev, V_ARRAY, host);
  default: break;
  }
  Value builtin = host.kind == HOST_NATIVE ? builtin_named(host.bytes.bytes) : NIL;
  return builtin.kind == V_BUILTIN ? builtin : capture_object(ev, V_FOREIGN, host);
}

bool constant_to_host(Evaluator *ev, Value value, HostValue *host) {
  *host = (HostValue){.kind = HOST_NIL, .word = NO_WORD};
  if (value_is(value, KIND(V_BOOL) | KIND(V_INTEGER) | KIND(V_FLOAT))) {
    const IrValue *number = ir_at(ev->ir, value.parts[0] | value.parts[1] | value.parts[2]);
    host->kind = value.kind == V_BOOL    ? HOST_BOOL
                 : value.kind == V_FLOAT ? HOST_FLOAT
                                         : HOST_INTEGER;
    host->number = number->imm;
    return number->op == IR_CONST;
  }
  if (value.kind == V_STRING) {
    host->kind = HOST_STRING;
    host->bytes = ev->strings.items[value.id];
    return true;
  }
  enum { OBJECTS = KIND(V_TABLE) | KIND(V_CLOSURE) | KIND(V_FOREIGN) | KIND(V_WRAPPED) };
  if (!value_is(value, OBJECTS) || !object_at(ev, value.id)->is_captured)
    return value.kind == V_NIL;
  *host = *object_at(ev, value.id)->host;
  return true;
}

static uint32_t capture_variable(Evaluator *ev, uint32_t closure, int upvalue) {
  uint32_t variable = ev->host->variable(ev->host, closure, upvalue);
  uint32_t *known = slot_for(ev, &ev->objects_by_variable, variable);
  if (!*known)
    *known = new_captured(ev, V_VARIABLE, (HostValue){.handle = closure, .word = upvalue});
  return *known;
}

static Value read_hidden(Evaluator *ev, const Object *owner, int64_t hidden) {
  Host *host = ev->host;
  uint32_t handle = owner->host->handle;
  switch (owner->kind) {
  case V_VARIABLE: return capture(ev, host->upvalue(host, handle, owner->host->word));
  case V_WRAPPED: return capture(ev, host->unwrap(host, handle));
  case V_CLOSURE:
    return value_named(V_VARIABLE, capture_variable(ev, handle, (int)(hidden - HIDDEN_COUNT)));
  default:
    if (hidden == HIDDEN_HEADER) return capture(ev, host->metatable(host, handle));
    return hidden == HIDDEN_TOP || hidden == HIDDEN_BORDER ? value_of_int(ev, 0) : NIL;
  }
}

static Value read_field(Evaluator *ev, uint32_t table, Key key) {
  HostValue host_key;
  if (object_at(ev, table)->is_listed) return NIL;
  if (constant_to_host(ev, key_value(ev, key), &host_key))
    return capture(ev, ev->host->field(ev->host, object_at(ev, table)->host->handle, &host_key));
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
  HostEntries entries = {0};
  if (!ev->host->entries(ev->host, object->host->handle, MAX_TABLE_ENTRIES, &entries))
    refuse_for_good(ev, "a table with more than the limit of %d entries; make it an array",
                    MAX_TABLE_ENTRIES);
  object->is_listed = true;
  spend(ev, entries.count);
  VEC_EACH (entry, entries) {
    Key key = {0};
    key_of(ev, capture(ev, entry->key), &key);
    uint32_t cell = cell_for(ev, table, key);
    VEC_PUSH(ev->arena, object->listing, cell);
    if (cell_at(ev, cell)->initial.kind != V_ABSENT) continue;
    Value initial = capture(ev, entry->value);
    cell_at(ev, cell)->initial = initial;
  }
}

Value capture_root(Evaluator *ev, int index) {
  while (ev->roots.count <= (uint32_t)index)
    VEC_PUSH(ev->arena, ev->roots, capture(ev, ev->host->root(ev->host, (int)ev->roots.count)));
  return ev->roots.items[index];
}

Value library(Evaluator *ev, Library which) {
  if (ev->libraries[which].kind == V_ABSENT)
    ev->libraries[which] = capture(ev, ev->host->library(ev->host, which));
  return ev->libraries[which];
}

Value prelude(Evaluator *ev, const char *name) {
  return table_field(ev, library(ev, LIBRARY_PRELUDE), name);
}
