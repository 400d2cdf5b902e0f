/* Describes the machine, within the limits of the process's affinity mask and control group. */
#ifndef GPUFUNC_OS_MACHINE_H
#define GPUFUNC_OS_MACHINE_H

#include <stdint.h>

int machine_processor_count(void);
uint64_t machine_memory(void);
int64_t monotonic_nanoseconds(void); /* on a clock that never goes back */

typedef struct {
  char name[96];
  uint64_t fingerprint; /* a hash of the model and its instruction sets */
} Processor;

Processor machine_processor(void);

#endif
