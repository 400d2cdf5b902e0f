/* Chooses the separator that makes the most sense of a text's first records. */
#ifndef GPUFUNC_FORMATS_TEXT_SEPARATOR_H
#define GPUFUNC_FORMATS_TEXT_SEPARATOR_H

#include "formats/text/layout.h"

/* Sets the separator of `top`, and moves it past a line that declares one. */
bool text_find_separator(Cursor *top, const TextOptions *options, Record *record, Error *error);

#endif
