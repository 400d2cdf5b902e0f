/* Prints the unrolled strips that strip.h describes. */
#ifndef GPUFUNC_CODEGEN_GPU_STRIP_PRINTER_H
#define GPUFUNC_CODEGEN_GPU_STRIP_PRINTER_H

#include "codegen/gpu/strip.h"
#include "codegen/printer.h"

/* Prints the strips at the start of the loop's header. They leave the header's parameters set for
 * the remaining iterations. */
void print_strips(Printer *printer, const Program *program, const StripLoop *loop);

#endif
