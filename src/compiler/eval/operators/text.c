/* Strings. Operations on constants call the interpreter's own functions. A string built from
 * run-time values is only a placeholder text, which is enough for an error message. */
#include "compiler/eval/operators/operator.h"

#include "compiler/eval/control/frame.h"
#include "compiler/eval/paths/path.h"

#include <string.h>

enum { LONGEST_PLACEHOLDER = 200 };

Values call_pure(Evaluator *ev, const char *name, Values args) {
  ConcreteList given = {0}, taken = {0};
  for (int i = 0; i < args.count; i++) {
    Concrete concrete;
    if (!concrete_of_constant(ev, args.items[i], &concrete) || concrete.kind > CONCRETE_STRING)
      refuse(ev, "%s with a %s that is not a constant", name, type_name_of(ev, args.items[i]));
    VEC_PUSH(ev->arena, given, concrete);
  }
  const char *message = ev->inspector->call_pure(ev->inspector, name, given, &taken);
  if (message) fail(ev, "%s", message);
  if (taken.count > MAX_VALUE_LIST) refuse(ev, "more than the limit of %d results", MAX_VALUE_LIST);
  Value *results = ARENA_NEW(ev->arena, Value, taken.count);
  for (uint32_t i = 0; i < taken.count; i++) results[i] = capture(ev, taken.items[i]);
  spend(ev, 8 + taken.count);
  return (Values){.items = results, .count = (int)taken.count};
}

Value to_text(Evaluator *ev, Value value) {
  if (value_is(value, STRINGS)) return value;
  Concrete concrete;
  value = pin_number(ev, value, pin_if_aggressive);
  if (concrete_of_constant(ev, value, &concrete) && concrete.kind < CONCRETE_STRING)
    return values_at(call_pure(ev, "tostring", values_one(ev, value)), 0);
  const char *what = value_kinds(ev, value) & STRINGS ? "text" : type_name_of(ev, value);
  return value_named(V_TEXT, value_of_text(ev, arena_format(ev->arena, "<%s>", what)).id);
}

const char *key_text(Evaluator *ev, Key key) {
  return string_text(ev, to_text(ev, key_value(ev, key)));
}

static Value join_texts(Evaluator *ev, Value a, Value b) {
  Bytes first = ev->strings.items[a.id], second = ev->strings.items[b.id];
  char *bytes = arena_allocate(ev->arena, first.length + second.length);
  memcpy(bytes, first.bytes, first.length);
  memcpy(bytes + first.length, second.bytes, second.length);
  Bytes joined = {bytes, first.length + second.length};
  spend(ev, joined.length / 32);
  if (a.kind == V_STRING && b.kind == V_STRING)
    return value_named(V_STRING, string_intern(ev, joined));
  if (joined.length > LONGEST_PLACEHOLDER) joined.length = LONGEST_PLACEHOLDER;
  return value_named(V_TEXT, string_intern(ev, joined));
}

static Value concatenate_singles(Evaluator *ev, Value a, Value b) {
  bool first_is_text = value_is(a, STRINGS | NUMBERS);
  if (first_is_text && value_is(b, STRINGS | NUMBERS))
    return join_texts(ev, to_text(ev, a), to_text(ev, b));
  Value handler = binary_metamethod(ev, a, b, "__concat");
  fail_unless(ev, value_has_kind(ev, handler, ~KIND(V_NIL)), "attempt to concatenate a %s value",
              type_name_of(ev, first_is_text ? b : a));
  return call_one(ev, value_only(ev, handler, ~KIND(V_NIL)), VALUES(ev, a, b));
}

Value concatenate(Evaluator *ev, Value a, Value b) {
  if (a.kind != V_UNION && b.kind != V_UNION) return concatenate_singles(ev, a, b);
  bool splits_first = a.kind == V_UNION;
  Cases cases = cases_of(ev, splits_first ? a : b);
  while (cases_next(ev, &cases, splits_first ? &a : &b))
    join_add_one(ev, &cases.join, concatenate(ev, a, b));
  return join_finish_one(ev, &cases.join);
}

Value to_number(Evaluator *ev, Value value) {
  if (!(value_kinds(ev, value) & ~(NUMBERS | KIND(V_NIL)))) return value;
  Value result = ABSENT;
  for (uint32_t i = 0; i < value_alternative_count(ev, value); i++) {
    Alternative one = value_alternative(ev, value, i);
    Value number = value_is(one.value, NUMBERS) ? one.value : NIL;
    if (one.value.kind == V_TEXT) number = numeral_read(ev, one.value);
    if (one.value.kind == V_STRING)
      number = values_at(call_pure(ev, "tonumber", values_one(ev, one.value)), 0);
    result = value_select(ev, one.guard, number, result);
  }
  return result;
}
