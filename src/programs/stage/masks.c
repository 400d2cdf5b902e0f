/* x[mask] has a length that depends on data, so it is never made. It stands as all of x, marked
 * with the mask. Operators keep the mark, and an assignment through the same mask or a sum uses it
 * up. Anything else is left to the host. */
#include "programs/stage/stage.h"

#include "compiler/eval/operators/operator.h"

static View fitted_mask(Evaluator *ev, const View *view, View mask) {
  if (mask.space.bounds.ndim > view->space.bounds.ndim) decline(ev, "a mask that does not fit");
  for (int axis = 0; axis < mask.space.bounds.ndim; axis++)
    require(ev, ir_binary(ev->ir, IR_EQ, mask.space.extents[axis], view->space.extents[axis]),
            "a mask does not fit");
  while (mask.space.bounds.ndim < view->space.bounds.ndim)
    mask = view_unsqueeze(ev, mask, mask.space.bounds.ndim);
  return mask;
}

/* Returns 1 plus the mask's index among the stage's. It is a new one if it may have been written.
 */
static uint32_t number_of(Evaluator *ev, View mask) {
  Stage *stage = ev->stage;
  for (uint32_t i = stage->first_unwritten_mask; i < stage->masks.count; i++) {
    const Mask *known = &stage->masks.items[i];
    if (known->loop == ev->loop && known->view.address == mask.address &&
        same_view_type(&known->view, &mask))
      return i + 1;
  }
  VEC_PUSH(ev->arena, stage->masks, (Mask){mask, ev->loop});
  return stage->masks.count;
}

static View mask_of(Evaluator *ev, uint32_t number) {
  if (number <= ev->stage->first_unwritten_mask ||
      ev->stage->masks.items[number - 1].loop != ev->loop)
    decline(ev, "a mask that may have changed since it was used");
  return ev->stage->masks.items[number - 1].view;
}

uint32_t mask_number(const Evaluator *ev, Value value) {
  return value.kind == V_VIEW ? ev->stage->types.items[value.id].mask : 0;
}

static Value with_mask(Evaluator *ev, Value value, uint32_t number) {
  View view = any_view_of(ev, value);
  view.mask = number;
  return view_value(ev, view);
}

Value masked_read(Evaluator *ev, View view, View mask) {
  fitted_mask(ev, &view, mask);
  if (mask.space.bounds.ndim == 0) decline(ev, "a 0-d mask");
  return with_mask(ev, view_value(ev, view_cast(ev, view, view.dtype)), number_of(ev, mask));
}

/* An array without the mark must not reach the axes that the mask has merged. */
static Value unmasked(Evaluator *ev, Value value, uint32_t number, int ndim) {
  if (value.kind != V_VIEW) return value;
  View view = any_view_of(ev, value);
  bool fits = view.mask ? view.mask == number && view.space.bounds.ndim == ndim
                        : view.space.bounds.ndim <=
                              ndim - ev->stage->masks.items[number - 1].view.space.bounds.ndim;
  if (!fits) decline(ev, "a selection by a mask beside another array");
  return with_mask(ev, value, 0);
}

Value masked_operator(Evaluator *ev, Operator op, Values args, Value masked) {
  uint32_t number = mask_number(ev, masked);
  int ndim = any_view_of(ev, masked).space.bounds.ndim;
  for (int i = 0; i < args.count; i++)
    args = values_with(ev, args, i, unmasked(ev, args.items[i], number, ndim));
  return with_mask(ev, apply_operator(ev, op, args), number);
}

void masked_write(Evaluator *ev, View view, View mask, Value value) {
  Value spread = view_value(ev, fitted_mask(ev, &view, mask));
  if (value.kind == V_VIEW) {
    value = unmasked(ev, value, number_of(ev, mask), view.space.bounds.ndim);
    if (view_of(ev, value).dtype != view.dtype) {
      View cast = view_allocate(ev, view.dtype, &view.space);
      view_assign(ev, cast, value);
      value = view_value(ev, cast);
    }
  } else if (!value_is(value, NUMBERS | KIND(V_BOOL))) {
    decline(ev, "a %s that is written through a mask", type_name_of(ev, value));
  } else if (dtypes[view.dtype].kind != KIND_FLOAT || value.kind == V_BOOL) {
    if (view.dtype == DTYPE_I64 && value.kind != V_BOOL)
      value = value_integer(integer_of(ev, value));
    value = view_value(ev, view_full(ev, &(Space){0}, value, view.dtype));
  }
  view_assign(ev, view,
              apply_operator(ev, OPERATOR_WHERE, VALUES(ev, spread, value, view_value(ev, view))));
}

IrRef masked_count(Evaluator *ev, Value masked) {
  View mask = mask_of(ev, mask_number(ev, masked));
  return integer_of(ev, load_element(ev, view_sum(ev, mask, (1U << mask.space.bounds.ndim) - 1)));
}

View masked_or_zero(Evaluator *ev, Value masked, int *merged_axes) {
  View mask = mask_of(ev, mask_number(ev, masked));
  Value whole = with_mask(ev, masked, 0);
  View view = view_of(ev, whole);
  *merged_axes = mask.space.bounds.ndim;
  Value spread = view_value(ev, fitted_mask(ev, &view, mask));
  return view_of(
      ev, apply_operator(ev, OPERATOR_WHERE, VALUES(ev, spread, whole, value_of_bool(ev, false))));
}
