/* Finds two kinds of row label that change how a table is read: those that start with #, as #1001
 * does, and R's row names, which have no name in the header. */
#ifndef GPUFUNC_FORMATS_TEXT_LABELS_H
#define GPUFUNC_FORMATS_TEXT_LABELS_H

#include "formats/text/layout.h"

/* Tells the layout's cursors which lines that start with # are records. */
bool text_find_hash_labels(TextLayout *layout, const TextOptions *options, Record *record,
                           Error *error);

/* If the table has R's row names, this moves the layout's `data` below the header. */
bool text_find_row_names(TextLayout *layout, const TextOptions *options, Record *record,
                         Error *error);

#endif
