/* Finds the model record, and decides which records above it are titles. */
#include "formats/text/titles.h"

static bool has_word(Slice text) {
  int letters = 0;
  for (; text.start < text.end && letters < 4; text.start++)
    letters = is_letter(*text.start) ? letters + 1 : 0;
  return letters == 4;
}

/* Prose has blanks after its commas, whereas a table has them in every row or in none. */
static bool is_spaced(const Record *record) {
  return record->extent > 1 &&
         slice_starts_with((Slice){record->cells[0].end, record->text.end}, ", ");
}

Summary text_summarise(const Record *record, const Record *model, const TextOptions *options) {
  Summary summary = {.cells = record->count,
                     .extent = record->extent,
                     .is_prose = has_word(record->text),
                     .line = record->line};
  summary.is_spaced = is_spaced(record);
  summary.is_padded = record->extent > 0 && record->extent < record->count &&
                      record->cells[record->count - 1].start == record->text.end &&
                      record->text.end[-1] != ' ';
  for (size_t i = 0; i < record->extent; i++) {
    Slice cell = record->cells[i];
    if (slice_length(cell) == 0) continue;
    bool is_above = model && i < model->extent && slice_length(model->cells[i]) > 0;
    bool above_number = is_above && text_is_value(model->cells[i], options);
    bool above_text = is_above && !above_number;
    summary.filled++;
    if (text_is_value(cell, options)) {
      summary.values++;
    } else if (numeral_resembles_value(cell)) {
      summary.values += above_text && !numeral_is_missing(cell) && record->count == model->count;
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

bool text_find_model(const Cursor *top, const TextOptions *options, Cursor *at, Record *model,
                     Error *error) {
  Cursor cursor = *top;
  Summary best = {0}, last = {0};
  size_t most = 0, seen = 0;
  for (int count = 0; sample_goes_on(top, &cursor, count); count += model->extent > 0) {
    Cursor before = cursor;
    if (!cursor_next_record(&cursor, model, error)) return false;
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
  return most == 0 || cursor_next_record(at, model, error);
}

/* A header may lack one name, as it does above the row labels of R and pandas. */
static bool is_header(const Summary *record, const Record *model) {
  return record->values == 0 && record->names_numbers && record->filled + 1 >= model->extent &&
         (record->filled > 1 || model->extent == 1 || record->extent == 2);
}

static bool is_title(const Summary *record, const Record *model, bool header_follows,
                     bool follows_header, char separator) {
  bool is_as_wide = record->cells == model->count || record->extent == model->extent;
  /* Under a header, "Ann,unknown" is data; "s,m" above two numbers gives their units. */
  if (follows_header && is_as_wide && record->names_text) return false;
  if (header_follows)
    return record->filled == 0 || record->starts_with_word || record->extent != model->extent ||
           (record->values == 0 && record->names_numbers);
  if (record->values == 0)
    return record->names_numbers || (!is_as_wide && (record->words > 0 || record->is_prose));
  if (!record->starts_with_word || follows_header) return false;

  if (is_as_wide) return separator == ' ' && record->words > record->values && !record->names_text;
  /* "about 5" may be a row of one column, but not of two. */
  return record->values + 1 < model->extent ||
         record->words + (record->values < model->extent) > record->values;
}

static bool is_before_gap(Cursor cursor) {
  return cursor_has_more(&cursor) && slice_length(cursor_next_line(&cursor)) == 0;
}

bool text_pass_titles(TextLayout *layout, const TextOptions *options, const Record *model,
                      const Cursor *below, Record *record, Summary *last, Error *error) {
  bool has_gaps = is_before_gap(*below);
  int64_t header_line = 0;
  for (Cursor cursor = layout->data; cursor.lines + 1 < model->line;) {
    if (!cursor_next_record(&cursor, record, error)) return false;
    Summary summary = text_summarise(record, model, options);
    if (is_header(&summary, model)) header_line = record->line;
  }
  for (Cursor cursor = layout->data; cursor.lines + 1 < model->line;) {
    if (!cursor_next_record(&cursor, record, error)) return false;
    if (record->extent == 0) continue;
    Summary summary = text_summarise(record, model, options);
    bool follows_header = is_header(last, model) && last->cells == model->count;
    bool stands_apart = last->cells == 0 && summary.starts_with_word && summary.is_prose &&
                        summary.names_numbers && !has_gaps && is_before_gap(cursor);
    if (!stands_apart &&
        !is_title(&summary, model, record->line < header_line, follows_header, cursor.separator))
      break;
    *last = summary;
    layout->data = cursor;
  }
  return true;
}

bool text_names_columns(const Summary *record, const Record *model) {
  if (record->values > 0 && record->words > 0 && record->is_spaced && !is_spaced(model))
    return false;
  return record->extent == model->extent || (record->cells == model->count && !record->is_padded);
}
