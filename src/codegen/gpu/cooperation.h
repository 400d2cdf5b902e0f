/* Prints the shared arrays and the barriers of a cooperative kernel.
 *
 * A barrier that some threads miss may hang a GPU. So if threads can part, by failing, by being
 * stopped or by a branch, the kernel runs in rounds. Every barrier, failure and return then jumps
 * to one real barrier, after which the block checks that all came from the same place, and either
 * resumes there or ends together. */
#ifndef GPUFUNC_CODEGEN_GPU_COOPERATION_H
#define GPUFUNC_CODEGEN_GPU_COOPERATION_H

#include "codegen/printer.h"

bool runs_in_rounds(const Program *program);

/* Declares and zeroes the shared arrays, in the entry function. */
void print_shared_arrays(Text *out, const Program *program);

/* Prints them as further parameters or arguments. */
void print_shared_list(Text *out, const Program *program, bool with_types);

/* These surround the blocks of a program that runs in rounds. */
void rounds_open(Text *out, const Program *program);
void rounds_close(Text *out, const Program *program, bool polls);

void print_round_barrier(Text *out, const IrValue *barrier);
void print_round_return(Text *out, uint32_t failure); /* 0, or 1 plus the failure's number */

#endif
