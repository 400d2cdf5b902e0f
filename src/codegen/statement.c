/* Prints the statements that every form of a program's body uses. */
#include "codegen/statement.h"

#include "codegen/expression.h"

/* Parameters are loaded at the top, since a load under a branch would prevent vectorisation. */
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

/* An input, or a cast to the output's dtype, is stored directly. That avoids a round trip between
 * the storage type and the type that is computed in. */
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
