/* Runs a program once on the host, for a call that has only plain numbers. */
#ifndef GPUFUNC_COMPILER_EXECUTE_H
#define GPUFUNC_COMPILER_EXECUTE_H

#include "compiler/translate.h"

/* The program has no inputs, and all its arrays are tables of the uniforms, which have these
 * values. It gives a Scalar for each real output, and two for a complex one. */
bool translation_execute(const Translation *translation, const Scalar *uniforms, Scalar *outputs,
                         Error *error);

#endif
