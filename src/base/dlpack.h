/* Declares the parts of DLPack 1.x that gpufunc uses. */
#ifndef GPUFUNC_BASE_DLPACK_H
#define GPUFUNC_BASE_DLPACK_H

#include <stdint.h>

/* Each entry has our name, DLPack's name and the value. */
#define DL_CONSTANTS(X) \
  X(DL_MAJOR_VERSION, DLPACK_MAJOR_VERSION, 1) \
  X(DL_READ_ONLY, DLPACK_FLAG_BITMASK_READ_ONLY, 1) \
  X(DL_CPU, kDLCPU, 1) \
  X(DL_CUDA, kDLCUDA, 2) \
  X(DL_PINNED, kDLCUDAHost, 3) \
  X(DL_CUDA_MANAGED, kDLCUDAManaged, 13) \
  X(DL_INT, kDLInt, 0) \
  X(DL_UINT, kDLUInt, 1) \
  X(DL_FLOAT, kDLFloat, 2) \
  X(DL_BFLOAT, kDLBfloat, 4) \
  X(DL_COMPLEX, kDLComplex, 5) \
  X(DL_BOOL, kDLBool, 6)

#define DL_ENUMERATOR(name, original, value) name = (value),
enum { DL_CONSTANTS(DL_ENUMERATOR) };

/* This is DLManagedTensorVersioned. Other major versions share only the fields up to `flags`. */
typedef struct DlpackTensor {
  struct {
    uint32_t major, minor;
  } version;
  void *manager_ctx;
  void (*deleter)(struct DlpackTensor *self);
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
} DlpackTensor;

#endif
