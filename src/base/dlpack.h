/* The parts of DLPack 1.x that are used. */
#ifndef GPUFUNC_BASE_DLPACK_H
#define GPUFUNC_BASE_DLPACK_H

#include <stdint.h>

/* Ours, DLPack's name for it, and the value. */
#define PACKED_CONSTANTS(X) \
  X(PACKED_MAJOR_VERSION, DLPACK_MAJOR_VERSION, 1) \
  X(PACKED_READ_ONLY, DLPACK_FLAG_BITMASK_READ_ONLY, 1) \
  X(PACKED_CPU, kDLCPU, 1) \
  X(PACKED_CUDA, kDLCUDA, 2) \
  X(PACKED_PINNED, kDLCUDAHost, 3) \
  X(PACKED_CUDA_MANAGED, kDLCUDAManaged, 13) \
  X(PACKED_INT, kDLInt, 0) \
  X(PACKED_UINT, kDLUInt, 1) \
  X(PACKED_FLOAT, kDLFloat, 2) \
  X(PACKED_BFLOAT, kDLBfloat, 4) \
  X(PACKED_COMPLEX, kDLComplex, 5) \
  X(PACKED_BOOL, kDLBool, 6)

#define PACKED_ENUMERATOR(name, original, value) name = (value),
enum { PACKED_CONSTANTS(PACKED_ENUMERATOR) };

/* DLManagedTensorVersioned. Another major version shares only the fields up to `flags`. */
typedef struct PackedTensor {
  struct {
    uint32_t major, minor;
  } version;
  void *manager_ctx;
  void (*deleter)(struct PackedTensor *self);
  uint64_t flags;
  struct {
    void *data;
    struct {
      int32_t device_type, device_id;
    } device;
    int32_t ndim;
    struct {
      uint8_t code, bits;
      uint16_t lanes;
    } dtype;
    int64_t *shape, *strides;
    uint64_t byte_offset;
  } dl_tensor;
} PackedTensor;

#endif
