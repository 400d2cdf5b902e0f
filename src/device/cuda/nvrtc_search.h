/* Where installers put NVRTC. */
#ifndef GPUFUNC_DEVICE_CUDA_NVRTC_SEARCH_H
#define GPUFUNC_DEVICE_CUDA_NVRTC_SEARCH_H

#include "device/files.h"

/* Looks for either major version, from `newest` down to `oldest`. */
bool nvrtc_search(int newest, int oldest, char path[PATH_MAX]);

#endif
