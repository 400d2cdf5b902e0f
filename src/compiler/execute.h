/* Interprets a program once on the host, for a call whose operands are all plain numbers. */
#ifndef GPUFUNC_COMPILER_EXECUTE_H
#define GPUFUNC_COMPILER_EXECUTE_H

#include "compiler/translate.h"

/* The inputs must be real, and the arrays must be `tables` of uniforms, whose values are in
 * `uniforms`. `outputs` receives one Scalar for each real output, and two for a complex one. */
typedef struct {
  const Program *program;
  const Scalar *inputs, *params;
  const ArraySource *tables;
  const Scalar *uniforms;
  Scalar *outputs;
} Execution;

bool program_execute(const Execution *execution, Error *error);

#endif
