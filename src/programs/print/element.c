/* Prints what one element of a statement does, for any target. */
#include "programs/print/print.h"

#include "base/embed.h"
#include "codegen/expression.h"

#include <inttypes.h>
#include <string.h>

EMBED_TEXT(code_state, "src/programs/print/device/state.inc");

static uint32_t step_for(GraphPrinter *printer, const Operation *operation) {
  uint32_t number = 0;
  while (number < printer->steps.count && printer->steps.items[number] != operation->program)
    number++;
  if (number < printer->steps.count) return number;
  VEC_PUSH(printer->arena, printer->steps, operation->program);
  printer->functions.is_vectorised =
      !printer->functions.target->has_blocks && operation->facts.vectorises;
  print_program(&printer->functions, arena_format(printer->arena, "step%u", number),
                operation->program, &operation->facts);
  return number;
}

static const char *state_for(GraphPrinter *printer, const Reduction *reduction) {
  static const char *const KINDS[] = {
      [REDUCE_SUM] = "Sum",       [REDUCE_SQUARES] = "Sum", [REDUCE_PRODUCT] = "Product",
      [REDUCE_MIN] = "Min",       [REDUCE_MAX] = "Max",     [REDUCE_ARGMIN] = "Argmin",
      [REDUCE_ARGMAX] = "Argmax",
  };
  Text *out = &printer->functions.text;
  const char *type = element_type_name(reduction->operand);
  const char *name = arena_format(printer->arena, "%s_%s", KINDS[reduction->kind], type);
  VEC_EACH (known, printer->states)
    if (!strcmp(*known, name)) return name;
  VEC_PUSH(printer->arena, printer->states, name);
  bool is_least = reduction->kind == REDUCE_MIN || reduction->kind == REDUCE_ARGMIN;
  print_macro(out, "State", "%s", name);
  print_macro(out, "Total", "%s", type);
  print_macro(out, "HOLDS_POSITION", "%d", reduction->kind >= REDUCE_ARGMIN);
  print_macro(out, "IS_LEAST", "%d", is_least);
  print_macro(out, "COMMUTES", "%d", reduction->kind < REDUCE_MIN);
  text_line(out, "#undef OWN\n#undef COMBINE\n#define OWN(name) name##_%s", name);
  if (reduction->kind >= REDUCE_MIN)
    text_line(out, "#define COMBINE gf_%s_%s", is_least ? "least" : "greatest", type);
  else
    text_line(out, "#define COMBINE(a, b) (Total)((%s)(a) %c (b))",
              dtype_is_inexact(reduction->operand) ? type : "u64",
              reduction->kind == REDUCE_PRODUCT ? '*' : '+');
  print_file(out, code_state);
  return name;
}

StatementPrinter statement_printer(GraphPrinter *printer, Statement *statement) {
  VEC_EACH (operation, statement->operations) step_for(printer, operation);
  return (StatementPrinter){
      printer, &printer->entry.text, statement, statement_refs(printer->arena, statement),
      .state =
          statement->kind == STATEMENT_REDUCE ? state_for(printer, &statement->reduction) : NULL};
}

const char *word_of(const GraphPrinter *printer, IrRef ref) {
  const IrValue *value = ir_at(printer->graph->ir, ref);
  if (value->op == IR_CONST)
    return arena_format(printer->arena, "(i64)0x%" PRIX64 "u",
                        (uint64_t)parameter_word(value->type, value->imm));
  return arena_format(printer->arena, "(i64)%s(%s)",
                      value->type == TYPE_F64   ? "gf_wide_bits"
                      : value->type == TYPE_F32 ? "gf_bits"
                                                : "",
                      value_name(printer->outer, ref).text);
}

static uint32_t word_number(const StatementPrinter *s, const IrRef *ref) {
  uint32_t number = 0;
  while (s->refs.items[number] != ref) number++;
  return number;
}

const char *size_text(const StatementPrinter *s, int first, int end) {
  const Space *space = &s->statement->space;
  const char *varying = "";
  int64_t fixed = 1;
  for (int axis = first; axis < end; axis++) {
    if (space->extents[axis])
      varying = FORMAT(s, "%s * (Index)w[%u]", varying, word_number(s, &space->extents[axis]));
    else
      fixed *= space->bounds.extent[axis];
  }
  return FORMAT(s, "(%" PRId64 "%s)", fixed, varying);
}

void print_coordinates_at(const StatementPrinter *s, int first, int end, const char *position) {
  for (int axis = first; axis < end; axis++)
    text_line(s->out, "const Index c%d = (u32)(%s) / (u32)%s%s%s;", axis, position,
              size_text(s, axis + 1, end), axis > first ? " % (u32)" : "",
              axis > first ? size_text(s, axis, axis + 1) : "");
}

static void print_pointer(const StatementPrinter *s, const char *name, uint32_t number,
                          const Use *use) {
  const char *type = element_type_name(use->dtype);
  text_line(s->out, "GF_GLOBAL %s *const %s%u = (GF_GLOBAL %s *)(GF_ADDRESS(w[%u]) + %" PRId64 ");",
            type, name, number, type, word_number(s, &use->address), use->offset);
}

void print_pointers(const StatementPrinter *s) {
  const Statement *statement = s->statement;
  for (uint32_t i = 0; i < statement->reads.count; i++)
    if (statement->reads.items[i].address) print_pointer(s, "from", i, &statement->reads.items[i]);
  for (uint32_t i = 0; i < statement->writes.count; i++)
    print_pointer(s, "to", i, &statement->writes.items[i]);
}

static const char *offset_text(const StatementPrinter *s, const Use *use) {
  const Shape *bounds = &s->statement->space.bounds;
  const char *text = "0";
  for (int axis = 0; axis < bounds->ndim; axis++) {
    int64_t shift = use->shifts[axis], turn = bounds->extent[axis] - shift;
    if (!use->strides[axis]) continue;
    const char *wrap = !shift ? ""
                       : s->wraps_by_segment && axis == bounds->ndim - 1
                           ? FORMAT(s, " + wrap%" PRId64, shift)
                           : FORMAT(s, " + (c%d < %" PRId64 " ? %" PRId64 " : -%" PRId64 ")", axis,
                                    turn, shift, turn);
    text = FORMAT(s, "%s + (c%d%s) * %" PRId64, text, axis, wrap, use->strides[axis]);
  }
  return text;
}

static const char *wire_text(const StatementPrinter *s, Wire wire) {
  return wire.step == FROM_LEAF ? FORMAT(s, "x%u", wire.index)
                                : FORMAT(s, "s%d_%u", wire.step, wire.index);
}

static DType wire_dtype(const Statement *statement, Wire wire) {
  DType dtype = wire.step == FROM_LEAF
                    ? statement->reads.items[wire.index].dtype
                    : statement->operations.items[wire.step].program->outputs.items[wire.index];
  return dtype == DTYPE_NONE ? DTYPE_I64 : dtype;
}

static void print_call(const StatementPrinter *s, uint32_t number) {
  const Operation *operation = &s->statement->operations.items[number];
  const Program *program = operation->program;
  Text *out = s->out;
  for (uint32_t i = 0; i < program->outputs.count; i++)
    text_line(out, "%s s%u_%u;", element_type_name(program->outputs.items[i]), number, i);
  text_indent(out);
  text_print(out, "%sstep%u(w + %u", program->failures.count ? "failed |= " : "",
             step_for(s->printer, operation),
             operation->params.count ? word_number(s, operation->params.items) : 0);
  for (uint32_t i = 0; i < program->arrays.count; i++)
    text_print(out, ", (GF_GLOBAL %s *)GF_ADDRESS(w[%u])",
               element_type_name(program->arrays.items[i].dtype),
               word_number(s, &operation->captures.items[i].address));
  VEC_EACH (wire, operation->wires) text_print(out, ", %s", wire_text(s, *wire));
  for (uint32_t i = 0; i < program->outputs.count; i++) text_print(out, ", &s%u_%u", number, i);
  text_print(out, ");\n");
}

void print_element(const StatementPrinter *s) {
  const Statement *statement = s->statement;
  for (uint32_t i = 0; i < statement->reads.count; i++) {
    const Use *read = &statement->reads.items[i];
    if (read->address)
      text_line(s->out, "const %s x%u = from%u[%s];", element_type_name(read->dtype), i, i,
                offset_text(s, read));
    else
      text_line(s->out, "const i64 x%u = %s + %" PRId64 ";", i, offset_text(s, read), read->offset);
  }
  for (uint32_t i = statement->operations.count; i-- > 0;) print_call(s, i);
}

const char *result_text(const StatementPrinter *s, uint32_t result) {
  return wire_text(s, s->statement->results.items[result]);
}

const char *target_text(const StatementPrinter *s, uint32_t write) {
  return FORMAT(s, "to%u[%s]", write, offset_text(s, &s->statement->writes.items[write]));
}

static const char *state_text(const StatementPrinter *s, const char *total, const char *position) {
  bool has_position = s->statement->reduction.kind >= REDUCE_ARGMIN;
  return FORMAT(s, "{%s%s%s}", total, has_position ? ", " : "", has_position ? position : "");
}

const char *lifted_text(const StatementPrinter *s) {
  const Statement *statement = s->statement;
  const Reduction *reduction = &statement->reduction;
  const char *total = FORMAT(s, "(%s)(gf_load_%s(%s)%s)", element_type_name(reduction->operand),
                             element_type_name(wire_dtype(statement, statement->results.items[0])),
                             result_text(s, 0), reduction->operand == DTYPE_BOOL ? " != 0" : "");
  if (reduction->kind == REDUCE_SQUARES) total = FORMAT(s, "%s * %s", total, total);
  return state_text(s, total, FORMAT(s, "(i32)%s", result_text(s, statement->results.count - 1)));
}

const char *identity_text(const StatementPrinter *s) {
  const Reduction *reduction = &s->statement->reduction;
  const char *type = element_type_name(reduction->operand);
  return state_text(
      s,
      FORMAT(s, "(%s)%s%s(0x%" PRIX64 "u)", type,
             dtype_is_inexact(reduction->operand) ? "gf_from_bits_" : "",
             dtype_is_inexact(reduction->operand) ? type : "",
             (uint64_t)parameter_word(ir_type_of(reduction->operand), reduction->identity[0])),
      "0x7FFFFFFF");
}

void print_finish(const StatementPrinter *s, const char *state) {
  const Statement *statement = s->statement;
  const Reduction *reduction = &statement->reduction;
  const char *type = element_type_name(reduction->operand),
             *result = element_type_name(reduction->result);
  const char *value =
      FORMAT(s, reduction->kind >= REDUCE_ARGMIN ? "(i64)%s.position + 1" : "%s.total", state);
  if (reduction->ending != ENDING_NONE)
    value = FORMAT(s, "%s / (%s)gf_from_bits_f64(w[%u])", value, type,
                   word_number(s, statement->numbers));
  if (reduction->ending == ENDING_DIVIDE_AND_ROOT)
    value = FORMAT(s, "GF_MATH_%s(sqrt)(%s)", type, value);
  if (reduction->operand == DTYPE_F64 && dtype_is_half(reduction->result))
    value = FORMAT(s, "gf_round_to_odd(%s)", value);
  if (gives_number(statement))
    text_line(s->out, "v%u = gf_load_%s(gf_store_%s(%s));", statement->value, result, result,
              value);
  else
    text_line(s->out, "%s = gf_store_%s(%s);", target_text(s, 0), result, value);
}
