/* Searches the places where installers put NVRTC and CUDA's headers. */
#ifndef GPUFUNC_DEVICE_CUDA_NVRTC_SEARCH_H
#define GPUFUNC_DEVICE_CUDA_NVRTC_SEARCH_H

#include "os/files.h"

/* Looks for the major versions from `newest` down to `oldest`. */
bool nvrtc_search(int newest, int oldest, char path[PATH_MAX]);

enum { MAX_HEADER_FOLDERS = 12 };

/* Finds the folders of the toolkit's headers that go with the NVRTC in `folder`, and returns how
 * many there are. Each is written as an option, after -I. */
int nvrtc_search_headers(const char *folder, char options[MAX_HEADER_FOLDERS][PATH_MAX]);

#endif
