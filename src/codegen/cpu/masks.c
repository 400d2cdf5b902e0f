/* Prints a program without branches. In the printed code, atN is block N's mask: 0 or all ones. */
#include "codegen/cpu/masks.h"

#include "codegen/cpu/vectorise.h"
#include "codegen/expression.h"
#include "codegen/statement.h"

/* The math library falls back to scalar code for an out-of-range argument, which is often just what
 * the branch guarded against. So a masked-off element passes a harmless argument instead. */
static void print_masked_call(Printer *printer, const Program *program, uint32_t block, IrRef ref) {
  Text *out = &printer->text;
  IrValue call = *ir_at(&program->ir, ref);
  const char *type = value_type_name(call.type);
  const char *harmless = call.op == IR_POW ? "1" : call.op == IR_ACOSH ? "2" : "0.5";
  text_line(out, "%s v%u = gf_blend_%s(at%u, %s, %s);", type, ref, type, block,
            value_name(program, call.args[0]).text, harmless);
  call.args[0] = ref;
  text_indent(out);
  text_print(out, "v%u = ", ref);
  print_operation(printer, program, &call);
  text_print(out, ";\n");
}

static void print_masked_exit(Printer *printer, const Program *program, uint32_t block) {
  Text *out = &printer->text;
  const IrFunction *ir = &program->ir;
  const IrExit *exit = &ir->blocks.items[block].exit;
  if (exit->kind == EXIT_RETURN) {
    print_outputs(printer, program, exit->args.items);
  } else if (exit->kind == EXIT_FAIL) {
    text_line(out, "failure |= at%u & %u;", block, exit->failure + 1);
  } else if (exit->kind == EXIT_BRANCH) {
    ValueName condition = value_name(program, exit->condition);
    text_line(out, "at%u |= at%u & -(i32)%s;", exit->targets[0], block, condition.text);
    text_line(out, "at%u |= at%u & ~-(i32)%s;", exit->targets[1], block, condition.text);
  } else {
    const IrRef *params = ir->blocks.items[exit->targets[0]].params.items;
    for (uint32_t i = 0; i < exit->args.count; i++)
      text_line(out, "v%u = gf_blend_%s(at%u, %s, v%u);", params[i],
                blended_type_name(ir_at(ir, params[i])->type), block,
                value_name(program, exit->args.items[i]).text, params[i]);
    text_line(out, "at%u |= at%u;", exit->targets[0], block);
  }
}

void print_masked_body(Printer *printer, const Program *program) {
  Text *out = &printer->text;
  const IrFunction *ir = &program->ir;
  print_parameters(out, ir);
  if (program->failures.count) text_line(out, "u32 failure = 0;");
  for (uint32_t block = 0; block < ir->blocks.count; block++) {
    text_line(out, "i32 at%u = %d;", block, block == 0 ? -1 : 0);
    VEC_EACH (param, ir->blocks.items[block].params)
      text_line(out, "%s v%u = 0;", blended_type_name(ir_at(ir, *param)->type), *param);
  }
  for (uint32_t block = 0; block < ir->blocks.count; block++) {
    VEC_EACH (ref, ir->blocks.items[block].code) {
      if (block > 0 && is_library_call(ir_at(ir, *ref)->op))
        print_masked_call(printer, program, block, *ref);
      else
        print_instruction(printer, program, *ref, true);
    }
    print_masked_exit(printer, program, block);
  }
  if (!program->failures.count) return;
  text_line(out, "if (failure) {");
  print_zero_outputs(out, program);
  text_line(out, "}");
  text_line(out, "return failure;");
}
