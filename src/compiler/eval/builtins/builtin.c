/* Finds a builtin by the name that the Inspector reports for it, and checks builtins' arguments. */
#include "compiler/eval/builtins/builtin.h"

#include "compiler/eval/control/frame.h"
#include "compiler/eval/luajit/luajit.h"
#include "compiler/eval/operators/operator.h"
#include "compiler/eval/paths/path.h"

#include <string.h>

static const Builtin *const GROUPS[] = {base_builtins,    math_builtins, random_builtins,
                                        library_builtins, gpu_builtins,  block_builtins,
                                        luajit_builtins};

/* A builtin's id packs its group and its index there. The elementwise functions are one more
 * group. */
enum { GROUP_SHIFT = 16, ELEMENTWISE_GROUP = COUNT_OF(GROUPS) };

Value builtin_named(const char *name) {
  static const char MODULE[] = "gpufunc.";
  for (uint32_t group = 0; group < COUNT_OF(GROUPS); group++)
    for (uint32_t i = 0; GROUPS[group][i].name; i++)
      if (!strcmp(name, GROUPS[group][i].name))
        return value_named(V_BUILTIN, group << GROUP_SHIFT | i);
  if (strncmp(name, MODULE, strlen(MODULE)) != 0) return NIL;
  for (int i = 0; i < elementwise_function_count; i++)
    if (!strcmp(name + strlen(MODULE), elementwise_functions[i].name))
      return value_named(V_BUILTIN, ELEMENTWISE_GROUP << GROUP_SHIFT | (uint32_t)i);
  return NIL;
}

const char *builtin_name(Value builtin) {
  uint32_t group = builtin.id >> GROUP_SHIFT, place = builtin.id & ((1U << GROUP_SHIFT) - 1);
  return group == ELEMENTWISE_GROUP ? elementwise_functions[place].name : GROUPS[group][place].name;
}

static const Builtin *builtin_at(Value builtin) {
  return &GROUPS[builtin.id >> GROUP_SHIFT][builtin.id & ((1U << GROUP_SHIFT) - 1)];
}

/* In LuaJIT's code, its own version of a function comes first. */
Values builtin_call(Evaluator *ev, Value builtin, Values args) {
  uint32_t group = builtin.id >> GROUP_SHIFT, place = builtin.id & ((1U << GROUP_SHIFT) - 1);
  if (group == ELEMENTWISE_GROUP)
    return builtin_elementwise(ev, &elementwise_functions[place], args);
  const Builtin *found = builtin_at(builtin);
  for (const Builtin *own = luajit_builtins; has_only_doubles(ev) && own->name; own++)
    if (!strcmp(own->name, found->name)) return own->call(ev, own, args);
  return found->call(ev, found, args);
}

Values builtin_call_as_in_54(Evaluator *ev, const Builtin *self, Values args) {
  const Builtin *found = builtin_at(builtin_named(self->name));
  return found->call(ev, found, args);
}

const char *builtin_short_name(const Builtin *builtin) {
  const char *dot = strrchr(builtin->name, '.');
  return dot ? dot + 1 : builtin->name;
}

Values builtin_in_prelude(Evaluator *ev, const Builtin *self, Values args) {
  return call(ev, prelude(ev, builtin_short_name(self)), args, MANY, false);
}

static void check(Evaluator *ev, const Builtin *self, Values args, int index, IrRef is_right,
                  Kinds kinds, const char *expected) {
  if (is_true(ev, is_right)) return;
  Value wrong = value_only(ev, values_at(args, index), ~kinds);
  fail_unless(ev, is_right, "bad argument #%d to '%s' (%s expected, got %s)", index + 1,
              builtin_short_name(self), expected,
              index < args.count ? type_name_of(ev, wrong) : "no value");
}

Value argument_of_kind(Evaluator *ev, const Builtin *self, Values args, int index, Kinds kinds,
                       const char *expected) {
  Value value = values_at(args, index);
  if (!(value_kinds(ev, value) & kinds)) refuse_foreign(ev, value, "a standard function of");
  check(ev, self, args, index, value_has_kind(ev, value, kinds), kinds, expected);
  return value_only(ev, value, kinds);
}

Value number_argument(Evaluator *ev, const Builtin *self, Values args, int index) {
  refuse_foreign(ev, values_at(args, index), "a numeric function of");
  Value number = to_number(ev, values_at(args, index));
  check(ev, self, args, index, value_has_kind(ev, number, NUMBERS), NUMBERS, "number");
  return ev->alive ? value_only(ev, number, NUMBERS) : value_of_int(ev, 1);
}

IrRef float_argument(Evaluator *ev, const Builtin *self, Values args, int index) {
  return number_as_float(ev, number_argument(ev, self, args, index));
}

IrRef integer_argument(Evaluator *ev, const Builtin *self, Values args, int index) {
  IrRef is_exact,
      integer = number_as_integer(ev, number_argument(ev, self, args, index), &is_exact);
  bool is_own =
      !strncmp(self->name, "gpufunc.", strlen("gpufunc.")) || !strcmp(self->name, "stencil.at");
  if (has_only_doubles(ev) && !is_own) return integer; /* LuaJIT's library truncates a fraction */
  fail_unless(ev, is_exact, "bad argument #%d to '%s' (number has no integer representation)",
              index + 1, builtin_short_name(self));
  return integer;
}

Values with_default(Evaluator *ev, Values args, int index, Value fallback) {
  return values_with(ev, args, index, or_default(ev, values_at(args, index), fallback));
}

Value any_argument(Evaluator *ev, const Builtin *self, Values args, int index) {
  if (index < args.count) return args.items[index];
  return fail(ev, "bad argument #%d to '%s' (value expected)", index + 1, builtin_short_name(self));
}

Values for_each_alternative(Evaluator *ev, const Builtin *self, Values args, int index) {
  /* A pick stays whole where it can, since splitting it would emit code for each of its tables. */
  Value whole = args.items[index];
  bool keeps_picks = whole.kind == V_UNION && !(value_kinds(ev, whole) & KIND(V_BOOL));
  Cases cases = keeps_picks ? cases_of(ev, whole) : cases_of_constants(ev, whole);
  for (Value one; cases_next(ev, &cases, &one);)
    join_add(ev, &cases.join, self->call(ev, self, values_with(ev, args, index, one)));
  return join_finish(ev, &cases.join);
}
