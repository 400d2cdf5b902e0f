/* Selects among values without branching, by a chain of selects or by a lookup table. */
#include "compiler/eval/evaluator.h"

#include "base/hash.h"
#include "compiler/eval/paths/path.h"

enum { LONGEST_CHAIN = 3, LARGEST_TUPLE = 16 };

Value value_select(Evaluator *ev, IrRef condition, Value if_true, Value if_false) {
  if (is_true(ev, condition) || if_false.kind == V_ABSENT) return if_true;
  if (is_false(ev, condition) || if_true.kind == V_ABSENT || value_identical(if_true, if_false))
    return if_false;
  Form form = {0};
  form_add(ev, &form, if_true);
  form_add(ev, &form, if_false);
  uint32_t size = form_size(&form);
  IrRef *yes = ARENA_NEW(ev->arena, IrRef, 2 * (size_t)size), *no = yes + size;
  form_split(ev, &form, if_true, yes);
  form_split(ev, &form, if_false, no);
  for (uint32_t i = 0; i < size; i++)
    if (no[i]) yes[i] = yes[i] ? ir_select(ev->ir, condition, yes[i], no[i]) : no[i];
  return form_join(ev, &form, yes);
}

Value or_default(Evaluator *ev, Value value, Value fallback) {
  return value_select(ev, value_has_kind(ev, value, KIND(V_NIL)), fallback,
                      value_only(ev, value, ~KIND(V_NIL)));
}

bool values_are_uniform(Evaluator *ev, const Value *values, uint32_t count) {
  for (uint32_t i = 0; i < count; i++) {
    if (values[i].kind == V_UNION) return false;
    for (int part = 0; part < PART_COUNT; part++)
      if (!ir_at(ev->ir, values[i].parts[part])->uniform) return false;
  }
  return true;
}

static uint32_t table_slot(Evaluator *ev, DType dtype) {
  for (uint32_t slot = 0; slot < ev->arrays.count; slot++)
    if (ev->arrays.items[slot].source.entries.count && ev->arrays.items[slot].array.dtype == dtype)
      return slot;
  VEC_PUSH(ev->arena, ev->arrays, (UsedArray){.array.dtype = dtype});
  return ev->arrays.count - 1;
}

/* All the lookup tables of one type share one array. Returns this table's offset in it. */
static uint32_t place_table(Evaluator *ev, uint32_t slot, const IrRef *entries, uint32_t count) {
  IrRefs *all = &ev->arrays.items[slot].source.entries;
  uint64_t hash = hash_bytes(slot, entries, count * sizeof *entries);
  VEC_EACH (known, ev->lookups)
    if (known->hash == hash && known->slot == slot && known->count == count &&
        !memcmp(all->items + known->first, entries, count * sizeof *entries))
      return known->first;
  VEC_PUSH(ev->arena, ev->lookups, (Lookup){slot, hash, all->count, count});
  for (uint32_t i = 0; i < count; i++) VEC_PUSH(ev->arena, *all, entries[i]);
  return all->count - count;
}

/* A table of small integers usually indexes another table. Assuming that its entries stay small
 * removes the bounds checks from those lookups. */
static IrRange bound_entries(Evaluator *ev, const IrRef *entries, uint32_t count) {
  IrRange now = {INT64_MAX, INT64_MIN}, proven = now;
  for (uint32_t i = 0; i < count; i++) {
    int64_t entry = known_now(ev, entries[i]).now.i;
    now = ir_range_join(now, (IrRange){entry, entry});
  }
  bool are_indices = now.low >= 0 && now.high <= count && count > LARGEST_TUPLE;
  if (!are_indices) now = (IrRange){INT32_MIN, UINT32_MAX};
  for (uint32_t i = 0; i < count; i++) {
    assume_within(ev, entries[i], now);
    proven = ir_range_join(proven, ir_at(ev->ir, entries[i])->range);
  }
  return proven;
}

static IrRef load_from_table(Evaluator *ev, IrRef position, IrRef *entries, uint32_t count) {
  IrFunction *ir = ev->ir;
  IrType type = ir_at(ir, entries[0])->type, stored = type == TYPE_BOOL ? TYPE_I64 : type;
  IrRange range = type == TYPE_I64 ? bound_entries(ev, entries, count) : (IrRange){0, 1};
  for (uint32_t i = 0; i < count; i++) entries[i] = ir_convert(ir, stored, entries[i]);
  DType dtype = DTYPE_F64;
  if (stored == TYPE_I64)
    dtype = range.low >= INT32_MIN && range.high <= INT32_MAX ? DTYPE_I32 : DTYPE_I64;
  uint32_t slot = table_slot(ev, dtype);
  IrRef offset = ir_binary(ir, IR_ADD, position, ir_int(ir, place_table(ev, slot, entries, count)));
  IrRef entry =
      ir_emit(ir, (IrValue){.op = IR_ARRAY_LOAD, .type = stored, .args = {offset}, .imm.i = slot});
  if (stored == TYPE_I64) ir_at(ir, entry)->range = range;
  return ir_convert(ir, type, entry);
}

static IrRef commonest(const IrRef *entries, uint32_t count) {
  IrRef leader = 0;
  for (uint32_t i = 0, lead = 0; i < count; i++) {
    if (!entries[i]) continue;
    if (lead == 0) leader = entries[i];
    lead += entries[i] == leader ? 1 : -1;
  }
  return leader;
}

/* Whether entries[i] is i plus a constant, as the object ids of the records in a list often are. */
static bool counts_up(const IrFunction *ir, const IrRef *entries, uint32_t count) {
  for (uint32_t i = 0; i < count; i++)
    if (!ir_is_const(ir, entries[i]) || ir_at(ir, entries[i])->type != TYPE_I64 ||
        (uint64_t)ir_at(ir, entries[i])->imm.i != (uint64_t)ir_at(ir, entries[0])->imm.i + i)
      return false;
  return true;
}

static IrRef choose_ref(Evaluator *ev, IrRef position, IrRef *entries, uint32_t count) {
  IrFunction *ir = ev->ir;
  IrRef usual = commonest(entries, count), chosen = usual;
  uint32_t unusual = 0;
  bool uniform = true;
  for (uint32_t i = 0; i < count; i++) {
    if (!entries[i]) entries[i] = usual;
    unusual += entries[i] != usual;
    uniform &= ir_at(ir, entries[i])->uniform;
  }
  if (unusual > 0 && counts_up(ir, entries, count))
    return ir_binary(ir, IR_ADD, position, entries[0]);
  if (uniform && unusual > LONGEST_CHAIN) return load_from_table(ev, position, entries, count);
  for (uint32_t i = 0; i < count; i++)
    if (entries[i] != usual)
      chosen = ir_select(ir, ir_binary(ir, IR_EQ, position, ir_int(ir, i)), entries[i], chosen);
  return chosen;
}

Value value_choose(Evaluator *ev, IrRef position, const Value *values, uint32_t count) {
  if (ir_is_const(ev->ir, position)) return values[ir_at(ev->ir, position)->imm.i];
  Form form = {0};
  for (uint32_t i = 0; i < count; i++) form_add(ev, &form, values[i]);
  uint32_t size = form_size(&form);
  spend(ev, (uint64_t)count * (size + 1) / 8);
  IrRef *refs = ARENA_NEW(ev->arena, IrRef, size);
  IrRef *by_part = ARENA_NEW(ev->arena, IrRef, (size_t)size * count);
  for (uint32_t i = 0; i < count; i++) {
    form_split(ev, &form, values[i], refs);
    for (size_t part = 0; part < size; part++) by_part[part * count + i] = refs[part];
  }
  for (size_t part = 0; part < size; part++)
    refs[part] = choose_ref(ev, position, by_part + part * count, count);
  return form_join(ev, &form, refs);
}
