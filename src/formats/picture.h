/* Reads and writes PNG pictures, with libpng. Their shapes are {h, w}, {h, w, 3} and {h, w, 4}. */
#ifndef GPUFUNC_FORMATS_PICTURE_H
#define GPUFUNC_FORMATS_PICTURE_H

#include "array/shape.h"
#include "formats/disk.h"

#include <stdio.h>

typedef struct {
  DType dtype; /* u8 or u16 */
  Shape shape;
  unsigned char *samples; /* row-major, from malloc; NULL after a failure */
} Picture;

/* These read a file of `size` bytes. The first finds only the dtype and the shape, so that the
 * caller can refuse a picture that is too large before the second allocates it. */
bool picture_read_header(Picture *picture, Stream *input, uint64_t size, Error *error);
bool picture_read(Picture *picture, Stream *input, uint64_t size, Error *error);

/* Checks that an array can be written as a picture, and that libpng is there to do it. */
bool picture_check(DType dtype, const Shape *shape, Error *error);

/* Encodes a stream of row-major elements, whose dtype and shape have passed picture_check. */
bool picture_write(Output *output, Stream *elements, DType dtype, const Shape *shape, Error *error);

/* Writes a line that says which libpng was found. */
void picture_report(FILE *report);

#endif
