/* A stencil's `at`. A constant offset becomes a tap. For any other, the program applies the
 * boundary rule and loads the element itself, as it does for all but one array of a record. */
#include "compiler/eval/interface/interface.h"

#include "compiler/eval/arrays/array.h"
#include "compiler/eval/builtins/builtin.h"
#include "compiler/eval/tables/table.h"

#include <string.h>

typedef struct Neighbourhood {
  Interface *interface;
  Value tapped, fills, source;
  IrRef offsets[MAX_STENCIL_RANK]; /* of the current call of `at` */
} Neighbourhood;

static Value read_tap(Evaluator *ev, const Tap *tap) {
  DType dtype = object_at(ev, ev->neighbourhood->tapped.id)->concrete->dtype;
  return element_value(ev, dtype, ir_leaf(ev->ir, IR_INPUT, ir_type_of(dtype), tap->input),
                       ir_leaf(ev->ir, IR_INPUT_IMAG, ir_type_of(dtype), tap->input));
}

static Value add_tap(Evaluator *ev, Tap tap) {
  Interface *interface = ev->neighbourhood->interface;
  tap.input = interface->input_dtypes.count;
  VEC_PUSH(ev->arena, interface->taps, tap);
  return bind_as_input(ev, interface, ev->neighbourhood->tapped);
}

static Value note_field(Evaluator *ev, Interface *interface, Value array) {
  DType dtype = object_at(ev, array.id)->concrete->dtype;
  note_operand_dtype(ev, interface, dtype);
  if (ev->neighbourhood->tapped.kind == V_ABSENT &&
      dtype == object_at(ev, capture_root(ev, STENCIL_SAMPLE).id)->concrete->dtype)
    ev->neighbourhood->tapped = array;
  return array;
}

int bind_neighbourhood(Evaluator *ev, Interface *interface, ValueList *args) {
  Neighbourhood *around = ev->neighbourhood = ARENA_NEW(ev->arena, Neighbourhood, 1);
  around->interface = interface;
  around->fills = capture_root(ev, STENCIL_FILLS);
  around->source = capture_root(ev, STENCIL_SOURCE);
  bind_record(ev, interface, around->source, note_field);
  if (around->tapped.kind == V_ABSENT) refuse_for_good(ev, "a record whose __adapt keeps changing");
  add_tap(ev, (Tap){0});
  VEC_PUSH(ev->arena, *args, builtin_named("stencil.at"));
  return STENCIL_SOURCE;
}

/* Returns the tap at these offsets, adding it if need be. Returns ABSENT if there are too many. */
static Value tap_at(Evaluator *ev, Tap wanted) {
  const Taps *taps = &ev->neighbourhood->interface->taps;
  VEC_EACH (tap, *taps)
    if (!memcmp(tap->offset, wanted.offset, sizeof wanted.offset)) return read_tap(ev, tap);
  return taps->count == MAX_TAPS ? ABSENT : add_tap(ev, wanted);
}

static IrRef clamp(IrFunction *ir, IrRef value, IrRef low, IrRef high) {
  return ir_binary(ir, IR_MINIMUM, ir_binary(ir, IR_MAXIMUM, value, low), high);
}

/* Returns (coordinate + offset) modulo `period`, with no division if the offset is provably
 * small. */
static IrRef wrap(Evaluator *ev, IrRef coordinate, IrRef offset, IrRef period) {
  IrFunction *ir = ev->ir;
  period = ir_binary(ir, IR_MAXIMUM, period, ir_int(ir, 1));
  if (!is_proven_inside(ev, ir_binary(ir, IR_ADD, offset, period),
                        ir_binary(ir, IR_ADD, period, period)))
    offset = ir_binary(ir, IR_MOD, offset, period);
  IrRef moved = ir_binary(ir, IR_ADD, coordinate, offset);
  moved = ir_select(ir, ir_binary(ir, IR_LT, moved, ir_int(ir, 0)),
                    ir_binary(ir, IR_ADD, moved, period), moved);
  return ir_select(ir, ir_binary(ir, IR_LT, moved, period), moved,
                   ir_binary(ir, IR_SUB, moved, period));
}

/* Returns the neighbour's coordinate, from 0, on one axis. *inside is false where it was
 * clamped. */
static IrRef move_along(Evaluator *ev, int axis, IrRef offset, IrRef *inside) {
  IrFunction *ir = ev->ir;
  IrRef coordinate = ir_binary(ir, IR_SUB, launch_index(ev, axis), ir_int(ir, 1));
  IrRef extent = launch_extent(ev, axis), last = ir_binary(ir, IR_SUB, extent, ir_int(ir, 1));
  Boundary boundary = ev->request->boundaries.along[axis];
  *inside = ir_bool(ir, true);
  if (offset == ir_int(ir, 0)) return coordinate;
  if (boundary == BOUNDARY_PERIODIC) return wrap(ev, coordinate, offset, extent);
  if (boundary == BOUNDARY_REFLECT) {
    IrRef period = ir_binary(ir, IR_ADD, last, last), moved = wrap(ev, coordinate, offset, period);
    return ir_binary(ir, IR_MINIMUM, moved, ir_binary(ir, IR_SUB, period, moved));
  }
  offset = ir_binary(ir, IR_MINIMUM, offset, extent); /* so that the sum cannot overflow */
  IrRef moved = ir_binary(ir, IR_ADD, coordinate, offset);
  *inside = ir_binary(ir, IR_ULT, moved, extent);
  return clamp(ir, moved, ir_int(ir, 0), last);
}

static Value fill_of(Evaluator *ev, Value array, int axis) {
  Key key = key_integer(stencil_fill_key(object_at(ev, array.id)->concrete->dtype, axis));
  return table_get_key(ev, ev->neighbourhood->fills, key);
}

/* Makes a neighbour from taps that wrap, for the axes up to `axis`. A clamped or reflected
 * neighbour is no further from the centre than the offset, so it is one of the taps in between. */
static Value from_wrapped_taps(Evaluator *ev, Tap wanted, int axis) {
  if (axis < 0) return tap_at(ev, wanted);
  IrFunction *ir = ev->ir;
  Boundary boundary = ev->request->boundaries.along[axis];
  int32_t offset = wanted.offset[axis], step = offset < 0 ? 1 : -1;
  Value value = from_wrapped_taps(ev, wanted, axis - 1);
  if (offset == 0 || boundary == BOUNDARY_PERIODIC || value.kind == V_ABSENT) return value;
  IrRef inside, place = move_along(ev, axis, ir_int(ir, offset), &inside);
  if (boundary >= BOUNDARY_FILL)
    return value_select(ev, inside, value, fill_of(ev, ev->neighbourhood->tapped, axis));
  IrRef moved = ir_binary(ir, IR_SUB, place, move_along(ev, axis, ir_int(ir, 0), &inside));
  while (wanted.offset[axis] != (boundary == BOUNDARY_CLAMP ? 0 : -offset)) {
    wanted.offset[axis] += step;
    Value nearer = from_wrapped_taps(ev, wanted, axis - 1);
    if (nearer.kind == V_ABSENT) return ABSENT;
    value = value_select(ev, ir_binary(ir, IR_EQ, moved, ir_int(ir, wanted.offset[axis])), nearer,
                         value);
  }
  return value;
}

/* Returns ABSENT if the neighbour at these offsets cannot come from taps. */
static Value find_tap(Evaluator *ev, IrRef *offsets) {
  const Request *request = ev->request;
  Tap wanted = {0};
  for (int axis = 0; axis < request->index_count; axis++) {
    offsets[axis] = pin_by_choice(ev, offsets[axis]);
    int64_t offset = ir_at(ev->ir, offsets[axis])->imm.i;
    if (!ir_is_const(ev->ir, offsets[axis]) || offset < -MAX_TAP_REACH || offset > MAX_TAP_REACH)
      return ABSENT;
    wanted.offset[axis] = (int32_t)offset;
  }
  if (request->is_differentiated) return from_wrapped_taps(ev, wanted, request->index_count - 1);
  Boundary first_without = request->taps_only_wrap ? BOUNDARY_CLAMP : BOUNDARY_FOREIGN_FILL;
  for (int axis = 0; axis < request->index_count; axis++)
    if (wanted.offset[axis] && request->boundaries.along[axis] >= first_without) return ABSENT;
  return tap_at(ev, wanted);
}

static Value gather_neighbour(Evaluator *ev, Value array, const IrRef *offsets) {
  IrRef indices[MAX_STENCIL_RANK], inside[MAX_STENCIL_RANK];
  int rank = ev->request->index_count;
  for (int axis = 0; axis < rank; axis++)
    indices[axis] = ir_binary(ev->ir, IR_ADD, move_along(ev, axis, offsets[axis], &inside[axis]),
                              ir_int(ev->ir, 1));
  Value value = array_element_inside(ev, array, indices);
  for (int axis = 0; axis < rank; axis++)
    if (boundaries_fill(ev->request->boundaries, axis))
      value = value_select(ev, inside[axis], value, fill_of(ev, array, axis));
  return value;
}

static Value read_neighbour(Evaluator *ev, Interface *interface, Value array) {
  (void)interface;
  Neighbourhood *around = ev->neighbourhood;
  Value value = array.id == around->tapped.id ? find_tap(ev, around->offsets) : ABSENT;
  return value.kind != V_ABSENT ? value : gather_neighbour(ev, array, around->offsets);
}

Values builtin_stencil_at(Evaluator *ev, const Builtin *self, Values args) {
  int rank = ev->request->index_count;
  Neighbourhood *around = ev->neighbourhood;
  if (args.count > rank)
    fail(ev, "%d offsets for a stencil over %d dimension%s", args.count, rank, rank > 1 ? "s" : "");
  for (int axis = 0; axis < rank && ev->alive; axis++)
    around->offsets[axis] =
        integer_argument(ev, self, with_default(ev, args, axis, value_of_int(ev, 0)), axis);
  if (!ev->alive) return NO_VALUES;
  return values_one(ev, bind_record(ev, around->interface, around->source, read_neighbour));
}
