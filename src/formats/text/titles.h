/* Finds the titles and headers above a table, by comparing them with the model: the record with the
 * most numbers, up to the first record that has only numbers.
 *
 * The data start no later than the model. A record above it is skipped only if it cannot be a
 * damaged row of data. Any other is read as data, and so gives an error if it is not. */
#ifndef GPUFUNC_FORMATS_TEXT_TITLES_H
#define GPUFUNC_FORMATS_TEXT_TITLES_H

#include "formats/text/layout.h"

typedef struct {
  size_t cells, extent, filled;
  size_t values; /* numbers, and cells such as dates above a column of text */
  size_t words;
  bool starts_with_word;
  bool names_numbers, names_text; /* it has a word above such a column */
  bool is_prose, is_spaced;
  bool is_padded; /* it ends in a separator */
  int64_t line;
} Summary;

Summary text_summarise(const Record *record, const Record *model, const TextOptions *options);

/* Stores the model in `model`, and leaves `at` after it. `model` has no cells if there is none. */
bool text_find_model(const Cursor *top, const TextOptions *options, Cursor *at, Record *model,
                     Error *error);

/* Moves the layout's `data` past the titles, and summarises the last of them in `last`. `below` is
 * the position after the model. */
bool text_pass_titles(TextLayout *layout, const TextOptions *options, const Record *model,
                      const Cursor *below, Record *record, Summary *last, Error *error);

/* Whether the record has a name for each column. A title that a spreadsheet has padded to the
 * table's width does not. */
bool text_names_columns(const Summary *record, const Record *model);

#endif
