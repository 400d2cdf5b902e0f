#include "formats/text/titles.h"

static bool has_word(Slice text) {
  int letters = 0;
  for (; text.start < text.end && letters < 4; text.start++)
    letters = is_letter(*text.start) ? letters + 1 : 0;
  return letters == 4;
}

/* Prose has blanks after its commas, and a file's rows have them everywhere or nowhere. */
static bool is_spaced(const Row *row) {
  return row->extent > 1 && slice_starts_with((Slice){row->cells[0].end, row->text.end}, ", ");
}

Summary text_summarise(const Row *row, const Row *model, const TextOptions *options) {
  Summary summary = {.cells = row->count,
                     .extent = row->extent,
                     .is_prose = has_word(row->text),
                     .line = row->line};
  summary.is_spaced = is_spaced(row);
  summary.is_padded = row->extent > 0 && row->extent < row->count &&
                      row->cells[row->count - 1].start == row->text.end && row->text.end[-1] != ' ';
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

static bool has_shape_of(const Summary *a, const Summary *b) {
  return a->cells == b->cells && a->is_spaced == b->is_spaced;
}

bool text_find_model(const Rows *top, const TextOptions *options, Rows *at, Row *model,
                     Error *error) {
  Rows rows = *top;
  Summary best = {0}, last = {0};
  size_t most = 0, seen = 0;
  for (int count = 0; sample_goes_on(top, &rows, count); count += model->extent > 0) {
    Rows before = rows;
    if (!rows_next(&rows, model, error)) return false;
    if (model->extent == 0) continue;
    Summary summary = text_summarise(model, NULL, options);
    bool is_all_numbers = summary.values > 0 && summary.values == summary.filled;
    /* A lone "Run 5 of 9" is a title if a header and a row of another shape follow it. */
    bool starts_table = seen == 1 && summary.values > 0 && last.words == last.cells &&
                        has_shape_of(&summary, &last) && !has_shape_of(&summary, &best);
    if (summary.values + is_all_numbers > most || starts_table) {
      *at = before;
      best = summary;
      most = summary.values;
    }
    if (is_all_numbers) break;
    seen += summary.values > 0;
    last = summary;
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

bool text_pass_titles(TextLayout *layout, const TextOptions *options, const Row *model,
                      const Rows *below, Row *row, Summary *last, Error *error) {
  bool has_gaps = is_before_gap(*below);
  int64_t header_line = 0;
  for (Rows rows = layout->data; rows.lines + 1 < model->line;) {
    if (!rows_next(&rows, row, error)) return false;
    Summary summary = text_summarise(row, model, options);
    if (is_header(&summary, model)) header_line = row->line;
  }
  for (Rows rows = layout->data; rows.lines + 1 < model->line;) {
    if (!rows_next(&rows, row, error)) return false;
    if (row->extent == 0) continue;
    Summary summary = text_summarise(row, model, options);
    bool follows_header = is_header(last, model) && last->cells == model->count;
    bool stands_apart = last->cells == 0 && summary.starts_with_word && summary.is_prose &&
                        summary.names_numbers && !has_gaps && is_before_gap(rows);
    if (!stands_apart &&
        !is_title(&summary, model, row->line < header_line, follows_header, rows.separator))
      break;
    *last = summary;
    layout->data = rows;
  }
  return true;
}

bool text_names_columns(const Summary *row, const Row *model) {
  if (row->values > 0 && row->words > 0 && row->is_spaced && !is_spaced(model)) return false;
  return row->extent == model->extent || (row->cells == model->count && !row->is_padded);
}
