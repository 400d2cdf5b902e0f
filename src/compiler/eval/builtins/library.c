/* Lua's table, string and utf8 libraries. The rest of them is written in Lua, in
 * internal/prelude.lua. */
#include "compiler/eval/builtins/builtin.h"

#include "compiler/eval/operators/operator.h"
#include "compiler/eval/paths/path.h"
#include "compiler/eval/tables/table.h"

static Values do_pack(Evaluator *ev, const Builtin *self, Values args) {
  (void)self;
  Value table = table_construct(ev);
  for (int i = 0; i < args.count; i++) table_set(ev, table, value_of_int(ev, i + 1), args.items[i]);
  if (table.kind == V_TABLE) object_at(ev, table.id)->border = args.count;
  table_set(ev, table, value_of_text(ev, "n"), value_of_int(ev, args.count));
  return values_one(ev, table);
}

static Values unpack(Evaluator *ev, const Builtin *self, Values args) {
  IrFunction *ir = ev->ir;
  Value list = any_argument(ev, self, args, 0);
  args = with_default(ev, args, 1, value_of_int(ev, 1));
  if (value_kinds(ev, values_at(args, 2)) & KIND(V_NIL))
    args = with_default(ev, args, 2, length_of(ev, list));
  IrRef first = pin(ev, integer_argument(ev, self, args, 1)),
        last = pin(ev, integer_argument(ev, self, args, 2));
  if (!ev->alive) return NO_VALUES;
  IrRef count = ir_binary(ir, IR_ADD, ir_binary(ir, IR_SUB, last, first), ir_int(ir, 1));
  count = ir_binary(ir, IR_MAXIMUM, count, ir_int(ir, 0));
  int64_t most = ir_is_const(ir, count) ? ir_at(ir, count)->imm.i
                                        : table_longest(ev, list, count, MOST_UNPACKED_BY_DATA);
  if (most > MAX_VALUE_LIST) refuse(ev, "more than the limit of %d results", MAX_VALUE_LIST);
  Value *items = ARENA_NEW(ev->arena, Value, most);
  for (int i = 0; i < most; i++) {
    Value item = list_get(ev, list, value_integer(ir_binary(ir, IR_ADD, first, ir_int(ir, i))));
    items[i] = value_select(ev, ir_binary(ir, IR_LT, ir_int(ir, i), count), item, NIL);
  }
  int64_t least = ir_at(ir, count)->range.low;
  return (Values){items, (int)most, (int)least, least < most ? count : 0};
}

static Values do_unpack(Evaluator *ev, const Builtin *self, Values args) {
  ev->native_calls++;
  Values items = unpack(ev, self, args);
  ev->native_calls--;
  return items;
}

typedef enum {
  PURE_EXACT,       /* its number arguments are positions or counts, so they are pinned */
  PURE_PLACEHOLDER, /* with run-time arguments, it returns a V_TEXT placeholder */
  PURE_FORMAT,      /* the same, but the V_TEXT may keep its number: see numeral.c */
} PureKind;

static Values do_pure(Evaluator *ev, const Builtin *self, Values args) {
  Value *given = ARENA_NEW(ev->arena, Value, args.count);
  bool are_constants = true;
  for (int i = 0; i < args.count; i++) {
    if (args.items[i].kind == V_UNION) return for_each_alternative(ev, self, args, i);
    Concrete concrete;
    given[i] = pin_number(ev, args.items[i], self->detail == PURE_EXACT ? pin : pin_if_aggressive);
    are_constants &=
        concrete_of_constant(ev, given[i], &concrete) && concrete.kind <= CONCRETE_STRING;
  }
  /* An argument that may be nil, as from a list that data indexes, is a run-time error, not a
   * refusal. */
  if (!are_constants) argument_of_kind(ev, self, args, 0, STRINGS | NUMBERS, "string");
  if (!ev->alive) return NO_VALUES;
  if (are_constants || self->detail == PURE_EXACT)
    return call_pure(ev, self->name, (Values){.items = given, .count = args.count});
  if (self->detail == PURE_FORMAT)
    return values_one(ev, numeral_write(ev, given[0], values_at(args, 1)));
  return values_one(ev, value_named(V_TEXT, to_text(ev, given[0]).id));
}

/* With a run-time index, a constant string becomes a lookup table of its bytes. */
static Values do_byte(Evaluator *ev, const Builtin *self, Values args) {
  IrFunction *ir = ev->ir;
  Value string = values_at(args, 0), at = values_at(args, 1), to = values_at(args, 2);
  Key constant;
  if (string.kind != V_STRING || !value_is(at, NUMBERS) || key_of(ev, at, &constant) ||
      (to.kind != V_NIL && !value_identical(at, to)))
    return do_pure(ev, self, args);
  Bytes text = ev->strings.items[string.id];
  IrRef index = integer_argument(ev, self, args, 1), length = ir_int(ir, (int64_t)text.length);
  if (text.length == 0) return NO_VALUES;
  index =
      ir_select(ir, ir_binary(ir, IR_LT, index, ir_int(ir, 0)),
                ir_binary(ir, IR_ADD, index, length), ir_binary(ir, IR_SUB, index, ir_int(ir, 1)));
  IrRef inside = ir_binary(ir, IR_ULT, index, length);
  Value *bytes = ARENA_NEW(ev->arena, Value, text.length);
  for (size_t i = 0; i < text.length; i++)
    bytes[i] = value_of_int(ev, (unsigned char)text.bytes[i]);
  Value byte =
      value_choose(ev, ir_select(ir, inside, index, ir_int(ir, 0)), bytes, (uint32_t)text.length);
  Values result = values_one(ev, value_select(ev, inside, byte, NIL));
  if (!is_true(ev, inside)) result.actual = ir_convert(ir, TYPE_I64, inside);
  return result;
}

/* Supports s:sub(i, i) for a constant s and a run-time i. */
static Values do_sub(Evaluator *ev, const Builtin *self, Values args) {
  Value string = values_at(args, 0), at = values_at(args, 1);
  if (string.kind != V_STRING || !value_is(at, NUMBERS) || values_are_uniform(ev, &at, 1) ||
      !value_identical(at, values_at(args, 2)))
    return do_pure(ev, self, args);
  Bytes text = ev->strings.items[string.id];
  Value by_byte = table_new(ev), byte = values_at(do_byte(ev, self, args), 0);
  for (size_t i = 0; i < text.length; i++)
    table_set_key(ev, by_byte.id, key_integer((unsigned char)text.bytes[i]),
                  value_named(V_STRING, string_intern(ev, (Bytes){text.bytes + i, 1})));
  return values_one(ev, or_default(ev, table_get(ev, by_byte, byte), value_of_text(ev, "")));
}

static Values do_rep(Evaluator *ev, const Builtin *self, Values args) {
  Key count;
  size_t each = 1;
  for (int i = 0; i < args.count; i += 2)
    if (args.items[i].kind == V_STRING) each += ev->strings.items[args.items[i].id].length;
  if (key_of(ev, pin_number(ev, values_at(args, 1), pin), &count) && count.kind == KEY_INTEGER &&
      count.bits > (int64_t)(2 * (size_t)MAX_STRING / each))
    refuse(ev, "a string longer than the limit of %d bytes", MAX_STRING);
  return do_pure(ev, self, args);
}

static Values do_gsub(Evaluator *ev, const Builtin *self, Values args) {
  bool calls_back = value_is(values_at(args, 2), TABLES | FUNCTIONS);
  return calls_back ? builtin_in_prelude(ev, self, args) : do_pure(ev, self, args);
}

/* The sizes are only hints. */
static Values do_create(Evaluator *ev, const Builtin *self, Values args) {
  args = with_default(ev, args, 1, value_of_int(ev, 0));
  for (int i = 0; i < 2 && ev->alive; i++) {
    IrRef size = integer_argument(ev, self, args, i);
    fail_unless(ev, ir_binary(ev->ir, IR_ULT, size, ir_int(ev->ir, (int64_t)INT32_MAX + 1)),
                "bad argument #%d to 'create' (out of range)", i + 1);
  }
  return values_one(ev, table_new(ev));
}

const Builtin library_builtins[] = {
    {"table.create", do_create, 0},
    {"table.pack", do_pack, 0},
    {"table.unpack", do_unpack, 0},
    {"table.insert", builtin_in_prelude, 0},
    {"table.remove", builtin_in_prelude, 0},
    {"table.move", builtin_in_prelude, 0},
    {"table.sort", builtin_in_prelude, 0},
    {"table.concat", builtin_in_prelude, 0},
    {"string.gmatch", builtin_in_prelude, 0},
    {"string.byte", do_byte, PURE_EXACT},
    {"string.sub", do_sub, PURE_EXACT},
    {"string.rep", do_rep, PURE_EXACT},
    {"string.gsub", do_gsub, PURE_EXACT},
    {"string.format", do_pure, PURE_FORMAT},
    {"string.lower", do_pure, PURE_PLACEHOLDER},
    {"string.upper", do_pure, PURE_PLACEHOLDER},
    {"string.char", do_pure, PURE_EXACT},
    {"string.find", do_pure, PURE_EXACT},
    {"string.len", do_pure, PURE_EXACT},
    {"string.match", do_pure, PURE_EXACT},
    {"string.reverse", do_pure, PURE_EXACT},
    {"string.pack", do_pure, PURE_EXACT},
    {"string.packsize", do_pure, PURE_EXACT},
    {"string.unpack", do_pure, PURE_EXACT},
    {"utf8.char", do_pure, PURE_EXACT},
    {"utf8.codepoint", do_pure, PURE_EXACT},
    {"utf8.len", do_pure, PURE_EXACT},
    {"utf8.offset", do_pure, PURE_EXACT},
    {NULL, NULL, 0},
};
