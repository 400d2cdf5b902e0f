/* Shares a GPU's memory and streams with the host's CUDA code. */
#ifndef GPUFUNC_DEVICE_CUDA_SHARING_H
#define GPUFUNC_DEVICE_CUDA_SHARING_H

#include "device/sharing.h"

extern const DeviceSharing cuda_sharing;

#endif
