/* The state that all the printers share, and the C names of types. They print one language, which
 * the prelude adapts to C, CUDA and OpenCL. */
#ifndef GPUFUNC_CODEGEN_PRINTER_H
#define GPUFUNC_CODEGEN_PRINTER_H

#include "codegen/facts.h"
#include "codegen/prelude/prelude.h"

typedef struct {
  Text text;
  Prelude prelude;
  const Target *target;
  uint32_t resident_blocks; /* if not 0, this many blocks share a multiprocessor's registers */
  bool is_vectorised;       /* the loop over elements can be vectorised; see cpu/masks.h */
  bool shares_operands;     /* one thread's elements are likely to have the same divisor */
  const Program *in_lanes;  /* the step that is printed for a batch, or NULL; see cpu/lanes.h */
} Printer;

/* The C type of an IR value, and the storage type of a dtype. For a real storage type T, the
 * prelude's gf_load_T and gf_store_T convert between the two. */
const char *value_type_name(IrType type);
const char *element_type_name(DType dtype);

/* Encodes a parameter as the 64-bit word that a kernel reads. */
int64_t parameter_word(IrType type, Scalar value);

#endif
