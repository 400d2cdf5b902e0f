/* Describes the machine, within the limits of the process's affinity mask and control group. */
#ifndef GPUFUNC_OS_MACHINE_H
#define GPUFUNC_OS_MACHINE_H

#include <stdint.h>

int machine_processor_count(void);

/* Lowers the count to this process's share, given how many processes of a job run on its
 * processors, and how many on the machine. */
void machine_share_processors(int on_processors, int on_machine);

uint64_t machine_memory(void);
int64_t monotonic_nanoseconds(void); /* on a clock that never goes back */

typedef struct {
  char name[96];
  uint64_t fingerprint; /* a hash of the model and its instruction sets */
} Processor;

Processor machine_processor(void);

#endif
