/* Encodes values as entries in local memory, and decodes them. */
#include "compiler/eval/tables/entry.h"

#include "compiler/eval/operators/operator.h"
#include "compiler/eval/tables/table.h"

IrRef entry_load_tag(IrFunction *ir, Memory memory, IrRef index) {
  return ir_convert(ir, TYPE_I64, ir_load_local(ir, memory.tags, index));
}

void entry_store_tag(IrFunction *ir, Memory memory, IrRef index, IrRef tag) {
  ir_store_local(ir, memory.tags, index, ir_convert(ir, TYPE_I32, tag));
}

Entry entry_load(IrFunction *ir, Memory memory, IrRef index) {
  Entry entry = {.tag = entry_load_tag(ir, memory, index)};
  entry.integer = ir_load_local(ir, memory.integers, index);
  entry.real = ir_load_local(ir, memory.floats, index);
  return entry;
}

void entry_store(IrFunction *ir, Memory memory, IrRef index, Entry entry) {
  entry_store_tag(ir, memory, index, entry.tag);
  if (entry.integer) ir_store_local(ir, memory.integers, index, entry.integer);
  if (entry.real) ir_store_local(ir, memory.floats, index, entry.real);
}

static IrRef either(IrFunction *ir, IrRef condition, IrRef yes, IrRef no) {
  return yes && no ? ir_select(ir, condition, yes, no) : yes | no;
}

Entry entry_select(IrFunction *ir, IrRef condition, Entry yes, Entry no) {
  yes.tag = either(ir, condition, yes.tag, no.tag);
  yes.integer = either(ir, condition, yes.integer, no.integer);
  yes.real = either(ir, condition, yes.real, no.real);
  return yes;
}

IrRef entry_has_tag(IrFunction *ir, Entry entry, int64_t tag) {
  return ir_binary(ir, IR_EQ, entry.tag, ir_int(ir, tag));
}

/* Adds `value`'s alternatives to the sample. Only their kinds matter, so the sample's IR values are
 * dummies that no code uses. */
static void add_sample(Evaluator *ev, uint32_t sample, Value value) {
  Form form = {0};
  form_add(ev, &form, cell_value(ev, &ev->state, sample));
  if (!form_add(ev, &form, value)) return;
  uint32_t size = form_size(&form);
  IrType *types = ARENA_NEW(ev->arena, IrType, size);
  IrRef *unknowns = ARENA_NEW(ev->arena, IrRef, size);
  form_types(&form, types);
  for (uint32_t i = 0; i < size; i++)
    unknowns[i] = ir_leaf(ev->ir, IR_INPUT, types[i], -(int64_t)ev->ir->values.count);
  cell_set(ev, sample, form_join(ev, &form, unknowns));
}

static IrRef name_of(IrFunction *ir, Value value) {
  return ir_int(ir, (int64_t)value.kind << 32 | value.id);
}

static IrRef tag_by(IrFunction *ir, IrRef condition, int if_true, int if_false) {
  return ir_select(ir, condition, ir_int(ir, if_true), ir_int(ir, if_false));
}

Entry entry_encode(Evaluator *ev, uint32_t sample, Value value) {
  IrFunction *ir = ev->ir;
  if (value.kind == V_NIL) return (Entry){.tag = ir_int(ir, TAG_NIL)};
  if (value.kind == V_GATHERED) avoid_columns(ev);
  add_sample(ev, sample, value);
  IrRef integer = value.parts[INTEGER_PART];
  if (value_is(value, NUMBERS))
    return (Entry){tag_by(ir, number_is_integer(ev, value), TAG_INTEGER, TAG_FLOAT), integer,
                   value.parts[FLOAT_PART]};
  switch (value.kind) {
  case V_BOOL: return (Entry){.tag = tag_by(ir, value.parts[0], TAG_TRUE, TAG_FALSE)};
  case V_TABLE: return (Entry){ir_int(ir, TAG_PICK), ir_int(ir, value.id), 0};
  case V_PICK: return (Entry){ir_int(ir, TAG_PICK), integer, 0};
  case V_BOXED: return (Entry){ir_int(ir, TAG_BOXED + (int64_t)value.id), integer, 0};
  default: return (Entry){ir_int(ir, TAG_NAMED), name_of(ir, value), 0};
  }
}

static Value decode_as(Evaluator *ev, Value sample, Entry entry, IrRef *matches) {
  IrFunction *ir = ev->ir;
  if (value_is(sample, NUMBERS)) {
    IrRef is_integer = entry_has_tag(ir, entry, TAG_INTEGER);
    *matches = ir_binary(ir, IR_OR, is_integer, entry_has_tag(ir, entry, TAG_FLOAT));
    if (sample.kind == V_INTEGER) return value_integer(entry.integer);
    Value number = sample.kind == V_FLOAT
                       ? value_float(entry.real)
                       : number_either(ev, is_integer, entry.integer, entry.real);
    number = number_made_from(number, sample, sample);
    /* The float part must hold the number even where it is an integer: see combine_parts. */
    if (sample.is_integral)
      number = number_either(ev, is_integer, entry.integer, number_as_float(ev, number));
    number.is_whole = number.kind == V_MIXED && sample.is_whole;
    return integral_if(sample.is_integral, number);
  }
  if (sample.kind == V_BOOL) {
    IrRef is_on = entry_has_tag(ir, entry, TAG_TRUE);
    *matches = ir_binary(ir, IR_OR, is_on, entry_has_tag(ir, entry, TAG_FALSE));
    return value_bool(is_on);
  }
  if (value_is(sample, TABLES)) {
    *matches = entry_has_tag(ir, entry, sample.kind == V_BOXED ? TAG_BOXED + sample.id : TAG_PICK);
    if (sample.kind != V_TABLE) sample.parts[INTEGER_PART] = entry.integer;
    return sample;
  }
  IrRef is_named = entry_has_tag(ir, entry, TAG_NAMED);
  *matches =
      ir_binary(ir, IR_AND, is_named, ir_binary(ir, IR_EQ, entry.integer, name_of(ir, sample)));
  return sample;
}

Value entry_decode(Evaluator *ev, uint32_t sample, Entry entry) {
  Value result = NIL, samples = cell_value(ev, &ev->state, sample);
  for (uint32_t i = 0; i < value_alternative_count(ev, samples); i++) {
    Value one = value_alternative(ev, samples, i).value;
    if (one.kind == V_NIL) continue;
    IrRef matches;
    Value decoded = decode_as(ev, one, entry, &matches);
    result = value_select(ev, matches, decoded, result);
  }
  return result;
}

EntryLoop entry_loop_begin(IrFunction *ir, IrRef first) {
  EntryLoop loop = {.header = ir_new_block(ir)};
  loop.exit = ir_new_block(ir);
  loop.index = ir_new_phi(ir, loop.header, TYPE_I64);
  ir_at(ir, loop.index)->range = (IrRange){0, LOOSE_BOUND};
  ir_jump(ir, loop.header, &first, 1);
  ir->current = loop.header;
  return loop;
}

void entry_loop_while(IrFunction *ir, EntryLoop loop, IrRef condition) {
  uint32_t body = ir_new_block(ir);
  ir_branch(ir, condition, body, loop.exit);
  ir->current = body;
}

void entry_loop_end(IrFunction *ir, EntryLoop loop, int step) {
  IrRef next = ir_binary(ir, IR_ADD, loop.index, ir_int(ir, step));
  ir_jump(ir, loop.header, &next, 1);
  ir->current = loop.exit;
}
