/* Prints programs as C, in whatever dialect the prelude makes of it. */
#ifndef GPUFUNC_CODEGEN_PRINTER_H
#define GPUFUNC_CODEGEN_PRINTER_H

#include "codegen/facts.h"
#include "codegen/prelude/prelude.h"

typedef struct {
  Text text;
  Prelude prelude;
  const Target *target;
  bool one_block_per_processor; /* one block may have all of a processor's registers */
  bool is_vectorised;   /* the elements are a loop that the compiler can vectorise: see masks.h */
  bool shares_operands; /* a thread's elements are likely to have the same divisors */
  const Program *in_lanes; /* the step that is printed as lanes.h says, if any */
} Printer;

/* The C types of a value, and of an element in memory. gf_load_T and gf_store_T, where T is a real
 * element's type, go between them. */
const char *value_type_name(IrType type);
const char *element_type_name(DType dtype);

/* A parameter as the 64-bit word that a kernel reads. */
int64_t parameter_word(IrType type, Scalar value);

#endif
