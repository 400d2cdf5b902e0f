/* A string builder that allocates from an arena. */
#ifndef GPUFUNC_CODEGEN_TEXT_H
#define GPUFUNC_CODEGEN_TEXT_H

#include "base/arena.h"

/* Initialise a Text with `arena` set and all else zero. */
typedef struct {
  Arena *arena;
  char *chars; /* NULL at first, and then always zero-terminated */
  size_t length, capacity;
  int depth; /* the number of braces that text_line has left open */
} Text;

void text_append(Text *text, const char *chars, size_t length);

/* A format must not print floats, whose text depends on the locale. */
void text_print(Text *text, const char *format, ...) PRINTF_LIKE(2, 3);

/* Appends an indented line of code. A leading `}` and a trailing `{` change the indentation. */
void text_line(Text *text, const char *format, ...) PRINTF_LIKE(2, 3);
void text_indent(Text *text); /* begins a line that is printed in pieces */

void print_file(Text *out, const char *text);

/* Defines a macro, replacing any earlier definition. */
void print_macro(Text *out, const char *name, const char *format, ...) PRINTF_LIKE(3, 4);

#endif
