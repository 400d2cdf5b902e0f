/* What a compiled kernel and the emulator know of each other. It is both C and C++. */
#ifndef GPUFUNC_SPEC_KERNEL_INTERFACE_H
#define GPUFUNC_SPEC_KERNEL_INTERFACE_H

#include <stddef.h>

typedef struct {
  unsigned x, y, z;
} dim3;

/* Each compiled file exports one, as `emulated_kernel`. */
typedef struct {
  void (*run)(void **arguments);
  const size_t *parameter_sizes; /* ended by 0 */
  int max_threads;
} EmulatedKernel;

extern dim3 threadIdx, blockIdx, blockDim, gridDim;

/* `site` tells the barriers of a kernel apart. Returns how many threads passed a true vote. */
int emulated_barrier(int site, int vote);
unsigned long long emulated_shuffle(unsigned mask, unsigned long long value, unsigned lane);
void emulated_fence(void);
void emulated_cluster_barrier(void);

/* The current block's copy of a shared variable. */
void *emulated_shared(int variable, size_t size);

/* Each checks an access that the caller then makes. */
void emulated_atomic(const void *address, size_t size);
void emulated_vector_access(const void *address, size_t size, int is_write);

#endif
