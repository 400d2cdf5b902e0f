/* Tells a header whose names are numbers, such as "country,2019,2020", from a first row of data, by
 * comparing it with the records below. */
#ifndef GPUFUNC_FORMATS_TEXT_HEADER_H
#define GPUFUNC_FORMATS_TEXT_HEADER_H

#include "formats/text/layout.h"

typedef enum { ABOVE_IS_NOTHING, ABOVE_IS_TITLE, ABOVE_IS_HEADER } Above;
typedef enum { FIRST_ROW_IS_DATA, FIRST_ROW_IS_AMBIGUOUS, FIRST_ROW_IS_HEADER } FirstRow;

/* Judges `first`, the first record that holds numbers. `rest` is the position after it. */
bool text_judge_first_row(const Cursor *rest, const Record *first, Above above,
                          const TextOptions *options, Record *record, FirstRow *verdict,
                          Error *error);

#endif
