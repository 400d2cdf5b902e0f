#include "codegen/printer.h"

#include "codegen/block_printer.h"
#include "codegen/cpu/masks.h"
#include "codegen/expression.h"

#include <string.h>

const char *value_type_name(IrType type) {
  static const char *const NAMES[] = {
      [TYPE_VOID] = "void", [TYPE_BOOL] = "bool", [TYPE_I32] = "i32",
      [TYPE_I64] = "i64",   [TYPE_F32] = "f32",   [TYPE_F64] = "f64"};
  return NAMES[type];
}

const char *element_type_name(DType dtype) {
  switch (dtype) {
  case DTYPE_BOOL: return "boolean";
  case DTYPE_C64: return "gf_c64";
  case DTYPE_C128: return "gf_c128";
  default: return dtypes[dtype].name;
  }
}

int64_t parameter_word(IrType type, Scalar value) {
  if (type != TYPE_F32) return value.i;
  float narrow = (float)value.f;
  uint32_t bits;
  memcpy(&bits, &narrow, sizeof bits);
  return bits;
}

static void print_signature(Text *out, const char *name, const Program *program, unsigned indices) {
  text_print(out, "GF_INLINE %s %s(Words w", program->failures.count ? "u32" : "void", name);
  for (uint32_t i = 0; i < program->arrays.count; i++)
    text_print(out, ", GF_GLOBAL %s *array%u", element_type_name(program->arrays.items[i].dtype),
               i);
  for (uint32_t i = 0; i < program->inputs.count; i++)
    text_print(out, ", %s in%u", element_type_name(program->inputs.items[i]), i);
  for (int bit = 0; bit <= FLAT_INDEX_BIT; bit++)
    if (indices >> bit & 1) text_print(out, ", i64 index%d", bit);
  for (uint32_t i = 0; i < program->outputs.count; i++)
    text_print(out, ", %s *out%u", element_type_name(program->outputs.items[i]), i);
  text_line(out, ") {");
}

/* Parameters are read before any branch, where a read would keep a loop from being vectorised. */
void print_parameters(Text *out, const IrFunction *ir) {
  for (IrRef ref = 1; ref < ir->values.count; ref++) {
    const IrValue *value = ir_at(ir, ref);
    const char *type = value_type_name(value->type);
    if (value->op != IR_PARAM) continue;
    if (ir_is_float(value->type))
      text_line(out, "const %s v%u = gf_from_bits_%s(w[%d]);", type, ref, type, (int)value->imm.i);
    else
      text_line(out, "const %s v%u = (%s)w[%d];", type, ref, type, (int)value->imm.i);
  }
}

static void print_variables(Text *out, const IrFunction *ir, const IrRefs *refs) {
  VEC_EACH (ref, *refs) {
    IrType type = ir_at(ir, *ref)->type;
    if (type != TYPE_VOID) text_line(out, "%s v%u;", value_type_name(type), *ref);
  }
}

/* A goto may not pass an initialisation, so only the entry block declares its values as it goes. */
static void print_declarations(Text *out, const IrFunction *ir) {
  print_parameters(out, ir);
  for (uint32_t i = 0; i < ir->locals.count; i++) {
    const IrLocal *local = &ir->locals.items[i];
    text_line(out, "%s local%u[%u];", value_type_name(local->type), i,
              local->length ? local->length : 1);
  }
  for (uint32_t block = 1; block < ir->blocks.count; block++) {
    print_variables(out, ir, &ir->blocks.items[block].params);
    print_variables(out, ir, &ir->blocks.items[block].code);
  }
}

void print_block_arguments(Text *out, const Program *program, const IrExit *exit) {
  const IrRefs *params = &program->ir.blocks.items[exit->targets[0]].params;
  if (params->count == 1) {
    text_line(out, "v%u = %s;", params->items[0], value_name(program, exit->args.items[0]).text);
  } else if (params->count > 1) {
    text_line(out, "{");
    for (uint32_t i = 0; i < params->count; i++)
      text_line(out, "%s next%u = %s;",
                value_type_name(ir_at(&program->ir, params->items[i])->type), i,
                value_name(program, exit->args.items[i]).text);
    for (uint32_t i = 0; i < params->count; i++)
      text_line(out, "v%u = next%u;", params->items[i], i);
    text_line(out, "}");
  }
}

/* A value that was only rounded to its output's dtype is stored without the trip there and back. */
static void print_output(Printer *printer, const Program *program, IrRef ref, DType dtype) {
  const IrValue *value = ir_at(&program->ir, ref);
  if (value->op == IR_INPUT && program->inputs.items[value->imm.i] == dtype && dtype != DTYPE_BOOL)
    text_print(&printer->text, "in%d", (int)value->imm.i);
  else if (value->op == IR_CAST && value->imm.i == dtype)
    print_stored(printer, program, value->args[0], dtype);
  else
    print_stored(printer, program, ref, dtype);
}

void print_outputs(Printer *printer, const Program *program, const IrRef *values) {
  Text *out = &printer->text;
  for (uint32_t i = 0; i < program->outputs.count; i++) {
    DType dtype = program->outputs.items[i];
    if (dtypes[dtype].kind == KIND_COMPLEX) {
      text_line(out, "out%u->re = %s;", i, value_name(program, *values++).text);
      text_line(out, "out%u->im = %s;", i, value_name(program, *values++).text);
      continue;
    }
    text_indent(out);
    text_print(out, "*out%u = ", i);
    print_output(printer, program, *values++, dtype);
    text_print(out, ";\n");
  }
}

void print_zero_outputs(Text *out, const Program *program) {
  for (uint32_t i = 0; i < program->outputs.count; i++) {
    if (dtypes[program->outputs.items[i]].kind == KIND_COMPLEX)
      text_line(out, "out%u->re = out%u->im = 0;", i, i);
    else
      text_line(out, "*out%u = 0;", i);
  }
}

void print_instruction(Printer *printer, const Program *program, IrRef ref, bool declares) {
  Text *out = &printer->text;
  const IrValue *value = ir_at(&program->ir, ref);
  text_indent(out);
  if (value->type != TYPE_VOID && declares) text_print(out, "%s ", value_type_name(value->type));
  if (value->type != TYPE_VOID) text_print(out, "v%u = ", ref);
  print_operation(printer, program, value);
  text_print(out, ";\n");
}

static void print_body(Printer *printer, const Program *program, const ProgramFacts *facts) {
  print_declarations(&printer->text, &program->ir);
  if (program->failures.count) print_zero_outputs(&printer->text, program);
  print_blocks(printer, program, facts);
}

void print_program(Printer *printer, const char *name, const Program *program,
                   const ProgramFacts *facts) {
  Text *out = &printer->text;
  bool may_mask = printer->is_vectorised && program_needs_masks(program);
  print_signature(out, name, program, facts->indices);
  if (may_mask) {
    text_print(out, "#if " MASKS_PAY "\n");
    print_masked_body(printer, program);
    text_print(out, "#else\n");
  }
  print_body(printer, program, facts);
  if (may_mask) text_print(out, "#endif\n");
  text_line(out, "}\n");
}
