/* Implements the string builder. */
#include "codegen/text.h"

#include <stdio.h>
#include <string.h>

static void reserve(Text *text, size_t more) {
  if (text->length + more < text->capacity) return;
  text->capacity = 2 * (text->length + more) + 256;
  char *chars = arena_allocate(text->arena, text->capacity);
  if (text->length > 0) memcpy(chars, text->chars, text->length);
  text->chars = chars;
}

void text_append(Text *text, const char *chars, size_t length) {
  reserve(text, length);
  memcpy(text->chars + text->length, chars, length);
  text->length += length;
  text->chars[text->length] = '\0';
}

PRINTF_LIKE(2, 0) static void print_list(Text *text, const char *format, va_list arguments) {
  va_list again;
  va_copy(again, arguments);
  reserve(text, 128);
  size_t room = text->capacity - text->length;
  size_t length = (size_t)vsnprintf(text->chars + text->length, room, format, arguments);
  if (length >= room) {
    reserve(text, length);
    (void)vsnprintf(text->chars + text->length, length + 1, format, again);
  }
  text->length += length;
  va_end(again);
}

void text_print(Text *text, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  print_list(text, format, arguments);
  va_end(arguments);
}

void text_indent(Text *text) {
  for (int level = 0; level < text->depth; level++) text_append(text, "  ", 2);
}

void text_line(Text *text, const char *format, ...) {
  if (format[0] == '}') text->depth--;
  text_indent(text);
  va_list arguments;
  va_start(arguments, format);
  print_list(text, format, arguments);
  va_end(arguments);
  if (text->chars[text->length - 1] == '{') text->depth++;
  text_append(text, "\n", 1);
}

void print_file(Text *out, const char *text) {
  text_append(out, text, strlen(text));
  text_append(out, "\n", 1);
}

void print_macro(Text *out, const char *name, const char *format, ...) {
  char value[64];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(value, sizeof value, format, arguments);
  va_end(arguments);
  text_print(out, "#undef %s\n#define %s %s\n", name, name, value);
}
