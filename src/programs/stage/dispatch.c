/* Finds the staged version of a member of an array, or of a function that is called. */
#include "programs/stage/stage.h"

#include "compiler/eval/control/frame.h"
#include "compiler/eval/operators/operator.h"

#include <string.h>

static const Builtin *const GROUPS[] = {staged_views,   staged_writes,   staged_reductions,
                                        staged_makers,  staged_picks,    staged_functions,
                                        staged_scripts, staged_gradients};

/* Prefers an entry with one of the flags, and takes any other only if `flags` is 0. */
static const Builtin *find(const char *name, int flags) {
  for (size_t group = 0; group < COUNT_OF(GROUPS); group++)
    for (const Builtin *entry = GROUPS[group]; entry->name; entry++)
      if ((!flags || entry->detail & flags) && !strcmp(entry->name, name)) return entry;
  return NULL;
}

static bool is_elementwise(const char *name, Operator *op) {
  return operator_named(name, op) && *op >= OPERATOR_EQ;
}

static Value property_of(Evaluator *ev, const View *view, const char *name) {
  const Space *space = &view->space;
  if (!strcmp(name, "ndim")) return value_of_int(ev, space->bounds.ndim);
  if (!strcmp(name, "size")) return value_integer(space_size(ev, space, ~0U));
  if (!strcmp(name, "dtype")) return value_of_text(ev, dtypes[view->dtype].name);
  if (!strcmp(name, "device")) return value_of_text(ev, ev->stage->graph.device->about.name);
  if (strcmp(name, "shape") != 0) return ABSENT;
  Value shape = table_new(ev);
  for (int axis = 0; axis < space->bounds.ndim; axis++)
    table_set_key(ev, shape.id, key_integer(axis + 1), value_integer(space->extents[axis]));
  return shape;
}

Value member_of(Evaluator *ev, Value object, Value key) {
  const char *name = string_text(ev, key);
  if (strlen(name) != ev->strings.items[key.id].length) decline(ev, "this key");
  if (object.kind == V_WRAPPED) return function_member(ev, object, name);
  Operator op;
  if (find(name, AS_METHOD) || is_elementwise(name, &op)) return value_named(V_METHOD, key.id);
  View view = view_of(ev, object);
  Value property = property_of(ev, &view, name);
  if (property.kind != V_ABSENT) return property;
  refuse_if_reached(ev, false, "'%.40s', which is launched from the host", name);
  return NIL;
}

static Values do_operator(Evaluator *ev, const Builtin *self, Values args) {
  return values_one(ev, apply_operator(ev, DETAIL(self), args));
}

static Values call_staged(Evaluator *ev, const Builtin *entry, Values args) {
  for (int i = 0; i < args.count; i++) {
    if (args.items[i].kind != V_UNION) continue;
    Cases cases = cases_of(ev, args.items[i]);
    for (Value one; cases_next(ev, &cases, &one);)
      join_add(ev, &cases.join, call_staged(ev, entry, values_with(ev, args, i, one)));
    return join_finish(ev, &cases.join);
  }
  return entry->call(ev, entry, args);
}

static bool call_named(Evaluator *ev, const char *name, int flags, Values args, Values *results) {
  const Builtin *entry = find(name, flags);
  Operator op;
  if (entry)
    *results = call_staged(ev, entry, args);
  else if (operator_named(name, &op))
    *results = call_staged(ev, &(Builtin){name, do_operator, op}, args);
  else
    return false;
  return true;
}

Values call_staged_function(Evaluator *ev, const char *name, Values args) {
  Values results = NO_VALUES;
  call_named(ev, name, AS_FUNCTION, args, &results);
  return results;
}

static bool has_view(Evaluator *ev, Values args) {
  for (int i = 0; i < args.count; i++)
    if (value_kinds(ev, args.items[i]) & KIND(V_VIEW)) return true;
  return false;
}

static const char *after(const char *name, const char *prefix) {
  return strncmp(name, prefix, strlen(prefix)) ? NULL : name + strlen(prefix);
}

static bool has_several_names(Evaluator *ev, uint32_t table) {
  int count = 0;
  Ids cells = object_at(ev, table)->cells;
  VEC_EACH (cell, cells)
    count +=
        cell_at(ev, *cell)->key.kind != KEY_HIDDEN && cell_at(ev, *cell)->key.kind != KEY_INTEGER;
  return count > 1;
}

/* Inside a mapped function, these standard functions depart from the interpreter. */
static bool call_standard(Evaluator *ev, const char *name, Values args, Values *results) {
  Value first = values_at(args, 0);
  *results = NO_VALUES;
  if (after(name, "math.random")) {
    refuse_if_reached(ev, false, "a call to %s, which runs only on the host", name);
    return true;
  }
  if (!strcmp(name, "getmetatable") && value_is(first, KIND(V_VIEW) | KIND(V_WRAPPED))) {
    Library which = first.kind == V_VIEW                    ? LIBRARY_ARRAY_METATABLE
                    : function_options(ev, first).is_kernel ? LIBRARY_KERNEL_METATABLE
                                                            : LIBRARY_FUNCTION_METATABLE;
    *results = values_one(ev, library(ev, which));
    return true;
  }
  if (!strcmp(name, "error") && values_at(args, 1).kind != V_NIL) {
    fail(ev, "an error is raised");
    return true;
  }
  if (!strcmp(name, "setmetatable") && values_at(args, 1).kind == V_TABLE &&
      table_field(ev, args.items[1], "__gc").kind != V_NIL)
    decline(ev, "a table with a finalizer");
  if (!strcmp(name, "ipairs") && has_view(ev, args)) decline(ev, "ipairs of an array");
  if (!strcmp(name, "next") && first.kind == V_TABLE && !object_at(ev, first.id)->is_captured &&
      ev->frame == users_frame(ev->frame) && has_several_names(ev, first.id))
    decline(ev, "a traversal of a table that is made here, whose order only the interpreter knows");
  return false;
}

static bool call_native(Evaluator *ev, const char *name, Values args, Values *results) {
  const char *method = after(name, "array."), *function = after(name, "gpufunc.");
  const char *event = after(name, "array.__");
  Operator op;
  if (event && operator_named(event, &op) && has_view(ev, args))
    return call_named(ev, event, AS_METHOD, values_adjust(ev, args, operator_arity(op)), results);
  if ((method && find(method, AS_METHOD) && call_named(ev, method, AS_METHOD, args, results)) ||
      (find(function ? function : name, AS_FUNCTION) &&
       call_named(ev, function ? function : name, AS_FUNCTION, args, results)))
    return true;
  if (!method && !function) return false;
  refuse_if_reached(ev, false, "'%s', which is launched from the host", method ? method : function);
  *results = NO_VALUES;
  return true;
}

bool stage_call(Evaluator *ev, Value callee, Values args, Values *results) {
  if (callee.kind == V_METHOD) {
    const char *name = string_text(ev, callee);
    return call_named(ev, name, find(name, AS_METHOD) ? AS_METHOD : 0, args, results);
  }
  if (callee.kind == V_WRAPPED) return call_runtime_function(ev, callee, args, results);
  if (callee.kind == V_FOREIGN && object_at(ev, callee.id)->concrete->kind == CONCRETE_NATIVE)
    return call_native(ev, object_at(ev, callee.id)->concrete->bytes.bytes, args, results);
  if (callee.kind != V_BUILTIN) return false;
  const char *name = builtin_name(callee), *own = after(name, "gpufunc.");
  if (call_standard(ev, name, args, results)) return true;
  if (after(name, "array.")) return call_native(ev, name, args, results);
  if (own && after(own, "atomic_")) decline(ev, "an atomic operation outside a kernel");
  bool is_bare = builtin_named(name).kind == V_NIL;
  return (own || is_bare) && has_view(ev, args) &&
         call_named(ev, own ? own : name, AS_FUNCTION, args, results);
}
