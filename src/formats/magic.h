/* Recognises the files that people most often give to the wrong reader. */
#ifndef GPUFUNC_FORMATS_MAGIC_H
#define GPUFUNC_FORMATS_MAGIC_H

#include <stddef.h>

#define NPY_MAGIC "\x93NUMPY"
#define PNG_MAGIC "\x89PNG"
#define ZIP_MAGIC "PK\3\4"
#define EMPTY_ZIP_MAGIC "PK\5\6"

/* Says from a file's magic number what it is and what to do about it, in words that follow "it is".
 * Returns NULL for an unknown file. */
const char *magic_describe(const char *start, size_t size);

#endif
