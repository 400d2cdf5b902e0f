/* Converts between the evaluator's values and Views, and keeps track of which arrays are alive. */
#include "programs/stage/stage.h"

#include <string.h>

void require(Evaluator *ev, IrRef condition, const char *what) {
  condition = pin(ev, decide(ev, condition));
  if (is_false(ev, condition)) decline(ev, "code in which %s", what);
  fail_unless(ev, condition, "%s", what);
}

bool same_view_type(const View *a, const View *b) {
  int ndim = a->space.bounds.ndim;
  return a->dtype == b->dtype && a->readonly == b->readonly && a->is_picked == b->is_picked &&
         a->is_padded == b->is_padded && a->mask == b->mask &&
         shape_equal(&a->space.bounds, &b->space.bounds) &&
         !memcmp(a->space.extents, b->space.extents, ndim * sizeof(IrRef)) &&
         !memcmp(a->strides, b->strides, ndim * sizeof(int64_t));
}

static Value value_with(Evaluator *ev, View view, double identity) {
  Stage *stage = ev->stage;
  Value value = {.kind = V_VIEW, .axis = view.mask != 0};
  for (int axis = 0; axis < view.space.bounds.ndim; axis++) {
    if (view.space.bounds.extent[axis] <= 1) view.strides[axis] = 0;
    value.axis |= !ir_at(ev->ir, view.space.extents[axis])->uniform;
  }
  while (value.id < stage->types.count && !same_view_type(&stage->types.items[value.id], &view))
    value.id++;
  spend(ev, 8 + value.id / 8);
  if (value.id == stage->types.count) VEC_PUSH(ev->arena, stage->types, view);
  value.parts[INTEGER_PART] = view.address;
  value.parts[FLOAT_PART] = ir_float(ev->ir, TYPE_F64, identity);
  return value;
}

Value view_value(Evaluator *ev, View view) {
  VEC_PUSH(ev->arena, ev->stage->homes, ev->loop);
  return value_with(ev, view, -(double)ev->stage->homes.count);
}

Values view_result(Evaluator *ev, View view) {
  return values_one(ev, view_value(ev, view));
}

static bool is_listed(IrRefs list, IrRef ref) {
  VEC_EACH (listed, list)
    if (*listed == ref) return true;
  return false;
}

View any_view_of(Evaluator *ev, Value value) {
  if (value.kind != V_VIEW) decline(ev, "a %s in place of an array", type_name_of(ev, value));
  View view = ev->stage->types.items[value.id];
  view.address = value.parts[INTEGER_PART];
  view.identity = value.parts[FLOAT_PART];
  if (is_listed(ev->stage->freed, view.identity)) decline(ev, "a use of an array that was freed");
  return view;
}

View source_view_of(Evaluator *ev, Value value) {
  if (mask_number(ev, value))
    decline(ev, "this use of a selection by a mask, which is launched from the host");
  return any_view_of(ev, value);
}

View view_of(Evaluator *ev, Value value) {
  View view = source_view_of(ev, value);
  if (is_listed(ev->stage->transient, view.identity))
    decline(ev, "a multiple assignment both to an array and to a variable");
  return view;
}

/* Memory is planned from lifetimes, so this only has to notice any later use. */
void view_free(Evaluator *ev, Value value) {
  if (value.kind != V_VIEW) decline(ev, "closing a value that may not be an array");
  const IrValue *identity = ir_at(ev->ir, value.parts[FLOAT_PART]);
  if (identity->op != IR_CONST || identity->imm.f >= 0 ||
      ev->stage->homes.items[(int)-identity->imm.f - 1] != ev->loop)
    decline(ev, "freeing an array that was made outside this loop or function");
  VEC_PUSH(ev->arena, ev->stage->freed, value.parts[FLOAT_PART]);
}

static void check_not_merged(Evaluator *ev, IrRef ref) {
  if (is_listed(ev->stage->freed, ref) || is_listed(ev->stage->transient, ref))
    refuse_for_good(ev, "an array that may be used after it is freed");
}

void check_identities(Evaluator *ev) {
  if (ev->stage->freed.count + ev->stage->transient.count == 0) return;
  VEC_EACH (block, ev->ir->blocks)
    VEC_EACH (arg, block->exit.args) check_not_merged(ev, *arg);
  VEC_EACH (value, ev->ir->values)
    for (int i = 1; value->op == IR_SELECT && i < 3; i++) check_not_merged(ev, value->args[i]);
  VEC_EACH (array, ev->arrays)
    VEC_EACH (entry, array->source.entries) check_not_merged(ev, *entry);
}

Array view_layout(const View *view) {
  Array layout = {view->dtype, view->readonly, view->is_picked, .shape = view->space.bounds};
  memcpy(layout.strides, view->strides, sizeof layout.strides);
  return layout;
}

View view_with_layout(Evaluator *ev, View view, const Array *layout) {
  view.space = fixed_space(ev, &layout->shape);
  memcpy(view.strides, layout->strides, sizeof view.strides);
  view.address = ir_binary(ev->ir, IR_ADD, view.address,
                           ir_int(ev->ir, layout->offset * dtypes[view.dtype].size));
  return view;
}

/* A capture is remembered even if the evaluator backtracks, so its assumptions must be too. */
static void assume_equal(Evaluator *ev, IrRef uniform, int64_t value) {
  VEC_PUSH(ev->arena, ev->bounds, (Assumption){uniform, {value, value}, 0});
}

static uint32_t find_alias(Evaluator *ev, uint32_t handle) {
  Stage *stage = ev->stage;
  IrRef storage =
      capture(ev, ev->inspector->property(ev->inspector, PROPERTY_STORAGE, handle, NULL))
          .parts[INTEGER_PART];
  uint32_t alias = 0;
  for (; alias < stage->storages.count; alias++) {
    IrRef is_same = ir_binary(ev->ir, IR_EQ, storage, stage->storages.items[alias]);
    bool is_now = known_now(ev, is_same).now.i;
    assume_equal(ev, is_same, is_now);
    if (is_now) break;
  }
  VEC_PUSH(ev->arena, stage->storages, storage);
  return alias;
}

/* The kernel is made for the array's present extents and strides, and for any offset. */
Value capture_view(Evaluator *ev, const Concrete *array) {
  enum { MAX_INPUTS = 200 };
  Stage *stage = ev->stage;
  while (stage->captured.count <= array->handle) VEC_PUSH(ev->arena, stage->captured, ABSENT);
  if (stage->captured.items[array->handle].kind == V_VIEW)
    return stage->captured.items[array->handle];
  uint32_t number = stage->graph.inputs.count;
  if (number == MAX_INPUTS) refuse_for_good(ev, "more than the limit of %d arrays", MAX_INPUTS);
  Array layout = {array->dtype, .shape.ndim = array->ndim};
  for (int i = 0; i < 2 * array->ndim; i++) {
    assume_equal(ev, word_value(ev, array->word + i, TYPE_I64, (Known){{array->layout[i]}, false}),
                 array->layout[i]);
    *(i < array->ndim ? &layout.shape.extent[i] : &layout.strides[i - array->ndim]) =
        array->layout[i];
  }
  use_device(ev, PROPERTY_DEVICE, array->handle);
  Span span = array_span(&layout);
  if (span.end == span.first || span.end - span.first > INT32_MAX)
    refuse_for_good(ev, "an array that is empty, or very large");
  VEC_PUSH(ev->arena, stage->graph.inputs,
           (GraphInput){find_alias(ev, array->handle), .layout = layout});
  VEC_PUSH(ev->arena, stage->interface->inputs, array->handle);
  VEC_PUSH(ev->arena, stage->interface->input_dtypes, DTYPE_I64);
  View view = {array->dtype, .address = ir_leaf(ev->ir, IR_INPUT, TYPE_I64, number)};
  return stage->captured.items[array->handle] =
             value_with(ev, view_with_layout(ev, view, &layout), number);
}

Space fixed_space(Evaluator *ev, const Shape *shape) {
  Space space = {.bounds = *shape};
  for (int axis = 0; axis < shape->ndim; axis++)
    space.extents[axis] = ir_int(ev->ir, shape->extent[axis]);
  return space;
}

bool is_fixed(const Evaluator *ev, const Space *space) {
  for (int axis = 0; axis < space->bounds.ndim; axis++)
    if (!space_is_fixed(ev->ir, space, axis)) return false;
  return true;
}

Shape fixed_shape(Evaluator *ev, const Space *space) {
  if (!is_fixed(ev, space)) decline(ev, "this operation on a shape that is decided at run time");
  return space->bounds;
}

IrRef space_size(Evaluator *ev, const Space *space, unsigned axes) {
  IrRef size = ir_int(ev->ir, 1);
  for (int axis = 0; axis < space->bounds.ndim; axis++)
    if (axes >> axis & 1) size = ir_binary(ev->ir, IR_MUL, size, space->extents[axis]);
  return size;
}
