/* Emits instructions whose operands are values, one for each result, and then assigns registers.
 * The code loads the leaves, runs the steps in order as codegen/kernel.c does, and stores the
 * results. */
#include "runtime/interpreter/assemble.h"

#include "codegen/polls.h"

/* An operand, and whether it holds f32s. */
typedef struct {
  int32_t number;
  bool is_narrow;
} Held;

typedef struct {
  Held parts[2];
  bool has_bits; /* a half float that is only copied keeps its bits, even those of a NaN */
  Held bits;
} Element;

typedef struct {
  Arena *arena;
  const Fusion *fusion;
  Assembly *out;
  int32_t value_count;
  Element *leaves, **outputs; /* the outputs of each step */
  Held fault;
  VEC(CodeRange) loops;
  bool vectorises;
  /* These are of the current step. */
  const Step *step;
  Held *values;
  uint32_t *local_starts;
} Assembler;

static const Held NOTHING = {NO_OPERAND, false};

static Held constant(const Assembler *a, int64_t bits) {
  VEC_PUSH(a->arena, a->out->constants, bits);
  return (Held){-(int32_t)a->out->constants.count, false};
}

static Held constant_of(const Assembler *a, IrType type, Scalar value) {
  uint64_t bits = (uint64_t)parameter_word(type, value);
  return (Held){constant(a, (int64_t)(type == TYPE_F32 ? bits << 32 | bits : bits)).number,
                type == TYPE_F32};
}

static Held word(const Assembler *a, uint32_t number, bool is_narrow) {
  VEC_PUSH(a->arena, a->out->late, (LateConstant){a->out->constants.count, number, is_narrow});
  return (Held){constant(a, 0).number, is_narrow};
}

static Held new_value(Assembler *a, bool is_narrow) {
  return (Held){a->value_count++, is_narrow};
}

static Held emit_into(const Assembler *a, Held result, LaneCode code, Held x, Held y, Held z) {
  code.operands[0] = x.number, code.operands[1] = y.number, code.operands[2] = z.number;
  code.result = result.number;
  code.flags |= (x.is_narrow ? A_IS_NARROW : 0) | (y.is_narrow ? B_IS_NARROW : 0) |
                (z.is_narrow ? C_IS_NARROW : 0) | (result.is_narrow ? RESULT_IS_NARROW : 0);
  VEC_PUSH(a->arena, a->out->code, code);
  return result;
}

static Held emit(Assembler *a, uint16_t op, bool is_narrow, Held x, Held y) {
  return emit_into(a, new_value(a, is_narrow), (LaneCode){.op = op}, x, y, NOTHING);
}

/* The operations on f64 follow those on f32, in the same order. */
static uint16_t typed(uint16_t narrow_op, bool is_narrow) {
  return is_narrow ? narrow_op : narrow_op + LANE_ADD_f64 - LANE_ADD_f32;
}

static Held emit_select(Assembler *a, Held condition, Held yes, Held no) {
  return emit_into(a, new_value(a, yes.is_narrow),
                   (LaneCode){.op = typed(LANE_SELECT_f32, yes.is_narrow)}, yes, no, condition);
}

static void emit_move(const Assembler *a, Held to, Held from) {
  emit_into(a, to, (LaneCode){typed(LANE_MOVE_f32, to.is_narrow), .flags = KEEPS_OTHERS}, from,
            NOTHING, NOTHING);
}

static Held emit_scalar(Assembler *a, IrOp op, DType dtype, Held x, Held y, Held z) {
  return emit_into(a, new_value(a, false), (LaneCode){LANE_SCALAR, .detail = op, .number = dtype},
                   x, y, z);
}

/* Changes a float's width. */
static Held resized(Assembler *a, Held x, bool is_narrow) {
  return x.is_narrow == is_narrow
             ? x
             : emit(a, is_narrow ? LANE_NARROW : LANE_WIDEN, is_narrow, x, NOTHING);
}

static Held emit_cast(Assembler *a, Held x, IrType from, DType dtype) {
  bool is_narrow = ir_type_of(dtype) == TYPE_F32;
  if (dtype == DTYPE_F32 || dtype == DTYPE_F64)
    return ir_is_float(from)
               ? resized(a, x, is_narrow)
               : emit(a, typed(LANE_FROM_INTEGER_f32, is_narrow), is_narrow, x, NOTHING);
  if (!ir_is_float(from) &&
      (dtypes[dtype].size == sizeof(int64_t) || (from == TYPE_BOOL && !is_narrow)))
    return x;
  IrOp op = ir_is_float(from) ? IR_CAST : IR_CONVERT;
  return resized(a, emit_scalar(a, op, dtype, resized(a, x, false), NOTHING, NOTHING), is_narrow);
}

static DType dtype_of(IrType type) {
  static const DType DTYPES[] = {[TYPE_BOOL] = DTYPE_BOOL,
                                 [TYPE_I32] = DTYPE_I32,
                                 [TYPE_I64] = DTYPE_I64,
                                 [TYPE_F32] = DTYPE_F32,
                                 [TYPE_F64] = DTYPE_F64};
  return DTYPES[type];
}

/* ---- Memory. A half float travels as an f64. ---- */

static Held emit_load(Assembler *a, uint16_t op, int32_t buffer, DType dtype, Held offset) {
  Held loaded =
      emit_into(a, new_value(a, dtype == DTYPE_F32),
                (LaneCode){op, .detail = dtype, .number = buffer}, offset, NOTHING, NOTHING);
  return resized(a, loaded, ir_type_of(dtype) == TYPE_F32);
}

static void emit_store(Assembler *a, uint16_t op, int32_t buffer, DType dtype, Held offset,
                       Held value) {
  emit_into(a, NOTHING, (LaneCode){op, .detail = dtype, .number = buffer}, offset,
            resized(a, value, dtype == DTYPE_F32), NOTHING);
}

static Held emit_offsets(Assembler *a, const Access *access) {
  int32_t first = -1 - constant(a, access->offset).number;
  for (int axis = 0; axis < a->fusion->space.ndim; axis++)
    constant(a, access->axes[axis].stride), constant(a, access->axes[axis].split),
        constant(a, access->axes[axis].jump);
  return emit_into(a, new_value(a, false), (LaneCode){LANE_OFFSET, .number = first}, NOTHING,
                   NOTHING, NOTHING);
}

/* Loads the element at an offset, or stores `stored` there. */
static Element emit_element(Assembler *a, int32_t buffer, Held offset, bool is_flat,
                            const Element *stored) {
  DType dtype = a->fusion->kernel.buffers.items[buffer], part = dtype_component(dtype);
  Element element = {.parts = {NOTHING, NOTHING}, .has_bits = dtype_is_half(dtype)};
  uint16_t op = stored    ? (is_flat ? LANE_STORE_FLAT : LANE_STORE)
                : is_flat ? LANE_LOAD_FLAT
                          : LANE_LOAD;
  if (stored && stored->has_bits)
    return emit_store(a, op, buffer, DTYPE_U16, offset, stored->bits), element;
  if (!stored && element.has_bits) element.bits = emit_load(a, op, buffer, DTYPE_U16, offset);
  if (part != dtype) offset = emit(a, LANE_ADD, false, offset, offset);
  for (int i = 0; i <= (part != dtype); i++) {
    if (i > 0) offset = emit(a, LANE_ADD, false, offset, constant(a, 1));
    if (stored)
      emit_store(a, op, buffer, part, offset, stored->parts[i]);
    else
      element.parts[i] = emit_load(a, op, buffer, part, offset);
  }
  return element;
}

static Element emit_place(Assembler *a, const Place *place, const Element *stored) {
  if (place->buffer == NO_BUFFER)
    return (Element){.parts = {emit_offsets(a, &place->access), NOTHING}};
  bool is_flat = dtypes[a->fusion->kernel.buffers.items[place->buffer]].kind != KIND_COMPLEX &&
                 access_is_row_major(&place->access, &a->fusion->space);
  return emit_element(a, place->buffer,
                      is_flat ? constant(a, place->access.offset) : emit_offsets(a, &place->access),
                      is_flat, stored);
}

static Element on_wire(const Assembler *a, Wire wire) {
  return wire.step == FROM_LEAF ? a->leaves[wire.index] : a->outputs[wire.step][wire.index];
}

static Element step_wire(const Assembler *a, uint32_t index) {
  return on_wire(a, a->fusion->kernel.wires.items[a->step->first_wire + index]);
}

/* ---- Values ---- */

static Held emit_array_access(Assembler *a, const IrValue *value, const Held *args) {
  const Program *program = a->step->program;
  const IrFunction *ir = &program->ir;
  DType dtype = program->arrays.items[value->imm.i].dtype;
  int32_t buffer = (int32_t)(a->step->first_buffer + value->imm.i);
  Held offset =
      emit(a, LANE_ADD, false, args[0],
           word(a, a->step->first_word + program->params.count + (uint32_t)value->imm.i, false));
  if (value->op == IR_ARRAY_LOAD)
    return resized(a, emit_load(a, LANE_LOAD, buffer, dtype, offset), value->type == TYPE_F32);
  Held first = emit_cast(a, args[1], ir_at(ir, value->args[1])->type, dtype);
  if (value->op == IR_ARRAY_STORE)
    return emit_store(a, LANE_STORE, buffer, dtype, offset, first), NOTHING;
  a->out->has_swaps |= value->op == IR_ATOMIC_CAS;
  first = resized(a, first, false);
  Held second = resized(a, args[2], false);
  LaneCode atomic = {LANE_ATOMIC, .detail = dtype, .number = buffer, .place = value->op};
  return resized(a, emit_into(a, new_value(a, false), atomic, offset, first, second),
                 value->type == TYPE_F32);
}

static Held emit_on_integers(Assembler *a, const IrValue *value, const Held *args) {
#define SAME(name) [IR_##name] = LANE_##name
  static const uint16_t OPS[IR_OP_COUNT] = {SAME(ADD), SAME(SUB), SAME(MUL),     SAME(AND),
                                            SAME(OR),  SAME(XOR), SAME(MINIMUM), SAME(MAXIMUM),
                                            SAME(EQ),  SAME(LT),  SAME(LE),      SAME(ULT),
                                            SAME(SHL), SAME(SHR), SAME(SAR)};
  if (OPS[value->op]) return emit(a, OPS[value->op], false, args[0], args[1]);
  if (value->op == IR_NOT)
    return emit(a, LANE_XOR, false, args[0], constant(a, value->type == TYPE_BOOL ? 1 : -1));
  if (value->op != IR_NEG && value->op != IR_ABS)
    return emit_scalar(a, value->op, 0, args[0], args[1], args[2]);
  Held negated = emit(a, LANE_SUB, false, constant(a, 0), args[0]);
  return value->op == IR_NEG ? negated : emit(a, LANE_MAXIMUM, false, args[0], negated);
}

static Held emit_on_floats(Assembler *a, const IrValue *value, const Held *args) {
#define SAME_FLOAT(name) [IR_##name] = (1 + LANE_##name##_f32)
  static const uint16_t OPS[IR_OP_COUNT] = {
      SAME_FLOAT(ADD),     SAME_FLOAT(SUB),  SAME_FLOAT(MUL),   SAME_FLOAT(DIV),
      SAME_FLOAT(FMA),     SAME_FLOAT(NEG),  SAME_FLOAT(ABS),   SAME_FLOAT(MINIMUM),
      SAME_FLOAT(MAXIMUM), SAME_FLOAT(SQRT), SAME_FLOAT(FLOOR), SAME_FLOAT(EQ),
      SAME_FLOAT(LT),      SAME_FLOAT(LE)};
  IrOp op = value->op;
  bool is_narrow = args[0].is_narrow;
  if (op == IR_LDEXP)
    return resized(a, emit_scalar(a, op, 0, resized(a, args[0], false), args[1], NOTHING),
                   is_narrow);
  if (op == IR_IDIV)
    return emit(a, typed(LANE_FLOOR_f32, is_narrow), is_narrow,
                emit(a, typed(LANE_DIV_f32, is_narrow), is_narrow, args[0], args[1]), NOTHING);
  LaneCode code = {OPS[op]     ? typed(OPS[op] - 1, is_narrow)
                   : is_narrow ? LANE_FUNCTION_f32
                               : LANE_FUNCTION_f64,
                   .flags = a->vectorises ? MAY_USE_VECTORS : 0, .detail = op};
  return emit_into(a, new_value(a, value->type == TYPE_F32), code, args[0], args[1], args[2]);
}

static Held emit_value(Assembler *a, const IrValue *value) {
  const IrFunction *ir = &a->step->program->ir;
  Held args[3];
  for (int i = 0; i < 3; i++)
    args[i] = i < ir_ops[value->op].arity ? a->values[value->args[i]] : NOTHING;
  IrType from = ir_at(ir, value->args[0])->type;
  bool is_narrow = value->type == TYPE_F32;
  switch (value->op) {
  case IR_COPY: return emit(a, typed(LANE_MOVE_f32, is_narrow), is_narrow, args[0], NOTHING);
  case IR_SELECT: return emit_select(a, args[0], args[1], args[2]);
  case IR_CONVERT: return emit_cast(a, args[0], from, dtype_of(value->type));
  case IR_CAST:
    return resized(a, emit_cast(a, args[0], from, dtype_component((DType)value->imm.i)), is_narrow);
  case IR_UNSIGNED_TO_FLOAT:
    return emit(a, typed(LANE_FROM_UNSIGNED_f32, is_narrow), is_narrow, args[0], NOTHING);
  case IR_LOCAL_LOAD:
  case IR_LOCAL_STORE: {
    LaneCode code = {value->op == IR_LOCAL_LOAD ? LANE_LOAD_LOCAL : LANE_STORE_LOCAL,
                     .number = (int32_t)a->local_starts[value->imm.i],
                     .place = (int32_t)ir->locals.items[value->imm.i].length};
    return emit_into(a, value->op == IR_LOCAL_LOAD ? new_value(a, is_narrow) : NOTHING, code,
                     args[0], args[1], NOTHING);
  }
  default:
    if (!ir_is_pure(value->op)) return emit_array_access(a, value, args);
    return (ir_is_float(from) ? emit_on_floats : emit_on_integers)(a, value, args);
  }
}

static Held emit_leaf(Assembler *a, const IrValue *value) {
  const Step *step = a->step;
  const Program *program = step->program;
  if (value->op == IR_CONST) return constant_of(a, value->type, value->imm);
  if (value->op == IR_PARAM)
    return word(a, step->first_word + (uint32_t)value->imm.i, value->type == TYPE_F32);
  if (value->op == IR_INDEX)
    return step_wire(a, program->inputs.count + __builtin_popcount(step->facts.indices &
                                                                   ((1U << index_bit(value)) - 1)))
        .parts[0];
  Held part = step_wire(a, (uint32_t)value->imm.i).parts[value->op == IR_INPUT_IMAG];
  if (part.number == NO_OPERAND) return constant_of(a, value->type, (Scalar){0});
  IrType type = ir_type_of(program->inputs.items[value->imm.i]);
  return type == value->type || !ir_is_float(value->type)
             ? part
             : emit_cast(a, part, type, dtype_of(value->type));
}

/* ---- Blocks. A target is the number of a block, until emit_blocks replaces it by that of an
 * instruction. ---- */

static void emit_branch(const Assembler *a, Held condition, uint32_t taken, uint32_t other,
                        uint32_t interrupted) {
  emit_into(a, NOTHING,
            (LaneCode){LANE_BRANCH, .detail = (int32_t)interrupted, .number = (int32_t)taken,
                       .place = (int32_t)other},
            condition, NOTHING, NOTHING);
}

static void emit_failure(Assembler *a, uint32_t number, uint32_t failure) {
  const Program *program = a->step->program;
  Held position =
      step_wire(a, program->inputs.count + __builtin_popcount(a->step->facts.indices)).parts[0];
  Held code = emit(a, LANE_MUL, false, position, constant(a, program->failures.count));
  code = emit(a, LANE_ADD, false, code,
              constant(a, (int64_t)((uint64_t)number << FAULT_STEP_SHIFT) + failure));
  Held is_first = emit(a, LANE_EQ, false, a->fault, constant(a, -1));
  emit_move(a, a->fault, emit_select(a, is_first, code, a->fault));
}

/* With `moves`, the outputs already have values, which hold zeros until now. */
static void emit_return(Assembler *a, const IrRef *refs, Element *outputs, bool moves) {
  const Program *program = a->step->program;
  for (uint32_t i = 0; i < program->outputs.count; i++) {
    DType dtype = program->outputs.items[i], part = dtype_component(dtype);
    const IrValue *first = ir_at(&program->ir, *refs);
    if (!moves && first->op == IR_INPUT && program->inputs.items[first->imm.i] == dtype)
      outputs[i] = step_wire(a, (uint32_t)first->imm.i);
    for (int k = 0; k <= (part != dtype); k++, refs++) {
      IrType type = ir_at(&program->ir, *refs)->type;
      bool is_stored_type =
          type == ir_type_of(part) || (ir_is_integer(type) && dtype_is_integer(part));
      Held value = is_stored_type ? a->values[*refs] : emit_cast(a, a->values[*refs], type, part);
      if (moves)
        emit_move(a, outputs[i].parts[k], value);
      else
        outputs[i].parts[k] = value;
    }
  }
}

/* A block's parameters all take their arguments at once, so a jump backward copies those first. */
static void emit_arguments(Assembler *a, const IrExit *exit, bool is_backward) {
  const IrRefs *params = &a->step->program->ir.blocks.items[exit->targets[0]].params;
  Held *args = ARENA_NEW(a->arena, Held, params->count);
  for (uint32_t i = 0; i < params->count; i++) {
    args[i] = a->values[exit->args.items[i]];
    for (uint32_t k = 0; is_backward && k < i; k++)
      if (args[i].number == a->values[params->items[k]].number)
        args[i] =
            emit(a, typed(LANE_MOVE_f32, args[i].is_narrow), args[i].is_narrow, args[i], NOTHING);
  }
  for (uint32_t i = 0; i < params->count; i++)
    if (args[i].number != a->values[params->items[i]].number)
      emit_move(a, a->values[params->items[i]], args[i]);
}

/* Two blocks follow the program's: one for an interruption, and the end. */
static void emit_blocks(Assembler *a, uint32_t number, Element *outputs) {
  const Program *program = a->step->program;
  const IrFunction *ir = &program->ir;
  uint32_t interrupted = ir->blocks.count, end = interrupted + 1, first = a->out->code.count;
  uint32_t *starts = ARENA_NEW(a->arena, uint32_t, end + 1);
  if (a->fault.number != NO_OPERAND && (a->step->facts.loops || a->step->facts.writes_arrays))
    emit_branch(a, emit(a, LANE_EQ, false, a->fault, constant(a, -1)), 0, end, 0);
  for (uint32_t block = 0; block < ir->blocks.count; block++) {
    const IrExit *exit = &ir->blocks.items[block].exit;
    starts[block] = a->out->code.count;
    VEC_EACH (ref, ir->blocks.items[block].code) a->values[*ref] = emit_value(a, ir_at(ir, *ref));
    int targets = ir_target_count(exit);
    uint32_t taken = targets ? exit->targets[0] : end,
             other = targets ? exit->targets[targets - 1] : end;
    if (exit->kind == EXIT_RETURN) emit_return(a, exit->args.items, outputs, true);
    if (exit->kind == EXIT_FAIL) emit_failure(a, number, exit->failure);
    if (exit->kind == EXIT_JUMP) emit_arguments(a, exit, taken <= block);
    emit_branch(a, targets == 2 ? a->values[exit->condition] : constant(a, 0), taken, other,
                program_polls(program) && (taken <= block || other <= block) ? interrupted : 0);
  }
  starts[interrupted] = a->out->code.count;
  if (program_polls(program))
    emit_failure(a, number, program->failures.count - 1),
        emit_branch(a, constant(a, 0), end, end, 0);
  starts[end] = a->out->code.count;
  for (LaneCode *code = a->out->code.items + first; code < a->out->code.items + starts[end];
       code++) {
    if (code->op != LANE_BRANCH) continue;
    code->number = (int32_t)starts[code->number], code->place = (int32_t)starts[code->place];
    if (code->detail) code->detail = (int32_t)starts[code->detail];
  }
  if (a->step->facts.loops) VEC_PUSH(a->arena, a->loops, (CodeRange){first, starts[end] - 1});
}

static void emit_step(Assembler *a, uint32_t number) {
  a->step = &a->fusion->kernel.steps.items[number];
  const Program *program = a->step->program;
  const IrFunction *ir = &program->ir;
  a->values = ARENA_NEW(a->arena, Held, ir->values.count);
  for (IrRef ref = 1; ref < ir->values.count; ref++) {
    const IrValue *value = ir_at(ir, ref);
    if (value->op == IR_PHI)
      a->values[ref] = new_value(a, value->type == TYPE_F32);
    else if (value->op != IR_NONE && ir_ops[value->op].class == CLASS_LEAF)
      a->values[ref] = emit_leaf(a, value);
  }
  a->local_starts = ARENA_NEW(a->arena, uint32_t, ir->locals.count);
  uint32_t entries = 0;
  for (uint32_t i = 0; i < ir->locals.count; i++)
    a->local_starts[i] = entries, entries += ir->locals.items[i].length;
  if (entries > a->out->local_entries) a->out->local_entries = entries;
  const IrBlock *entry = ir->blocks.items;
  bool is_straight = entry->exit.kind == EXIT_RETURN &&
                     !(a->fault.number != NO_OPERAND && a->step->facts.writes_arrays);
  Element *outputs = a->outputs[number] = ARENA_NEW(a->arena, Element, program->outputs.count);
  for (uint32_t i = 0; i < program->outputs.count; i++) {
    DType dtype = program->outputs.items[i];
    outputs[i] = (Element){.parts = {NOTHING, NOTHING}};
    for (int k = 0; !is_straight && k <= (dtypes[dtype].kind == KIND_COMPLEX); k++)
      emit_move(a, outputs[i].parts[k] = new_value(a, ir_type_of(dtype) == TYPE_F32),
                constant_of(a, ir_type_of(dtype), (Scalar){0}));
  }
  if (!is_straight) return emit_blocks(a, number, outputs);
  VEC_EACH (ref, entry->code) a->values[*ref] = emit_value(a, ir_at(ir, *ref));
  emit_return(a, entry->exit.args.items, outputs, false);
}

static Element emit_result(Assembler *a, uint32_t result) {
  const Kernel *kernel = &a->fusion->kernel;
  Element element = on_wire(a, kernel->results.items[result]);
  VEC_EACH (fallback, kernel->fallbacks) {
    if (fallback->result != result) continue;
    Element old = on_wire(a, fallback->wire);
    if (fallback->buffer != NO_BUFFER)
      old = emit_element(a, fallback->buffer, old.parts[0], false, NULL);
    element.has_bits = false;
    Held is_sound = emit(a, LANE_EQ, false, a->fault, constant(a, -1));
    for (int k = 0; k < 2 && element.parts[k].number != NO_OPERAND; k++)
      element.parts[k] = emit_select(a, is_sound, element.parts[k], old.parts[k]);
  }
  return element;
}

Assembly assemble(Arena *arena, const Fusion *fusion, const Place *results) {
  const Kernel *kernel = &fusion->kernel;
  Assembly assembly = {0};
  Assembler a = {arena, fusion, &assembly, .fault = NOTHING,
                 .vectorises = kernel_facts(kernel).vectorises};
  for (int axis = 0; axis < fusion->space.ndim; axis++) constant(&a, fusion->space.extent[axis]);
  a.leaves = ARENA_NEW(arena, Element, kernel->leaves.count);
  a.outputs = ARENA_NEW(arena, Element *, kernel->steps.count);
  for (uint32_t i = 0; i < kernel->leaves.count; i++)
    a.leaves[i] = emit_place(&a, &fusion->places.items[i], NULL);
  if (kernel_can_fail(kernel)) emit_move(&a, a.fault = new_value(&a, false), constant(&a, -1));
  for (uint32_t step = 0; step < kernel->steps.count; step++) emit_step(&a, step);
  /* Every result is made before any is stored, since a fallback may read where another goes. */
  Element *elements = ARENA_NEW(arena, Element, kernel->results.count);
  for (uint32_t i = 0; i < kernel->results.count; i++) elements[i] = emit_result(&a, i);
  for (uint32_t i = 0; i < kernel->results.count; i++) emit_place(&a, &results[i], &elements[i]);
  if (kernel_can_fail(kernel))
    emit_into(&a, NOTHING, (LaneCode){LANE_REPORT, .number = kernel->status_buffer}, a.fault,
              word(&a, kernel->status_word, false), NOTHING);
  emit_into(&a, NOTHING, (LaneCode){.op = LANE_END}, NOTHING, NOTHING, NOTHING);
  /* The code that follows the constants must be aligned. */
  if (assembly.constants.count % 2) constant(&a, 0);
  assign_registers(arena, &assembly, (uint32_t)a.value_count, a.loops.items, a.loops.count,
                   fusion->target->has_blocks);
  return assembly;
}
