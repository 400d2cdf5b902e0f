/* What every kernel has, whatever its schedule: buffers, words of parameters, and an element
 * function that runs the fused programs in order. It holds no size, address or value, so it can
 * key a cache. */
#ifndef GPUFUNC_CODEGEN_KERNEL_H
#define GPUFUNC_CODEGEN_KERNEL_H

#include "codegen/function.h"

#define KERNEL_ENTRY "run"

enum { NO_BUFFER = -1, FROM_LEAF = -1 };

/* A fault is  (step << FAULT_STEP_SHIFT) + element * the program's failures + failure.  The lowest
 * is the one that the unfused programs would have met first. */
enum { FAULT_STEP_SHIFT = 56, MAX_STEPS = 255 };
#define NO_FAULT UINT64_MAX

typedef struct {
  int32_t step;   /* or FROM_LEAF */
  uint32_t index; /* of the step's output, or of the leaf */
} Wire;

typedef struct {
  Program *program;
  ProgramFacts facts;
  /* Its wires are its inputs, its indices, and then its element's position if it can fail. */
  uint32_t first_wire;
  uint32_t first_word;   /* its parameters, then an offset for each captured array */
  uint32_t first_buffer; /* its captured arrays */
} Step;

/* What a result is when its element fails: the wire's value or, with a buffer, its entry there. */
typedef struct {
  uint32_t result;
  int32_t buffer;
  Wire wire;
} Fallback;

typedef struct {
  VEC(DType) buffers;
  /* What the schedule fetches for an element: an entry of a buffer or, with NO_BUFFER, the i64
   * offset itself, which is how programs get their indices. */
  VEC(int32_t) leaves;
  VEC(Step) steps;
  VEC(Wire) wires;
  VEC(Wire) results;
  VEC(Fallback) fallbacks;
  int32_t status_buffer; /* where faults are reported; NO_BUFFER if no step can fail */
  uint32_t status_word;
  uint32_t word_count;
  bool spills; /* the words are in one more buffer, after the others */
} Kernel;

DType kernel_leaf_dtype(const Kernel *kernel, uint32_t leaf);
DType kernel_wire_dtype(const Kernel *kernel, Wire wire);

static inline bool kernel_can_fail(const Kernel *kernel) {
  return kernel->status_buffer != NO_BUFFER;
}

bool kernel_polls(const Kernel *kernel); /* see polls.h */

/* The most that the local arrays of one element take. */
size_t kernel_private_bytes(const Kernel *kernel);

/* The sum of the steps' facts. */
ProgramFacts kernel_facts(const Kernel *kernel);

/* Prints a kernel's code, given a plan of the schedule's own. */
typedef void SchedulePrinter(Printer *printer, const Kernel *kernel, const void *plan);

/* The whole source, in the arena. */
Text kernel_source(Arena *arena, const Target *target, const Kernel *kernel, SchedulePrinter *print,
                   const void *plan);

/* For the schedules. The types Words and Parameters are declared before they start. */

/* The C types of a leaf and of a result. */
const char *leaf_type_name(const Kernel *kernel, uint32_t leaf);
const char *result_type_name(const Kernel *kernel, uint32_t result);

/* The first arguments of a call of the step: its words, and its captured arrays. */
void print_step_captures(Text *out, const Step *step);

/* Prints the steps, and the element function. */
void print_element_function(Printer *printer, const Kernel *kernel);

/* Opens the entry. In it the buffers are b0, b1..., the words are w[0], w[1]..., and `fault` exists
 * if the kernel can fail. Without blocks, the range of work is `first` to `end`. */
void print_entry_start(Printer *printer, const Kernel *kernel, uint32_t block_threads);
void print_entry_end(Printer *printer, const Kernel *kernel); /* reports `fault` */

/* Prints a statement that computes one element, from the leaves x0, x1... into the results y0,
 * y1..., each name followed by `suffix`. A fault counts where `counts`, a C expression, holds. */
void print_element_call(Printer *printer, const Kernel *kernel, const char *suffix,
                        const char *counts);

#endif
