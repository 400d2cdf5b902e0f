/* Reads a table of numbers from text, as people and programs save it. */
#ifndef GPUFUNC_FORMATS_TEXT_TEXT_H
#define GPUFUNC_FORMATS_TEXT_TEXT_H

#include "formats/text/read.h"

bool text_parse(Slice bytes, const TextOptions *options, TextTable *table, Error *error);
bool text_load(const char *path, const TextOptions *options, TextTable *table, Error *error);

#endif
