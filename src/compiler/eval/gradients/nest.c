/* Flattens a value into a Nest and its numbers, and rebuilds a value from those. */
#include "compiler/eval/gradients/nest.h"

#include "compiler/eval/arrays/array.h"
#include "compiler/eval/interface/interface.h"
#include "compiler/eval/operators/operator.h"
#include "compiler/eval/tables/table.h"

/* The records that enclose the current part, outermost first. */
typedef struct {
  Evaluator *ev;
  Value records[MAX_RECORD_DEPTH + 1];
  uint32_t depth;
} Descent;

static Nest take_apart(Descent *descent, Value value, ValueList *numbers);

static void take_record_apart(Descent *descent, Nest *nest, ValueList *numbers) {
  Evaluator *ev = descent->ev;
  if (descent->depth > MAX_RECORD_DEPTH)
    refuse(ev, "a gradient with tables that nest deeper than the limit of %d", MAX_RECORD_DEPTH);
  descent->records[descent->depth++] = nest->value;
  nest->metatable = metatable_of(ev, nest->value);
  Keys keys = record_keys(ev, nest->value);
  VEC_EACH (key, keys) {
    Nest field = take_apart(descent, table_get_key(ev, nest->value, *key), numbers);
    field.key = *key;
    VEC_PUSH(ev->arena, nest->parts, field);
  }
  descent->depth--;
}

static Nest take_apart(Descent *descent, Value value, ValueList *numbers) {
  Evaluator *ev = descent->ev;
  value = unbox(ev, value);
  Nest nest = {.kind = NEST_OTHER, .value = value, .number = numbers->count};
  spend(ev, 8);
  if (!ev->alive) return nest;
  for (uint32_t depth = 0; depth < descent->depth; depth++)
    if (value_identical(value, descent->records[depth]))
      return (Nest){.kind = NEST_CYCLE, .number = depth};
  if (value_is(value, NUMBERS)) VEC_PUSH(ev->arena, *numbers, value);
  if (value_is(value, TABLES)) take_record_apart(descent, &nest, numbers);
  for (uint32_t i = 0; value.kind == V_UNION && i < value_alternative_count(ev, value); i++) {
    Alternative one = value_alternative(ev, value, i);
    Nest part = take_apart(descent, one.value, numbers);
    part.guard = one.guard;
    VEC_PUSH(ev->arena, nest.parts, part);
  }
  if (numbers->count > nest.number)
    nest.kind = value_is(value, NUMBERS)  ? NEST_NUMBER
                : value_is(value, TABLES) ? NEST_RECORD
                                          : NEST_UNION;
  return nest;
}

Nest nest_of(Evaluator *ev, Value value, ValueList *numbers) {
  return take_apart(&(Descent){.ev = ev}, value, numbers);
}

typedef struct {
  Descent descent;
  const Value *numbers;
  bool is_argument;
} Builder;

static Value build(Builder *builder, const Nest *nest);

static Value build_record(Builder *builder, const Nest *nest) {
  Descent *descent = &builder->descent;
  Evaluator *ev = descent->ev;
  Value record = descent->records[descent->depth++] = table_new(ev);
  object_at(ev, record.id)->holds_seeds = builder->is_argument;
  VEC_EACH (part, nest->parts) {
    Value field = build(builder, part);
    if (field.kind != V_NIL) table_set_key(ev, record.id, part->key, field);
  }
  field_set(ev, record.id, key_hidden(HIDDEN_HEADER), nest->metatable);
  descent->depth--;
  return record;
}

static Value build(Builder *builder, const Nest *nest) {
  Descent *descent = &builder->descent;
  Value value = ABSENT;
  switch (nest->kind) {
  case NEST_NUMBER: return builder->numbers[nest->number];
  case NEST_RECORD: return build_record(builder, nest);
  case NEST_CYCLE: return builder->is_argument ? descent->records[nest->number] : NIL;
  case NEST_OTHER: return builder->is_argument || descent->depth == 0 ? nest->value : NIL;
  case NEST_UNION:
    VEC_EACH (part, nest->parts)
      value = value_select(descent->ev, part->guard, build(builder, part), value);
  }
  return value;
}

Value nest_as_argument(Evaluator *ev, const Nest *nest, const Value *numbers) {
  return build(&(Builder){{.ev = ev}, numbers, true}, nest);
}

Value nest_as_derivatives(Evaluator *ev, const Nest *nest, const Value *numbers) {
  return build(&(Builder){{.ev = ev}, numbers, false}, nest);
}

bool nest_holds_complex(Evaluator *ev, const Nest *nest) {
  if (nest->kind == NEST_RECORD && is_complex(ev, nest->value)) return true;
  VEC_EACH (part, nest->parts)
    if (nest_holds_complex(ev, part)) return true;
  return false;
}
