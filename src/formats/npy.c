/* The header is a Python literal: {'descr': '<f8', 'fortran_order': False, 'shape': (2, 3), } */
#include "formats/npy.h"

#include "formats/magic.h"
#include "formats/text/slice.h"

#include <inttypes.h>
#include <stdio.h>

enum { MAGIC_SIZE = sizeof NPY_MAGIC - 1, LENGTH_OFFSET = MAGIC_SIZE + 2, HEADER_ALIGNMENT = 64 };

static const char NATIVE_ORDER = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>';
static const char KIND_CODES[] = {[KIND_BOOL] = 'b',
                                  [KIND_SIGNED] = 'i',
                                  [KIND_UNSIGNED] = 'u',
                                  [KIND_FLOAT] = 'f',
                                  [KIND_COMPLEX] = 'c'};

static size_t text_offset(int version) {
  return LENGTH_OFFSET + (version == 1 ? 2 : 4);
}

static bool refuse_cut_header(Error *error) {
  return error_set(error, "it is truncated: the file ends inside its header");
}

bool npy_header_size(const char *start, size_t size, size_t *header_size, Error *error) {
  if (size == 0) return error_set(error, "it is empty, and so not a .npy file");
  if (memcmp(start, NPY_MAGIC, size < MAGIC_SIZE ? size : MAGIC_SIZE) != 0) {
    const char *kind = magic_describe(start, size);
    if (kind) return error_set(error, "it is not a .npy file, but %s", kind);
    return error_set(error, "it is not a .npy file: it lacks NumPy's magic string (gpu.loadtxt "
                            "reads text)");
  }
  if (size < NPY_START_SIZE) return refuse_cut_header(error);
  const unsigned char *bytes = (const unsigned char *)start;
  int major = bytes[MAGIC_SIZE], minor = bytes[MAGIC_SIZE + 1];
  if (major < 1 || major > 3 || minor != 0)
    return error_set(error, "it is in version %d.%d of the .npy format, and 1.0 to 3.0 are known",
                     major, minor);
  size_t length = 0;
  for (size_t i = text_offset(major); i-- > LENGTH_OFFSET;) length = length << 8 | bytes[i];
  if (length > NPY_MAX_HEADER_SIZE)
    return error_set(error, "its header claims %zu bytes, and the limit is %d", length,
                     NPY_MAX_HEADER_SIZE);
  *header_size = text_offset(major) + length;
  return *header_size >= NPY_START_SIZE || error_set(error, "its header is damaged: it is empty");
}

static void skip_spaces(Slice *text) {
  while (slice_take(text, " ") || slice_take(text, "\n") || slice_take(text, "\t") ||
         slice_take(text, "\r"))
    continue;
}

static bool take_token(Slice *text, const char *token) {
  skip_spaces(text);
  return slice_take(text, token);
}

static bool take_string(Slice *text, Slice *string) {
  if (!take_token(text, "'") && !take_token(text, "\"")) return false;
  *string = (Slice){text->start, memchr(text->start, text->start[-1], slice_length(*text))};
  if (string->end) text->start = string->end + 1;
  return string->end != NULL;
}

static bool refuse_syntax(const Slice *text, const char *expected, Error *error) {
  return error_set(error, "its header is damaged: expected %s at \"%s\"", expected,
                   slice_text(*text).text);
}

static bool refuse_dtype(Slice descr, Slice code, Error *error) {
  const char *reason = "which is not a dtype of gpufunc's";
  switch (code.start < code.end ? *code.start : '\0') {
  case 'O': reason = "pickled Python objects, which only Python can read"; break;
  case 'S':
  case 'U': reason = "strings, not numbers"; break;
  case 'M':
  case 'm': reason = "dates or durations: save x.astype('int64') instead"; break;
  case 'V': reason = "raw bytes, as bfloat16 is saved: save x.astype('float32') instead"; break;
  default:
    if (slice_is(code, "f12") || slice_is(code, "f16"))
      reason = "long doubles: save x.astype('float64') instead";
    if (slice_is(code, "c24") || slice_is(code, "c32"))
      reason = "complex long doubles: save x.astype('complex128') instead";
  }
  return error_set(error, "it holds dtype '%s', %s", slice_text(descr).text, reason);
}

static bool parse_dtype(Slice *text, NpyHeader *header, Error *error) {
  Slice descr;
  if (take_token(text, "[") || take_token(text, "("))
    return error_set(error, "it holds a structured dtype: save each field as an array of its own");
  if (!take_string(text, &descr)) return refuse_syntax(text, "a dtype", error);
  Slice code = descr;
  if (slice_take(&code, "<") || slice_take(&code, ">"))
    header->is_swapped = *descr.start != NATIVE_ORDER;
  else if (!slice_take(&code, "|"))
    slice_take(&code, "=");
  for (header->dtype = 0; header->dtype < DTYPE_COUNT; header->dtype++) {
    const DTypeInfo *info = &dtypes[header->dtype];
    char name[8];
    (void)snprintf(name, sizeof name, "%c%d", KIND_CODES[info->kind], info->size);
    if (header->dtype != DTYPE_BF16 && slice_is(code, name)) return true;
    if (header->dtype == DTYPE_BOOL && slice_is(code, "?")) return true;
  }
  return refuse_dtype(descr, code, error);
}

static bool parse_order(Slice *text, NpyHeader *header, Error *error) {
  header->is_column_major = take_token(text, "True");
  return header->is_column_major || take_token(text, "False") ||
         refuse_syntax(text, "True or False", error);
}

static bool parse_shape(Slice *text, NpyHeader *header, Error *error) {
  Shape *shape = &header->shape;
  if (!take_token(text, "(")) return refuse_syntax(text, "a shape", error);
  for (bool may_go_on = true; !take_token(text, ")"); may_go_on = take_token(text, ",")) {
    if (!may_go_on || text->start == text->end || !is_digit(*text->start))
      return refuse_syntax(text, "the rest of a shape", error);
    if (shape->ndim == MAX_DIMENSIONS)
      return error_set(error, "it has more than %d dimensions, the most that arrays have",
                       MAX_DIMENSIONS);
    int64_t *extent = &shape->extent[shape->ndim++];
    for (; text->start < text->end && is_digit(*text->start); text->start++)
      if (*extent <= MAX_ELEMENTS) *extent = *extent * 10 + (*text->start - '0');
    slice_take(text, "L"); /* Python 2's long integers */
  }
  return shape_fits(shape) || error_set(error, "its shape is too large: the size overflows");
}

static bool parse_dictionary(Slice *text, NpyHeader *header, Error *error) {
  static const struct {
    const char *name;
    bool (*parse)(Slice *text, NpyHeader *header, Error *error);
  } KEYS[] = {{"descr", parse_dtype}, {"fortran_order", parse_order}, {"shape", parse_shape}};
  bool seen[COUNT_OF(KEYS)] = {false};
  if (!take_token(text, "{")) return refuse_syntax(text, "a dictionary", error);
  for (bool may_go_on = true; !take_token(text, "}"); may_go_on = take_token(text, ",")) {
    Slice name;
    if (!may_go_on || !take_string(text, &name) || !take_token(text, ":"))
      return refuse_syntax(text, "the rest of a dictionary", error);
    size_t key = 0;
    while (key < COUNT_OF(KEYS) && !slice_is(name, KEYS[key].name)) key++;
    if (key == COUNT_OF(KEYS) || seen[key])
      return error_set(error, "its header is damaged: the key '%s' is unknown or repeated",
                       slice_text(name).text);
    seen[key] = true;
    if (!KEYS[key].parse(text, header, error)) return false;
  }
  for (size_t key = 0; key < COUNT_OF(KEYS); key++)
    if (!seen[key]) return error_set(error, "its header is damaged: it lacks '%s'", KEYS[key].name);
  skip_spaces(text);
  return text->start == text->end || refuse_syntax(text, "its end", error);
}

bool npy_parse_header(const char *start, size_t size, NpyHeader *header, Error *error) {
  size_t header_size = 0;
  if (!npy_header_size(start, size, &header_size, error)) return false;
  if (size < header_size) return refuse_cut_header(error);
  *header = (NpyHeader){0};
  Slice text = {start + text_offset(start[MAGIC_SIZE]), start + header_size};
  return parse_dictionary(&text, header, error);
}

void npy_decode(const NpyHeader *header, void *elements, size_t count) {
  /* NumPy takes any byte but 0 as true. */
  if (header->dtype == DTYPE_BOOL)
    for (uint8_t *at = elements, *end = at + count; at < end; at++) *at = *at != 0;
  if (!header->is_swapped) return;
  size_t size = dtypes[dtype_component(header->dtype)].size;
  size_t parts = count * dtypes[header->dtype].size / size;
  if (size == 2)
    for (uint16_t *at = elements, *end = at + parts; at < end; at++) *at = __builtin_bswap16(*at);
  if (size == 4)
    for (uint32_t *at = elements, *end = at + parts; at < end; at++) *at = __builtin_bswap32(*at);
  if (size == 8)
    for (uint64_t *at = elements, *end = at + parts; at < end; at++) *at = __builtin_bswap64(*at);
}

bool npy_format_header(DType dtype, const Shape *shape, char header[NPY_MAX_WRITTEN_HEADER_SIZE],
                       size_t *size, Error *error) {
  if (dtype == DTYPE_BF16)
    return error_set(error, "NumPy has no bf16: save x:astype(\"f32\"), which loses nothing");
  const DTypeInfo *info = &dtypes[dtype];
  char *text = header + text_offset(1), *end = text;
  end += sprintf(end, "{'descr': '%c%c%d', 'fortran_order': False, 'shape': (",
                 info->size == 1 ? '|' : NATIVE_ORDER, KIND_CODES[info->kind], info->size);
  for (int axis = 0; axis < shape->ndim; axis++)
    end += sprintf(end, "%s%" PRId64, axis > 0 ? ", " : "", shape->extent[axis]);
  end += sprintf(end, "%s), }", shape->ndim == 1 ? "," : "");
  while ((end + 1 - header) % HEADER_ALIGNMENT != 0) *end++ = ' ';
  *end++ = '\n';
  memcpy(header, NPY_MAGIC "\1", LENGTH_OFFSET);
  header[LENGTH_OFFSET] = (char)((end - text) & 0xFF);
  header[LENGTH_OFFSET + 1] = (char)((end - text) >> 8);
  *size = (size_t)(end - header);
  return true;
}
