/* The data start no later than the model row: the one with the most numbers, up to the first that
 * has nothing else. A row above it is passed over only if it cannot be a damaged row of data.
 * Any other is read as data, and so gives an error if it is not. */
#include "formats/text_layout.h"

#include <inttypes.h>

bool text_is_value(Slice cell, const TextOptions *options) {
  Numeral numeral;
  return numeral_parse(cell, MARK_COUNT, &numeral) ||
         (options->dtype == DTYPE_BOOL &&
          (slice_is_in_any_case(cell, "true") || slice_is_in_any_case(cell, "false")));
}

static bool has_word(Slice text) {
  int letters = 0;
  for (; text.start < text.end && letters < 4; text.start++)
    letters = is_letter(*text.start) ? letters + 1 : 0;
  return letters == 4;
}

typedef struct {
  size_t cells, extent, filled;
  size_t values; /* with what resembles one in a column of text, as a date does */
  size_t words;
  bool starts_with_word;
  bool names_numbers, names_text; /* it has a word above such a column */
  bool is_prose;
} Summary;

static Summary summarise(const Row *row, const Row *model, const TextOptions *options) {
  Summary summary = {.cells = row->count, .extent = row->extent, .is_prose = has_word(row->text)};
  for (size_t i = 0; i < row->extent; i++) {
    Slice cell = row->cells[i];
    if (slice_length(cell) == 0) continue;
    bool is_above = model && i < model->extent && slice_length(model->cells[i]) > 0;
    bool above_number = is_above && text_is_value(model->cells[i], options);
    bool above_text = is_above && !above_number;
    summary.filled++;
    if (text_is_value(cell, options)) {
      summary.values++;
    } else if (numeral_resembles_value(cell)) {
      summary.values += above_text && !numeral_is_missing(cell) && row->count == model->count;
    } else {
      summary.words++;
      summary.starts_with_word |= summary.filled == 1;
      summary.names_numbers |= above_number;
      summary.names_text |= above_text;
    }
  }
  return summary;
}

/* Leaves `at` after the model row, and that row in `model`: with no cells if there is none. */
static bool find_model(const Rows *top, const TextOptions *options, Rows *at, Row *model,
                       Error *error) {
  Rows rows = *top;
  size_t most = 0;
  for (int count = 0; sample_goes_on(top, &rows, count); count += model->extent > 0) {
    Rows before = rows;
    if (!rows_next(&rows, model, error)) return false;
    Summary summary = summarise(model, NULL, options);
    bool is_all_numbers = summary.values > 0 && summary.values == summary.filled;
    if (summary.values + is_all_numbers > most) {
      *at = before;
      most = summary.values;
    }
    if (is_all_numbers) break;
  }
  model->extent = model->count = 0;
  return most == 0 || rows_next(at, model, error);
}

/* One name may be absent, as above the row labels of R and pandas. */
static bool is_header(const Summary *row, const Row *model) {
  return row->values == 0 && row->names_numbers && row->filled + 1 >= model->extent &&
         (row->filled > 1 || model->extent == 1 || row->extent == 2);
}

static bool is_title(const Summary *row, const Row *model, bool header_follows, bool follows_header,
                     char separator) {
  bool is_as_wide = row->cells == model->count || row->extent == model->extent;
  /* Under a header, "Ann,unknown" is data; "s,m" above two numbers gives their units. */
  if (follows_header && is_as_wide && row->names_text) return false;
  if (header_follows)
    return row->filled == 0 || row->starts_with_word || row->extent != model->extent ||
           (row->values == 0 && row->names_numbers);
  if (row->values == 0)
    return row->names_numbers || (!is_as_wide && (row->words > 0 || row->is_prose));
  if (!row->starts_with_word || follows_header) return false;
  if (is_as_wide) return separator == ' ' && row->words > row->values && !row->names_text;
  /* "about 5" may be a row of one column, but not of two. */
  return row->values + 1 < model->extent ||
         row->words + (row->values < model->extent) > row->values;
}

static bool is_before_gap(Rows rows) {
  return rows_remain(&rows) && slice_length(rows_next_line(&rows)) == 0;
}

/* Moves the layout's data past the titles, and gives the last of them. */
static bool pass_titles(TextLayout *layout, const TextOptions *options, const Row *model,
                        bool has_gaps, Row *row, Summary *last, Error *error) {
  int64_t header_line = 0;
  for (Rows rows = layout->data; rows.lines + 1 < model->line;) {
    if (!rows_next(&rows, row, error)) return false;
    Summary summary = summarise(row, model, options);
    if (is_header(&summary, model)) header_line = row->line;
  }
  for (Rows rows = layout->data; rows.lines + 1 < model->line; layout->data = rows) {
    if (!rows_next(&rows, row, error)) return false;
    if (row->extent == 0) continue;
    Summary summary = summarise(row, model, options);
    bool follows_header = is_header(last, model) && last->cells == model->count;
    bool stands_apart = last->cells == 0 && summary.starts_with_word && summary.is_prose &&
                        summary.names_numbers && !has_gaps && is_before_gap(rows);
    if (!stands_apart &&
        !is_title(&summary, model, row->line < header_line, follows_header, rows.separator))
      break;
    *last = summary;
  }
  return true;
}

static bool next_filled_row(Rows *rows, Row *row, Error *error) {
  row->count = row->extent = 0;
  while (rows_remain(rows) && row->extent == 0)
    if (!rows_next(rows, row, error)) return false;
  return true;
}

/* A column is real if the header names it, or if some row as wide as the model fills it. */
static bool count_columns(TextLayout *layout, const Row *model, const Summary *header, Row *row,
                          Error *error) {
  Rows rows = layout->data;
  layout->cells = model->count;
  layout->columns = model->extent;
  layout->line = model->line;
  if (header->cells == model->count && header->extent > layout->columns)
    layout->columns = header->extent;
  for (int count = 0;
       layout->columns < layout->cells && sample_goes_on(&layout->data, &rows, count); count++) {
    if (!next_filled_row(&rows, row, error)) return false;
    if (row->count == model->count && row->extent > layout->columns) layout->columns = row->extent;
  }
  return true;
}

/* Whether it is one word, perhaps with a unit in brackets. */
static bool is_one_name(Slice text) {
  const char *blank = memchr(text.start, ' ', slice_length(text));
  return !blank || blank[1] == '(' || blank[1] == '[';
}

/* Whether the rows' commas could make up for the names that it lacks. A title has blanks after its
 * commas, and R, which leaves out the name of its row labels, quotes its names. */
static bool is_short_header(const Row *row, size_t columns) {
  size_t length = slice_length(row->text);
  return row->extent > 1 && row->count < columns && columns <= 2 * row->count &&
         *row->text.start != '"' && !memmem(row->text.start, length, ", ", 2);
}

/* "1,5" is two columns, unless there is a sign that it is one: too few names right above the rows,
 * or, if each row could be one number, a zero after a comma, as in "1,05". */
static bool check_commas_separate(const TextLayout *layout, const TextOptions *options, Row *row,
                                  Error *error) {
  Rows rows = layout->top;
  bool is_in_doubt = false, is_named = false, lacks_names = false;
  while (rows.lines < layout->data.lines) {
    if (!rows_next(&rows, row, error)) return false;
    is_named = row->count == layout->cells && row->extent > 1;
    is_in_doubt = row->count == 1 && row->extent == 1 && is_one_name(row->cells[0]);
    lacks_names =
        is_short_header(row, layout->columns) && summarise(row, NULL, options).values == 0;
  }
  if (is_named) return true;
  for (int count = 0; !lacks_names && sample_goes_on(&layout->data, &rows, count); count++) {
    if (!next_filled_row(&rows, row, error)) return false;
    if (row->extent > 0 && !text_is_value(row->text, options)) return true;
    for (size_t i = 1; i < row->extent; i++) {
      Slice cell = row->cells[i];
      is_in_doubt |= slice_take(&cell, "0") && cell.start < cell.end && is_digit(*cell.start);
    }
  }
  if (!is_in_doubt && !lacks_names) return true;
  rows = layout->data;
  return next_filled_row(&rows, row, error) &&
         error_set(error, "line %" PRId64 " is ambiguous: \"%s\" %s", row->line,
                   slice_text(row->text).text,
                   lacks_names
                       ? "has more cells than the header has names, so some commas may be "
                         "within numbers; give separator = \",\" if none is"
                       : "may be one number or several; give separator = \",\" for several, "
                         "or separator = \";\" for one");
}

static bool refuse_no_numbers(const Rows *top, Row *row, Error *error) {
  Rows rows = *top;
  Slice text = {0};
  int64_t line = 0;
  int count = 0;
  for (; sample_goes_on(top, &rows, count); count += row->extent > 0) {
    if (!rows_next(&rows, row, error)) return false;
    if (row->extent == 0 || count > 1) continue;
    text = row->text;
    line = row->line;
  }
  if (count == 0) return error_set(error, "it is empty: it has no rows of numbers");
  return error_set(error, "it has no rows of numbers%s: line %" PRId64 " is \"%s\"%s",
                   rows_remain(&rows) ? " near its start" : "", line, slice_text(text).text,
                   count > 1 ? " (the options separator and skip may help)" : "");
}

static bool find_data(TextLayout *layout, const TextOptions *options, Row *model, Row *row,
                      Error *error) {
  Summary header = {0};
  if (options->header == HEADER_PRESENT) {
    if (!next_filled_row(&layout->data, row, error)) return false;
    header = summarise(row, NULL, options);
  }
  Rows at = layout->data;
  if (!find_model(&layout->data, options, &at, model, error)) return false;
  if (model->extent == 0 && options->header != HEADER_DETECTED) {
    if (!next_filled_row(&at, model, error)) return false;
    layout->cells = layout->columns = header.extent;
    if (model->extent == 0) return true;
  }
  if (model->extent == 0) return refuse_no_numbers(&layout->data, row, error);
  if (options->header == HEADER_DETECTED &&
      !pass_titles(layout, options, model, is_before_gap(at), row, &header, error))
    return false;
  return count_columns(layout, model, &header, row, error);
}

bool text_find_layout(Slice text, const TextOptions *options, TextLayout *layout, Row *row,
                      Error *error) {
  Rows top = {.rest = text, .comment = options->comment};
  while (top.lines < options->skip && rows_remain(&top)) rows_next_line(&top);
  if (!text_find_separator(&top, options, row, error)) return false;
  *layout = (TextLayout){.top = top, .data = top};
  Row model = {0};
  bool ok = find_data(layout, options, &model, row, error);
  row_free(&model);
  bool is_guess = top.separator == ',' && !options->separator && options->decimal == MARK_COUNT &&
                  layout->columns > 1;
  return ok && (!is_guess || check_commas_separate(layout, options, row, error));
}
