/* Finds the columns that the options choose. Their names may be in any record above the data that
 * has one for each column, or in such a comment, which is where NumPy writes them. */
#ifndef GPUFUNC_FORMATS_TEXT_COLUMNS_H
#define GPUFUNC_FORMATS_TEXT_COLUMNS_H

#include "formats/text/layout.h"

/* Gives the position, from 0, of each column that the options choose. */
bool text_find_columns(const TextLayout *layout, const TextOptions *options, size_t *positions,
                       Record *record, Error *error);

#endif
