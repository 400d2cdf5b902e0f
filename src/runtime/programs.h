/* The programs that the runtime writes for itself, each built once for a state. */
#ifndef GPUFUNC_RUNTIME_PROGRAMS_H
#define GPUFUNC_RUNTIME_PROGRAMS_H

#include "compiler/ir/program.h"
#include "runtime/context.h"

/* The program that `build` makes of a key of up to 8 bytes. The runtime holds it. */
typedef void ProgramBuilder(Program *program, void *key);
Program *programs_find(Runtime *runtime, ProgramBuilder *build, void *key, size_t size,
                       Error *error);
void programs_destroy(Programs *programs);

/* For builders. Each adds the next parameter, input or array. */
IrRef program_add_param(Program *program, IrType type);
IrRef program_add_input(Program *program, DType dtype);
uint32_t program_add_array(Program *program, DType dtype, bool written);

/* A load, a store or an atomic addition. */
IrRef program_touch(Program *program, IrOp op, uint32_t array, IrRef offset, IrRef value);

/* Integer arithmetic with a constant, and with the next parameter. */
IrRef program_plus(Program *program, IrRef a, int64_t b);
IrRef program_times_param(Program *program, IrRef a);

#endif
