/* Builds an image for the general tier's machine: see device/layout.h. Errors are raised through
 * the image's arena. */
#ifndef GPUFUNC_OPS_GENERAL_IMAGE_H
#define GPUFUNC_OPS_GENERAL_IMAGE_H

#include "compiler/bytecode/proto.h"
#include "runtime/launch/native.h"

#include "ops/general/device/layout.h"

typedef struct {
  Arena arena;
  Cell *cells; /* from malloc */
  uint32_t count, capacity;
  Ref *strings; /* a hash table of the cells that image_string_cell made */
  uint32_t string_count, string_room;
} Image;

/* Starts an image with the fixed cells, or as a copy of `base`. */
void image_start(Image *image, const Image *base);
void image_free(Image *image);

/* Adds cells of zeros, which may move the others. */
Ref image_add(Image *image, size_t count);

static inline uint32_t *image_word(const Image *image, Ref object, uint32_t word) {
  return &image->cells[object + word / 4].words[word % 4];
}

Value image_string(Image *image, Bytes text);
Ref image_string_cell(Image *image, Bytes text); /* the same cell for the same text */

/* These make an object whose contents come later. */
Value image_table(Image *image);
Value image_closure(Image *image, Ref function);

/* Gives a table its contents: cells for the keys from 1 to `length`, and room for `others`. The
 * caller then sets all of those, the others in the order of their traversal. */
void image_size_table(Image *image, Ref table, size_t length, size_t others);
void image_set(Image *image, Ref table, Value key, Value value);

#endif
