/* A C compiler will not vectorise a loop in which a branch leads to a call of the math library, or
 * to a failure. So such a program is printed without branches, where that is cheap. Every block
 * runs, and a mask of whether the element would have reached it decides what is kept. */
#ifndef GPUFUNC_CODEGEN_CPU_MASKS_H
#define GPUFUNC_CODEGEN_CPU_MASKS_H

#include "codegen/printer.h"

/* For the preprocessor: without vector calls, running every block would only cost. */
#define HAS_VECTOR_CALLS "GF_LANES > 1 && GF_LIBMVEC >= 35"

/* The type in which gf_blend takes a value. A bool is as wide as an f32, to share its vectors'
 * shape. */
static inline const char *blended_type_name(IrType type) {
  return value_type_name(type == TYPE_BOOL ? TYPE_I32 : type);
}

/* The statements of print_program's function. */
void print_masked_body(Printer *printer, const Program *program);

#endif
