/* Describes the part of a kernel that every schedule shares: its buffers, its words (64-bit scalar
 * arguments), and an element function that runs the fused programs, or steps, in order. A Kernel
 * holds no size, address or value, so it can be the key of a cache. */
#ifndef GPUFUNC_CODEGEN_KERNEL_H
#define GPUFUNC_CODEGEN_KERNEL_H

#include "codegen/function.h"

#define KERNEL_ENTRY "run"

enum { NO_BUFFER = -1, FROM_LEAF = -1 };

/* A fault encodes a failed check as
 *
 *   (step << FAULT_STEP_SHIFT) + element * the program's number of failures + failure
 *
 * so the lowest fault is the one that the programs would have met first, had they not been
 * fused. */
enum { FAULT_STEP_SHIFT = 56, MAX_STEPS = 255 };
#define NO_FAULT UINT64_MAX

/* Where a value comes from: an earlier step's output, or a leaf. */
typedef struct {
  int32_t step;   /* or FROM_LEAF */
  uint32_t index; /* of the step's output, or of the leaf */
} Wire;

typedef struct {
  Program *program;
  ProgramFacts facts;
  /* The step's wires start here: its inputs, its indices and, if it can fail, the element's
   * position. */
  uint32_t first_wire;
  uint32_t first_word;   /* of its parameters, followed by an offset for each captured array */
  uint32_t first_buffer; /* of its captured arrays */
} Step;

/* The value that a result takes if its element fails. It is the wire's value or, if there is a
 * buffer, the buffer's element at that offset. */
typedef struct {
  uint32_t result;
  int32_t buffer;
  Wire wire;
} Fallback;

typedef struct {
  VEC(DType) buffers;
  /* The inputs that the schedule loads for each element, as buffer numbers. With NO_BUFFER the
   * input is the i64 offset itself, which is how programs get their indices. */
  VEC(int32_t) leaves;
  VEC(Step) steps;
  VEC(Wire) wires;
  VEC(Wire) results;
  VEC(Fallback) fallbacks;
  int32_t status_buffer; /* where faults are reported; NO_BUFFER if no step can fail */
  uint32_t status_word;
  uint32_t word_count;
  bool spills; /* the words are too many for arguments, so they are in an extra, last buffer */
} Kernel;

DType kernel_leaf_dtype(const Kernel *kernel, uint32_t leaf);
DType kernel_wire_dtype(const Kernel *kernel, Wire wire);

static inline bool kernel_can_fail(const Kernel *kernel) {
  return kernel->status_buffer != NO_BUFFER;
}

/* Whether no step can fail, loop or write to an array. A schedule may then run the steps on padding
 * elements, or before all their leaves are known. */
bool kernel_is_plain(const Kernel *kernel);

bool kernel_polls(const Kernel *kernel); /* see polls.h */

/* An upper bound on the size of one element's local arrays. */
size_t kernel_private_bytes(const Kernel *kernel);

/* The facts of all the steps together. */
ProgramFacts kernel_facts(const Kernel *kernel);

/* Prints a kernel's code. Each schedule has its own type of `plan`. */
typedef void SchedulePrinter(Printer *printer, const Kernel *kernel, const void *plan);

/* Returns the kernel's complete source, allocated in the arena. */
Text kernel_source(Arena *arena, const Target *target, const Kernel *kernel, SchedulePrinter *print,
                   const void *plan);

/* The rest of this file is for SchedulePrinters, which may use the types Words and Parameters. */

/* The C types of a leaf and of a result. */
const char *leaf_type_name(const Kernel *kernel, uint32_t leaf);
const char *result_type_name(const Kernel *kernel, uint32_t result);

/* Prints the first arguments of a call to the step: its words and its captured arrays. */
void print_step_captures(Text *out, const Step *step);

/* Defines SCOPE and IN_SCOPE, the parameter list and the argument list that pass the entry's words,
 * fault and buffers to a function. Also defines SMALLER and LARGER. */
void print_scope(Text *out, const Kernel *kernel);

/* Prints a function for each step, and the element function that calls them. */
void print_element_function(Printer *printer, const Kernel *kernel);

/* Opens the entry function. Inside it the buffers are b0, b1..., the words are w[0], w[1]..., and
 * `fault` is declared if the kernel can fail. On the CPU, it handles the range [first, end). */
void print_entry_start(Printer *printer, const Kernel *kernel, uint32_t block_threads);
void print_entry_end(Printer *printer, const Kernel *kernel); /* reports `fault` */

/* Prints a statement that computes one element, from the leaves x0, x1... into the results y0,
 * y1..., with `suffix` after each name. A fault is recorded only if the C expression `counts` is
 * true. */
void print_element_call(Printer *printer, const Kernel *kernel, const char *suffix,
                        const char *counts);

#endif
