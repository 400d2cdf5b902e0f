/* Reads and writes by index: x[i], x[{...}], get, set, assign and fill. */
#include "programs/stage/stage.h"

#include "compiler/bytecode/lost_writes.h"
#include "compiler/eval/control/frame.h"

static LineWrites line_writes(Evaluator *ev) {
  Proto *proto = ev->frame ? ev->frame->proto : NULL;
  int line = proto ? proto->code[ev->frame->pc].line : 0;
  if (line > 0) spend(ev, (uint64_t)proto->length / 8);
  return line > 0 ? proto_line_writes(ev->arena, proto, line, false) : (LineWrites){0};
}

/* See binding/array/lost_writes.h. */
View writable(Evaluator *ev, View view) {
  LineWrites writes = view.is_picked ? line_writes(ev) : (LineWrites){0};
  if (writes.to_copy || writes.to_possible_copy) decline(ev, "a write that may be lost");
  return view;
}

static bool is_temporary(const Frame *frame, int index) {
  int variables = 0;
  VEC_EACH (local, frame->proto->locals)
    variables += local->first <= frame->pc && frame->pc < local->end;
  return index >= variables;
}

/* In m[1], m[2] = m[2], m[1], the values that are still to be stored are copied. The binding copies
 * only those that overlap the target, so a copy must not outlive the assignment. */
static void copy_pending_values(Evaluator *ev, Value stored) {
  LineWrites writes = line_writes(ev);
  for (int i = 0; i < writes.pending_count; i++) {
    int index = writes.pending[i];
    if (!is_temporary(ev->frame, index) ||
        !register_set_has(&ev->frame->proto->live[ev->frame->proto->code[ev->frame->pc].next],
                          index))
      continue;
    Value value = register_get(ev, index);
    if (!(value_kinds(ev, value) & KIND(V_VIEW)) || mask_number(ev, value) ||
        value_identical(value, stored))
      continue;
    View view = source_view_of(ev, value);
    value = view_value(ev, view_cast(ev, view, view.dtype));
    VEC_PUSH(ev->arena, ev->stage->transient, value.parts[FLOAT_PART]);
    register_set(ev, index, value);
  }
}

/* Unlike an entry of a subscript, this does not count from the end. */
static View select_first(Evaluator *ev, View view, Value index) {
  IrFunction *ir = ev->ir;
  if (view.space.bounds.ndim == 0) decline(ev, "too many indices");
  IrRef place = ir_binary(ir, IR_SUB, integer_of(ev, index), ir_int(ir, 1));
  require(ev, ir_binary(ir, IR_ULT, place, view.space.extents[0]), "an index is out of range");
  return view_select(ev, view, 0, place);
}

/* Applies the numbers and the ranges. `indices` is the one array among the entries, if any. */
typedef struct {
  View view;
  Value indices;
  int axis;
} Subscript;

static Subscript subscript_of(Evaluator *ev, View view, Value key) {
  if (value_is(key, NUMBERS)) return (Subscript){select_first(ev, view, key), NIL, 0};
  if (key.kind == V_VIEW) return (Subscript){view, key, 0};
  Subscript subscript = {view, NIL, 0};
  ValueList entries = list_of(ev, key, view.space.bounds.ndim);
  int kept = 0;
  VEC_EACH (entry, entries) {
    if (value_is(*entry, NUMBERS)) {
      IrRef index = position_of(ev, *entry, subscript.view.space.extents[kept]);
      subscript.view = view_select(ev, subscript.view, kept, index);
    } else if (entry->kind == V_VIEW) {
      if (subscript.indices.kind != V_NIL || view_of(ev, *entry).dtype == DTYPE_BOOL)
        decline(ev, "a subscript with a mask or several arrays");
      subscript.indices = *entry;
      subscript.axis = kept++;
    } else {
      ValueList range = list_of(ev, *entry, 3);
      subscript.view = view_range(ev, subscript.view, kept++,
                                  (Values){.items = range.items, .count = (int)range.count});
    }
  }
  return subscript;
}

Value subscript_get(Evaluator *ev, Value array, Value key) {
  Subscript subscript = subscript_of(ev, view_of(ev, array), key);
  View view = subscript.view;
  if (subscript.indices.kind == V_NIL)
    return view.space.bounds.ndim > 0 ? view_value(ev, view) : load_element(ev, view);
  if (view_of(ev, subscript.indices).dtype == DTYPE_BOOL)
    return masked_read(ev, view, view_of(ev, subscript.indices));
  if (view.space.bounds.ndim == 0) decline(ev, "an index of a 0-d array");
  return view_value(ev,
                    view_take(ev, view, view_of_indices(ev, subscript.indices), subscript.axis));
}

void subscript_set(Evaluator *ev, Value array, Value key, Value value) {
  View whole = writable(ev, view_of(ev, array));
  Subscript subscript = subscript_of(ev, whole, key);
  if (whole.space.bounds.ndim > 1 || !value_is(key, NUMBERS)) copy_pending_values(ev, value);
  if (subscript.indices.kind == V_NIL)
    view_assign(ev, subscript.view, value);
  else if (key.kind == V_VIEW && view_of(ev, key).dtype == DTYPE_BOOL)
    masked_write(ev, whole, view_of(ev, key), value);
  else
    call(ev, table_field(ev, library(ev, LIBRARY_STAND_INS), "put"),
         VALUES(ev, view_value(ev, subscript.view), subscript.indices, value,
                value_of_int(ev, subscript.axis + 1)),
         0, false);
}

static View element_at(Evaluator *ev, View view, Values indices) {
  if (indices.count != view.space.bounds.ndim) decline(ev, "a wrong number of indices");
  for (int i = 0; i < indices.count; i++) view = select_first(ev, view, indices.items[i]);
  return view;
}

static Values do_get(Evaluator *ev, const Builtin *self, Values args) {
  (void)self;
  View view = view_of(ev, values_at(args, 0));
  return values_one(ev, load_element(ev, element_at(ev, view, values_from(args, 1))));
}

static Values do_set(Evaluator *ev, const Builtin *self, Values args) {
  (void)self;
  View view = writable(ev, view_of(ev, values_at(args, 0)));
  Values indices = {.items = args.items + 1, .count = args.count - 2};
  view_assign(ev, element_at(ev, view, indices), args.items[args.count - 1]);
  return NO_VALUES;
}

static Values do_item(Evaluator *ev, const Builtin *self, Values args) {
  (void)self;
  View view = view_of(ev, values_at(args, 0));
  require(ev, ir_binary(ev->ir, IR_EQ, space_size(ev, &view.space, ~0U), ir_int(ev->ir, 1)),
          "item is called on several elements");
  return values_one(ev, load_element(ev, view));
}

static Values do_assign(Evaluator *ev, const Builtin *self, Values args) {
  if (DETAIL(self) && values_at(args, 1).kind == V_VIEW) decline(ev, "a fill with an array");
  view_assign(ev, writable(ev, view_of(ev, values_at(args, 0))), values_at(args, 1));
  return values_one(ev, args.items[0]);
}

const Builtin staged_writes[] = {
    {"get", do_get, AS_METHOD},         {"set", do_set, AS_METHOD},
    {"item", do_item, AS_METHOD},       {"assign", do_assign, AS_METHOD},
    {"fill", do_assign, AS_METHOD | 1}, {NULL, NULL, 0},
};
