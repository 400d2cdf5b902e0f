/* Constructors and queries for abstract values, unions and lists of values. */
#include "compiler/eval/values/value.h"

#include "compiler/eval/evaluator.h"
#include "compiler/eval/paths/path.h"

#include <string.h>

Value value_mixed(Evaluator *ev, IrRef is_integer, IrRef integer, IrRef as_float) {
  if (is_true(ev, is_integer)) return value_integer(integer);
  if (is_false(ev, is_integer)) return value_float(as_float);
  return (Value){.kind = V_MIXED, .parts = {is_integer, integer, as_float}};
}

Value value_of_int(Evaluator *ev, int64_t number) {
  return value_integer(ir_int(ev->ir, number));
}

Value value_of_bool(Evaluator *ev, bool truth) {
  return value_bool(ir_bool(ev->ir, truth));
}

Value value_of_text(Evaluator *ev, const char *text) {
  return value_named(V_STRING, string_intern(ev, (Bytes){text, strlen(text)}));
}

Value value_union(Evaluator *ev, Alternatives alternatives) {
  uint32_t kept = 0;
  VEC_EACH (alternative, alternatives) {
    if (is_true(ev, alternative->guard)) return alternative->value;
    if (!is_false(ev, alternative->guard)) alternatives.items[kept++] = *alternative;
  }
  if (kept < 2) return kept ? alternatives.items[0].value : NIL;
  alternatives.count = kept;
  VEC_PUSH(ev->arena, ev->unions, alternatives);
  return value_named(V_UNION, ev->unions.count - 1);
}

bool value_identical(Value a, Value b) {
  return a.kind == b.kind && a.id == b.id && a.is_whole == b.is_whole &&
         a.is_integral == b.is_integral && a.is_whole_double == b.is_whole_double &&
         a.may_be_whole == b.may_be_whole && a.axis == b.axis &&
         !memcmp(a.parts, b.parts, sizeof a.parts);
}

Values values_of(Evaluator *ev, int count, const Value *items) {
  return (Values){.items = arena_copy(ev->arena, items, (size_t)count * sizeof *items),
                  .count = count};
}

Values values_one(Evaluator *ev, Value value) {
  return values_of(ev, 1, &value);
}

Values values_with(Evaluator *ev, Values values, int index, Value value) {
  int count = values.count > index ? values.count : index + 1;
  Value *items = ARENA_NEW(ev->arena, Value, count);
  for (int i = 0; i < count; i++) items[i] = i == index ? value : values_at(values, i);
  return (Values){.items = items, .count = count};
}

Values values_prepend(Evaluator *ev, Value first, Values rest) {
  Value *items = ARENA_NEW(ev->arena, Value, rest.count + 1);
  items[0] = first;
  for (int i = 0; i < rest.count; i++) items[i + 1] = rest.items[i];
  return (Values){.items = items, .count = rest.count + 1};
}

uint32_t value_alternative_count(const Evaluator *ev, Value value) {
  return value.kind == V_UNION ? ev->unions.items[value.id].count : value.kind > V_DEAD;
}

Alternative value_alternative(Evaluator *ev, Value value, uint32_t index) {
  if (value.kind == V_UNION) return ev->unions.items[value.id].items[index];
  return (Alternative){ir_bool(ev->ir, true), value};
}

Kinds value_kinds(Evaluator *ev, Value value) {
  if (value.kind != V_UNION) return KIND(value.kind);
  Kinds kinds = 0;
  VEC_EACH (alternative, ev->unions.items[value.id]) kinds |= KIND(alternative->value.kind);
  return kinds;
}

IrRef value_has_kind(Evaluator *ev, Value value, Kinds kinds) {
  if (value.kind != V_UNION) return ir_bool(ev->ir, value_is(value, kinds));
  Alternatives all = ev->unions.items[value.id];
  uint32_t matching = 0;
  VEC_EACH (alternative, all) matching += value_is(alternative->value, kinds);
  bool by_exclusion = 2 * matching > all.count;
  IrRef any = ir_bool(ev->ir, false);
  VEC_EACH (alternative, all)
    if (value_is(alternative->value, kinds) != by_exclusion)
      any = ir_binary(ev->ir, IR_OR, any, alternative->guard);
  return by_exclusion ? ir_unary(ev->ir, IR_NOT, any) : any;
}

Value value_only(Evaluator *ev, Value value, Kinds kinds) {
  if (!(value_kinds(ev, value) & ~kinds)) return value;
  if (value.kind != V_UNION) return NIL;
  Alternatives kept = {0};
  VEC_EACH (alternative, ev->unions.items[value.id])
    if (value_is(alternative->value, kinds)) VEC_PUSH(ev->arena, kept, *alternative);
  return value_union(ev, kept);
}

Value value_refine(Evaluator *ev, Value value) {
  if (!ev->state.facts) return value;
  if (value.kind == V_BOOL) return value_bool(decide(ev, value.parts[0]));
  if (value.kind == V_MIXED) {
    IrRef is_integer = decide(ev, value.parts[0]);
    if (is_integer == value.parts[0]) return value;
    return value_mixed(ev, is_integer, value.parts[INTEGER_PART], value.parts[FLOAT_PART]);
  }
  if (value.kind != V_UNION) return value;
  Alternatives refined = {0};
  bool changed = false;
  VEC_EACH (alternative, ev->unions.items[value.id]) {
    Alternative now = {decide(ev, alternative->guard), value_refine(ev, alternative->value)};
    changed |= now.guard != alternative->guard || !value_identical(now.value, alternative->value);
    VEC_PUSH(ev->arena, refined, now);
  }
  return changed ? value_union(ev, refined) : value;
}

IrRef value_truth(Evaluator *ev, Value value) {
  IrFunction *ir = ev->ir;
  if (value.kind == V_BOOL) return value.parts[0];
  IrRef falsy = value_has_kind(ev, value, KIND(V_NIL));
  if (value_kinds(ev, value) & KIND(V_BOOL)) {
    IrRef is_off = ir_unary(ir, IR_NOT, value_only(ev, value, KIND(V_BOOL)).parts[0]);
    is_off = ir_binary(ir, IR_AND, value_has_kind(ev, value, KIND(V_BOOL)), is_off);
    falsy = ir_binary(ir, IR_OR, falsy, is_off);
  }
  return ir_unary(ir, IR_NOT, falsy);
}

const char *type_name_of(Evaluator *ev, Value value) {
  if (value.kind == V_UNION) value = value_alternative(ev, value, 0).value;
  if (value_is(value, NUMBERS)) return "number";
  if (value_is(value, STRINGS)) return "string";
  if (value_is(value, TABLES)) return "table";
  if (value_is(value, FUNCTIONS)) return "function";
  if (value.kind == V_BOOL) return "boolean";
  if (value.kind <= V_NIL) return "nil";
  if (value.kind == V_VIEW) return "userdata";
  ConcreteKind kind = object_at(ev, value.id)->concrete->kind;
  if (kind == CONCRETE_CDATA) return "cdata";
  return kind == CONCRETE_NATIVE ? "function" : kind == CONCRETE_THREAD ? "thread" : "userdata";
}
