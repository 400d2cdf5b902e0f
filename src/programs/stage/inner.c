/* Translates a mapped function or a kernel from inside a whole program. Its Inspector reads the
 * outer evaluator's values instead of Lua's, and each number that it meets becomes a word that the
 * outer program supplies. */
#include "programs/stage/stage.h"

#include "compiler/eval/control/frame.h"
#include "compiler/eval/luajit/luajit.h"
#include "compiler/eval/operators/operator.h"

#include <string.h>

typedef struct {
  Inspector inspector;
  Evaluator *ev;
  Value function;
  Values operands;
  ValueList objects;
  VEC(Concrete) concretes;
  Ids variables; /* their cells */
  IrRefs words;
  VEC(Scalar) guesses;
  ValueList undecided; /* LuaJIT's numbers that only the run can show to be whole */
  bool takes_as_whole; /* those; otherwise they are taken as fractions */
} Mirror;

static Mirror *mirror_of(Inspector *inspector) {
  return (Mirror *)inspector;
}

static void restart(Inspector *inspector, Arena *arena) {
  (void)arena;
  Mirror *m = mirror_of(inspector);
  m->objects.count = m->concretes.count = m->variables.count = m->undecided.count = 0;
  m->words.count = m->guesses.count = FIRST_FREE_WORD;
}

static int add_word(Mirror *m, IrRef ref, Scalar guess) {
  VEC_PUSH(m->ev->arena, m->words, ref);
  VEC_PUSH(m->ev->arena, m->guesses, guess);
  return (int)m->words.count - 1;
}

/* Mirrors guard_is_held_integer. */
static IrRef is_held(Evaluator *ev, Value number, IrRef *integer) {
  IrRef is_whole;
  *integer = number_as_integer(ev, number, &is_whole);
  return ir_binary(ev->ir, IR_AND, is_whole, double_can_be_held(ev, number.parts[FLOAT_PART]));
}

/* On LuaJIT, a mapped function is first translated with each whole number as an integer. */
static Value as_captured(Mirror *m, Value number) {
  Evaluator *ev = m->ev;
  if (number.kind != V_FLOAT || !host_language(ev)->has_only_doubles) return number;
  IrRef integer, held = is_held(ev, number, &integer);
  if (ir_is_const(ev->ir, held)) return is_true(ev, held) ? value_integer(integer) : number;
  VEC_PUSH(ev->arena, m->undecided, number);
  return m->takes_as_whole ? value_integer(integer) : number;
}

static Concrete reflect_number(Mirror *m, Value value) {
  Evaluator *ev = m->ev;
  value = as_captured(m, settle_number(ev, value));
  bool is_integer = value.kind == V_INTEGER;
  IrRef ref = value.parts[is_integer ? INTEGER_PART : FLOAT_PART];
  Concrete number = {is_integer ? CONCRETE_INTEGER : CONCRETE_FLOAT,
                     .must_vary = !ir_is_const(ev->ir, ref)};
  number.number = ir_at(ev->ir, ref)->uniform ? known_now(ev, ref).now
                  : is_integer                ? (Scalar){.i = 1}
                                              : (Scalar){.f = 1};
  number.word = add_word(m, ref, number.number);
  return number;
}

static void describe_array(Mirror *m, Concrete *array, View view) {
  int ndim = view.space.bounds.ndim;
  int64_t *layout = ARENA_NEW(m->ev->arena, int64_t, 2 * (size_t)ndim);
  *array =
      (Concrete){CONCRETE_ARRAY,      array->handle, array->identity, .word = (int)m->words.count,
                 .dtype = view.dtype, .ndim = ndim,  .layout = layout};
  for (int i = 0; i < 2 * ndim; i++) {
    layout[i] = i < ndim ? view.space.bounds.extent[i] : view.strides[i - ndim];
    add_word(m, i < ndim ? view.space.extents[i] : ir_int(m->ev->ir, layout[i]),
             (Scalar){.i = layout[i]});
  }
}

static Concrete reflect(Mirror *m, Value value) {
  Evaluator *ev = m->ev;
  Concrete concrete;
  if (value_is(value, NUMBERS)) return reflect_number(m, value);
  if (value.kind == V_BOOL) value.parts[0] = pin(ev, value.parts[0]);
  if (value_is(value, KIND(V_NIL) | KIND(V_BOOL) | KIND(V_STRING)) &&
      concrete_of_constant(ev, value, &concrete))
    return concrete;
  for (uint32_t i = 0; i < m->objects.count; i++)
    if (value_identical(m->objects.items[i], value)) return m->concretes.items[i];
  concrete = (Concrete){.handle = m->objects.count, .word = NO_WORD};
  concrete.identity = (uint64_t)value.kind << 32 | value.id;
  if (value.kind == V_VIEW) {
    describe_array(m, &concrete, view_of(ev, value));
  } else if (value.kind == V_BUILTIN) {
    const char *name = builtin_name(value);
    name = builtin_named(name).id == value.id ? name : arena_format(ev->arena, "gpufunc.%s", name);
    concrete.kind = CONCRETE_NATIVE;
    concrete.bytes = (Bytes){name, strlen(name)};
  } else if (value_is(value, KIND(V_FOREIGN) | KIND(V_WRAPPED))) {
    const Concrete *outer = object_at(ev, value.id)->concrete;
    concrete.kind = outer->kind, concrete.bytes = outer->bytes, concrete.dtype = outer->dtype;
  } else if (value.kind == V_CLOSURE ||
             (value.kind == V_TABLE && !object_at(ev, value.id)->memory.capacity)) {
    concrete.kind = value.kind == V_CLOSURE ? CONCRETE_CLOSURE : CONCRETE_TABLE;
  } else {
    decline(ev, "a mapped function that uses a %s which depends on data", type_name_of(ev, value));
  }
  VEC_PUSH(ev->arena, m->objects, value);
  VEC_PUSH(ev->arena, m->concretes, concrete);
  return concrete;
}

static Value unreflect(Evaluator *ev, const ValueList *objects, const Concrete *concrete) {
  if (concrete->kind > CONCRETE_STRING) return objects->items[concrete->handle];
  Concrete constant = *concrete;
  constant.word = NO_WORD;
  return capture(ev, constant);
}

static Concrete root(Inspector *inspector, int index) {
  Mirror *m = mirror_of(inspector);
  return reflect(m, index ? values_at(m->operands, index - 1) : m->function);
}

static Concrete reflect_library(Inspector *inspector, Library which) {
  return reflect(mirror_of(inspector), library(mirror_of(inspector)->ev, which));
}

static Concrete field(Inspector *inspector, uint32_t table, const Concrete *key) {
  Mirror *m = mirror_of(inspector);
  return reflect(m, table_get(m->ev, m->objects.items[table], unreflect(m->ev, &m->objects, key)));
}

static Concrete metatable(Inspector *inspector, uint32_t table) {
  Mirror *m = mirror_of(inspector);
  return reflect(m, metatable_of(m->ev, m->objects.items[table]));
}

static int64_t length(Inspector *inspector, uint32_t table) {
  Mirror *m = mirror_of(inspector);
  return constant_of(m->ev, table_length(m->ev, m->objects.items[table]));
}

static bool entries(Inspector *inspector, uint32_t table, uint32_t limit, ConcreteEntries *found) {
  Mirror *m = mirror_of(inspector);
  Evaluator *ev = m->ev;
  uint32_t id = m->objects.items[table].id;
  if (object_keyed_pairs(ev, id).count > 0) decline(ev, "a table whose keys are tables");
  Ids cells = table_order(ev, id);
  VEC_EACH (cell, cells) {
    Value value = cell_get(ev, *cell), key = key_value(ev, cell_at(ev, *cell)->key);
    Concrete name;
    if (value.kind == V_NIL) continue;
    if (!concrete_of_constant(ev, key, &name) || name.kind > CONCRETE_STRING)
      name = reflect(m, key);
    VEC_PUSH(ev->arena, *found, (ConcreteEntry){name, reflect(m, value)});
  }
  return found->count <= limit;
}

/* No list weighs enough to be gathered as a column. */
static int64_t weight(Inspector *inspector, uint32_t table) {
  (void)inspector, (void)table;
  return 0;
}

static bool is_running(Inspector *inspector, const char *chunk) {
  Inspector *outer = mirror_of(inspector)->ev->inspector;
  for (const Frame *frame = mirror_of(inspector)->ev->frame; frame; frame = frame->caller)
    if (!strcmp(frame->proto->chunk, chunk)) return true;
  return outer->is_running(outer, chunk);
}

static Proto *proto(Inspector *inspector, uint32_t closure) {
  Mirror *m = mirror_of(inspector);
  Proto *found = closure_proto(m->ev, m->objects.items[closure].id);
  proto_analyse_all(m->ev->arena, found); /* or its children's facts would be in the inner arena */
  return found;
}

static uint32_t variable(Inspector *inspector, uint32_t closure, int number) {
  Mirror *m = mirror_of(inspector);
  uint32_t cell = upvalue_cell(m->ev, m->objects.items[closure].id, number), index = 0;
  while (index < m->variables.count && m->variables.items[index] != cell) index++;
  if (index == m->variables.count) VEC_PUSH(m->ev->arena, m->variables, cell);
  return index;
}

static Concrete upvalue(Inspector *inspector, uint32_t closure, int number) {
  Mirror *m = mirror_of(inspector);
  return reflect(m, cell_get(m->ev, upvalue_cell(m->ev, m->objects.items[closure].id, number)));
}

static Concrete unwrap(Inspector *inspector, uint32_t wrapped) {
  Mirror *m = mirror_of(inspector);
  return reflect(m, cell_get(m->ev, object_at(m->ev, m->objects.items[wrapped].id)->header));
}

static Concrete adapt(Inspector *inspector, uint32_t object) {
  Mirror *m = mirror_of(inspector);
  Evaluator *ev = m->ev;
  Value value = m->objects.items[object], handler = metamethod(ev, value, "__adapt");
  if (value.kind != V_TABLE) decline(ev, "a userdata or a C function as an operand");
  if (handler.kind == V_NIL) return m->concretes.items[object];
  Value options = table_new(ev);
  table_set(ev, options, value_of_text(ev, "kernel"), value_of_bool(ev, true));
  uint32_t statements = ev->statements;
  value = call_one(ev, handler, VALUES(ev, value, options));
  if (ev->statements != statements || !ev->alive) decline(ev, "an __adapt that computes arrays");
  return reflect(m, value);
}

static const char *pure(Inspector *inspector, const char *name, ConcreteList args,
                        ConcreteList *results) {
  Inspector *outer = mirror_of(inspector)->ev->inspector;
  return outer->call_pure(outer, name, args, results);
}

/* Computes the inner translation's uniforms in the outer program. */
static IrRef *inline_uniforms(const Mirror *m, const IrFunction *uniforms) {
  Evaluator *ev = m->ev;
  IrRef *refs = ARENA_NEW(ev->arena, IrRef, uniforms->values.count);
  for (IrRef ref = 1; ref < uniforms->values.count; ref++) {
    IrValue value = *ir_at(uniforms, ref);
    for (int i = 0; i < 3; i++) value.args[i] = refs[value.args[i]];
    refs[ref] = value.op == IR_CONST   ? ir_const(ev->ir, value.type, value.imm)
                : value.op == IR_PARAM ? m->words.items[value.imm.i]
                                       : ir_emit(ev->ir, value);
  }
  return refs;
}

static void require_assumptions(Evaluator *ev, const Uniforms *uniforms, const IrRef *refs) {
  static const char WHAT[] = "a number that a mapped function was specialised on has changed";
  IrFunction *ir = ev->ir;
  VEC_EACH (assumption, uniforms->assumptions) {
    IrRef ref = refs[assumption->value];
    IrRange bits = assumption->bits;
    if (ir_at(ir, ref)->uniform) {
      int64_t now = known_now(ev, ref).now.i;
      if (now < bits.low || now > bits.high) decline(ev, "code in which %s", WHAT);
      if (!ir_is_const(ir, ref)) VEC_PUSH(ev->arena, ev->pins, (Assumption){ref, bits, 0});
      continue;
    }
    if (ir_is_float(ir_at(ir, ref)->type)) decline(ev, "code in which %s", WHAT);
    ref = ir_convert(ir, TYPE_I64, ref);
    require(ev,
            ir_binary(ir, IR_AND, ir_binary(ir, IR_LE, ir_int(ir, bits.low), ref),
                      ir_binary(ir, IR_LE, ref, ir_int(ir, bits.high))),
            WHAT);
  }
  if (uniforms->hazards.numbers.count > 0)
    require(ev,
            ir_binary(ir, IR_EQ, hazards_emit_need_f64(&uniforms->hazards, ir, refs),
                      ir_bool(ir, uniforms->hazards_needed_f64)),
            "a number changes the precision of a mapped function");
}

static View *views_of(const Mirror *m, Handles handles) {
  View *views = ARENA_NEW(m->ev->arena, View, handles.count);
  for (uint32_t i = 0; i < handles.count; i++)
    views[i] = view_of(m->ev, m->objects.items[handles.items[i]]);
  return views;
}

static Application application_of(const Mirror *m, const Translation *translation) {
  Evaluator *ev = m->ev;
  const Uniforms *uniforms = &translation->uniforms;
  IrRef *refs = inline_uniforms(m, &uniforms->ir);
  require_assumptions(ev, uniforms, refs);
  IrRef *params = ARENA_NEW(ev->arena, IrRef, uniforms->params.count);
  for (uint32_t i = 0; i < uniforms->params.count; i++) params[i] = refs[uniforms->params.items[i]];
  Handles captures = {0};
  VEC_EACH (array, uniforms->arrays) {
    if (array->entries.count > 0) decline(ev, "a mapped function that looks up a table by data");
    VEC_PUSH(ev->arena, captures, array->handle);
  }
  return (Application){
      translation->program, views_of(m, translation->inputs), params, views_of(m, captures),
      .targets = translation->targets.count ? views_of(m, translation->targets) : NULL};
}

/* Until gpu.seed is called, each draw takes its seed from math.random. */
static void take_stream(Mirror *m) {
  Evaluator *ev = m->ev;
  IrFunction *ir = ev->ir;
  IrRef *words = m->words.items, draws = cell_get(ev, ev->draw_cell).parts[INTEGER_PART];
  Known unknown = {.must_vary = true};
  if (ev->inspector->property(ev->inspector, PROPERTY_IS_SEEDED, 0, NULL).number.i) {
    words[WORD_SEED] = word_value(ev, WORD_SEED, TYPE_I64, unknown);
    words[WORD_STREAM] =
        ir_binary(ir, IR_ADD, word_value(ev, WORD_STREAM, TYPE_I64, unknown), draws);
  } else {
    words[WORD_SEED] = statement_emit(ev, statement_new(ev, STATEMENT_SEED, NULL), TYPE_I64);
    words[WORD_STREAM] = ir_int(ir, 0);
  }
  cell_set(ev, ev->draw_cell, value_integer(ir_binary(ir, IR_ADD, draws, ir_int(ir, 1))));
}

static Translation translate_through(Mirror *m, const Request *request) {
  Evaluator *ev = m->ev;
  Executable *executable = ev->stage->executable;
  VEC_PUSH(&executable->arena, executable->programs, NULL);
  Translation translation;
  Error error;
  if (!translate(&m->inspector, request, executable->inner_arenas, &translation, &error)) {
    if (error.out_of_memory) arena_rethrow(ev->arena, &error);
    decline(ev, "a mapped function: %s", error.message);
  }
  executable->programs.items[executable->programs.count - 1] = translation.program;
  spend(ev, 1000 + translation.program->ir.values.count);
  return translation_copy(ev->arena, &translation);
}

static bool is_narrow_integer(DType dtype) {
  return dtype_is_integer(dtype) && dtypes[dtype].size < 8;
}

/* Whole numbers wrap in a narrow integer dtype, and a result made only of them is always f64. */
static bool wholeness_matters(Mirror *m, const Request *request, const Program *program) {
  bool has_narrow_float = false;
  VEC_EACH (array, program->arrays)
    if (array->written && is_narrow_integer(array->dtype)) return true;
  VEC_EACH (dtype, program->outputs) {
    if (is_narrow_integer(*dtype)) return true;
    has_narrow_float |= dtypes[*dtype].kind == KIND_FLOAT && *dtype != DTYPE_F64;
  }
  if (!has_narrow_float) return false;
  Mirror whole = {m->inspector, m->ev, m->function, m->operands, .takes_as_whole = true};
  for (int word = 0; word < FIRST_FREE_WORD; word++)
    add_word(&whole, m->words.items[word], (Scalar){0});
  const Program *other = translate_through(&whole, request).program;
  return other->outputs.count != program->outputs.count ||
         memcmp(other->outputs.items, program->outputs.items,
                program->outputs.count * sizeof *program->outputs.items) != 0;
}

/* Floats serve for the undecided numbers, unless the result would show it. Then they are taken as
 * all whole or all fractions, and the run fails if they are not. */
static Translation decide_numbers(Mirror *m, const Request *request, Translation translation) {
  Evaluator *ev = m->ev;
  if (m->undecided.count == 0 || !wholeness_matters(m, request, translation.program))
    return translation;
  IrRef integer;
  m->takes_as_whole = true;
  VEC_EACH (number, m->undecided)
    m->takes_as_whole &=
        number->is_whole_double || is_true(ev, pin(ev, is_held(ev, *number, &integer)));
  if (m->takes_as_whole) translation = translate_through(m, request);
  VEC_EACH (number, m->undecided) {
    IrRef held = is_held(ev, *number, &integer);
    require(ev, m->takes_as_whole ? held : ir_unary(ev->ir, IR_NOT, held),
            "a number is whole only sometimes, which changes a mapped function's result");
  }
  return translation;
}

Inner translate_inner(Evaluator *ev, Request request, Value function, Values operands,
                      const Space *indices) {
  Mirror m = {{ev->inspector->host, restart, root, reflect_library, field, metatable, length,
               entries, .weight = weight, .is_running = is_running, .proto = proto,
               .variable = variable, .upvalue = upvalue, .unwrap = unwrap, .adapt = adapt,
               .call_pure = pure},
              ev,
              function,
              .operands = operands};
  for (int word = 0; word < FIRST_FREE_WORD; word++)
    add_word(&m, indices && word >= WORD_SHAPE ? indices->extents[word - WORD_SHAPE] : 0,
             (Scalar){0});
  request.operand_count = operands.count;
  request.index_count = indices ? indices->bounds.ndim : 0;
  request.shape = indices ? indices->bounds.extent : NULL;
  request.taps_only_wrap = true;
  request.is_differentiated = ev->differentiating > 0;
  Translation translation = decide_numbers(&m, &request, translate_through(&m, &request));
  if (translation.draws) take_stream(&m);
  bool has_array = false;
  VEC_EACH (object, m.objects) has_array |= object->kind == V_VIEW;
  if (!has_array && request.math != MATH_EXACT) use_default_device(ev);
  return (Inner){application_of(&m, &translation), translation, m.objects};
}

static Value build_result(Evaluator *ev, const Inner *inner, const ResultNode **next,
                          const View **outputs) {
  const ResultNode *node = (*next)++;
  if (node->kind == RESULT_OUTPUT) return view_value(ev, *(*outputs)++);
  Value value = unreflect(ev, &inner->objects, &node->value);
  if (node->kind == RESULT_CONSTANT) return value;
  Value record = table_new(ev);
  for (uint32_t i = 0; i < node->field_count; i++) {
    Value key = unreflect(ev, &inner->objects, &(*next)->key);
    table_set(ev, record, key, build_result(ev, inner, next, outputs));
  }
  field_set(ev, record.id, key_hidden(HIDDEN_HEADER), value);
  return record;
}

Values inner_results(Evaluator *ev, const Inner *inner, const Space *space) {
  Application application = inner->application;
  if (application.program->outputs.count == 0) decline(ev, "a function that gives no numbers");
  View *outputs = ARENA_NEW(ev->arena, View, application.program->outputs.count);
  application.space = space;
  apply(ev, application, outputs);
  ValueList results = {0};
  const View *output = outputs;
  const ResultNode *node = inner->translation.results.items;
  for (const ResultNode *end = node + inner->translation.results.count; node < end;)
    VEC_PUSH(ev->arena, results, build_result(ev, inner, &node, &output));
  return (Values){.items = results.items, .count = (int)results.count};
}
