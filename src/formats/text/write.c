/* Writes a table's header, and formats its elements in parallel. */
#include "formats/text/write.h"

#include "formats/text/cells.h"
#include "formats/text/formula.h"
#include "formats/text/numeral.h"
#include "os/workers.h"

enum { GRAIN = 1024 };

static bool write_slice(Output *output, Slice text, Error *error) {
  return output_write(output, text.start, slice_length(text), error);
}

static bool write_string(Output *output, const char *text, Error *error) {
  return write_slice(output, slice_of(text), error);
}

/* Returns the next place where a spreadsheet would see a formula start, or else the text's end. A
 * spreadsheet may split a line at any of the usual separators, whatever the file's own is, and
 * quotes do not protect the pieces then. */
static const char *find_formula(Slice text, bool starts_cell, char separator) {
  for (; text.start < text.end; text.start++) {
    char c = *text.start;
    if (starts_cell && c != '\t' && formula_starts(text)) break;
    bool is_ignored = (unsigned char)c <= ' ' || c == '"';
    starts_cell = c == separator || c == ',' || c == ';' || c == '\t' || c == '|' ||
                  (starts_cell && is_ignored);
  }
  return text.start;
}

static bool write_doubling_quotes(Output *output, Slice text, Error *error) {
  for (const char *quote; (quote = memchr(text.start, '"', slice_length(text)));
       text.start = quote + 1)
    if (!write_slice(output, (Slice){text.start, quote + 1}, error) ||
        !write_string(output, "\"", error))
      return false;
  return write_slice(output, text, error);
}

/* Writes the text, with an apostrophe before anything that a spreadsheet would run as a formula. */
static bool write_text(Output *output, Slice text, bool is_quoted, char separator, Error *error) {
  for (bool is_first = true;; is_first = false) {
    Slice piece = {text.start, find_formula(text, is_first, separator)};
    if (!(is_quoted ? write_doubling_quotes : write_slice)(output, piece, error)) return false;
    if (piece.end == text.end) return true;
    if (!write_string(output, "'", error)) return false;
    text.start = piece.end;
  }
}

static bool write_name(Output *output, const char *name, const TextStyle *style, Error *error) {
  Slice text = slice_of(name);
  /* A single name with blanks is quoted, since no other separator shows that they are part of it.
   */
  bool is_quoted = !*name || strpbrk(name, "\"#,;|\t") || strchr(name, style->separator) ||
                   (style->columns == 1 && strchr(name, ' ')) ||
                   find_formula(text, true, style->separator) < text.end;
  const char *quote = is_quoted ? "\"" : "";
  /* Some spreadsheets also take a leading tab for the start of a formula. */
  return write_string(output, quote, error) &&
         (*name != '\t' || write_string(output, "'", error)) &&
         write_text(output, text, is_quoted, style->separator, error) &&
         write_string(output, quote, error);
}

/* Names that could be taken for data are written as a comment. */
static bool names_are_words(const TextStyle *style) {
  bool has_word = false;
  for (int64_t i = 0; i < style->columns; i++) {
    Slice name = slice_of(style->names[i]);
    Numeral numeral;
    while (name.start < name.end && *name.start == ' ') name.start++;
    while (name.start < name.end && name.end[-1] == ' ') name.end--;
    if (numeral_parse(name, MARK_COUNT, &numeral)) return false;
    has_word |= !numeral_resembles_value(name);
  }
  return has_word;
}

/* A lone 1,5 would be read as two columns. */
static bool needs_closing_separator(const TextStyle *style) {
  return style->columns == 1 && style->decimal == ',';
}

bool text_write_header(Output *output, const TextStyle *style, Error *error) {
  for (Cursor title = {.rest = slice_of(style->title ? style->title : "")};
       cursor_has_more(&title);)
    if (!write_string(output, "# ", error) ||
        !write_text(output, cursor_next_line(&title), false, style->separator, error) ||
        !write_string(output, "\n", error))
      return false;
  if (!style->names) return true;
  if (!names_are_words(style) && !write_string(output, "# ", error)) return false;
  for (int64_t i = 0; i < style->columns; i++) {
    char after = i + 1 < style->columns ? style->separator : '\n';
    if (!write_name(output, style->names[i], style, error) ||
        !output_write(output, &after, 1, error))
      return false;
  }
  return true;
}

static size_t format_element(const TextStyle *style, DType dtype, const void *element, char *text) {
  int64_t integer = 0;
  switch (dtype) {
  case DTYPE_F64:
    return decimal_format(*(const double *)element, style->digits, style->decimal, text);
  case DTYPE_F32:
    return decimal_format(*(const float *)element, style->digits, style->decimal, text);
  case DTYPE_F16:
  case DTYPE_BF16:
    return decimal_format(dtype_unpack_half(dtype, *(const uint16_t *)element), style->digits,
                          style->decimal, text);
  case DTYPE_U64: return decimal_format_integer(*(const uint64_t *)element, false, text);
  case DTYPE_I64: integer = *(const int64_t *)element; break;
  case DTYPE_U32:
  case DTYPE_I32: integer = *(const uint32_t *)element; break;
  case DTYPE_U16:
  case DTYPE_I16: integer = *(const uint16_t *)element; break;
  default: integer = *(const uint8_t *)element;
  }
  integer = dtype_cast_integer(dtype, integer).i;
  return decimal_format_integer(integer < 0 ? 0 - (uint64_t)integer : (uint64_t)integer,
                                integer < 0, text);
}

typedef struct {
  const TextStyle *style;
  DType dtype;
  const char *elements;
  char *text;
} Job;

/* Each element gets a slot, whose last byte holds the length. */
static void format_range(const void *context, int64_t first, int64_t end) {
  const Job *job = context;
  for (int64_t i = first; i < end; i++) {
    char *slot = job->text + i * TEXT_BYTES_PER_ELEMENT;
    slot[DECIMAL_TEXT_SIZE] = (char)format_element(
        job->style, job->dtype, job->elements + i * dtypes[job->dtype].size, slot);
  }
}

size_t text_format(const TextStyle *style, DType dtype, const void *elements, int64_t first,
                   int64_t count, char *text) {
  workers_run(format_range, &(Job){style, dtype, elements, text}, count, GRAIN);
  char *end = text;
  for (int64_t i = 0; i < count; i++) {
    const char *slot = text + i * TEXT_BYTES_PER_ELEMENT;
    size_t length = (unsigned char)slot[DECIMAL_TEXT_SIZE];
    bool ends_row = (first + i + 1) % style->columns == 0;
    memmove(end, slot, length);
    end += length;
    if (!ends_row || needs_closing_separator(style)) *end++ = style->separator;
    if (ends_row) *end++ = '\n';
  }
  return (size_t)(end - text);
}
