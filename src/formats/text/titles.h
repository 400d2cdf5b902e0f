/* The data start no later than the model row: the one with the most numbers, up to the first that
 * has nothing else. A row above it is passed over only if it cannot be a damaged row of data.
 * Any other is read as data, and so gives an error if it is not. */
#ifndef GPUFUNC_FORMATS_TEXT_TITLES_H
#define GPUFUNC_FORMATS_TEXT_TITLES_H

#include "formats/text/layout.h"

typedef struct {
  size_t cells, extent, filled;
  size_t values; /* with what resembles one in a column of text, as a date does */
  size_t words;
  bool starts_with_word;
  bool names_numbers, names_text; /* it has a word above such a column */
  bool is_prose, is_spaced;
  bool is_padded; /* it ends in a separator */
  int64_t line;
} Summary;

Summary text_summarise(const Record *record, const Record *model, const TextOptions *options);

/* Leaves `at` after the model row, and that row in `model`: with no cells if there is none. */
bool text_find_model(const Cursor *top, const TextOptions *options, Cursor *at, Record *model,
                     Error *error);

/* Moves the layout's data to just below the titles, and gives the last of them. `below` starts
 * under the model row. */
bool text_pass_titles(TextLayout *layout, const TextOptions *options, const Record *model,
                      const Cursor *below, Record *record, Summary *last, Error *error);

/* Whether it has a name for each column. A spreadsheet pads a title to that width. */
bool text_names_columns(const Summary *record, const Record *model);

#endif
