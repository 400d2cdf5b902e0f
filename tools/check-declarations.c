/* Compiles only if our declarations of the vendors' interfaces agree with their own headers. */
#define SAME_CONSTANT(name, value) _Static_assert((name) == (value), #name);
#define LIBRARY_CONSTANTS(list) list(SAME_CONSTANT) struct Unused
#define SAME_FUNCTION(result, field, symbol, parameters) \
  _Static_assert(__builtin_types_compatible_p(__typeof__(symbol), result parameters), #symbol);

#ifdef CHECK_CUDA
#include <cuda.h>
#include <nvrtc.h>

#include "device/cuda/api.h"

CUDA_FUNCTIONS(SAME_FUNCTION)
NVRTC_FUNCTIONS(SAME_FUNCTION)
#endif

#ifdef CHECK_OPENCL
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "device/opencl/api.h"

OPENCL_FUNCTIONS(SAME_FUNCTION)
#endif
