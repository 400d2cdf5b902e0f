/* Recognises the files that people most often give to the wrong reader. */
#ifndef GPUFUNC_FORMATS_MAGIC_H
#define GPUFUNC_FORMATS_MAGIC_H

#include <stddef.h>

#define NPY_MAGIC "\x93NUMPY"

/* From a file's first bytes: what it is and what to do about it, to follow "it is"; or NULL. */
const char *magic_describe(const char *start, size_t size);

#endif
