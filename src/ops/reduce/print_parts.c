/* Prints the definitions that the device code of reductions, scans and fused rows shares. */
#include "ops/reduce/print_parts.h"

#include "base/embed.h"

EMBED_TEXT(code_states, "src/ops/reduce/device/states.inc");

enum { WIDEST_ACCESS = 16 };

void print_states(Text *out, const StateForm *form, bool holds_position) {
  static const char *const WORDS[] = {STATE_WORDS(WORD_NAME)};
  static const char *const KINDS[] = {"IS_SUM", "IS_SQUARES", "IS_MOMENTS", "IS_PRODUCT", "IS_MIN",
                                      "IS_MAX", "IS_ARGMIN",  "IS_ARGMAX",  "IS_CUSTOM"};
  for (uint32_t i = 0; i < COUNT_OF(WORDS); i++)
    print_macro(out, WORDS[i], "w[%u]", form->first_word + i);
  for (uint32_t i = 0; i < COUNT_OF(KINDS); i++) print_macro(out, KINDS[i], "%d", form->kind == i);
  DType part = dtype_component(form->total);
  print_macro(out, "SUMS", "%u", (unsigned)form->sums);
  if (form->sums > 1) {
    text_line(out, "typedef struct { %s at[SUMS]; } Value, Total, Result;",
              element_type_name(part));
  } else {
    text_line(out, "typedef %s Value;", element_type_name(form->value));
    text_line(out, "typedef %s Total;", element_type_name(form->total));
    text_line(out, "typedef %s Result;", element_type_name(form->result));
  }
  print_macro(out, "Part", "%s", element_type_name(part));
  print_macro(out, "HOLDS_POSITION", "%d", holds_position);
  print_macro(out, "VALUE_IS_COMPLEX", "%d", dtypes[form->value].kind == KIND_COMPLEX);
  print_macro(out, "IS_COMPLEX", "%d", part != form->total);
  print_macro(out, "IS_INEXACT", "%d", dtype_is_inexact(part));
  if (dtype_is_inexact(part)) {
    print_macro(out, "FROM_WORD", "gf_from_bits_%s", element_type_name(part));
    print_macro(out, "MATH", "GF_MATH_%s", element_type_name(part));
  } else {
    print_macro(out, "FROM_WORD", "(Total)");
  }
  if (form->kind >= REDUCE_MIN && form->kind <= REDUCE_ARGMAX)
    print_macro(out, "EXTREME", "gf_%s_%s",
                form->kind == REDUCE_MIN || form->kind == REDUCE_ARGMIN ? "least" : "greatest",
                element_type_name(part));
  print_macro(out, "TO_RESULT", "gf_store_%s", element_type_name(dtype_component(form->result)));
  print_macro(out, "NARROWED", "%s",
              part == DTYPE_F64 && dtype_is_half(form->result) ? "gf_round_to_odd" : "");
  print_file(out, code_states);
}

void print_cursor(Printer *printer, const Walk *walk, int outer_rank, bool by_columns) {
  Text *out = &printer->text;
  text_print(out, "typedef struct { Index i");
  for (int axis = 0; axis < walk->rank; axis++) text_print(out, ", c%d", axis);
  text_print(out, "; } Cursor;\n#define OPEN(at) const Index i = at.i");
  for (int axis = 0; axis < walk->rank; axis++) text_print(out, ", c%d = at.c%d", axis, axis);
  text_line(out, "\n\nGF_INLINE Cursor locate(Words w, Index line, Index position) {");
  const char *outer = by_columns ? "position" : "line", *inner = by_columns ? "line" : "position";
  print_some_coordinates(printer, walk, 0, outer_rank, outer);
  print_some_coordinates(printer, walk, outer_rank, walk->rank, inner);
  text_print(out, "  const Cursor at = {%s * (Index)%s + %s", outer,
             by_columns ? "LINES" : "LENGTH", inner);
  for (int axis = 0; axis < walk->rank; axis++) text_print(out, ", c%d", axis);
  text_print(out, "};\n");
  text_line(out, "return at;");
  text_line(out, "}\n");
}

void print_leaves_type(Text *out, const Kernel *kernel) {
  text_print(out, "typedef struct { %s", kernel->leaves.count ? "" : "u8 none; ");
  for (uint32_t i = 0; i < kernel->leaves.count; i++)
    text_print(out, "%s x%u; ", leaf_type_name(kernel, i), i);
  text_print(out, "} Leaves;\n\n");
}

/* The alignment that wide accesses to `vector` consecutive elements need. */
static uint32_t pack_alignment(const Kernel *kernel, const Address *address, uint32_t vector) {
  uint32_t bytes = dtypes[kernel->buffers.items[address->buffer]].size * vector;
  return bytes < WIDEST_ACCESS ? bytes : WIDEST_ACCESS;
}

void print_alignment_test(Text *out, const Kernel *kernel, const Walk *walk, uint32_t count,
                          uint32_t vector) {
  text_print(out, "#define IS_ALIGNED !(0");
  for (uint32_t i = 0; i < count; i++) {
    const Address *address = &walk->addresses.items[i];
    if (address_is_packed(walk, address))
      text_print(out, " | (u32)(u64)(b%d + w[%u]) %% %u", address->buffer, address->word,
                 pack_alignment(kernel, address, vector));
  }
  text_print(out, ")\n");
}

void print_vector_move(Printer *printer, const Kernel *kernel, const Walk *walk, uint32_t operand,
                       uint32_t vector, const char *part) {
  Text *out = &printer->text;
  const Address *address = &walk->addresses.items[operand];
  bool reads = operand < kernel->leaves.count;
  const char *memory = address_element(printer, walk, address, "j"), *access = NULL;
  if (vector > 1 && address_is_packed(walk, address)) {
    DType dtype = kernel->buffers.items[address->buffer];
    uint32_t bytes = dtypes[dtype].size * vector, step = pack_alignment(kernel, address, vector);
    text_line(out, "union { u32 words[%u]; %s at[VECTOR]; } pack%u;", (bytes + 3) / 4,
              element_type_name(dtype), operand);
    memory = arena_format(out->arena, "pack%u.at[j]", operand);
    access = arena_format(out->arena,
                          "GF_UNROLL for (int k = 0; k < %u; k += %u) "
                          "gf_%s_%u((GF_GLOBAL u8 *)(%s) + k, pack%u.words + k / 4);",
                          bytes, step, reads ? "read" : "write", step,
                          address_place(printer, walk, address), operand);
  }
  if (access && reads) text_line(out, "%s", access);
  text_line(out, "GF_UNROLL for (int j = 0; j < VECTOR; j++) %s = %s;", reads ? part : memory,
            reads ? memory : part);
  if (access && !reads) text_line(out, "%s", access);
}
