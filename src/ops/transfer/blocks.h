/* Reads and writes one block of the array in a .npy file, so that processes can share the work.
 * `corner` holds the block's first indices, from 0. The caller adds the path to errors. */
#ifndef GPUFUNC_OPS_TRANSFER_BLOCKS_H
#define GPUFUNC_OPS_TRANSFER_BLOCKS_H

#include "array/array.h"
#include "formats/npy.h"
#include "runtime/runtime.h"

bool block_read_header(const char *path, NpyHeader *header, Error *error);

/* A column-major file gives a transposed view. */
bool block_read(Array *blank, Context *context, const char *path, const Shape *corner,
                const Shape *shape, Error *error);

/* The file exists, and has the header for `whole`. The block is on the disk when this returns. */
bool block_write(const Array *block, const char *path, const Shape *corner, const Shape *whole,
                 Error *error);

#endif
