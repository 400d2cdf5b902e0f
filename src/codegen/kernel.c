/* Prints a kernel's element function and its entry function. */
#include "codegen/kernel.h"

#include "codegen/cpu/lanes.h"
#include "codegen/gpu/cooperation.h"
#include "codegen/polls.h"

/* A CPU kernel copies up to this many words into a local, so that the compiler knows that no store
 * changes them. A kernel that polls always copies them, since it keeps its fuel in one. */
enum { MAX_COPIED_WORDS = 256 };

DType kernel_leaf_dtype(const Kernel *kernel, uint32_t leaf) {
  int32_t buffer = kernel->leaves.items[leaf];
  return buffer == NO_BUFFER ? DTYPE_I64 : kernel->buffers.items[buffer];
}

DType kernel_wire_dtype(const Kernel *kernel, Wire wire) {
  if (wire.step == FROM_LEAF) return kernel_leaf_dtype(kernel, wire.index);
  return kernel->steps.items[wire.step].program->outputs.items[wire.index];
}

const char *leaf_type_name(const Kernel *kernel, uint32_t leaf) {
  return element_type_name(kernel_leaf_dtype(kernel, leaf));
}

const char *result_type_name(const Kernel *kernel, uint32_t result) {
  return element_type_name(kernel_wire_dtype(kernel, kernel->results.items[result]));
}

ProgramFacts kernel_facts(const Kernel *kernel) {
  ProgramFacts sum = {.vectorises = true};
  VEC_EACH (step, kernel->steps) {
    sum.cost += step->facts.cost;
    sum.loops |= step->facts.loops;
    sum.writes_arrays |= step->facts.writes_arrays;
    sum.has_strips |= step->facts.has_strips;
    sum.has_locals |= step->facts.has_locals;
    sum.vectorises &= step->facts.vectorises;
  }
  return sum;
}

bool kernel_is_plain(const Kernel *kernel) {
  ProgramFacts facts = kernel_facts(kernel);
  return !kernel_can_fail(kernel) && !facts.loops && !facts.writes_arrays && !facts.has_locals;
}

bool kernel_polls(const Kernel *kernel) {
  VEC_EACH (step, kernel->steps)
    if (program_polls(step->program)) return true;
  return false;
}

size_t kernel_private_bytes(const Kernel *kernel) {
  size_t bytes = 0;
  VEC_EACH (step, kernel->steps)
    VEC_EACH (local, step->program->ir.locals)
      bytes += (size_t)local->length * (local->type == TYPE_I64 || local->type == TYPE_F64 ? 8 : 4);
  return bytes;
}

static bool is_wide_float(DType dtype) {
  return dtype_component(dtype) == DTYPE_F64;
}

static void check_program_support(Arena *arena, const Target *target, const Program *program) {
  VEC_EACH (value, program->ir.values) {
    if (value->type == TYPE_F64 && !target->has_f64)
      arena_raise(arena, "this device has no f64: use f32 arrays, or precision = \"f32\"");
    bool is_atomic = value->op >= IR_ATOMIC_ADD && value->op <= IR_ATOMIC_CAS;
    if (is_atomic && !target->has_atomics64 &&
        dtypes[program_accessed_dtype(program, value)].size == 8)
      arena_raise(arena, "this device has no atomic operations on 64-bit elements");
  }
}

static void check_support(Arena *arena, const Target *target, const Kernel *kernel) {
  VEC_EACH (dtype, kernel->buffers) {
    if (is_wide_float(*dtype) && !target->has_f64)
      arena_raise(arena, "this device cannot compute with %s arrays", dtypes[*dtype].name);
  }
  VEC_EACH (step, kernel->steps) check_program_support(arena, target, step->program);
}

Text kernel_source(Arena *arena, const Target *target, const Kernel *kernel, SchedulePrinter *print,
                   const void *plan) {
  check_support(arena, target, kernel);
  Printer printer = {.text.arena = arena, .target = target};
  printer.is_vectorised = !target->has_blocks && kernel_facts(kernel).vectorises;
  prelude_read(&printer.prelude, arena, target->dialect);
  text_line(&printer.text, "typedef struct { i64 at[%u]; } Parameters;", kernel->word_count);
  text_line(&printer.text, "typedef %sconst i64 *Words;\n", kernel->spills ? "GF_GLOBAL " : "");
  print(&printer, kernel, plan);
  Text source = {.arena = arena};
  prelude_print_with(&source, &printer.prelude, &printer.text);
  return source;
}

static uint32_t first_step_with(const Kernel *kernel, const Program *program) {
  uint32_t step = 0;
  while (kernel->steps.items[step].program != program) step++;
  return step;
}

static void print_wire(Text *out, Wire wire) {
  if (wire.step == FROM_LEAF)
    text_print(out, "x%u", wire.index);
  else
    text_print(out, "s%d_%u", wire.step, wire.index);
}

void print_step_captures(Text *out, const Step *step) {
  const Program *program = step->program;
  text_print(out, "w + %u", step->first_word);
  for (uint32_t i = 0; i < program->arrays.count; i++)
    text_print(out, ", b%u + w[%u]", step->first_buffer + i,
               step->first_word + program->params.count + i);
  print_shared_list(out, program, false);
}

/* Prints the call. Returns the wire of the element's position, or NULL if the step cannot fail. */
static const Wire *print_step_call(Printer *printer, const Kernel *kernel, uint32_t number) {
  Text *out = &printer->text;
  const Step *step = &kernel->steps.items[number];
  const Program *program = step->program;
  uint32_t wire_count = program->inputs.count + (uint32_t)__builtin_popcount(step->facts.indices);
  text_print(out, "step%u(%s", first_step_with(kernel, program),
             program == printer->in_lanes ? "lanes, lane, " : "");
  print_step_captures(out, step);
  for (uint32_t i = 0; i < wire_count; i++) {
    text_print(out, ", ");
    print_wire(out, kernel->wires.items[step->first_wire + i]);
  }
  for (uint32_t i = 0; i < program->outputs.count; i++) text_print(out, ", &s%u_%u", number, i);
  text_print(out, ");\n");
  return program->failures.count ? &kernel->wires.items[step->first_wire + wire_count] : NULL;
}

/* Records the element's first fault. In a vectorised loop this must be branch-free, or the compiler
 * would not vectorise the minimum over the elements' faults. */
static void print_fault(Printer *printer, uint32_t step, const Program *program, Wire position) {
  Text *out = &printer->text;
  const char *fault = arena_format(out->arena, "((u64)%u << %d) + (u64)x%u * %u + (failure - 1)",
                                   step, FAULT_STEP_SHIFT, position.index, program->failures.count);
  if (printer->is_vectorised)
    text_line(out, "fault &= (%s) | -(u64)(!failure | (fault != GF_NO_FAULT));", fault);
  else
    text_line(out, "if (failure && fault == GF_NO_FAULT) fault = %s;", fault);
}

/* A failed step leaves placeholder values. So a later step is skipped if it loops, and could spin
 * on them, or if it writes arrays. */
static void print_step(Printer *printer, const Kernel *kernel, uint32_t number) {
  Text *out = &printer->text;
  const Step *step = &kernel->steps.items[number];
  const Program *program = step->program;
  bool guarded = kernel_can_fail(kernel) && (step->facts.loops || step->facts.writes_arrays);
  for (uint32_t i = 0; i < program->outputs.count; i++)
    text_line(out, "%s s%u_%u = {0};", element_type_name(program->outputs.items[i]), number, i);
  if (guarded) text_line(out, "if (fault == GF_NO_FAULT) {");
  text_indent(out);
  if (program->failures.count) text_print(out, "failure = ");
  const Wire *position = print_step_call(printer, kernel, number);
  if (position) print_fault(printer, number, program, *position);
  if (guarded) text_line(out, "}");
}

static void print_buffer(Text *out, const Kernel *kernel, uint32_t buffer, bool with_type) {
  text_print(out, ", ");
  if (with_type)
    text_print(out, "GF_GLOBAL %s *", element_type_name(kernel->buffers.items[buffer]));
  text_print(out, "b%u", buffer);
}

static void print_captured_buffers(Text *out, const Kernel *kernel, bool with_types) {
  VEC_EACH (step, kernel->steps) {
    for (uint32_t i = 0; i < step->program->arrays.count; i++)
      print_buffer(out, kernel, step->first_buffer + i, with_types);
    print_shared_list(out, step->program, with_types);
  }
  VEC_EACH (fallback, kernel->fallbacks) {
    if (fallback->buffer != NO_BUFFER)
      print_buffer(out, kernel, (uint32_t)fallback->buffer, with_types);
  }
}

static void print_fallbacks(Text *out, const Kernel *kernel) {
  VEC_EACH (fallback, kernel->fallbacks) {
    text_print(out, "  if (fault != GF_NO_FAULT) *y%u = ", fallback->result);
    if (fallback->buffer != NO_BUFFER) text_print(out, "b%d[", fallback->buffer);
    print_wire(out, fallback->wire);
    text_print(out, fallback->buffer != NO_BUFFER ? "];\n" : ";\n");
  }
}

void print_element_function(Printer *printer, const Kernel *kernel) {
  Text *out = &printer->text;
  for (uint32_t i = 0; i < kernel->steps.count; i++) {
    const Step *step = &kernel->steps.items[i];
    if (first_step_with(kernel, step->program) != i) continue;
    (step->program == printer->in_lanes ? print_program_in_lanes : print_program)(
        printer, arena_format(out->arena, "step%u", i), step->program, &step->facts);
  }
  text_print(out, "GF_INLINE %s element(Words w", kernel_can_fail(kernel) ? "u64" : "void");
  if (printer->in_lanes) text_print(out, ", Lanes *lanes, int lane");
  print_captured_buffers(out, kernel, true);
  for (uint32_t i = 0; i < kernel->leaves.count; i++)
    text_print(out, ", %s x%u", leaf_type_name(kernel, i), i);
  for (uint32_t i = 0; i < kernel->results.count; i++)
    text_print(out, ", %s *y%u", result_type_name(kernel, i), i);
  text_line(out, ") {");
  if (kernel_can_fail(kernel)) text_line(out, "u64 fault = GF_NO_FAULT;\n  u32 failure;");
  for (uint32_t i = 0; i < kernel->steps.count; i++) print_step(printer, kernel, i);
  for (uint32_t i = 0; i < kernel->results.count; i++) {
    text_print(out, "  *y%u = ", i);
    print_wire(out, kernel->results.items[i]);
    text_print(out, ";\n");
  }
  print_fallbacks(out, kernel);
  if (kernel_can_fail(kernel)) text_line(out, "return fault;");
  text_line(out, "}\n");
}

void print_element_call(Printer *printer, const Kernel *kernel, const char *suffix,
                        const char *counts) {
  Text *out = &printer->text;
  text_indent(out);
  text_print(out, kernel_can_fail(kernel) ? "{ u64 element_fault = element(w" : "element(w");
  if (printer->in_lanes) text_print(out, ", lanes, lane");
  print_captured_buffers(out, kernel, false);
  for (uint32_t i = 0; i < kernel->leaves.count; i++) text_print(out, ", x%u%s", i, suffix);
  for (uint32_t i = 0; i < kernel->results.count; i++) text_print(out, ", &y%u%s", i, suffix);
  text_print(out, ");");
  if (kernel_can_fail(kernel))
    text_print(out, " if (%s) fault = element_fault < fault ? element_fault : fault; }", counts);
  text_print(out, "\n");
}

static void print_block_entry(Printer *printer, const Kernel *kernel, uint32_t block_threads) {
  Text *out = &printer->text;
  if (printer->resident_blocks)
    text_print(out, "GF_RESIDENT_KERNEL(%u, %u) ", block_threads, printer->resident_blocks);
  else
    text_print(out, "GF_KERNEL(%u) ", block_threads);
  text_print(out, KERNEL_ENTRY "(");
  for (uint32_t i = 0; i < kernel->buffers.count; i++)
    text_print(out, "GF_GLOBAL %s *b%u, ", element_type_name(kernel->buffers.items[i]), i);
  text_line(out, kernel->spills ? "Words w) {" : "GF_BY_VALUE Parameters words) {");
  text_line(out, "GF_AWAIT_EARLIER_KERNELS;");
  if (!kernel->spills) text_line(out, "Words w = words.at;");
}

static void print_loop_entry(Text *out, const Kernel *kernel) {
  text_line(out, "__attribute__((visibility(\"default\")))");
  text_line(out, "void " KERNEL_ENTRY
                 "(void *const *buffers, const void *parameters, i64 first, i64 end) {");
  for (uint32_t i = 0; i < kernel->buffers.count; i++)
    text_line(out, "%s *b%u = buffers[%u];", element_type_name(kernel->buffers.items[i]), i, i);
  if (kernel->spills) {
    text_line(out, "Words w = buffers[%u];", kernel->buffers.count);
  } else if (kernel->word_count > MAX_COPIED_WORDS && !kernel_polls(kernel)) {
    text_line(out, "Words w = parameters;");
  } else {
    text_line(out, "Parameters words = *(const Parameters *)parameters;");
    text_line(out, "Words w = words.at;");
  }
}

void print_entry_start(Printer *printer, const Kernel *kernel, uint32_t block_threads) {
  if (printer->target->has_blocks)
    print_block_entry(printer, kernel, block_threads);
  else
    print_loop_entry(&printer->text, kernel);
  if (kernel_can_fail(kernel)) text_line(&printer->text, "u64 fault = GF_NO_FAULT;");
}

void print_entry_end(Printer *printer, const Kernel *kernel) {
  if (kernel_can_fail(kernel))
    text_line(&printer->text, "gf_report(b%d + w[%u], fault);", kernel->status_buffer,
              kernel->status_word);
  text_line(&printer->text, "}");
}

void print_scope(Text *out, const Kernel *kernel) {
  text_print(out, "#define SCOPE Words w, u64 *faults");
  for (uint32_t i = 0; i < kernel->buffers.count; i++)
    text_print(out, ", GF_GLOBAL %s *b%u", element_type_name(kernel->buffers.items[i]), i);
  text_print(out, "\n#define IN_SCOPE w, faults");
  for (uint32_t i = 0; i < kernel->buffers.count; i++) text_print(out, ", b%u", i);
  text_line(out, "\n#define SMALLER(a, b) ((a) < (b) ? (a) : (b))");
  text_line(out, "#define LARGER(a, b) ((a) < (b) ? (b) : (a))");
}
