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

static bool ends_cell(const Rows *rows, char c) {
  return c == rows->separator || is_line_end(c) || (c == '\t' && rows->separator == ' ');
}

/* Spaces that do not show, a byte-order mark where two files were joined, and DOS's end of file. */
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

static void skip_to_cell(Rows *rows) {
  skip_padding(&rows->rest, rows->separator == ' ' ? '\n' : rows->separator);
}

static const char *find_line_end(Slice text) {
  while (text.start < text.end && !is_line_end(*text.start)) text.start++;
  return text.start;
}

static void pass_line_end(Rows *rows) {
  if (!slice_take(&rows->rest, "\r\n") && rows_remain(rows)) rows->rest.start++;
  rows->lines++;
}

Slice rows_next_line(Rows *rows) {
  Slice line = {rows->rest.start, find_line_end(rows->rest)};
  rows->rest.start = line.end;
  pass_line_end(rows);
  return line;
}

static const char *find_cell_end(const Rows *rows, const char *at) {
  while (at < rows->rest.end && !ends_cell(rows, *at)) at++;
  return at;
}

/* A spreadsheet fills a cell with # if its number does not fit. */
static bool is_overflow(const Rows *rows, Slice cell) {
  if (rows->separator == ' ' || cell.end == rows->rest.end || *cell.end != rows->separator)
    return false;
  while (slice_take(&cell, "#")) continue;
  return cell.start == cell.end;
}

/* A comment may take a whole line or follow a number; within text, its mark is text. #N/A and
 * 1.#INF are values, whose rows must not vanish. */
static bool starts_comment(const Rows *rows, const char *cell, const char *at, bool is_first) {
  Slice before = {cell, at}, whole = {cell, find_cell_end(rows, at)}, after = {at, rows->rest.end};
  Numeral numeral;
  if (!slice_take(&after, rows->comment)) return false;
  trim_end(&whole);
  trim_end(&before);
  if (at > cell)
    return numeral_parse(before, MARK_COUNT, &numeral) &&
           !numeral_parse(whole, MARK_COUNT, &numeral);
  if (numeral_is_missing(whole) || is_overflow(rows, whole)) return false;
  return is_first || rows->separator == ' ' || after.start == after.end || is_blank(*after.start) ||
         is_line_end(*after.start);
}

static Slice take_bare_cell(Rows *rows, Row *row) {
  const char *start = rows->rest.start, *at = start, *end = rows->rest.end;
  char separator = rows->separator, mark = rows->comment ? *rows->comment : '\n';
  while (at < end && *at != separator && *at != mark && (*at > '\r' || !ends_cell(rows, *at))) at++;
  if (at < end && !ends_cell(rows, *at)) {
    bool is_label = row->is_marked && row->count == 0;
    if (rows->comment && !is_label && starts_comment(rows, start, at, row->count == 0))
      row->comment = (Slice){at + strlen(rows->comment), find_line_end((Slice){at, end})};
    else
      at = find_cell_end(rows, at);
  }
  rows->rest.start = row->comment.start ? row->comment.end : at;
  Slice cell = {start, at};
  trim_end(&cell);
  return cell;
}

/* Fails, and takes nothing, unless the quote is closed at the end of a cell. */
static bool take_quoted_cell(Rows *rows, Slice *cell) {
  Rows after = *rows;
  const char *at = rows->rest.start + 1, *end = rows->rest.end;
  for (; at < end; at++) {
    if (*at == '"' && (at + 1 == end || at[1] != '"')) break;
    after.lines += *at == '\n' || (*at == '\r' && (at + 1 == end || at[1] != '\n'));
    at += *at == '"';
  }
  if (at == end) return false;
  after.rest.start = at + 1;
  if (rows->separator != ' ') skip_to_cell(&after);
  if (rows->comment && slice_starts_with(after.rest, rows->comment))
    after.rest.start = find_line_end(after.rest);
  if (rows_remain(&after) && !ends_cell(rows, *after.rest.start)) return false;
  *cell = (Slice){rows->rest.start + 1, at};
  skip_padding(cell, '\n');
  trim_end(cell);
  *rows = after;
  return true;
}

static bool grow(Row *row, Error *error) {
  if (row->capacity == MAX_CELLS)
    return error_set(error, "line %" PRId64 " has more than %d columns, which is the limit",
                     row->line, MAX_CELLS);
  size_t capacity = row->capacity ? 2 * row->capacity : 16;
  Slice *cells = realloc(row->cells, capacity * sizeof *cells);
  if (!cells) return error_no_memory(error);
  row->cells = cells;
  row->capacity = capacity;
  return true;
}

/* A short cut past the cells that have no padding, quote or comment. It stops before any other,
 * and returns whether it has reached the end of the line. */
static bool take_plain_cells(Rows *rows, Row *row) {
  const char *at = rows->rest.start, *end = rows->rest.end;
  char separator = rows->separator;
  if (rows->comment && (signed char)*rows->comment > '#') return false;
  for (; row->count < row->capacity; rows->rest.start = ++at) {
    while (at < end && *at == ' ') at++;
    const char *start = at;
    while (at < end && (signed char)*at > '#' && *at != separator) at++;
    if (at == start || at == end || (*at != separator && !is_line_end(*at))) break;
    row->cells[row->count++] = (Slice){start, at};
    row->extent = row->count;
    if (*at == separator) continue;
    rows->rest.start = at;
    return true;
  }
  return false;
}

static bool cut_row(Rows *rows, Row *row, bool is_marked, Error *error) {
  row->is_marked = is_marked;
  row->count = row->extent = 0;
  row->text.start = rows->rest.start;
  row->comment = (Slice){0};
  row->line = rows->lines + 1;
  for (; !take_plain_cells(rows, row); rows->rest.start++) {
    Slice cell;
    skip_to_cell(rows);
    bool is_quoted = slice_starts_with(rows->rest, "\"") && take_quoted_cell(rows, &cell);
    if (!is_quoted) cell = take_bare_cell(rows, row);
    bool is_last = !rows_remain(rows) || is_line_end(*rows->rest.start);
    /* "" is a value where nothing else could mark the place of one. */
    bool is_filled = cell.start < cell.end ||
                     (is_quoted && (rows->separator == ' ' || (is_last && row->count == 0)));
    if (is_filled || rows->separator != ' ') {
      if (row->count == row->capacity && !grow(row, error)) return false;
      row->cells[row->count++] = cell;
    }
    if (is_filled) row->extent = row->count;
    if (is_last) break;
  }
  row->text.end = rows->rest.start;
  pass_line_end(rows);
  return true;
}

/* Whether a line that could be a comment is shaped like a row of the table. */
static bool is_marked_row(const Rows *rows, const Row *row) {
  size_t width = rows->marked.width;
  bool is_as_wide = width == 0 || row->count == width || row->extent == width;
  if (row->count < 2 || slice_length(row->cells[0]) < 2) return false;
  /* Between blanks, "#1 was too hot" is prose. Elsewhere a damaged row must not vanish. */
  if (row_is_numbered(row) && rows->separator != ' ') return true;
  if (!is_as_wide || (rows->marked.only_numbered && !row_is_numbered(row))) return false;
  for (size_t i = 1; i < row->extent; i++) {
    Numeral numeral;
    Slice cell = row->cells[i];
    if (numeral_parse(cell, MARK_COUNT, &numeral) ||
        (cell.start < cell.end && numeral_is_missing(cell)))
      return true;
  }
  return false;
}

static bool may_be_marked_row(const Rows *rows) {
  Slice line = rows->rest;
  if (!rows->marked.from || line.start < rows->marked.from) return false;
  while (slice_take(&line, " ")) continue;
  if (!slice_take(&line, "#") || line.start == line.end) return false;
  return !is_blank(*line.start) && *line.start != '#' &&
         !numeral_is_missing((Slice){line.start - 1, find_cell_end(rows, line.start)});
}

bool rows_next(Rows *rows, Row *row, Error *error) {
  if (may_be_marked_row(rows)) {
    Rows after = *rows;
    if (!cut_row(&after, row, true, error)) return false;
    if (is_marked_row(rows, row)) return *rows = after, true;
  }
  return cut_row(rows, row, false, error);
}

void row_free(Row *row) {
  free(row->cells);
  *row = (Row){0};
}
