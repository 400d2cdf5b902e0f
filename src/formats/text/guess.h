/* Guesses from a text's first records where its table starts and how wide it is. Here and in each
 * step of the guess, the parameter `record` is a buffer to work in. */
#ifndef GPUFUNC_FORMATS_TEXT_GUESS_H
#define GPUFUNC_FORMATS_TEXT_GUESS_H

#include "formats/text/layout.h"

bool text_find_layout(Slice text, const TextOptions *options, TextLayout *layout, Record *record,
                      Error *error);

#endif
