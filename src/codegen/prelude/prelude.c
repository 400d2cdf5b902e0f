/* Splits the prelude into paragraphs, and selects those that a kernel uses. */
#include "codegen/prelude/prelude.h"

#include "base/embed.h"

#include <string.h>

EMBED_TEXT(prelude_c, "src/codegen/prelude/c.inc");
EMBED_TEXT(prelude_cuda, "src/codegen/prelude/cuda.inc");
EMBED_TEXT(prelude_opencl, "src/codegen/prelude/opencl.inc");
EMBED_TEXT(prelude_common, "src/codegen/prelude/common.inc");

static const char NAME_CHARACTERS[] = "abcdefghijklmnopqrstuvwxyz0123456789_$";

/* Finds the next name that starts with gf_, and moves `rest` past it. */
static bool next_name(Slice *rest, Slice *name) {
  const char *end = rest->chars + rest->length;
  for (const char *at = rest->chars; at + 3 < end; at++) {
    if (at[0] != 'g' || at[1] != 'f' || at[2] != '_') continue;
    *name = (Slice){at, strspn(at, NAME_CHARACTERS)};
    *rest = (Slice){at + name->length, (size_t)(end - at) - name->length};
    return true;
  }
  return false;
}

static Slice defined_name(Slice text) {
  for (Slice name; next_name(&text, &name);)
    if (text.chars[0] == '(' || text.chars[0] == ';') return name;
  return (Slice){"", 0};
}

static void read_file(Prelude *prelude, Arena *arena, const char *file) {
  while (*file) {
    const char *gap = strstr(file, "\n\n");
    Slice text = {file, gap ? (size_t)(gap - file) + 1 : strlen(file)};
    VEC_PUSH(arena, prelude->paragraphs, (Paragraph){defined_name(text), text});
    file += text.length + (gap != NULL);
  }
}

void prelude_read(Prelude *prelude, Arena *arena, Dialect dialect) {
  static const char *const FILES[] = {
      [DIALECT_C] = prelude_c, [DIALECT_CUDA] = prelude_cuda, [DIALECT_OPENCL] = prelude_opencl};
  *prelude = (Prelude){0};
  read_file(prelude, arena, FILES[dialect]);
  read_file(prelude, arena, prelude_common);
}

static bool same(Slice a, Slice b) {
  return a.length == b.length && memcmp(a.chars, b.chars, a.length) == 0;
}

static const Paragraph *find(const Prelude *prelude, Slice name) {
  size_t stem = name.length;
  while (name.chars[stem - 1] != '_') stem--;
  const Paragraph *generic = NULL;
  VEC_EACH (paragraph, prelude->paragraphs) {
    if (same(paragraph->name, name)) return paragraph;
    if (!generic && paragraph->name.length == stem + 1 && paragraph->name.chars[stem] == '$' &&
        memcmp(paragraph->name.chars, name.chars, stem) == 0)
      generic = paragraph;
  }
  return generic;
}

bool prelude_defines(const Prelude *prelude, const char *name) {
  return find(prelude, (Slice){name, strlen(name)}) != NULL;
}

typedef struct {
  Text *out;
  const Prelude *prelude;
  VEC(Slice) seen;
} Linker;

static bool is_new(Linker *linker, Slice name) {
  VEC_EACH (seen, linker->seen) {
    if (same(*seen, name)) return false;
  }
  VEC_PUSH(linker->out->arena, linker->seen, name);
  return true;
}

static Slice instantiate(Arena *arena, const Paragraph *paragraph, Slice name) {
  size_t stem = paragraph->name.length - 1;
  Text text = {.arena = arena};
  for (size_t i = 0; i < paragraph->text.length; i++) {
    if (paragraph->text.chars[i] == '$')
      text_append(&text, name.chars + stem, name.length - stem);
    else
      text_append(&text, paragraph->text.chars + i, 1);
  }
  return (Slice){text.chars, text.length};
}

static void print_paragraph(Text *out, Slice text) {
  text_append(out, text.chars, text.length);
  text_append(out, "\n", 1);
}

static void print_dependencies(Linker *linker, Slice code) {
  for (Slice name; next_name(&code, &name);) {
    const Paragraph *paragraph = is_new(linker, name) ? find(linker->prelude, name) : NULL;
    if (!paragraph) continue;
    Slice text = instantiate(linker->out->arena, paragraph, name);
    print_dependencies(linker, text);
    print_paragraph(linker->out, text);
  }
}

void prelude_print_with(Text *out, const Prelude *prelude, const Text *code) {
  VEC_EACH (paragraph, prelude->paragraphs) {
    if (paragraph->name.length == 0) print_paragraph(out, paragraph->text);
  }
  print_dependencies(&(Linker){.out = out, .prelude = prelude}, (Slice){code->chars, code->length});
  text_append(out, code->chars, code->length);
}
