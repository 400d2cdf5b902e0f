/* The functions that the embedded scripts implement are evaluated from their Lua code. These are
 * the ways in, and the helpers that the scripts call: see binding/array/scripted.c. */
#include "programs/stage/stage.h"

#include "compiler/eval/control/frame.h"

#include <string.h>

enum { MAX_OPTIONS = 8 };

static Values do_scripted(Evaluator *ev, const Builtin *self, Values args) {
  if (self->detail & AS_METHOD) view_of(ev, values_at(args, 0));
  if (!strcmp(self->name, "put") || !strcmp(self->name, "add_at"))
    writable(ev, view_of(ev, args.items[0]));
  return call(ev, table_field(ev, library(ev, DETAIL(self)), self->name), args, MANY, false);
}

static Values do_fail(Evaluator *ev, const Builtin *self, Values args) {
  (void)self;
  Value message = values_at(args, 0);
  refuse_if_reached(ev, false, "%s",
                    message.kind == V_STRING ? string_text(ev, message) : "a wrong argument");
  return NO_VALUES;
}

static Values do_is_array(Evaluator *ev, const Builtin *self, Values args) {
  (void)self;
  bool is_array = values_at(args, 0).kind == V_VIEW;
  if (is_array) view_of(ev, args.items[0]);
  return values_one(ev, value_of_bool(ev, is_array));
}

static Values do_integer(Evaluator *ev, const Builtin *self, Values args) {
  (void)self;
  return values_one(ev, value_integer(integer_of(ev, values_at(args, 0))));
}

static Values do_axis(Evaluator *ev, const Builtin *self, Values args) {
  (void)self;
  int ndim = (int)constant_of(ev, values_at(args, 1));
  return values_one(ev, value_of_int(ev, axis_of(ev, args.items[0], ndim) + 1));
}

static Values do_operand(Evaluator *ev, const Builtin *self, Values args) {
  (void)self;
  return view_result(ev, view_of(ev, values_at(args, 1)));
}

static Values do_indices(Evaluator *ev, const Builtin *self, Values args) {
  (void)self;
  return view_result(ev, view_of_indices(ev, values_at(args, 1)));
}

static Values do_options(Evaluator *ev, const Builtin *self, Values args) {
  (void)self;
  const char *names[MAX_OPTIONS + 1] = {0};
  for (int i = 1; i < args.count && i <= MAX_OPTIONS; i++)
    names[i - 1] = string_text(ev, args.items[i]);
  check_options(ev, args.items[0], names);
  return values_one(ev, args.items[0].kind == V_NIL ? table_new(ev) : args.items[0]);
}

static Values do_promote(Evaluator *ev, const Builtin *self, Values args) {
  (void)self;
  DType dtype = DTYPE_BOOL;
  for (int i = 0; i < args.count; i++)
    dtype = dtype_promote(dtype, args.items[i].kind == V_VIEW ? view_of(ev, args.items[i]).dtype
                                                              : dtype_of(ev, args.items[i]));
  return values_one(ev, value_of_text(ev, dtypes[dtype].name));
}

static Values do_is_recording(Evaluator *ev, const Builtin *self, Values args) {
  (void)self, (void)args;
  return values_one(ev, value_of_bool(ev, false));
}

const Builtin staged_scripts[] = {
    {"einsum", do_scripted, AS_FUNCTION | LIBRARY_EINSUM},
    {"take_along", do_scripted, AS_METHOD | LIBRARY_INDEXING},
    {"bincount", do_scripted, AS_METHOD | LIBRARY_STAND_INS},
    {"add_at", do_scripted, AS_METHOD | LIBRARY_STAND_INS},
    {"put", do_scripted, AS_METHOD | LIBRARY_STAND_INS},
    {"compress", do_scripted, AS_METHOD | LIBRARY_STAND_INS},
    {"cumsum", do_scripted, AS_METHOD | LIBRARY_STAND_INS},
    {"triu", do_scripted, AS_METHOD | LIBRARY_UTILITIES},
    {"tril", do_scripted, AS_METHOD | LIBRARY_UTILITIES},
    {"flip", do_scripted, AS_METHOD | LIBRARY_UTILITIES},
    {"diff", do_scripted, AS_METHOD | LIBRARY_UTILITIES},
    {"pad", do_scripted, AS_METHOD | LIBRARY_UTILITIES},
    {"map_rows", do_scripted, AS_FUNCTION | LIBRARY_UTILITIES},
    {"eye", do_scripted, AS_FUNCTION | LIBRARY_UTILITIES},
    {"allclose", do_scripted, AS_FUNCTION | LIBRARY_UTILITIES},
    {"helper.fail", do_fail, AS_FUNCTION},
    {"helper.is_array", do_is_array, AS_FUNCTION},
    {"helper.is_recording", do_is_recording, AS_FUNCTION},
    {"helper.integer", do_integer, AS_FUNCTION},
    {"helper.axis", do_axis, AS_FUNCTION},
    {"helper.operand", do_operand, AS_FUNCTION},
    {"helper.indices", do_indices, AS_FUNCTION},
    {"helper.options", do_options, AS_FUNCTION},
    {"helper.promote", do_promote, AS_FUNCTION},
    {NULL, NULL, 0},
};
