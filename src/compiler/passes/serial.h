/* Turns a cooperative kernel into an ordinary program that runs a whole block, for a device that
 * has no blocks. */
#ifndef GPUFUNC_COMPILER_PASSES_SERIAL_H
#define GPUFUNC_COMPILER_PASSES_SERIAL_H

#include "compiler/ir/program.h"

/* The result lives as long as the original, and has its parameters, arrays and failures. */
Program *program_serial(Program *program, Error *error);

#endif
