/* Interprets a program once on the host, for a call whose operands are all plain numbers. */
#ifndef GPUFUNC_COMPILER_EXECUTE_H
#define GPUFUNC_COMPILER_EXECUTE_H

#include "compiler/translate.h"

/* The program must have no inputs, and all its arrays must be tables of uniforms. `uniforms` holds
 * their values. `outputs` receives one Scalar for each real output, and two for a complex one. */
bool translation_execute(const Translation *translation, const Scalar *uniforms, Scalar *outputs,
                         Error *error);

#endif
