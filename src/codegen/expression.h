/* Prints the IR's values as C expressions. */
#ifndef GPUFUNC_CODEGEN_EXPRESSION_H
#define GPUFUNC_CODEGEN_EXPRESSION_H

#include "codegen/printer.h"

typedef struct {
  char text[64];
} ValueName;

/* The name of the value's variable. A constant, an input or an index is written out in full. */
ValueName value_name(const Program *program, IrRef ref);

void print_operation(Printer *printer, const Program *program, const IrValue *value);

/* Prints the value, converted to the storage type of `dtype`, which is not complex. */
void print_stored(Printer *printer, const Program *program, IrRef ref, DType dtype);

#endif
