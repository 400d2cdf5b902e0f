/* If-conversion for programs without loops. A C compiler will not vectorise a loop in which a
 * branch leads to a call of the math library, or to a failure. So, where that is cheap, such a
 * program is printed without branches: every block runs, and a mask that says whether the element
 * would have reached the block selects the values to keep. */
#ifndef GPUFUNC_CODEGEN_CPU_MASKS_H
#define GPUFUNC_CODEGEN_CPU_MASKS_H

#include "codegen/printer.h"

/* A preprocessor condition. Without a vector math library, running every block is only slower. */
#define HAS_VECTOR_CALLS "GF_LANES > 1 && GF_LIBMVEC >= 35"

/* The type in which a value is passed to gf_blend. A bool is widened to 32 bits, so that its
 * vectors have as many lanes as those of f32. */
static inline const char *blended_type_name(IrType type) {
  return value_type_name(type == TYPE_BOOL ? TYPE_I32 : type);
}

/* Prints the branch-free body of print_program's function. */
void print_masked_body(Printer *printer, const Program *program);

#endif
