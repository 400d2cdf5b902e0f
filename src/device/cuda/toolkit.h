/* Searches the places where installers put CUDA's libraries and headers. */
#ifndef GPUFUNC_DEVICE_CUDA_TOOLKIT_H
#define GPUFUNC_DEVICE_CUDA_TOOLKIT_H

#include "os/files.h"

/* Looks for libNAME.so.N, with N from `newest` down to `oldest`. */
bool toolkit_find_library(const char *name, int newest, int oldest, char path[PATH_MAX]);

enum { MAX_HEADER_FOLDERS = 12 };

/* Finds the folders of the toolkit's headers that go with the NVRTC in `folder`, and returns how
 * many there are. Each is written as an option, after -I. */
int toolkit_find_headers(const char *folder, char options[MAX_HEADER_FOLDERS][PATH_MAX]);

#endif
