/* Declares the parts of libpng 1.6 that gpufunc uses. */
#ifndef GPUFUNC_FORMATS_LIBPNG_H
#define GPUFUNC_FORMATS_LIBPNG_H

#include "os/library.h"

#include <stddef.h>
#include <stdint.h>

#define LIBPNG_VERSION "1.6.0" /* libpng compares only the first two numbers */

typedef struct png_struct_def Png;
typedef struct png_info_def PngInfo;
typedef void (*PngMessage)(Png *png, const char *message);
typedef void (*PngTransfer)(Png *png, unsigned char *bytes, size_t size);

#define PNG_CONSTANTS(X) \
  X(PNG_COLOR_TYPE_GRAY, 0) \
  X(PNG_COLOR_TYPE_RGB, 2) \
  X(PNG_COLOR_TYPE_PALETTE, 3) \
  X(PNG_COLOR_TYPE_GRAY_ALPHA, 4) \
  X(PNG_COLOR_TYPE_RGB_ALPHA, 6) \
  X(PNG_CRC_ERROR_QUIT, 1) \
  X(PNG_HANDLE_CHUNK_NEVER, 1) \
  X(PNG_INFO_tRNS, 0x10) \
  X(PNG_UINT_31_MAX, 0x7FFFFFFF)

LIBRARY_CONSTANTS(PNG_CONSTANTS);

/* clang-format off */
#define PNG_FUNCTIONS(X) \
  X(const char *, version, png_get_libpng_ver, (const Png *)) \
  X(Png *, create_reader, png_create_read_struct, (const char *, void *, PngMessage, PngMessage)) \
  X(Png *, create_writer, png_create_write_struct, (const char *, void *, PngMessage, PngMessage)) \
  X(PngInfo *, create_info, png_create_info_struct, (const Png *)) \
  X(void, destroy_reader, png_destroy_read_struct, (Png **, PngInfo **, PngInfo **)) \
  X(void, destroy_writer, png_destroy_write_struct, (Png **, PngInfo **)) \
  X(void *, owner, png_get_error_ptr, (const Png *)) \
  X(void, set_input, png_set_read_fn, (Png *, void *, PngTransfer)) \
  X(void, set_output, png_set_write_fn, (Png *, void *, PngTransfer, void (*)(Png *))) \
  X(void, set_limits, png_set_user_limits, (Png *, uint32_t, uint32_t)) \
  X(void, set_crc_action, png_set_crc_action, (Png *, int, int)) \
  X(void, allow_benign_errors, png_set_benign_errors, (Png *, int)) \
  X(void, keep_chunks, png_set_keep_unknown_chunks, (Png *, int, const unsigned char *, int)) \
  X(void, expand, png_set_expand, (Png *)) \
  X(void, gray_to_rgb, png_set_gray_to_rgb, (Png *)) \
  X(void, swap_bytes, png_set_swap, (Png *)) \
  X(int, count_passes, png_set_interlace_handling, (Png *)) \
  X(void, read_info, png_read_info, (Png *, PngInfo *)) \
  X(void, update_info, png_read_update_info, (Png *, PngInfo *)) \
  X(void, read_row, png_read_row, (Png *, unsigned char *, unsigned char *)) \
  X(void, read_end, png_read_end, (Png *, PngInfo *)) \
  X(uint32_t, get_header, png_get_IHDR, (const Png *, const PngInfo *, uint32_t *, uint32_t *, \
    int *, int *, int *, int *, int *)) \
  X(uint32_t, has_chunk, png_get_valid, (const Png *, const PngInfo *, uint32_t)) \
  X(size_t, row_bytes, png_get_rowbytes, (const Png *, const PngInfo *)) \
  X(void, set_header, png_set_IHDR, (const Png *, PngInfo *, uint32_t, uint32_t, int, int, int, \
    int, int)) \
  X(void, write_info, png_write_info, (Png *, const PngInfo *)) \
  X(void, write_row, png_write_row, (Png *, const unsigned char *)) \
  X(void, write_end, png_write_end, (Png *, PngInfo *))
/* clang-format on */

typedef struct {
  PNG_FUNCTIONS(LIBRARY_FIELD)
} PngFunctions;

#endif
