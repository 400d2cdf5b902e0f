/* The calls that run a function of elements: maps, kernels, stencils, draws, and the operations on
 * complex numbers. */
#include "programs/stage/stage.h"

#include "compiler/eval/arrays/array.h"
#include "compiler/eval/control/frame.h"
#include "compiler/eval/operators/operator.h"

#include <string.h>

/* A runtime function that the program itself makes keeps its options in `number`. */
FunctionOptions function_options(Evaluator *ev, Value function) {
  const Object *object = object_at(ev, function.id);
  Scalar bits =
      object->is_captured
          ? ev->inspector->property(ev->inspector, PROPERTY_OPTIONS, object->concrete->handle, NULL)
                .number
          : object->concrete->number;
  FunctionOptions options;
  memcpy(&options, &bits, sizeof options);
  return options;
}

/* Replaces a runtime function or a string by the Lua function in it. */
static Request request_for(Evaluator *ev, Purpose purpose, Value *function) {
  Request request = {.purpose = purpose, .dtype = DTYPE_NONE};
  if (function->kind == V_WRAPPED) {
    FunctionOptions options = function_options(ev, *function);
    if (options.limits_trips) decline(ev, "a function with max_trips");
    if (options.is_cooperative) decline(ev, "a cooperative kernel, which has blocks of its own");
    request.dtype = options.dtype;
    request.precision = options.precision;
    request.math = options.math;
    *function = cell_get(ev, object_at(ev, function->id)->header);
  } else if (function->kind == V_STRING) {
    Concrete source;
    concrete_of_constant(ev, *function, &source);
    *function = capture(ev, ev->inspector->property(ev->inspector, PROPERTY_SOURCE, 0, &source));
  }
  if (!value_is(*function, KIND(V_CLOSURE) | KIND(V_BUILTIN)))
    decline(ev, "a %s in place of a function", type_name_of(ev, *function));
  return request;
}

static Inner translate_call(Evaluator *ev, Purpose purpose, Value function, Values operands,
                            const Space *indices) {
  Request request = request_for(ev, purpose, &function);
  return translate_inner(ev, request, function, operands, indices);
}

static Values map_over(Evaluator *ev, Value function, Values operands, const Space *indices) {
  Inner inner = translate_call(ev, PURPOSE_MAP, function, operands, indices);
  return inner_results(ev, &inner, indices);
}

/* x:map(fn, ...) is gpu.map(fn, x, ...). */
static Values function_first(Evaluator *ev, const Builtin *self, Values args) {
  if (self->detail & AS_FUNCTION) return args;
  view_of(ev, values_at(args, 0));
  return values_with(ev, values_with(ev, args, 0, values_at(args, 1)), 1, args.items[0]);
}

static Values do_map(Evaluator *ev, const Builtin *self, Values args) {
  args = function_first(ev, self, args);
  return map_over(ev, values_at(args, 0), values_from(args, 1), NULL);
}

static Values do_generate(Evaluator *ev, const Builtin *self, Values args) {
  (void)self;
  Shape shape = shape_of(ev, values_at(args, 0));
  Space space = fixed_space(ev, &shape);
  return map_over(ev, values_at(args, 1), values_from(args, 2), &space);
}

static Values do_apply(Evaluator *ev, const Builtin *self, Values args) {
  args = function_first(ev, self, args);
  if (args.count < 2) decline(ev, "an apply with no target");
  Application application =
      translate_call(ev, PURPOSE_APPLY, args.items[0], values_from(args, 1), NULL).application;
  if (!application.targets) decline(ev, "an apply that assigns nothing");
  application.space = &application.targets->space;
  for (uint32_t i = 0; i < application.program->outputs.count; i++) {
    View target = writable(ev, application.targets[i]);
    Shape shape = fixed_shape(ev, &target.space);
    if (!shape_equal(&shape, &application.space->bounds)) decline(ev, "targets of several shapes");
  }
  apply(ev, application, NULL);
  return values_one(ev, args.items[1]);
}

static bool holds_view(Evaluator *ev, Value value, int depth) {
  if (value.kind == V_VIEW) return true;
  if (!(value_kinds(ev, value) & (TABLES | KIND(V_VIEW) | KIND(V_FOREIGN)))) return false;
  if (value.kind != V_TABLE || depth > MAX_RECORD_DEPTH ||
      metamethod(ev, value, "__adapt").kind != V_NIL)
    decline(ev, "this operand of a runtime function");
  Ids cells = table_order(ev, value.id);
  VEC_EACH (cell, cells)
    if (holds_view(ev, cell_get(ev, *cell), depth + 1)) return true;
  return false;
}

bool call_runtime_function(Evaluator *ev, Value function, Values args, Values *results) {
  FunctionOptions options = function_options(ev, function);
  bool has_array = false;
  for (int i = 0; i < args.count && !has_array; i++) has_array = holds_view(ev, args.items[i], 0);
  if (options.is_kernel || (options.is_gradient && !has_array)) decline(ev, "this call");
  if (has_array) *results = map_over(ev, function, args, NULL);
  return has_array;
}

static int choice_of(Evaluator *ev, Value options, const char *name, const char *const *choices) {
  Value given = options.kind == V_NIL ? NIL : table_field(ev, options, name);
  for (int i = 0; choices[i]; i++)
    if (value_identical(given, value_of_text(ev, choices[i]))) return i;
  if (given.kind != V_NIL) decline(ev, "this value of the option '%s'", name);
  return -1;
}

static Values do_wrap(Evaluator *ev, const Builtin *self, Values args) {
  Value function = values_at(args, 0), given = values_at(args, 1);
  if (function.kind != V_CLOSURE || args.count > 2) decline(ev, "this %s", self->name);
  check_options(ev, given,
                (const char *const[]){"precision", "math", DETAIL(self) ? NULL : "dtype", NULL});
  Value dtype = given.kind == V_NIL ? NIL : table_field(ev, given, "dtype");
  int precision = choice_of(ev, given, "precision", (const char *const[]){"f32", "f64", NULL});
  int math = choice_of(ev, given, "math", (const char *const[]){"default", "exact", "fast", NULL});
  FunctionOptions options = {dtype.kind == V_NIL ? DTYPE_NONE : dtype_of(ev, dtype),
                             precision < 0 ? TYPE_VOID : TYPE_F32 + precision,
                             math < 0 ? MATH_DEFAULT : math, .is_kernel = DETAIL(self)};
  Concrete *concrete = ARENA_NEW(ev->arena, Concrete, 1);
  *concrete = (Concrete){CONCRETE_WRAPPED, .dtype = precision == 1 ? DTYPE_F64 : DTYPE_F32};
  memcpy(&concrete->number, &options, sizeof options);
  uint32_t id = object_new(ev, V_WRAPPED);
  object_at(ev, id)->concrete = concrete;
  cell_set(ev, object_at(ev, id)->header, function);
  return values_one(ev, value_named(V_WRAPPED, id));
}

Value function_member(Evaluator *ev, Value function, const char *name) {
  if (function_options(ev, function).is_kernel && !strncmp(name, "launch", strlen("launch")) &&
      (!name[6] || !strcmp(name + 6, "_from") || !strcmp(name + 6, "_at")))
    return value_named(V_METHOD, value_of_text(ev, name).id);
  refuse_if_reached(ev, false, "'%s' of a runtime function, which runs from the host", name);
  return NIL;
}

static Values do_launch(Evaluator *ev, const Builtin *self, Values args) {
  Value kernel = values_at(args, 0);
  if (kernel.kind != V_WRAPPED) decline(ev, "a launch of something that is no kernel");
  Request request = request_for(ev, PURPOSE_KERNEL, &kernel);
  request.indexing = DETAIL(self);
  Values operands = values_from(args, request.indexing == INDICES_LISTED ? 1 : 2);
  Shape shape;
  if (request.indexing == INDICES_LISTED) {
    View list = view_of(ev, values_at(args, 1));
    shape = fixed_shape(ev, &list.space);
    if (!dtype_is_integer(list.dtype) || shape.ndim < 1 || shape.ndim > 2 ||
        (shape.ndim == 2 && shape.extent[1] > MAX_DIMENSIONS))
      decline(ev, "this list of indices");
    shape.ndim = 1;
  } else if (request.indexing == INDICES_FROM_OPERAND) {
    shape = shape_of(ev, values_at(args, 2));
    operands = values_with(ev, operands, 0, value_integer(integer_of(ev, args.items[1])));
  } else {
    shape = shape_of(ev, values_at(args, 1));
  }
  Space space = fixed_space(ev, &shape);
  Application application = translate_inner(ev, request, kernel, operands, &space).application;
  application.space = &space;
  apply(ev, application, NULL);
  return NO_VALUES;
}

/* A fill must be one that the binding would give the function as it is, or rounded to the dtype. */
static Boundary boundary_of(Evaluator *ev, Value given, DType dtype, int axis, Value fills) {
  static const char *const NAMES[] = {"periodic", "clamp", "reflect"};
  for (size_t i = 0; i < COUNT_OF(NAMES); i++)
    if (value_identical(given, value_of_text(ev, NAMES[i]))) return (Boundary)i;
  if (!value_is(given, NUMBERS) || (dtypes[dtype].kind != KIND_FLOAT && !dtype_is_integer(dtype)))
    decline(ev, "this boundary");
  if (dtypes[dtype].kind == KIND_FLOAT)
    given = element_value(ev, dtype, ir_cast(ev->ir, dtype, number_as_float(ev, given)), 0);
  table_set_key(ev, fills.id, key_integer(stencil_fill_key(dtype, axis)), given);
  return BOUNDARY_FILL;
}

static Values do_stencil(Evaluator *ev, const Builtin *self, Values args) {
  (void)self;
  Value source = values_at(args, 0), function = values_at(args, 1), options = values_at(args, 2);
  View view = view_of(ev, source);
  Shape shape = fixed_shape(ev, &view.space);
  check_options(ev, options, (const char *const[]){"boundary", NULL});
  if (options.kind == V_NIL || shape.ndim < 1 || shape.ndim > MAX_STENCIL_RANK ||
      shape_size(&shape) == 0)
    decline(ev, "this stencil");
  Value given = table_field(ev, options, "boundary"), fills = table_new(ev);
  ValueList list = given.kind == V_TABLE ? list_of(ev, given, shape.ndim) : (ValueList){0};
  if (given.kind == V_TABLE && (int)list.count != shape.ndim) decline(ev, "these boundaries");
  Request request = request_for(ev, PURPOSE_STENCIL, &function);
  for (int axis = 0; axis < shape.ndim; axis++)
    request.boundaries.along[axis] =
        boundary_of(ev, list.count ? list.items[axis] : given, view.dtype, axis, fills);
  args =
      values_with(ev, values_with(ev, args, STENCIL_FILLS - 1, fills), STENCIL_SOURCE - 1, source);
  Inner inner = translate_inner(ev, request, function, args, &view.space);
  int64_t(*shifts)[MAX_DIMENSIONS] =
      arena_allocate(ev->arena, inner.translation.inputs.count * sizeof *shifts);
  VEC_EACH (tap, inner.translation.taps)
    for (int axis = 0; axis < shape.ndim; axis++)
      shifts[tap->input][axis] =
          (tap->offset[axis] % shape.extent[axis] + shape.extent[axis]) % shape.extent[axis];
  inner.application.shifts = shifts;
  return inner_results(ev, &inner, &view.space);
}

static Request exact_request(DType dtype, DType precision) {
  return (Request){.purpose = PURPOSE_MAP,
                   .dtype = dtype,
                   .precision = ir_type_of(precision) == TYPE_F32 ? TYPE_F32 : TYPE_F64,
                   .math = MATH_EXACT};
}

static Values draw(Evaluator *ev, const char *name, Values operands, Value extents, DType dtype) {
  Shape shape = shape_of(ev, extents);
  Space space = fixed_space(ev, &shape);
  Inner inner = translate_inner(ev, exact_request(dtype, dtype), prelude(ev, name), operands, NULL);
  return inner_results(ev, &inner, &space);
}

static Values do_draw_floats(Evaluator *ev, const Builtin *self, Values args) {
  DType dtype = array_options(ev, values_at(args, 1), DTYPE_F64);
  if (dtype != DTYPE_F32 && dtype != DTYPE_F64) decline(ev, "draws of %s", dtypes[dtype].name);
  return draw(ev, DETAIL(self) ? "normal" : "uniform", NO_VALUES, values_at(args, 0), dtype);
}

static Values do_randint(Evaluator *ev, const Builtin *self, Values args) {
  (void)self;
  DType dtype = array_options(ev, values_at(args, 3), DTYPE_I64);
  Values ends = VALUES(ev, value_integer(integer_of(ev, values_at(args, 0))),
                       value_integer(integer_of(ev, values_at(args, 1))));
  require(ev, number_compare(ev, EVENT_LE, ends.items[0], ends.items[1]), "an interval is empty");
  for (int i = 0; i < 2; i++) require_fits(ev, ends.items[i], dtype);
  return draw(ev, "between", ends, values_at(args, 2), dtype);
}

Value apply_complex(Evaluator *ev, const char *name, Values args, DType promoted, DType result) {
  for (int i = 0; i < args.count; i++) {
    Value operand = args.items[i];
    if (operand.kind == V_VIEW ? view_of(ev, operand).dtype == DTYPE_BOOL
                               : !value_is(operand, NUMBERS) && !is_complex(ev, operand))
      decline(ev, "this operand of a complex function");
  }
  Value function =
      table_field(ev, table_field(ev, library(ev, LIBRARY_COMPLEX), "functions"), name);
  if (function.kind != V_CLOSURE) decline(ev, "'%s' of complex numbers", name);
  Request request = exact_request(result, promoted);
  request.math = complex_math(name);
  Inner inner = translate_inner(ev, request, function, args, NULL);
  return values_at(inner_results(ev, &inner, NULL), 0);
}

static Values do_complex(Evaluator *ev, const Builtin *self, Values args) {
  args = values_adjust(ev, args, DETAIL(self));
  if (args.count == 2) args = with_default(ev, args, 1, value_of_int(ev, 0));
  DType promoted = DTYPE_BOOL;
  for (int i = 0; i < args.count; i++)
    if (args.items[i].kind == V_VIEW)
      promoted = dtype_promote(promoted, view_of(ev, args.items[i]).dtype);
  if (!dtype_is_inexact(promoted)) decline(ev, "'%s' of integers", self->name);
  return values_one(ev, apply_complex(ev, self->name, args, promoted, DTYPE_NONE));
}

const Builtin staged_functions[] = {
    {"map", do_map, AS_METHOD},
    {"map", do_map, AS_FUNCTION},
    {"apply", do_apply, AS_METHOD},
    {"apply", do_apply, AS_FUNCTION},
    {"generate", do_generate, AS_FUNCTION},
    {"func", do_wrap, AS_FUNCTION},
    {"kernel", do_wrap, AS_FUNCTION | 1},
    {"launch", do_launch, INDICES_FROM_ONE},
    {"launch_from", do_launch, INDICES_FROM_OPERAND},
    {"launch_at", do_launch, INDICES_LISTED},
    {"stencil", do_stencil, AS_BOTH},
    {"rand", do_draw_floats, AS_FUNCTION},
    {"randn", do_draw_floats, AS_FUNCTION | 1},
    {"randint", do_randint, AS_FUNCTION},
    {"complex", do_complex, AS_BOTH | 2},
    {"real", do_complex, AS_BOTH | 1},
    {"imag", do_complex, AS_BOTH | 1},
    {"conj", do_complex, AS_BOTH | 1},
    {"angle", do_complex, AS_BOTH | 1},
    {NULL, NULL, 0},
};
