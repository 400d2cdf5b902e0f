/* The adjoint of an array. Gradients of boxes in it are added by one map that gathers them all,
 * which fuses and needs no barrier between them. Any other gradient is added in place. */
#include "programs/gradient/gradient.h"

#include "compiler/passes/passes.h"
#include "runtime/programs.h"

#include <string.h>

/* Boxes are gathered only if they cover at least this share of the array. */
enum { MOST_PARTS = 16, LEAST_GATHERED_SHARE = 4 };

View view_of_number(Gradient *g, IrRef number, DType dtype) {
  return view_full(g->ev, &(Space){0}, value_float(ir_convert(g->ir, TYPE_F64, number)), dtype);
}

Place whole_place(const Gradient *g, Variable *variable) {
  View whole = whole_view(g, variable->origin, 0);
  return (Place){variable, ir_int(g->ir, 0), use_of(&whole)};
}

void adjoint_forget(Variable *variable) {
  variable->buffer = variable->parts.count = 0;
  variable->has_hole = variable->is_private = false;
}

static View view_at(const Gradient *g, Place place, const Space *space) {
  View view = {place.variable->origin->dtype, .space = *space,
               .address = ir_binary(g->ir, IR_ADD, place.variable->buffer, place.offset)};
  memcpy(view.strides, place.use.strides, sizeof view.strides);
  return view;
}

/* ---- Boxes ---- */

static int64_t box_size(const Box *box, int ndim) {
  int64_t size = 1;
  for (int axis = 0; axis < ndim; axis++) size *= box->extent[axis];
  return size;
}

/* `sources` receives, for each of the array's axes, the axis of the space that walks it, or -1. */
static bool find_box(const Gradient *g, Place place, const Space *space, Box *box, int *sources) {
  const Origin *origin = place.variable->origin;
  const Shape *shape = &origin->shape;
  if (!ir_is_const(g->ir, place.offset) || !is_fixed(g->ev, space)) return false;
  int64_t strides[MAX_DIMENSIONS],
      rest = ir_at(g->ir, place.offset)->imm.i / dtypes[origin->dtype].size;
  shape_row_major_strides(shape, strides);
  for (int k = 0; k < shape->ndim; k++) {
    box->start[k] = rest / strides[k], box->extent[k] = 1;
    rest %= strides[k];
    sources[k] = -1;
  }
  for (int axis = 0; axis < space->bounds.ndim; axis++) {
    int k = 0;
    if (space->bounds.extent[axis] == 1) continue;
    while (k < shape->ndim && (strides[k] != place.use.strides[axis] || shape->extent[k] == 1)) k++;
    if (k == shape->ndim || sources[k] >= 0) return false;
    sources[k] = axis;
    box->extent[k] = space->bounds.extent[axis];
    if (box->start[k] + box->extent[k] > shape->extent[k]) return false;
  }
  return true;
}

static bool is_row_major(const Space *space, const int64_t *strides) {
  Array layout = {.shape = space->bounds};
  memcpy(layout.strides, strides, sizeof layout.strides);
  return array_is_contiguous(&layout);
}

static bool is_all_in_order(const Gradient *g, Place place, const Space *space) {
  return place.offset == ir_int(g->ir, 0) && is_fixed(g->ev, space) &&
         shape_size(&space->bounds) == shape_size(&place.variable->origin->shape) &&
         is_row_major(space, place.use.strides);
}

/* Gives a box's gradient the array's axes. */
static void classify(const Gradient *g, Part *part) {
  const Origin *origin = part->place.variable->origin;
  View given = part->gradient;
  int sources[MAX_DIMENSIONS];
  if (find_box(g, part->place, &given.space, &part->box, sources)) {
    Shape shape = {.ndim = origin->shape.ndim};
    for (int k = 0; k < shape.ndim; k++) {
      shape.extent[k] = part->box.extent[k];
      part->gradient.strides[k] = sources[k] < 0 ? 0 : given.strides[sources[k]];
    }
    part->gradient.space = fixed_space(g->ev, &shape);
    part->place.use = whole_place(g, part->place.variable).use;
    part->is_box = true;
  } else if (is_all_in_order(g, part->place, &given.space)) {
    if (!is_row_major(&given.space, given.strides)) given = view_cast(g->ev, given, given.dtype);
    part->gradient = whole_view(g, origin, given.address);
    part->place = whole_place(g, part->place.variable);
    classify(g, part);
  }
}

/* ---- Gathering ---- */

typedef struct {
  const Variable *variable;
  const Part *parts;
  uint32_t count;
} Gather;

static bool is_whole(const Part *part) {
  const Shape *shape = &part->place.variable->origin->shape;
  return part->is_box && box_size(&part->box, shape->ndim) == shape_size(shape);
}

/* Emits whether the element is in the box, and its offset there if `strides` is not NULL. */
static IrRef emit_is_inside(IrFunction *ir, const Shape *shape, const Box *box,
                            const int64_t *strides, IrRef *offset) {
  IrRef is_inside = ir_bool(ir, true);
  for (int k = 0; k < shape->ndim; k++) {
    IrRef index = ir_leaf(ir, IR_INDEX, TYPE_I64, k);
    ir_at(ir, index)->range = (IrRange){0, shape->extent[k] - 1};
    IrRef place = ir_binary(ir, IR_SUB, index, ir_int(ir, box->start[k]));
    if (box->extent[k] < shape->extent[k])
      is_inside = ir_binary(ir, IR_AND, is_inside,
                            ir_binary(ir, IR_ULT, place, ir_int(ir, box->extent[k])));
    if (strides)
      *offset =
          ir_binary(ir, IR_ADD, *offset, ir_binary(ir, IR_MUL, place, ir_int(ir, strides[k])));
  }
  return is_inside;
}

static void build_gather(Program *program, void *context) {
  const Gather *gather = context;
  const Variable *variable = gather->variable;
  const Shape *shape = &variable->origin->shape;
  IrFunction *ir = &program->ir;
  DType dtype = variable->origin->dtype;
  IrRef zero = ir_float(ir, ir_type_of(dtype), 0);
  IrRef sum = variable->buffer ? program_add_input(program, dtype) : 0;
  if (sum && variable->has_hole)
    sum = ir_select(ir, emit_is_inside(ir, shape, &variable->hole, NULL, NULL), zero, sum);
  for (const Part *part = gather->parts; part < gather->parts + gather->count; part++) {
    IrRef term, offset = ir_int(ir, 0);
    if (is_whole(part)) {
      term = program_add_input(program, dtype);
    } else {
      IrRef is_inside = emit_is_inside(ir, shape, &part->box, part->gradient.strides, &offset);
      term = program_touch(program, IR_ARRAY_LOAD, program_add_array(program, dtype, false),
                           ir_select(ir, is_inside, offset, ir_int(ir, 0)), 0);
      term = ir_select(ir, is_inside, term, zero);
    }
    sum = sum ? ir_binary(ir, IR_ADD, sum, term) : term;
  }
  sum = ir_cast(ir, dtype, sum ? sum : zero);
  VEC_PUSH(&program->arena, program->outputs, dtype);
  ir_return(ir, &sum, 1);
  ir_optimise(ir, 0, MATH_EXACT);
  program->ir = ir_compact(ir, 0).ir;
}

static void gather(const Gradient *g, Variable *variable, const Part *parts, uint32_t count) {
  Evaluator *ev = g->ev;
  Executable *executable = ev->stage->executable;
  VEC(View) inputs = {0}, captures = {0};
  View whole = whole_view(g, variable->origin, variable->buffer), result;
  if (variable->buffer) VEC_PUSH(ev->arena, inputs, whole);
  for (const Part *part = parts; part < parts + count; part++) {
    if (is_whole(part))
      VEC_PUSH(ev->arena, inputs, part->gradient);
    else
      VEC_PUSH(ev->arena, captures, part->gradient);
  }
  Error error;
  VEC_PUSH(&executable->arena, executable->programs, NULL);
  Program *program = executable->programs.items[executable->programs.count - 1] =
      program_build(build_gather, &(Gather){variable, parts, count}, &error);
  if (!program) arena_rethrow(ev->arena, &error);
  apply(ev, (Application){program, inputs.items, NULL, captures.items, .space = &whole.space},
        &result);
  variable->buffer = result.address;
  variable->is_private = true;
  variable->has_hole = false;
}

static void add_in_place(const Gradient *g, const Part *part) {
  Evaluator *ev = g->ev;
  View target = view_at(g, part->place, &part->gradient.space);
  Values terms = VALUES(ev, view_value(ev, target), view_value(ev, part->gradient));
  view_assign(ev, target, apply_operator(ev, OPERATOR_ADD, terms));
}

static void add_up(const Gradient *g, Variable *variable, bool must_be_private) {
  const Shape *shape = &variable->origin->shape;
  if (dtypes[variable->origin->dtype].kind == KIND_COMPLEX)
    decline(g->ev, "a gradient through complex numbers");
  VEC(Part) boxes = {0}, others = {0};
  int64_t covered = 0;
  VEC_EACH (part, variable->parts) covered += part->is_box ? box_size(&part->box, shape->ndim) : 0;
  bool gathers = !variable->is_private || variable->has_hole ||
                 covered * LEAST_GATHERED_SHARE >= shape_size(shape);
  VEC_EACH (part, variable->parts) {
    if (gathers && part->is_box)
      VEC_PUSH(g->ev->arena, boxes, *part);
    else
      VEC_PUSH(g->ev->arena, others, *part);
  }
  variable->parts.count = 0;
  if (!variable->buffer || boxes.count > 0 || variable->has_hole ||
      (!variable->is_private && (must_be_private || others.count > 0)))
    gather(g, variable, boxes.items, boxes.count);
  VEC_EACH (part, others) add_in_place(g, part);
}

IrRef adjoint_settle(Gradient *g, Variable *variable) {
  add_up(g, variable, true);
  return variable->buffer;
}

/* ---- Adding and taking ---- */

void adjoint_add(Gradient *g, Place place, View gradient) {
  Evaluator *ev = g->ev;
  Variable *variable = place.variable;
  int64_t shifts[MAX_DIMENSIONS] = {0};
  unsigned summed = 0;
  if (!variable) return;
  for (int axis = 0; axis < gradient.space.bounds.ndim; axis++) {
    int64_t extent = gradient.space.bounds.extent[axis];
    if (!place.use.strides[axis] && gradient.space.extents[axis] != ir_int(g->ir, 1))
      summed |= 1U << axis;
    if (place.use.shifts[axis]) shifts[axis] = extent - place.use.shifts[axis];
  }
  if (use_has_shifts(&place.use)) gradient = view_rolled(ev, gradient, shifts);
  if (summed) gradient = view_sum(ev, gradient, summed);
  for (int axis = 0; axis < MAX_DIMENSIONS; axis++)
    if (summed >> axis & 1) gradient = view_unsqueeze(ev, gradient, axis);
  if (gradient.dtype != variable->origin->dtype)
    gradient = view_cast(ev, gradient, variable->origin->dtype);
  Part part = {gradient, .place = place};
  classify(g, &part);
  VEC_PUSH(ev->arena, variable->parts, part);
  if (variable->parts.count == MOST_PARTS) add_up(g, variable, false);
}

View adjoint_take(Gradient *g, Place place, const Space *space) {
  Variable *variable = place.variable;
  const Shape *shape = &variable->origin->shape;
  View taken;
  if (is_all_in_order(g, place, space) && shape_equal(shape, &space->bounds) && !variable->buffer &&
      variable->parts.count == 1 && is_whole(variable->parts.items)) {
    taken = variable->parts.items->gradient;
    adjoint_forget(variable);
    return taken;
  }
  Box box;
  bool is_box = find_box(g, place, space, &box, (int[MAX_DIMENSIONS]){0});
  int64_t size = is_fixed(g->ev, space) ? shape_size(&space->bounds) : 0;
  bool is_large =
      size == shape_size(shape) || (is_box && size * LEAST_GATHERED_SHARE >= shape_size(shape));
  add_up(g, variable, !is_large);
  taken = view_at(g, place, space);
  if (size == shape_size(shape)) {
    adjoint_forget(variable);
  } else if (is_large) {
    variable->hole = box;
    variable->has_hole = true;
    variable->is_private = false;
  } else {
    View target = taken;
    taken = view_cast(g->ev, target, target.dtype);
    view_assign(g->ev, target, value_float(ir_float(g->ir, TYPE_F64, 0)));
  }
  return taken;
}
