/* Converts the data's cells to elements, in parallel, and reports the first bad row. */
#include "formats/text/read.h"

#include "formats/text/columns.h"
#include "formats/text/guess.h"
#include "os/workers.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { PARTS = 32, PART_BYTES = 128 << 10 };

/* A cell to quote in an error. */
typedef struct {
  Slice text;
  int64_t line;
} Example;

typedef struct {
  const TextOptions *options;
  TextLayout layout;
  size_t *positions; /* of the chosen columns; NULL for all */
  Cursor cursor;
  Record record;
  Example last_label; /* the first cell of the last row read */
  int64_t empty_rows; /* how many rows at the end have only separators */
  Mark decimal;
  unsigned clues;
  Example examples[MARK_COUNT][USE_COUNT]; /* the first number with each clue */
  TextTable table;
  int64_t capacity;      /* in rows */
  bool has_unfit_number; /* the error is set for a number that may fit once `decimal` is known */
} Reader;

static void note_clues(Reader *reader, unsigned clues, Slice text, int64_t line) {
  for (Mark mark = 0; mark < MARK_COUNT; mark++)
    for (Use use = 0; use < USE_COUNT; use++)
      if (clues & ~reader->clues & numeral_clue(mark, use))
        reader->examples[mark][use] = (Example){text, line};
  reader->clues |= clues;
}

static bool refuse_cell(const Reader *reader, size_t position, Error *error) {
  const Record *record = &reader->record;
  Slice cell = record->cells[position];
  Numeral numeral;
  const char *advice = "columns = {...} leaves columns out";
  char footer[64], header[96] = "";
  Cursor rest = reader->cursor;
  while (slice_take(&rest.rest, "\n") || slice_take(&rest.rest, "\r")) continue;
  (void)snprintf(footer, sizeof footer, "if this is a footer, give rows = %" PRId64,
                 reader->table.rows);
  if (numeral_is_missing(cell))
    advice = "missing = 0/0, or another number, fills such cells";
  else if (numeral_parse(cell, MARK_COUNT, &numeral))
    advice = "its decimal mark is not the one in the option decimal";
  else if (reader->table.rows > 0)
    advice = cursor_has_more(&rest) ? "" : footer;
  if (reader->table.rows == 0)
    (void)snprintf(header, sizeof header,
                   "; if the line is a title or a header, give skip = %" PRId64 " or header = true",
                   record->line);
  if (slice_length(cell) == 0)
    return error_set(error, "line %" PRId64 ", column %zu is empty: %s%s", record->line,
                     position + 1, advice, header);
  return error_set(error, "line %" PRId64 ", column %zu: \"%s\" is not a number%s%s%s",
                   record->line, position + 1, slice_text(cell).text, *advice ? ": " : "", advice,
                   header);
}

static bool read_cell(Reader *reader, size_t position, void *element, Error *error) {
  const TextOptions *options = reader->options;
  Slice cell = reader->record.cells[position];
  Numeral numeral;
  if (!numeral_parse(cell, reader->decimal, &numeral)) {
    if (options->fills_missing && numeral_is_missing(cell))
      return numeral_store_value(options->missing, options->dtype, element);
    bool is_true = slice_is_in_any_case(cell, "true");
    if (options->dtype == DTYPE_BOOL && (is_true || slice_is_in_any_case(cell, "false")))
      return numeral_store_value(is_true, DTYPE_BOOL, element);
    return refuse_cell(reader, position, error);
  }
  if (numeral.clues & ~reader->clues) note_clues(reader, numeral.clues, cell, reader->record.line);
  if (numeral_store(&numeral, options->dtype, element)) return true;
  if (!reader->has_unfit_number)
    error_set(error, "line %" PRId64 ", column %zu: %s cannot hold \"%s\"; give another dtype",
              reader->record.line, position + 1, dtypes[options->dtype].name,
              slice_text(cell).text);
  reader->has_unfit_number = true;
  return reader->decimal == MARK_COUNT && numeral.clues & (numeral_clue(MARK_POINT, USE_EITHER) |
                                                           numeral_clue(MARK_COMMA, USE_EITHER));
}

static bool check_width(const Reader *reader, Error *error) {
  const TextLayout *layout = &reader->layout;
  const Record *record = &reader->record;
  if (record->extent <= layout->columns && layout->columns <= record->count) return true;
  if (reader->positions && record->count == layout->cells) return true;
  char advice[96] = "";
  if (reader->table.rows == 1)
    (void)snprintf(advice, sizeof advice, "; skip = %" PRId64 " passes over the lines above it",
                   record->line - 1);
  if (layout->data.separator == ',' && layout->columns <= 2 && record->extent <= 2 &&
      text_is_value(record->text, reader->options))
    (void)snprintf(advice, sizeof advice,
                   "; if its commas are decimal marks, give decimal = \",\"");
  if (record->comment.start && record->count < layout->columns)
    (void)snprintf(advice, sizeof advice, "; if it holds no comment, give comment = false");
  return error_set(
      error, "line %" PRId64 " is ragged: \"%s\" has %zu column%s, and line %" PRId64 " has %zu%s",
      record->line, slice_text(record->text).text, record->extent, record->extent == 1 ? "" : "s",
      layout->line, layout->columns, advice);
}

static bool is_surely_data(const Reader *reader) {
  SureLabels sure = reader->layout.sure_labels;
  return sure == SURE_OF_ALL || (sure == SURE_OF_NUMBERED && record_is_numbered(&reader->record));
}

/* Whether the first column is among those read. It then holds numbers, so a # there can only start
 * a comment. */
static bool reads_labels(const Reader *reader) {
  for (size_t i = 0; i < reader->options->column_count; i++)
    if (reader->positions[i] == 0) return true;
  return false;
}

static bool refuse_hash_label(const Record *record, Error *error) {
  return error_set(error,
                   "line %" PRId64 " is ambiguous: \"%s\" may be data or a comment; give comment = "
                   "false to read such lines, or comment = \"#\" to pass over them",
                   record->line, slice_text(record->text).text);
}

static size_t row_bytes(const Reader *reader) {
  return (size_t)reader->table.columns * dtypes[reader->options->dtype].size;
}

/* Returns where the next `count` rows go. */
static char *make_room(Reader *reader, int64_t count, Error *error) {
  TextTable *table = &reader->table;
  if (table->rows + count > reader->capacity) {
    int64_t capacity = reader->capacity + reader->capacity / 2 + count;
    size_t bytes;
    bool overflows = __builtin_mul_overflow((size_t)capacity, row_bytes(reader), &bytes);
    void *elements = overflows ? NULL : realloc(table->elements, bytes ? bytes : 1);
    if (!elements) return error_no_memory(error), NULL;
    table->elements = elements;
    reader->capacity = capacity;
  }
  return (char *)table->elements + (size_t)table->rows * row_bytes(reader);
}

/* Reads the rows that start before `end`. */
static bool read_until(Reader *reader, const char *end, Error *error) {
  TextTable *table = &reader->table;
  size_t size = dtypes[reader->options->dtype].size, first = reader->layout.has_row_names;
  while (reader->cursor.rest.start < end && table->rows < reader->options->most_rows) {
    if (!cursor_next_record(&reader->cursor, &reader->record, error)) return false;
    if (reader->record.extent == 0 &&
        !text_fills_record(&reader->layout, reader->options, &reader->record))
      continue;
    if (reader->record.has_hash_label && !is_surely_data(reader)) {
      if (reader->layout.sure_labels == SURE_OF_NONE && reads_labels(reader)) continue;
      return refuse_hash_label(&reader->record, error);
    }
    char *element = check_width(reader, error) ? make_room(reader, 1, error) : NULL;
    if (!element) return false;
    for (size_t i = 0; i < (size_t)table->columns; i++, element += size)
      if (!read_cell(reader, reader->positions ? reader->positions[i] : first + i, element, error))
        return false;
    table->rows++;
    reader->empty_rows = reader->record.extent == 0 ? reader->empty_rows + 1 : 0;
    reader->last_label = (Example){reader->record.cells[0], reader->record.line};
  }
  return true;
}

/* Worker threads read parts of the text speculatively, each from the start of a line. A part is
 * kept if a record really starts there and it met no error. Otherwise it is reread in order. */
typedef struct {
  Reader reader;
  Slice text;
  bool is_read;
} Part;

static void read_parts(const void *parts, int64_t first, int64_t end) {
  for (Part *part = (Part *)parts + first; part < (Part *)parts + end; part++) {
    Error ignored;
    Reader reader = part->reader; /* a local copy avoids false sharing */
    part->is_read = read_until(&reader, part->text.end, &ignored);
    part->reader = reader;
  }
}

static void start_part(Part *part, const Reader *reader, const char *start) {
  Reader old = part->reader;
  Cursor rest = reader->cursor;
  rest.rest.start = rest.rest.end - start > PART_BYTES ? start + PART_BYTES : rest.rest.end;
  cursor_next_line(&rest);
  *part = (Part){.reader = *reader, .text = {start, rest.rest.start}};
  part->reader.cursor.rest.start = start;
  part->reader.cursor.lines = part->reader.table.rows = part->reader.empty_rows = 0;
  part->reader.record = old.record;
  part->reader.table.elements = old.table.elements;
  part->reader.capacity = old.capacity;
}

static bool join_part(Reader *reader, const Part *part, Error *error) {
  const Reader *ahead = &part->reader;
  int64_t count = ahead->table.rows, lines = reader->cursor.lines;
  if (!part->is_read || part->text.start != reader->cursor.rest.start || count == 0 ||
      ahead->has_unfit_number > reader->has_unfit_number ||
      count > reader->options->most_rows - reader->table.rows)
    return read_until(reader, part->text.end, error);
  char *elements = make_room(reader, count, error);
  if (!elements) return false;
  memcpy(elements, ahead->table.elements, (size_t)count * row_bytes(reader));
  reader->table.rows += count;
  reader->empty_rows = ahead->empty_rows + (ahead->empty_rows == count ? reader->empty_rows : 0);
  for (Mark mark = 0; mark < MARK_COUNT; mark++)
    for (Use use = 0; use < USE_COUNT; use++) {
      Example first = ahead->examples[mark][use];
      note_clues(reader, ahead->clues & numeral_clue(mark, use), first.text, lines + first.line);
    }
  reader->cursor = ahead->cursor;
  reader->cursor.lines += lines;
  reader->last_label = (Example){ahead->last_label.text, lines + ahead->last_label.line};
  return true;
}

static bool read_in_parts(Reader *reader, Error *error) {
  Part parts[PARTS] = {0};
  const Slice *rest = &reader->cursor.rest;
  bool ok = true;
  while (ok && slice_length(*rest) > PART_BYTES &&
         reader->table.rows < reader->options->most_rows) {
    int count = 0;
    for (const char *start = rest->start; count < PARTS && start < rest->end; count++) {
      start_part(&parts[count], reader, start);
      start = parts[count].text.end;
    }
    workers_run(read_parts, parts, count, 1);
    for (int i = 0; ok && i < count; i++) ok = join_part(reader, &parts[i], error);
  }
  for (int i = 0; i < PARTS; i++) {
    record_free(&parts[i].reader.record);
    free(parts[i].reader.table.elements);
  }
  return ok && read_until(reader, rest->end, error);
}

/* A row of totals looks like any other once its label is left out, so the user must choose. */
static bool check_not_totals(const Reader *reader, Error *error) {
  Example label = reader->last_label;
  static const char *const LABELS[] = {"total", "totals", "total:", "grand total", "sum"};
  for (size_t i = 0; i < COUNT_OF(LABELS) && reader->options->most_rows == INT64_MAX; i++)
    if (slice_is_in_any_case(label.text, LABELS[i]))
      return error_set(error,
                       "line %" PRId64 " is ambiguous: \"%s\" may be data or a footer; give rows = "
                       "%" PRId64 " to leave it out, or rows = %" PRId64 " to read it",
                       label.line, slice_text(label.text).text, reader->table.rows - 1,
                       reader->table.rows);
  return true;
}

/* pandas writes a row of missing values just as a spreadsheet writes an unused row below a table.
 */
static bool check_no_empty_end(const Reader *reader, Error *error) {
  if (reader->empty_rows == 0 || reader->options->most_rows < INT64_MAX) return true;
  return error_set(error,
                   "line %" PRId64 " is ambiguous: bare separators at the end may be missing "
                   "values or empty rows; give rows = %" PRId64
                   " to leave them out, or rows = %" PRId64 " to fill them",
                   reader->last_label.line, reader->table.rows - reader->empty_rows,
                   reader->table.rows);
}

static bool read_rows(Reader *reader, Error *error) {
  reader->cursor = reader->layout.data;
  reader->table.rows = reader->empty_rows = 0;
  reader->has_unfit_number = false;
  return read_in_parts(reader, error) && check_no_empty_end(reader, error) &&
         (reader->table.rows < 2 || check_not_totals(reader, error));
}

static const Example *example(const Reader *reader, Mark mark, Use use) {
  return reader->clues & numeral_clue(mark, use) ? &reader->examples[mark][use] : NULL;
}

/* Finds a number that proves `mark` to be the decimal mark: it uses `mark` so, or the other mark
 * for thousands. */
static const Example *proof_of(const Reader *reader, Mark mark) {
  const Example *direct = example(reader, mark, USE_DECIMAL);
  return direct ? direct : example(reader, !mark, USE_THOUSANDS);
}

static bool refuse_either(const Example *number, Error *error) {
  return error_set(error,
                   "line %" PRId64 " is ambiguous: the mark in \"%s\" may be a decimal one or "
                   "separate thousands; give decimal = \",\" or decimal = \".\"",
                   number->line, slice_text(number->text).text);
}

/* Sets the reader's decimal mark if the rows must be read again with it. */
static bool settle_decimal_mark(Reader *reader, Error *error) {
  const Example *point = proof_of(reader, MARK_POINT), *comma = proof_of(reader, MARK_COMMA);
  char separator = reader->layout.data.separator;
  if (point && comma)
    return error_set(error,
                     "its decimal mark is ambiguous: line %" PRId64 " has \"%s\" and line %" PRId64
                     " has \"%s\"; correct one, or give separator if a mark separates columns",
                     point->line, slice_text(point->text).text, comma->line,
                     slice_text(comma->text).text);
  if (!point && !comma) {
    const Example *either = example(reader, MARK_COMMA, USE_EITHER);
    return !either || (separator == ';' && !example(reader, MARK_POINT, USE_EITHER)) ||
           refuse_either(either, error);
  }
  Mark decimal = point ? MARK_POINT : MARK_COMMA, other = !decimal;
  const Example *either = example(reader, other, USE_EITHER);
  if (!either) return true;
  /* Among numbers like 2,5 a lone 1.234 may be a decimal that someone else typed in. */
  if (!example(reader, other, USE_THOUSANDS) && !(point && separator == ','))
    return refuse_either(either, error);
  reader->decimal = decimal;
  return true;
}

static bool read_table(Reader *reader, Slice text, Error *error) {
  const TextOptions *options = reader->options;
  if (!text_find_layout(text, options, &reader->layout, &reader->record, error)) return false;
  reader->table.columns = (int64_t)reader->layout.columns - reader->layout.has_row_names;
  if (options->columns) {
    reader->table.columns = (int64_t)options->column_count;
    reader->positions = calloc(options->column_count + 1, sizeof *reader->positions);
    if (!reader->positions) return error_no_memory(error);
    if (!text_find_columns(&reader->layout, options, reader->positions, &reader->record, error))
      return false;
  }
  if (!read_rows(reader, error)) return false;
  if (reader->decimal != MARK_COUNT) return true;
  if (!settle_decimal_mark(reader, error)) return false;
  return reader->decimal == MARK_COUNT ? !reader->has_unfit_number : read_rows(reader, error);
}

bool text_read(Slice text, const TextOptions *options, TextTable *table, Error *error) {
  uint64_t element;
  if (options->fills_missing && !numeral_store_value(options->missing, options->dtype, &element))
    return error_set(error, "%s cannot hold the value of missing", dtypes[options->dtype].name);
  Reader reader = {.options = options, .decimal = options->decimal};
  bool ok = read_table(&reader, text, error);
  record_free(&reader.record);
  free(reader.positions);
  if (ok)
    *table = reader.table;
  else
    free(reader.table.elements);
  return ok;
}
