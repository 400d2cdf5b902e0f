/* Loads and saves arrays through a buffer of bounded size. The caller adds the path to errors. */
#ifndef GPUFUNC_OPS_TRANSFER_FILES_H
#define GPUFUNC_OPS_TRANSFER_FILES_H

#include "formats/text/write.h"
#include "runtime/graph/storage.h"

/* A column-major file gives a transposed view. */
bool array_load_npy(Array *blank, Context *context, const char *path, Error *error);

bool array_save_npy(const Array *array, const char *path, Error *error);
bool array_save_text(const Array *array, const char *path, const TextStyle *style, Error *error);

#endif
