/* Forms, which let values of different kinds share one location. A flattened value is a guard for
 * each case (but one guard for two cases, and none for one), followed by each case's varying
 * parts. */
#include "compiler/eval/evaluator.h"

#include "compiler/eval/tables/table.h"

#include <string.h>

static bool is_captured_table(const Evaluator *ev, Value value) {
  return value.kind == V_PICK || (value.kind == V_TABLE && object_at(ev, value.id)->is_captured);
}

static bool belongs(const Evaluator *ev, Value sample, Value value) {
  if (sample.kind == V_PICK) return is_captured_table(ev, value);
  if (value_is(sample, NUMBERS)) return value_is(value, NUMBERS);
  return sample.kind == value.kind &&
         (value.kind == V_TEXT || (sample.id == value.id && sample.axis == value.axis));
}

static FormCase *find_case(const Evaluator *ev, const Form *form, Value value) {
  VEC_EACH (known, *form)
    if (belongs(ev, known->sample, value)) return known;
  return NULL;
}

static unsigned parts_of_kind(ValueKind kind) {
  if (kind == V_MIXED || kind == V_ARRAY) return (1U << PART_COUNT) - 1;
  if (kind == V_VIEW) return 1U << INTEGER_PART | 1U << FLOAT_PART;
  if (kind == V_INTEGER || kind == V_PICK || kind == V_BOXED || kind == V_GATHERED)
    return 1U << INTEGER_PART;
  return kind == V_FLOAT ? 1U << FLOAT_PART : kind == V_BOOL;
}

/* Returns one part of `value`, converted to the representation of a case of this kind. */
static IrRef part_as(Evaluator *ev, ValueKind kind, Value value, int part) {
  if (value.kind == V_TABLE) return ir_int(ev->ir, value.id);
  if (kind != V_MIXED || part == INTEGER_PART) return value.parts[part];
  return part == FLOAT_PART ? number_as_float(ev, value) : number_is_integer(ev, value);
}

static bool add_table(Evaluator *ev, Ids *tables, uint32_t id) {
  uint32_t low = 0, high = tables->count;
  while (low < high) {
    uint32_t middle = (low + high) / 2;
    if (tables->items[middle] == id) return false;
    if (tables->items[middle] < id)
      low = middle + 1;
    else
      high = middle;
  }
  VEC_PUSH(ev->arena, *tables, id);
  memmove(tables->items + low + 1, tables->items + low, (tables->count - 1 - low) * sizeof id);
  tables->items[low] = id;
  return true;
}

/* A part stays fixed only if it is one uniform. Any other value might not dominate the form's
 * uses. */
static void add_parts(Evaluator *ev, FormCase *known, Value value) {
  for (int part = 0; part < PART_COUNT; part++) {
    if (!((parts_of_kind(known->sample.kind) & ~(unsigned)known->varies) >> part & 1)) continue;
    bool needs_code = part == FLOAT_PART && value.kind == V_INTEGER &&
                      !ir_at(ev->ir, value.parts[INTEGER_PART])->uniform;
    IrRef ref = needs_code ? 0 : part_as(ev, known->sample.kind, value, part);
    IrRef *kept = &known->sample.parts[part];
    if (needs_code || !ir_at(ev->ir, ref)->uniform || (ref && *kept && ref != *kept))
      known->varies |= 1U << part;
    else if (ref)
      *kept = ref;
  }
}

static void mix_numbers(Evaluator *ev, FormCase *known) {
  Value before = known->sample;
  known->sample.kind = V_MIXED;
  known->sample.is_whole = known->sample.is_integral = before.kind == V_INTEGER;
  known->sample.is_whole_double = number_is_whole_double(before);
  known->sample.parts[0] = ir_bool(ev->ir, before.kind == V_INTEGER);
  if (before.kind != V_INTEGER) return;
  if (known->varies)
    known->varies |= 1U << FLOAT_PART;
  else
    known->sample.parts[FLOAT_PART] = number_as_float(ev, before);
}

/* An integer that stands for a double stays one only while its range is known. The range grows in
 * few steps, so that a loop's passes soon end. */
static bool widen_range(Evaluator *ev, FormCase *known, Value value) {
  static const int64_t WIDE = (int64_t)1 << 32;
  if (!host_language(ev)->has_only_doubles || known->sample.kind != V_INTEGER) return false;
  IrRange before = known->range, seen = ir_at(ev->ir, value.parts[INTEGER_PART])->range;
  if (seen.low < before.low) known->range.low = seen.low >= -WIDE ? -WIDE : INT64_MIN;
  known->range.high = seen.high > WIDE || before.high > WIDE ? INT64_MAX : WIDE;
  return known->varies && (known->range.low != before.low || known->range.high != before.high);
}

static bool add_alternative(Evaluator *ev, Form *form, Value value) {
  FormCase *known = find_case(ev, form, value);
  bool grew = !known;
  if (value.kind == V_VIEW && value.axis)
    refuse(ev, "an array whose shape is decided at run time, and that outlives its branch or trip");
  if (!known) {
    if (form->count == MAX_ALTERNATIVES)
      refuse(ev, "a choice among more than the limit of %d different values", MAX_ALTERNATIVES);
    VEC_EACH (other, *form)
      if (value.kind == V_BOXED && other->sample.kind == V_BOXED)
        boxed_meet(ev, other->sample, value);
    Value sample = is_captured_table(ev, value) ? value_named(V_PICK, 0) : value;
    memset(sample.parts, 0, sizeof sample.parts);
    VEC_PUSH(ev->arena, *form, (FormCase){.sample = sample});
    known = &form->items[form->count - 1];
  }
  FormCase before = *known;
  if (value_is(value, NUMBERS)) {
    if (value.kind != known->sample.kind && known->sample.kind != V_MIXED) mix_numbers(ev, known);
    known->sample.is_whole &= value.kind == V_INTEGER || value.is_whole;
    known->sample.is_integral &= number_is_integral(value);
    known->sample = number_made_from(known->sample, known->sample, value);
  }
  if (value.kind == V_TEXT && value.id != known->sample.id)
    known->sample.id = value_of_text(ev, "<text>").id;
  if (value.kind == V_PICK) {
    VEC_EACH (table, ev->sets.items[value.id]) grew |= add_table(ev, &known->tables, *table);
  } else if (known->sample.kind == V_PICK) {
    grew |= add_table(ev, &known->tables, value.id);
  }
  add_parts(ev, known, value);
  grew |= widen_range(ev, known, value);
  return grew || known->varies != before.varies || !value_identical(known->sample, before.sample);
}

bool form_add(Evaluator *ev, Form *form, Value value) {
  if (value.kind != V_UNION) return value.kind > V_DEAD && add_alternative(ev, form, value);
  bool grew = false;
  Alternatives alternatives = ev->unions.items[value.id];
  VEC_EACH (alternative, alternatives) grew |= add_alternative(ev, form, alternative->value);
  return grew;
}

static uint32_t guard_count(const Form *form) {
  return form->count > 2 ? form->count : form->count / 2;
}

uint32_t form_size(const Form *form) {
  uint32_t size = guard_count(form);
  VEC_EACH (known, *form) size += (uint32_t)__builtin_popcount(known->varies);
  return size;
}

void form_types(const Form *form, IrType *types) {
  static const IrType PART_TYPES[PART_COUNT] = {TYPE_BOOL, TYPE_I64, TYPE_F64};
  for (uint32_t i = 0; i < guard_count(form); i++) *types++ = TYPE_BOOL;
  VEC_EACH (known, *form)
    for (int part = 0; part < PART_COUNT; part++)
      if (known->varies >> part & 1) *types++ = PART_TYPES[part];
}

void form_split(Evaluator *ev, const Form *form, Value value, IrRef *refs) {
  uint32_t guards = guard_count(form), count = value_alternative_count(ev, value);
  memset(refs, 0, form_size(form) * sizeof *refs);
  IrRef never = ir_bool(ev->ir, false);
  for (uint32_t i = 0; i < guards && count > 0; i++) refs[i] = never;
  for (uint32_t i = 0; i < count; i++) {
    Alternative alternative = value_alternative(ev, value, i);
    const FormCase *known = find_case(ev, form, alternative.value);
    if (!known) continue;
    if (known - form->items < guards) refs[known - form->items] = alternative.guard;
    IrRef *next = refs + guards;
    for (const FormCase *earlier = form->items; earlier < known; earlier++)
      next += __builtin_popcount(earlier->varies);
    for (int part = 0; part < PART_COUNT; part++)
      if (known->varies >> part & 1)
        *next++ = part_as(ev, known->sample.kind, alternative.value, part);
  }
}

static Value join_case(Evaluator *ev, const FormCase *known, const IrRef **refs) {
  Value value = known->sample;
  for (int part = 0; part < PART_COUNT; part++)
    if (known->varies >> part & 1) value.parts[part] = *(*refs)++;
  IrValue *integer = ir_at(ev->ir, value.parts[INTEGER_PART]);
  if (value.kind == V_INTEGER && known->range.high && known->varies && integer->op == IR_PHI &&
      integer->range.low == INT64_MIN && integer->range.high == INT64_MAX)
    integer->range = known->range;
  if (value.kind != V_PICK) return value;
  if (known->tables.count == 1) return value_named(V_TABLE, known->tables.items[0]);
  Ids set = known->tables;
  VEC_COPY(ev->arena, set, set);
  VEC_PUSH(ev->arena, ev->sets, set);
  value.id = ev->sets.count - 1;
  return value;
}

Value form_join(Evaluator *ev, const Form *form, const IrRef *refs) {
  const IrRef *parts = refs + guard_count(form);
  if (form->count < 2) return form->count ? join_case(ev, form->items, &parts) : ABSENT;
  Alternatives alternatives = {0};
  for (uint32_t i = 0; i < form->count; i++) {
    IrRef guard = i < guard_count(form) ? refs[i] : ir_unary(ev->ir, IR_NOT, refs[0]);
    VEC_PUSH(ev->arena, alternatives, (Alternative){guard, join_case(ev, &form->items[i], &parts)});
  }
  return value_union(ev, alternatives);
}
