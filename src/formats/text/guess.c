/* Skips the titles and headers above the data, and counts the columns. See titles.h for the model.
 */
#include "formats/text/guess.h"

#include "formats/text/header.h"
#include "formats/text/labels.h"
#include "formats/text/separator.h"
#include "formats/text/titles.h"

#include <inttypes.h>
#include <stdio.h>

static bool next_filled_row(Cursor *cursor, Record *record, Error *error) {
  record->count = record->extent = 0;
  while (cursor_has_more(cursor) && record->extent == 0)
    if (!cursor_next_record(cursor, record, error)) return false;
  return true;
}

/* A column counts if the header names it, or if some record as wide as the model fills it. */
static bool count_columns(TextLayout *layout, const Record *model, const Summary *header,
                          Record *record, Error *error) {
  Cursor cursor = layout->data;
  layout->cells = model->count;
  layout->columns = model->extent;
  layout->line = model->line;
  if (header->cells == model->count && header->extent > layout->columns)
    layout->columns = header->extent;
  for (int count = 0;
       layout->columns < layout->cells && sample_goes_on(&layout->data, &cursor, count); count++) {
    if (!next_filled_row(&cursor, record, error)) return false;
    if (record->count == model->count && record->extent > layout->columns)
      layout->columns = record->extent;
  }
  return true;
}

/* Whether the text is one word, perhaps with a unit in brackets. */
static bool is_one_name(Slice text) {
  const char *blank = memchr(text.start, ' ', slice_length(text));
  return !blank || blank[1] == '(' || blank[1] == '[';
}

/* Whether the record could be the header if some commas in the data were within numbers. A title
 * has blanks after its commas, and R, which leaves out one name, quotes the others. */
static bool is_short_header(const Record *record, size_t columns) {
  size_t length = slice_length(record->text);
  return record->extent > 1 && record->count < columns && columns <= 2 * record->count &&
         *record->text.start != '"' && !memmem(record->text.start, length, ", ", 2);
}

/* "1,5" is two columns, unless there is a sign that it is one: too few names right above the rows,
 * or, if each row could be one number, a zero after a comma, as in "1,05". */
static bool check_commas_separate(const TextLayout *layout, const TextOptions *options,
                                  Record *record, Error *error) {
  Cursor cursor = layout->top;
  bool is_in_doubt = false, is_named = false, lacks_names = false;
  while (cursor.lines < layout->data.lines) {
    if (!cursor_next_record(&cursor, record, error)) return false;
    is_named = record->count == layout->cells && record->extent > 1;
    is_in_doubt = record->count == 1 && record->extent == 1 && is_one_name(record->cells[0]);
    lacks_names = is_short_header(record, layout->columns) &&
                  text_summarise(record, NULL, options).values == 0;
  }
  if (is_named) return true;
  for (int count = 0; !lacks_names && sample_goes_on(&layout->data, &cursor, count); count++) {
    if (!next_filled_row(&cursor, record, error)) return false;
    if (record->extent > 0 && !text_is_value(record->text, options)) return true;
    for (size_t i = 1; i < record->extent; i++) {
      Slice cell = record->cells[i];
      is_in_doubt |= slice_take(&cell, "0") && cell.start < cell.end && is_digit(*cell.start);
    }
  }
  if (!is_in_doubt && !lacks_names) return true;
  cursor = layout->data;
  return next_filled_row(&cursor, record, error) &&
         error_set(
             error, "line %" PRId64 " is ambiguous: \"%s\" %s", record->line,
             slice_text(record->text).text,
             lacks_names
                 ? "has more cells than the header has names, so it may start with a row name, or "
                   "some commas may be within numbers; give separator = \",\" if none is"
                 : "may be one number or several; give separator = \",\" for several, "
                   "or separator = \";\" for one");
}

static bool refuse_no_numbers(const Cursor *top, Record *record, Error *error) {
  Cursor cursor = *top;
  Slice text = {0};
  int64_t line = 0;
  int count = 0;
  bool is_cut_short = false;
  for (; sample_goes_on(top, &cursor, count); count += record->extent > 0) {
    if (!cursor_next_record(&cursor, record, error)) return false;
    is_cut_short |= record->extent > 0 && record->comment.start;
    if (record->extent == 0 || count > 1) continue;
    text = record->text;
    line = record->line;
  }
  if (count == 0) return error_set(error, "it is empty: it has no rows of numbers");
  return error_set(error, "it has no rows of numbers%s: line %" PRId64 " is \"%s\"%s",
                   cursor_has_more(&cursor) ? " near its start" : "", line, slice_text(text).text,
                   is_cut_short ? " (if its rows hold no comments, give comment = false)"
                   : count > 1  ? " (the options separator and skip may help)"
                                : "");
}

/* Sets `line` to that of the comment just above the next record, if the comment has a name for each
 * column, and otherwise to 0. The comment's cells are left in `record`. */
static bool find_commented_names(Cursor cursor, size_t columns, const TextOptions *options,
                                 Record *record, int64_t *line, Error *error) {
  Cursor comment = {.separator = cursor.separator};
  for (record->extent = 0; cursor_has_more(&cursor) && record->extent == 0;) {
    if (!cursor_next_record(&cursor, record, error)) return false;
    if (record->extent == 0) comment.rest = record->comment;
    if (record->extent == 0) comment.lines = record->line - 1;
  }
  *line = 0;
  if (!cursor_has_more(&comment)) return true;
  if (!cursor_next_record(&comment, record, error)) return false;
  Summary summary = text_summarise(record, NULL, options);
  bool is_as_wide = record->extent == columns || (record->count == columns && !summary.is_padded);
  /* "#1,2" is a row that was commented out, and "# 1,2" is how savetxt writes such names. */
  if (is_as_wide && (summary.values == 0 || slice_starts_with(record->text, " ")))
    *line = record->line;
  return true;
}

typedef struct {
  TextLayout *layout;
  const TextOptions *options;
  Record model, first, *record;
  Summary header; /* the last title or header; it has no cells if there is none */
} Finder;

/* Finds the model at or after the layout's `data`. With `has_titles`, it then moves `data` past the
 * titles above the model. */
static bool find_model_and_titles(Finder *finder, bool has_titles, Error *error) {
  TextLayout *layout = finder->layout;
  Cursor at = layout->data;
  if (!text_find_model(&layout->data, finder->options, &at, &finder->model, error)) return false;
  return !has_titles || finder->model.extent == 0 ||
         text_pass_titles(layout, finder->options, &finder->model, &at, finder->record,
                          &finder->header, error);
}

static bool refuse_first_row(const Finder *finder, bool has_title, Error *error) {
  const Record *first = &finder->first;
  char skip[48] = "";
  if (has_title) (void)snprintf(skip, sizeof skip, "skip = %" PRId64 " and ", first->line - 1);
  return error_set(error,
                   "line %" PRId64 " is ambiguous: \"%s\" may be a header or data; give %sheader = "
                   "true if it is a header, or %sheader = false if it is data",
                   first->line, slice_text(first->text).text, skip, skip);
}

/* Skips the first record with numbers too, if they are the columns' names. */
static bool pass_numeric_header(Finder *finder, Error *error) {
  TextLayout *layout = finder->layout;
  Cursor rest = layout->data;
  int64_t comment;
  if (!find_commented_names(rest, finder->model.extent, finder->options, finder->record, &comment,
                            error) ||
      !next_filled_row(&rest, &finder->first, error))
    return false;
  bool has_title = finder->header.cells > 0;
  bool may_name = finder->header.values == 0 || finder->options->header == HEADER_PRESENT;
  bool is_named =
      has_title ? may_name && text_names_columns(&finder->header, &finder->model) : comment > 0;
  /* Above a column of labels, "Sales,," could be a damaged row. It is a title if a header follows.
   */
  for (; finder->first.extent == 1 && finder->first.line < finder->model.line &&
         !text_is_value(finder->first.cells[0], finder->options);
       has_title = true)
    if (!next_filled_row(&rest, &finder->first, error)) return false;
  Above above = is_named ? ABOVE_IS_HEADER : has_title ? ABOVE_IS_TITLE : ABOVE_IS_NOTHING;
  FirstRow verdict;
  if (!text_judge_first_row(&rest, &finder->first, above, finder->options, finder->record, &verdict,
                            error))
    return false;
  if (verdict == FIRST_ROW_IS_AMBIGUOUS) return refuse_first_row(finder, has_title, error);
  if (verdict == FIRST_ROW_IS_DATA) return true;
  finder->header = text_summarise(&finder->first, NULL, finder->options);
  finder->header.values = 0;
  finder->header.names_numbers = true;
  layout->data = rest;
  return find_model_and_titles(finder, true, error);
}

/* With header = true, a header that looks like a comment must not make us skip a row of data in its
 * place. "#,name,score" is plainly the header, but "# x,y" may be any comment. */
static bool check_header_is_no_comment(Finder *finder, Error *error) {
  TextLayout *layout = finder->layout;
  int64_t line;
  if (layout->top.separator == ' ' || finder->header.values == 0 || finder->header.extent < 2)
    return true;
  if (!find_commented_names(layout->top, finder->header.extent, finder->options, finder->record,
                            &line, error))
    return false;
  if (line == 0 || text_summarise(finder->record, NULL, finder->options).is_spaced) return true;
  if (slice_length(finder->record->cells[0]) > 0)
    return error_set(error,
                     "line %" PRId64
                     " is ambiguous: the header may be that comment or line %" PRId64
                     "; leave header out if it is the comment, or give skip = %" PRId64,
                     line, finder->header.line, line);
  layout->data = layout->top;
  finder->header = (Summary){0};
  return true;
}

/* Moves `data` past comments and blank lines, so that they are searched for column names. Under a
 * title, a record of bare separators is only spacing, and is skipped too. */
static bool pass_blank_rows(Finder *finder, Error *error) {
  TextLayout *layout = finder->layout;
  bool is_under_title =
      finder->header.cells > 0 && !text_names_columns(&finder->header, &finder->model);
  for (Cursor cursor = layout->data; cursor_has_more(&cursor); layout->data = cursor) {
    if (!cursor_next_record(&cursor, finder->record, error)) return false;
    if (finder->record->extent > 0) break;
    if (!is_under_title && text_fills_record(layout, finder->options, finder->record)) break;
  }
  return true;
}

/* With `missing`, a title that a spreadsheet has padded, "Results,,", would pass for a row. */
static bool check_no_padded_title(Finder *finder, Error *error) {
  Cursor cursor = finder->layout->data;
  const Record *record = finder->record;
  if (!finder->options->fills_missing || finder->header.cells > 0) return true;
  if (!next_filled_row(&cursor, finder->record, error)) return false;
  if (record->extent != 1 || record->count < 3 ||
      !text_summarise(record, NULL, finder->options).is_prose)
    return true;
  return error_set(error,
                   "line %" PRId64
                   " is ambiguous: \"%s\" may be a title or data; give skip = %" PRId64
                   " if it is a title, or header = false if it is data",
                   record->line, slice_text(record->text).text, record->line);
}

static bool find_data(Finder *finder, Error *error) {
  TextLayout *layout = finder->layout;
  const TextOptions *options = finder->options;
  Record *model = &finder->model, *record = finder->record;
  if (options->header != HEADER_ABSENT && !text_find_row_names(layout, options, record, error))
    return false;
  HeaderChoice choice = layout->has_row_names ? HEADER_ABSENT : options->header;
  if (choice == HEADER_PRESENT) {
    if (!next_filled_row(&layout->data, record, error)) return false;
    finder->header = text_summarise(record, NULL, options);
    if (!check_header_is_no_comment(finder, error)) return false;
  }
  if (!find_model_and_titles(finder, choice == HEADER_DETECTED, error)) return false;
  /* A first record that lacks names is a title, and the header may still follow. */
  bool is_under_title = choice == HEADER_PRESENT && model->extent > 0 && finder->header.cells > 0 &&
                        !text_names_columns(&finder->header, model);
  if (is_under_title && !find_model_and_titles(finder, true, error)) return false;
  if (model->extent == 0 && choice == HEADER_DETECTED)
    return refuse_no_numbers(&layout->data, record, error);
  if (choice != HEADER_ABSENT &&
      !(pass_numeric_header(finder, error) && check_no_padded_title(finder, error)))
    return false;
  if (model->extent == 0) {
    Cursor cursor = layout->data;
    if (!next_filled_row(&cursor, model, error)) return false;
    layout->cells = layout->columns = finder->header.extent;
    if (model->extent == 0) return true;
  }
  return count_columns(layout, model, &finder->header, record, error) &&
         pass_blank_rows(finder, error);
}

bool text_find_layout(Slice text, const TextOptions *options, TextLayout *layout, Record *record,
                      Error *error) {
  Cursor top = {.rest = text, .comment = options->comment};
  while (top.lines < options->skip && cursor_has_more(&top)) cursor_next_line(&top);
  if (!text_find_separator(&top, options, record, error)) return false;
  *layout = (TextLayout){.top = top, .data = top};
  Finder finder = {.layout = layout, .options = options, .record = record};
  bool ok = text_find_hash_labels(layout, options, record, error) && find_data(&finder, error);
  record_free(&finder.model);
  record_free(&finder.first);
  bool is_guess = top.separator == ',' && !options->separator && options->decimal == MARK_COUNT &&
                  layout->columns > 1 && !layout->has_row_names;
  return ok && (!is_guess || check_commas_separate(layout, options, record, error));
}
