/* Loads and saves arrays through a buffer of bounded size. The caller adds the path to errors. */
#ifndef GPUFUNC_OPS_TRANSFER_FILES_H
#define GPUFUNC_OPS_TRANSFER_FILES_H

#include "formats/archive.h"
#include "formats/npy.h"
#include "formats/text/write.h"
#include "runtime/graph/storage.h"

typedef enum { FORMAT_NPY, FORMAT_NPZ, FORMAT_PNG } FileFormat;

/* A file that is open for loading. */
typedef struct {
  Input input;
  FileFormat format;
  Archive archive;    /* of a .npz file */
  uint64_t max_bytes; /* the most that its arrays may take, or 0 for the default limit */
  Context *context;   /* where they go */
} ArrayFile;

/* Opens a file, and finds its format from its content. A failure leaves nothing open. */
bool array_file_open(ArrayFile *file, const char *path, uint64_t max_bytes, Context *context,
                     Error *error);
void array_file_close(ArrayFile *file);

/* Reads the header of a .npy file of `size` bytes, and checks that the elements are all there. */
bool array_file_read_header(Stream *input, uint64_t size, NpyHeader *header, size_t *header_size,
                            Error *error);

/* Loads the only array of a file that is not a .npz. A column-major one gives a transposed view. */
bool array_load(Array *blank, ArrayFile *file, Error *error);

/* Loads a member of a .npz, by its index from 0. For a folder, the array stays blank. */
bool array_load_member(Array *blank, const char **name, ArrayFile *file, int64_t index,
                       Error *error);

typedef struct {
  const char *name;
  const Array *array;
} NamedArray;

bool array_save_npz(const NamedArray *arrays, size_t count, const char *path, Error *error);
bool array_save_npy(const Array *array, const char *path, Error *error);
bool array_save_png(const Array *array, const char *path, Error *error);
bool array_save_text(const Array *array, const char *path, const TextStyle *style, Error *error);

#endif
