/* Tokenises text: separators, quotes, padding and comments. */
#include "formats/text/cells.h"

#include "formats/text/numeral.h"

#include <inttypes.h>
#include <stdlib.h>

static bool is_line_end(char c) {
  return c == '\n' || c == '\r';
}

static bool is_blank(char c) {
  return c == ' ' || c == '\t';
}

static bool ends_cell(const Cursor *cursor, char c) {
  return c == cursor->separator || is_line_end(c) || (c == '\t' && cursor->separator == ' ');
}

/* Cells are trimmed of invisible spaces, of the byte-order mark that is left where two files were
 * joined, and of DOS's end-of-file character. */
static const char *const PADDING[] = {" ", "\t", "\u00A0", "\uFEFF", "\u200B", "\f", "\x1A"};

static bool may_be_padding(char c) {
  return (signed char)c <= ' ';
}

static void skip_padding(Slice *text, char kept) {
  for (size_t i = 0; i < COUNT_OF(PADDING);) {
    if (text->start == text->end || !may_be_padding(*text->start) || *text->start == kept) return;
    i = slice_take(text, PADDING[i]) ? 0 : i + 1;
  }
}

static void trim_end(Slice *text) {
  for (size_t i = 0; i < COUNT_OF(PADDING);) {
    if (text->start == text->end || !may_be_padding(text->end[-1])) return;
    size_t length = strlen(PADDING[i]);
    bool found = length <= slice_length(*text) && !memcmp(text->end - length, PADDING[i], length);
    if (found) text->end -= length;
    i = found ? 0 : i + 1;
  }
}

static void skip_to_cell(Cursor *cursor) {
  skip_padding(&cursor->rest, cursor->separator == ' ' ? '\n' : cursor->separator);
}

static const char *find_line_end(Slice text) {
  while (text.start < text.end && !is_line_end(*text.start)) text.start++;
  return text.start;
}

static void pass_line_end(Cursor *cursor) {
  if (!slice_take(&cursor->rest, "\r\n") && cursor_has_more(cursor)) cursor->rest.start++;
  cursor->lines++;
}

Slice cursor_next_line(Cursor *cursor) {
  Slice line = {cursor->rest.start, find_line_end(cursor->rest)};
  cursor->rest.start = line.end;
  pass_line_end(cursor);
  return line;
}

static const char *find_cell_end(const Cursor *cursor, const char *at) {
  while (at < cursor->rest.end && !ends_cell(cursor, *at)) at++;
  return at;
}

/* A spreadsheet fills a cell with # if its number does not fit. */
static bool is_overflow(const Cursor *cursor, Slice cell) {
  if (cursor->separator == ' ' || cell.end == cursor->rest.end || *cell.end != cursor->separator)
    return false;
  while (slice_take(&cell, "#")) continue;
  return cell.start == cell.end;
}

/* A comment may take a whole line or follow a number, but its marker within other text is part of
 * that text. #N/A and 1.#INF are values, whose rows must not be lost. */
static bool starts_comment(const Cursor *cursor, const char *cell, const char *at, bool is_first) {
  Slice before = {cell, at}, whole = {cell, find_cell_end(cursor, at)},
        after = {at, cursor->rest.end};
  Numeral numeral;
  if (!slice_take(&after, cursor->comment)) return false;
  trim_end(&whole);
  trim_end(&before);
  if (at > cell)
    return numeral_parse(before, MARK_COUNT, &numeral) &&
           !numeral_parse(whole, MARK_COUNT, &numeral);
  if (numeral_is_missing(whole) || is_overflow(cursor, whole)) return false;
  return is_first || cursor->separator == ' ' || after.start == after.end ||
         is_blank(*after.start) || is_line_end(*after.start);
}

static Slice take_bare_cell(Cursor *cursor, Record *record) {
  const char *start = cursor->rest.start, *at = start, *end = cursor->rest.end;
  char separator = cursor->separator, mark = cursor->comment ? *cursor->comment : '\n';
  while (at < end && *at != separator && *at != mark && (*at > '\r' || !ends_cell(cursor, *at)))
    at++;
  if (at < end && !ends_cell(cursor, *at)) {
    bool is_label = record->has_hash_label && record->count == 0;
    if (cursor->comment && !is_label && starts_comment(cursor, start, at, record->count == 0))
      record->comment = (Slice){at + strlen(cursor->comment), find_line_end((Slice){at, end})};
    else
      at = find_cell_end(cursor, at);
  }
  cursor->rest.start = record->comment.start ? record->comment.end : at;
  Slice cell = {start, at};
  trim_end(&cell);
  return cell;
}

/* Returns false, and leaves the cursor as it was, unless the closing quote ends a cell. */
static bool take_quoted_cell(Cursor *cursor, Slice *cell) {
  Cursor after = *cursor;
  const char *at = cursor->rest.start + 1, *end = cursor->rest.end;
  for (; at < end; at++) {
    if (*at == '"' && (at + 1 == end || at[1] != '"')) break;
    after.lines += *at == '\n' || (*at == '\r' && (at + 1 == end || at[1] != '\n'));
    at += *at == '"';
  }
  if (at == end) return false;
  after.rest.start = at + 1;
  if (cursor->separator != ' ') skip_to_cell(&after);
  if (cursor->comment && slice_starts_with(after.rest, cursor->comment))
    after.rest.start = find_line_end(after.rest);
  if (cursor_has_more(&after) && !ends_cell(cursor, *after.rest.start)) return false;
  *cell = (Slice){cursor->rest.start + 1, at};
  skip_padding(cell, '\n');
  trim_end(cell);
  *cursor = after;
  return true;
}

static bool grow(Record *record, Error *error) {
  if (record->capacity == MAX_CELLS)
    return error_set(error, "line %" PRId64 " has more than %d columns, which is the limit",
                     record->line, MAX_CELLS);
  size_t capacity = record->capacity ? 2 * record->capacity : 16;
  Slice *cells = realloc(record->cells, capacity * sizeof *cells);
  if (!cells) return error_no_memory(error);
  record->cells = cells;
  record->capacity = capacity;
  return true;
}

/* A fast path for cells that have no padding, quote or comment. It stops before any other cell, and
 * returns whether it reached the end of the line. */
static bool take_plain_cells(Cursor *cursor, Record *record) {
  const char *at = cursor->rest.start, *end = cursor->rest.end;
  char separator = cursor->separator;
  if (cursor->comment && (signed char)*cursor->comment > '#') return false;
  for (; record->count < record->capacity; cursor->rest.start = ++at) {
    while (at < end && *at == ' ') at++;
    const char *start = at;
    while (at < end && (signed char)*at > '#' && *at != separator) at++;
    if (at == start || at == end || (*at != separator && !is_line_end(*at))) break;
    record->cells[record->count++] = (Slice){start, at};
    record->extent = record->count;
    if (*at == separator) continue;
    cursor->rest.start = at;
    return true;
  }
  return false;
}

static bool cut_record(Cursor *cursor, Record *record, bool has_hash_label, Error *error) {
  record->has_hash_label = has_hash_label;
  record->count = record->extent = 0;
  record->text.start = cursor->rest.start;
  record->comment = (Slice){0};
  record->line = cursor->lines + 1;
  for (; !take_plain_cells(cursor, record); cursor->rest.start++) {
    Slice cell;
    skip_to_cell(cursor);
    bool is_quoted = slice_starts_with(cursor->rest, "\"") && take_quoted_cell(cursor, &cell);
    if (!is_quoted) cell = take_bare_cell(cursor, record);
    bool is_last = !cursor_has_more(cursor) || is_line_end(*cursor->rest.start);
    /* "" counts as a filled cell where no separator could show that a cell is there. */
    bool is_filled = cell.start < cell.end ||
                     (is_quoted && (cursor->separator == ' ' || (is_last && record->count == 0)));
    if (is_filled || cursor->separator != ' ') {
      if (record->count == record->capacity && !grow(record, error)) return false;
      record->cells[record->count++] = cell;
    }
    if (is_filled) record->extent = record->count;
    if (is_last) break;
  }
  record->text.end = cursor->rest.start;
  pass_line_end(cursor);
  return true;
}

/* Whether a line that could be a comment is shaped like a row of the table. */
static bool fits_hash_labels(const Cursor *cursor, const Record *record) {
  size_t width = cursor->hash_labels.width;
  bool is_as_wide = width == 0 || record->count == width || record->extent == width;
  if (record->count < 2 || slice_length(record->cells[0]) < 2) return false;
  /* If blanks separate cells, "#1 was too hot" is prose. With any other separator, a numbered line
   * counts as a row whatever its shape, so that a damaged row is not lost. */
  if (record_is_numbered(record) && cursor->separator != ' ') return true;
  if (!is_as_wide || (cursor->hash_labels.only_numbered && !record_is_numbered(record)))
    return false;
  for (size_t i = 1; i < record->extent; i++) {
    Numeral numeral;
    Slice cell = record->cells[i];
    if (numeral_parse(cell, MARK_COUNT, &numeral) ||
        (cell.start < cell.end && numeral_is_missing(cell)))
      return true;
  }
  return false;
}

static bool may_have_hash_label(const Cursor *cursor) {
  Slice line = cursor->rest;
  if (!cursor->hash_labels.from || line.start < cursor->hash_labels.from) return false;
  while (slice_take(&line, " ")) continue;
  if (!slice_take(&line, "#") || line.start == line.end) return false;
  return !is_blank(*line.start) && *line.start != '#' &&
         !numeral_is_missing((Slice){line.start - 1, find_cell_end(cursor, line.start)});
}

bool cursor_next_record(Cursor *cursor, Record *record, Error *error) {
  if (may_have_hash_label(cursor)) {
    Cursor after = *cursor;
    if (!cut_record(&after, record, true, error)) return false;
    if (fits_hash_labels(cursor, record)) return *cursor = after, true;
  }
  return cut_record(cursor, record, false, error);
}

void record_free(Record *record) {
  free(record->cells);
  *record = (Record){0};
}
