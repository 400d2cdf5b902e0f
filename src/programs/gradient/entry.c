/* The helpers of internal/gradients/grad.lua, as gpu.compile sees them. */
#include "programs/gradient/gradient.h"

#include "compiler/eval/control/frame.h"
#include "compiler/eval/operators/operator.h"

enum { MAX_SEEDS = 256 };

static uint32_t start_block(IrFunction *ir) {
  uint32_t block = ir_new_block(ir);
  ir_jump(ir, block, NULL, 0);
  return ir->current = block;
}

/* An array that is not row-major is copied first, since its adjoint gets its layout. */
static Seeds make_seeds(Evaluator *ev, ValueList values) {
  Seeds seeds = {0};
  VEC_EACH (value, values) {
    if (value_is(*value, NUMBERS)) {
      VEC_PUSH(ev->arena, seeds, (Seed){number_as_float(ev, *value), {.dtype = DTYPE_NONE}});
      continue;
    }
    View view = view_of(ev, *value);
    Array layout = view_layout(&view);
    fixed_shape(ev, &view.space);
    if (!array_is_contiguous(&layout)) view = view_cast(ev, view, view.dtype);
    VEC_PUSH(ev->arena, seeds, (Seed){view.address, view});
  }
  VEC_EACH (seed, seeds) seed->view.address = seed->ref = ir_unary(ev->ir, IR_COPY, seed->ref);
  return seeds;
}

static Value list_from(Evaluator *ev, ValueList values) {
  Value list = table_new(ev);
  for (uint32_t i = 0; i < values.count; i++)
    table_set_key(ev, list.id, key_integer(i + 1), values.items[i]);
  return list;
}

static IrRef result_number(Evaluator *ev, Value result) {
  if (result.kind == V_VIEW && view_of(ev, result).space.bounds.ndim == 0)
    result = load_element(ev, view_of(ev, result));
  if (!value_is(result, NUMBERS)) decline(ev, "the gradient of a result that is not a number");
  return number_as_float(ev, result);
}

/* Later code uses the old values, so each of those becomes a copy of its new one. */
static void redefine(Gradient *g, IrRef old) {
  IrValue *value = ir_at(g->ir, old);
  if (value->type == TYPE_VOID) return;
  IrRef copy = copy_of(g, old);
  *value = (IrValue){IR_COPY, value->type, {copy}, .range = value->range};
  VEC_PUSH(g->ev->arena, g->ir->blocks.items[g->ir->current].code, old);
}

static Value gradient_of(Gradient *g, const Seed *seed, Variable *variable) {
  if (!variable) return value_float(term_number(g->ir, take_from_number(g, seed->ref), TYPE_F64));
  return view_value(g->ev, whole_view(g, variable->origin, adjoint_settle(g, variable)));
}

/* Replaces the code from `entry` on by a copy, and its reverse. */
static Value transform(Evaluator *ev, uint32_t entry, Seeds seeds, IrRef result) {
  IrFunction *ir = ev->ir;
  Gradient g = {ev, ir, structure_of(ev, entry, seeds), .is_nested = ev->differentiating > 0};
  uint32_t count = g.s.end - g.s.first;
  ev->stage->graph.has_gradient = true;
  if (!ev->stage->graph.device) use_default_device(ev);
  g.copies = ARENA_NEW(ev->arena, IrRef, count);
  g.variables = ARENA_NEW(ev->arena, Variable *, count);
  ir->blocks.items[ir->current = entry] = (IrBlock){.exit.kind = EXIT_OPEN};
  VEC(Variable *) variables = {0};
  VEC_EACH (seed, seeds) {
    bind_copy(&g, seed->ref, seed->ref, true);
    VEC_PUSH(ev->arena, variables, variable_at(&g, seed->ref));
  }
  Records records = {0};
  emit_forward(&g, g.s.items, &records);
  IrRef *finals = arena_copy(ev->arena, g.copies, count * sizeof *finals);
  add_to_number(&g, copy_of(&g, result), term_of(ir, ir_float(ir, TYPE_F64, 1)));
  emit_backward(&g, records);
  ValueList gradients = {0};
  for (uint32_t i = 0; i < seeds.count; i++)
    VEC_PUSH(ev->arena, gradients, gradient_of(&g, &seeds.items[i], variables.items[i]));
  g.copies = finals;
  VEC_EACH (item, g.s.items) {
    if (item->kind <= ITEM_ALIAS) redefine(&g, item->ref);
    if (item->construct)
      VEC_EACH (old, item->construct->defined) redefine(&g, *old);
  }
  return list_from(ev, gradients);
}

static Values do_differentiate(Evaluator *ev, const Builtin *self, Values args) {
  (void)self;
  ValueList values = list_of(ev, args.items[1], MAX_SEEDS);
  if (values.count == 0) decline(ev, "a gradient in nothing");
  Seeds seeds = make_seeds(ev, values);
  for (uint32_t i = 0; i < seeds.count; i++)
    values.items[i] = seeds.items[i].view.dtype == DTYPE_NONE ? value_float(seeds.items[i].ref)
                                                              : view_value(ev, seeds.items[i].view);
  uint32_t entry = start_block(ev->ir);
  ev->differentiating++;
  Values results = call(ev, args.items[0], values_one(ev, list_from(ev, values)), MANY, false);
  ev->differentiating--;
  if (!ev->alive) return NO_VALUES;
  IrRef result = result_number(ev, values_at(results, 0));
  return values_prepend(ev, transform(ev, entry, seeds, result), results);
}

static Values do_checkpoint(Evaluator *ev, const Builtin *self, Values args) {
  (void)self;
  uint32_t first = start_block(ev->ir);
  Values results = call(ev, args.items[0], values_from(args, 1), MANY, false);
  if (ev->alive)
    VEC_PUSH(ev->arena, ev->stage->checkpoints, (Checkpoint){first, start_block(ev->ir)});
  return results;
}

static Values do_detach(Evaluator *ev, const Builtin *self, Values args) {
  (void)self;
  Value value = values_at(args, 0);
  if (value.kind == V_VIEW) {
    ArrayGraph *graph = &ev->stage->graph;
    value = view_value(ev, view_cast(ev, view_of(ev, value), view_of(ev, value).dtype));
    graph->statements.items[graph->statements.count - 1]->is_detached = true;
  } else if (value.kind == V_FLOAT || value.kind == V_MIXED) {
    value.parts[FLOAT_PART] =
        ir_emit(ev->ir, (IrValue){IR_COPY, TYPE_F64, {value.parts[FLOAT_PART]}, .imm.i = DETACHED});
  }
  return values_one(ev, value);
}

static Values do_is_differentiating(Evaluator *ev, const Builtin *self, Values args) {
  (void)self, (void)args;
  return values_one(ev, value_of_bool(ev, ev->differentiating > 0));
}

static Values do_first(Evaluator *ev, const Builtin *self, Values args) {
  (void)self;
  return values_one(ev, values_at(args, 0));
}

static Values do_is_same(Evaluator *ev, const Builtin *self, Values args) {
  (void)self;
  return values_one(ev, value_of_bool(ev, value_identical(values_at(args, 0), values_at(args, 1))));
}

static Values do_metatable(Evaluator *ev, const Builtin *self, Values args) {
  (void)self;
  Value value = values_at(args, 0);
  if (value.kind == V_WRAPPED) return values_one(ev, library(ev, LIBRARY_FUNCTION_METATABLE));
  return values_one(ev, value_is(value, TABLES) ? metatable_of(ev, value) : NIL);
}

static Values do_in_script(Evaluator *ev, const Builtin *self, Values args) {
  return call(ev, table_field(ev, library(ev, LIBRARY_GRAD), self->name), args, 1, false);
}

const Builtin staged_gradients[] = {
    {"grad", do_in_script, AS_FUNCTION},
    {"value_and_grad", do_in_script, AS_FUNCTION},
    {"checkpoint", do_in_script, AS_FUNCTION},
    {"detach", do_in_script, AS_FUNCTION},
    {"helper.differentiate", do_differentiate, AS_FUNCTION},
    {"helper.checkpoint", do_checkpoint, AS_FUNCTION},
    {"helper.detach", do_detach, AS_FUNCTION},
    {"helper.is_differentiating", do_is_differentiating, AS_FUNCTION},
    {"helper.untrack", do_first, AS_FUNCTION},
    {"helper.hold", do_first, AS_FUNCTION},
    {"helper.is_same", do_is_same, AS_FUNCTION},
    {"helper.metatable", do_metatable, AS_FUNCTION},
    {NULL, NULL, 0},
};
