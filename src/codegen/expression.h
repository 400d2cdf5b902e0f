/* Prints the IR's values as C expressions. */
#ifndef GPUFUNC_CODEGEN_EXPRESSION_H
#define GPUFUNC_CODEGEN_EXPRESSION_H

#include "codegen/printer.h"

typedef struct {
  char text[64];
} ValueName;

/* A variable, or a leaf written out. */
ValueName value_name(const Program *program, IrRef ref);

void print_operation(Printer *printer, const Program *program, const IrValue *value);

/* The value as an element of a real dtype. */
void print_stored(Printer *printer, const Program *program, IrRef ref, DType dtype);

#endif
