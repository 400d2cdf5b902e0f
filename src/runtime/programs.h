/* Caches the library's built-in programs, which C code builds directly as IR, and the programs that
 * functions share. */
#ifndef GPUFUNC_RUNTIME_PROGRAMS_H
#define GPUFUNC_RUNTIME_PROGRAMS_H

#include "compiler/ir/program.h"
#include "runtime/context.h"

/* Returns the program that `build` makes from `key`, which has at most 8 bytes. It is built once
 * for each state, and the runtime owns it. */
typedef void ProgramBuilder(Program *program, void *key);
Program *programs_find(Runtime *runtime, ProgramBuilder *build, void *key, size_t size,
                       Error *error);

/* Returns the program without its literals, which others of the same form share. The program owns
 * it. */
Program *programs_twin(Runtime *runtime, Program *program, Error *error);

void programs_destroy(Programs *programs);

/* These are for ProgramBuilders. Each appends a parameter, an input or a captured array. */
IrRef program_add_param(Program *program, IrType type);
IrRef program_add_input(Program *program, DType dtype);
uint32_t program_add_array(Program *program, DType dtype, bool written);

/* Emits a load, a store or an atomic addition on a captured array. */
IrRef program_touch(Program *program, IrOp op, uint32_t array, IrRef offset, IrRef value);

/* These emit a + b, and a times a new i64 parameter. */
IrRef program_plus(Program *program, IrRef a, int64_t b);
IrRef program_times_param(Program *program, IrRef a);

#endif
