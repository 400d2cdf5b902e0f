/* Text that grows in an arena. */
#ifndef GPUFUNC_CODEGEN_TEXT_H
#define GPUFUNC_CODEGEN_TEXT_H

#include "base/arena.h"

/* Starts with only its arena set. */
typedef struct {
  Arena *arena;
  char *chars; /* followed by a zero byte, once anything was added */
  size_t length, capacity;
  int depth; /* of the braces that text_line has left open */
} Text;

void text_append(Text *text, const char *chars, size_t length);

/* The formats must hold no floats, which the locale would change. */
void text_print(Text *text, const char *format, ...) PRINTF_LIKE(2, 3);

/* Adds a line of code, indented by the braces that begin and end such lines. */
void text_line(Text *text, const char *format, ...) PRINTF_LIKE(2, 3);
void text_indent(Text *text); /* to begin a line that is printed in pieces */

#endif
