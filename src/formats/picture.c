/* Connects libpng to our files and streams. libpng's error handler must not return, so every
 * failure inside it fills in the Error and jumps back to `run`. */
#include "formats/picture.h"

#include "formats/libpng.h"

#include <inttypes.h>
#include <math.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

static const bool IS_LITTLE_ENDIAN = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__;

static PngFunctions libpng;
static SystemLibrary library = {.title = "libpng",
                                .package = "libpng16-16",
                                .files = "libpng16.so.16\0",
                                .symbols = PNG_FUNCTIONS(LIBRARY_SYMBOL),
                                .functions = &libpng};

void picture_report(FILE *report) {
  Error error;
  if (library_require(&library, &error))
    fprintf(report, ".png files: libpng %s\n", libpng.version(NULL));
  else
    fprintf(report, ".png files: %s\n", error.message);
}

/* The state of one read or write. It holds all that must be freed after a jump. */
typedef struct {
  Png *png;
  PngInfo *info;
  Stream *input; /* the file when reading, and the elements when writing */
  Output *output;
  Picture picture; /* when writing, its samples are one row */
  uint64_t file_size;
  Error *error;
  jmp_buf failure;
} Codec;

static bool run(Codec *codec, bool (*work)(Codec *codec)) {
  if (setjmp(codec->failure)) return false;
  return work(codec);
}

static void fail(Png *png, const char *message) {
  Codec *codec = libpng.owner(png);
  if (strcasestr(message, "memory"))
    error_no_memory(codec->error);
  else
    error_set(codec->error, "%s (%s)", codec->output ? "libpng failed" : "it is damaged", message);
  longjmp(codec->failure, 1);
}

/* Without this, libpng would print its warnings. */
static void ignore_warning(Png *png, const char *message) {
  (void)png;
  (void)message;
}

static void read_bytes(Png *png, unsigned char *bytes, size_t size) {
  Codec *codec = libpng.owner(png);
  size_t count = 0;
  bool ok = stream_read(codec->input, bytes, size, &count, codec->error) &&
            (count == size || error_set(codec->error, "it is truncated: the picture has no end"));
  if (!ok) longjmp(codec->failure, 1);
}

static void write_bytes(Png *png, unsigned char *bytes, size_t size) {
  Codec *codec = libpng.owner(png);
  if (!output_write(codec->output, bytes, size, codec->error)) longjmp(codec->failure, 1);
}

/* An Output has no buffer, but libpng's default would treat it as a FILE. */
static void skip_flush(Png *png) {
  (void)png;
}

/* Reads the chunks before the samples, and sets the picture's dtype and shape. */
static bool read_header(Codec *codec) {
  Png *png = codec->png = libpng.create_reader(LIBPNG_VERSION, codec, fail, ignore_warning);
  codec->info = libpng.create_info(png);
  if (!codec->info) return error_no_memory(codec->error);
  libpng.set_input(png, NULL, read_bytes);
  libpng.set_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  /* By default, a bad checksum or tRNS chunk may be only a warning. */
  libpng.set_crc_action(png, PNG_CRC_ERROR_QUIT, PNG_CRC_ERROR_QUIT);
  libpng.allow_benign_errors(png, false);
  /* This skips every optional chunk but tRNS, so no text or colour profile is decompressed. */
  libpng.keep_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
  libpng.read_info(png, codec->info);
  uint32_t width = 0, height = 0;
  int depth = 0, type = 0;
  libpng.get_header(png, codec->info, &width, &height, &depth, &type, NULL, NULL, NULL);
  if (libpng.row_bytes(png, codec->info) > codec->file_size * MAX_DEFLATE_RATIO / height)
    return error_set(codec->error,
                     "it is truncated or damaged: it claims %" PRIu32 " by %" PRIu32
                     " pixels, more than the file holds",
                     width, height);
  bool has_alpha = type == PNG_COLOR_TYPE_GRAY_ALPHA || type == PNG_COLOR_TYPE_RGB_ALPHA ||
                   libpng.has_chunk(png, codec->info, PNG_INFO_tRNS);
  bool is_gray = type == PNG_COLOR_TYPE_GRAY && !has_alpha;
  libpng.expand(png);
  if (!is_gray) libpng.gray_to_rgb(png);
  if (IS_LITTLE_ENDIAN) libpng.swap_bytes(png);
  codec->picture.dtype = depth == 16 ? DTYPE_U16 : DTYPE_U8;
  codec->picture.shape = (Shape){is_gray ? 2 : 3, {height, width, has_alpha ? 4 : 3}};
  return shape_fits(&codec->picture.shape) || error_set(codec->error, "it is too large");
}

static bool decode(Codec *codec) {
  Picture *picture = &codec->picture;
  if (!read_header(codec)) return false;
  size_t size = (size_t)shape_size(&picture->shape) * dtypes[picture->dtype].size;
  size_t row_size = size / (size_t)picture->shape.extent[0];
  int passes = libpng.count_passes(codec->png);
  libpng.update_info(codec->png, codec->info);
  if (libpng.row_bytes(codec->png, codec->info) != row_size)
    return error_set(codec->error, "it is damaged: its chunks disagree about its channels");
  picture->samples = malloc(size);
  if (!picture->samples) return error_no_memory(codec->error);
  for (int pass = 0; pass < passes; pass++)
    for (size_t at = 0; at < size; at += row_size)
      libpng.read_row(codec->png, picture->samples + at, NULL);
  libpng.read_end(codec->png, NULL);
  return true;
}

static bool read_with(bool (*work)(Codec *codec), Picture *picture, Stream *input, uint64_t size,
                      Error *error) {
  *picture = (Picture){0};
  if (!library_require(&library, error)) return false;
  Codec codec = {.input = input, .file_size = size, .error = error};
  bool ok = run(&codec, work);
  libpng.destroy_reader(&codec.png, &codec.info, NULL);
  if (ok)
    *picture = codec.picture;
  else
    free(codec.picture.samples);
  return ok;
}

bool picture_read_header(Picture *picture, Stream *input, uint64_t size, Error *error) {
  return read_with(read_header, picture, input, size, error);
}

bool picture_read(Picture *picture, Stream *input, uint64_t size, Error *error) {
  return read_with(decode, picture, input, size, error);
}

bool picture_check(DType dtype, const Shape *shape, Error *error) {
  const int64_t *extent = shape->extent;
  if (shape->ndim != 2 && (shape->ndim != 3 || (extent[2] != 3 && extent[2] != 4)))
    return error_set(error, "a picture has shape {h, w}, {h, w, 3} or {h, w, 4}, not %s",
                     shape_text(shape).text);
  if (shape_size(shape) == 0 || extent[0] > PNG_UINT_31_MAX || extent[1] > PNG_UINT_31_MAX)
    return error_set(error, "a picture has 1 to %d pixels on each side, not shape %s",
                     PNG_UINT_31_MAX, shape_text(shape).text);
  if (dtype != DTYPE_U8 && dtype != DTYPE_U16 && dtypes[dtype].kind != KIND_FLOAT)
    return error_set(error, "a picture holds u8, u16, or floats from 0 to 1, not %s: use astype",
                     dtypes[dtype].name);
  return library_require(&library, error);
}

/* Converts floats in place to the nearest u8 levels. NaN fails both comparisons, and gives 0. */
static void quantise(unsigned char *row, DType dtype, size_t count) {
  for (size_t i = 0; i < count; i++) {
    double value = dtype == DTYPE_F64   ? ((double *)row)[i]
                   : dtype == DTYPE_F32 ? ((float *)row)[i]
                                        : dtype_unpack_half(dtype, ((uint16_t *)row)[i]);
    row[i] = value >= 1 ? UINT8_MAX : value > 0 ? (unsigned char)lround(value * UINT8_MAX) : 0;
  }
}

static bool encode(Codec *codec) {
  Picture *picture = &codec->picture;
  int64_t height = picture->shape.extent[0], width = picture->shape.extent[1];
  int64_t channels = picture->shape.ndim == 2 ? 1 : picture->shape.extent[2];
  size_t count = (size_t)(width * channels), row_size = count * dtypes[picture->dtype].size;
  int type = channels == 1   ? PNG_COLOR_TYPE_GRAY
             : channels == 3 ? PNG_COLOR_TYPE_RGB
                             : PNG_COLOR_TYPE_RGB_ALPHA;
  Png *png = codec->png = libpng.create_writer(LIBPNG_VERSION, codec, fail, ignore_warning);
  codec->info = libpng.create_info(png);
  picture->samples = malloc(row_size);
  if (!codec->info || !picture->samples) return error_no_memory(codec->error);
  libpng.set_output(png, NULL, write_bytes, skip_flush);
  libpng.set_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  libpng.set_header(png, codec->info, (uint32_t)width, (uint32_t)height,
                    picture->dtype == DTYPE_U16 ? 16 : 8, type, 0, 0, 0);
  libpng.write_info(png, codec->info);
  if (IS_LITTLE_ENDIAN) libpng.swap_bytes(png);
  for (int64_t row = 0; row < height; row++) {
    size_t got = 0;
    if (!stream_read(codec->input, picture->samples, row_size, &got, codec->error)) return false;
    if (dtypes[picture->dtype].kind == KIND_FLOAT)
      quantise(picture->samples, picture->dtype, count);
    libpng.write_row(png, picture->samples);
  }
  libpng.write_end(png, NULL);
  return true;
}

bool picture_write(Output *output, Stream *elements, DType dtype, const Shape *shape,
                   Error *error) {
  Codec codec = {
      .input = elements, .output = output, .picture = {dtype, *shape, NULL}, .error = error};
  bool ok = run(&codec, encode);
  libpng.destroy_writer(&codec.png, &codec.info);
  free(codec.picture.samples);
  return ok;
}
