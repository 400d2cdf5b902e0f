/* The device code that generated code calls on, kept in prelude/: one file for each dialect, and
 * one that they share.
 *
 * A file is a list of paragraphs. One that defines a function or a type whose name starts with gf_
 * is included only where that name is used; the others always are. A name that ends in $ stands
 * for every type, unless a paragraph has the exact name. The dialect's own file is asked first. */
#ifndef GPUFUNC_CODEGEN_PRELUDE_PRELUDE_H
#define GPUFUNC_CODEGEN_PRELUDE_PRELUDE_H

#include "codegen/text.h"
#include "device/device.h"

typedef struct {
  const char *chars;
  size_t length;
} Slice;

typedef struct {
  Slice name, text;
} Paragraph;

typedef struct {
  VEC(Paragraph) paragraphs;
} Prelude;

void prelude_read(Prelude *prelude, Arena *arena, Dialect dialect);
bool prelude_defines(const Prelude *prelude, const char *name);

/* Prints all that `code` needs, and then the code. */
void prelude_print_with(Text *out, const Prelude *prelude, const Text *code);

#endif
