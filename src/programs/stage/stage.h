/* Builds an array graph while the evaluator runs a whole function: see compiler/eval/stager.h.
 *
 * Each function here mirrors one of the binding, but only for arguments that are right. It declines
 * anything else, and then the function runs plainly and the binding raises the error. So it must
 * never accept what the binding would refuse. */
#ifndef GPUFUNC_PROGRAMS_STAGE_STAGE_H
#define GPUFUNC_PROGRAMS_STAGE_STAGE_H

#include "compiler/eval/builtins/builtin.h"
#include "compiler/eval/stager.h"
#include "compiler/eval/tables/table.h"
#include "ops/map/recipe.h"
#include "ops/reduce/builtin.h"
#include "programs/executable.h"

/* A V_VIEW, taken apart. The stride of an axis whose bound is 1 is 0. */
typedef struct {
  DType dtype;
  bool readonly, is_picked; /* as in an Array */
  bool is_padded;           /* it has gaps that the plain array would not have */
  uint32_t mask;            /* if not 0, it stands for a selection: see masks.c */
  Space space;
  int64_t strides[MAX_DIMENSIONS];
  IrRef address, identity;
} View;

typedef struct {
  View view;
  const Loop *loop; /* in which it was used; an inner one might write it in a later trip */
} Mask;

/* The code of a gpu.checkpoint runs from block `first` up to block `after`. */
typedef struct {
  uint32_t first, after;
} Checkpoint;

typedef struct Stage {
  Executable *executable;
  ArrayGraph graph;
  Interface *interface;
  VEC(View) types;
  ValueList captured; /* by handle */
  IrRefs storages;    /* by input */
  /* Each array that the function makes has a negative identity. These are the loop that each was
   * made in, those that have been freed, and those that may only be assigned from. */
  VEC(const Loop *) homes;
  IrRefs freed, transient;
  VEC(Checkpoint) checkpoints;
  VEC(Mask) masks;
  uint32_t first_unwritten_mask; /* no array of booleans has been written since it was added */
  const char *where;             /* "chunk:line" of the function or the loop */
  const char *last_refusal;
  uint32_t log_count;
  Value trip_limit;
  Join commit; /* where a loop that runs on its own ends */
} Stage;

/* The `detail` of a Builtin in these lists has these flags, above its own number. */
enum { AS_METHOD = 1 << 16, AS_FUNCTION = 1 << 17, AS_BOTH = AS_METHOD | AS_FUNCTION };
#define DETAIL(self) ((self)->detail & 0xFFFF)

extern const Builtin staged_views[], staged_makers[], staged_writes[], staged_reductions[],
    staged_picks[], staged_functions[], staged_scripts[], staged_gradients[];

/* ---- view.c ---- */

#define decline refuse

/* The run fails here unless the condition holds. */
void require(Evaluator *ev, IrRef condition, const char *what);

View view_of(Evaluator *ev, Value value);        /* declines anything but a live array */
View source_view_of(Evaluator *ev, Value value); /* the same, for the right of an assignment */
View any_view_of(Evaluator *ev, Value value);    /* it may be a selection by a mask too */
bool same_view_type(const View *a, const View *b);
Value view_value(Evaluator *ev, View view); /* a new array, with an identity of its own */
Values view_result(Evaluator *ev, View view);
Value capture_view(Evaluator *ev, const Concrete *array);
void view_free(Evaluator *ev, Value value);
void check_identities(Evaluator *ev); /* declines if a freed array may be used under another name */

/* An Array with no storage, whose shape is the view's bounds. */
Array view_layout(const View *view);
View view_with_layout(Evaluator *ev, View view, const Array *layout);

Space fixed_space(Evaluator *ev, const Shape *shape);
bool is_fixed(const Evaluator *ev, const Space *space);
Shape fixed_shape(Evaluator *ev, const Space *space); /* declines unless it is fixed */
IrRef space_size(Evaluator *ev, const Space *space, unsigned axes);

/* ---- arguments.c ---- */

IrRef integer_of(Evaluator *ev, Value value);
int64_t constant_of(Evaluator *ev, Value value);
Value settle_number(Evaluator *ev, Value value); /* makes a V_MIXED an integer or a float */
/* On LuaJIT, makes a number an integer if it is whole, as argument_beside does. Where only the run
 * can tell, it fails unless the guess was right. */
Value settle_whole(Evaluator *ev, Value value, bool guess);
ValueList list_of(Evaluator *ev, Value list, uint32_t most);
Shape integers_of(Evaluator *ev, Value value);
Shape shape_of(Evaluator *ev, Value value);
int axis_of(Evaluator *ev, Value value, int ndim);
DType dtype_of(Evaluator *ev, Value value);
bool flag_option(Evaluator *ev, Value options, const char *name);
void check_options(Evaluator *ev, Value options, const char *const *names);
void check_device_name(Evaluator *ev, Value name);

/* The dtype in an array's options, or `usual`. It settles the device too. */
DType array_options(Evaluator *ev, Value options, DType usual);
void use_device(Evaluator *ev, Property property, uint32_t handle);
void use_default_device(Evaluator *ev);

/* ---- views.c ---- */

View view_select(Evaluator *ev, View view, int axis, IrRef index);
View view_slice(Evaluator *ev, View view, int axis, IrRef first, IrRef count, int64_t step);
View view_unsqueeze(Evaluator *ev, View view, int axis);
View view_transpose(View view, const int *axes);
View view_broadcast(Evaluator *ev, View view, const Space *space);
View view_reshape(Evaluator *ev, View view, const Shape *shape); /* it may be a copy */
View view_flat(Evaluator *ev, View view);
void broadcast_spaces(Evaluator *ev, Space *space, const Space *other);
IrRef position_of(Evaluator *ev, Value index, IrRef extent); /* from 0; it may count from the end */
View view_range(Evaluator *ev, View view, int axis, Values range);

/* ---- emit.c ---- */

typedef struct {
  Program *program;
  const View *inputs;
  const IrRef *params;
  const View *captures;
  const Space *space;                      /* if NULL, the inputs broadcast together */
  const View *targets;                     /* if NULL, the outputs are new arrays */
  const int64_t (*shifts)[MAX_DIMENSIONS]; /* optional, for each input */
} Application;

Statement *statement_new(Evaluator *ev, StatementKind kind, const Space *space);
IrRef statement_emit(Evaluator *ev, Statement *statement, IrType type);
Use use_of(const View *view);
Use index_use(Evaluator *ev, const Space *space, unsigned axes); /* row-major, from 0 */
View view_allocate(Evaluator *ev, DType dtype, const Space *space);
void apply(Evaluator *ev, Application application, View *results);
void load_parts(Evaluator *ev, View element, IrRef parts[2]); /* the second only if complex */
Value load_element(Evaluator *ev, View element);

/* ---- elementwise.c ---- */

bool operator_named(const char *name, Operator *op);
Value apply_operator(Evaluator *ev, Operator op, Values args);
View view_cast(Evaluator *ev, View view, DType dtype);
View view_whole(Evaluator *ev, View view); /* as i64; the run fails on a fraction */
View view_rolled(Evaluator *ev, View view, const int64_t *shifts); /* as in a Use */
View view_full(Evaluator *ev, const Space *space, Value value, DType dtype);
void view_assign(Evaluator *ev, View target, Value value);
void require_fits(Evaluator *ev, Value number, DType dtype);

/* ---- subscripts.c ---- */

Value subscript_get(Evaluator *ev, Value array, Value key);
void subscript_set(Evaluator *ev, Value array, Value key, Value value);
View writable(Evaluator *ev, View view);

/* ---- masks.c ---- */

uint32_t mask_number(const Evaluator *ev, Value value); /* 0 unless it is a selection */
Value masked_read(Evaluator *ev, View view, View mask);
void masked_write(Evaluator *ev, View view, View mask, Value value);
Value masked_operator(Evaluator *ev, Operator op, Values args,
                      Value masked); /* one of the `args` */
IrRef masked_count(Evaluator *ev, Value masked);
View masked_or_zero(Evaluator *ev, Value masked, int *merged_axes); /* 0 where it is not selected */

/* ---- reduce.c, picks.c ---- */

View view_reduce(Evaluator *ev, View view, ReduceMethod method, unsigned axes); /* keeps the axes */
Value sum_to_number(Evaluator *ev, View view);
View view_sum(Evaluator *ev, View view, unsigned axes);
View view_of_indices(Evaluator *ev, Value value); /* on LuaJIT, whole floats will do */
View view_take(Evaluator *ev, View view, View indices, int axis);

/* ---- inner.c ---- */

/* Translates a function of elements, whose operands are the evaluator's values. The application has
 * all but its space. */
typedef struct {
  Application application;
  Translation translation;
  ValueList objects; /* by the translation's handles */
} Inner;

Inner translate_inner(Evaluator *ev, Request request, Value function, Values operands,
                      const Space *indices);
Values inner_results(Evaluator *ev, const Inner *inner, const Space *space);

/* ---- functions.c ---- */

Value function_member(Evaluator *ev, Value function, const char *name);
FunctionOptions function_options(Evaluator *ev, Value function);
bool call_runtime_function(Evaluator *ev, Value function, Values args, Values *results);
Value apply_complex(Evaluator *ev, const char *name, Values args, DType promoted, DType result);

/* ---- log.c ---- */

void log_attach(Evaluator *ev, uint32_t table);
void log_set(Evaluator *ev, uint32_t table, IrRef key, Value value);
IrRef log_length(Evaluator *ev, uint32_t table);

/* ---- effects.c ---- */

/* Ends the path with a return of all that the interpreter needs to carry on. */
void return_effects(Evaluator *ev, Values results, Values registers_before);

/* ---- dispatch.c ---- */

Value member_of(Evaluator *ev, Value object, Value key);
Values call_staged_function(Evaluator *ev, const char *name, Values args); /* gpu[name] */
bool stage_call(Evaluator *ev, Value callee, Values args, Values *results);

#endif
