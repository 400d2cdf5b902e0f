/* Builds the query for a raw kernel's signature, and decodes the answer. */
#include "device/cuda/signature.h"

#include "base/embed.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

EMBED_TEXT(signature_code, "src/device/cuda/signature.inc");

/* These must match signature.inc. */
enum { KIND_MASK = 7, POINTER = 8, WRITTEN = 16, ALIGNMENT_SHIFT = 8, SIZE_SHIFT = 32 };

PRINTF_LIKE(1, 2) static char *new_text(const char *format, ...) {
  char *text = NULL;
  va_list arguments;
  va_start(arguments, format);
  int length = vasprintf(&text, format, arguments);
  va_end(arguments);
  return length < 0 ? NULL : text;
}

bool signature_query(SignatureQuery *query, const KernelSource *source, Error *error) {
  static const char BYTE_ORDER_MARK[] = "\xEF\xBB\xBF";
  size_t mark = strlen(BYTE_ORDER_MARK);
  if (strncmp(source->text, BYTE_ORDER_MARK, mark) != 0) mark = 0;
  query->text =
      new_text("%s%.*s\n", signature_code, (int)(source->length - mark), source->text + mark);
  query->expressions[NAME_OF_ENTRY] = new_text("%s", source->entry);
  query->expressions[NAME_OF_PARAMETERS] = new_text(
      "gpufunc_signature::describe<decltype(gpufunc_signature::codes(&%s))>", source->entry);
  return (query->text && query->expressions[NAME_OF_ENTRY] &&
          query->expressions[NAME_OF_PARAMETERS]) ||
         error_no_memory(error);
}

void signature_query_free(SignatureQuery *query) {
  free(query->text);
  for (int i = 0; i < SIGNATURE_NAMES; i++) free(query->expressions[i]);
}

bool signature_explain(const KernelSource *source, char *log, Error *error) {
  char *ours = strstr(log, "__nv_name_map");
  if (!ours) return false;
  *ours = '\0';
  if (strstr(log, "error")) return false;
  error_set(error, "the source has no single __global__ function called \"%s\"", source->entry);
  return true;
}

/* Each name has a zero byte on either side. */
bool signature_append(Bytes *binary, const char *const names[SIGNATURE_NAMES], Error *error) {
  size_t size = binary->size + 1;
  for (int i = 0; i < SIGNATURE_NAMES; i++) size += strlen(names[i]) + 1;
  char *data = realloc(binary->data, size), *end = data;
  if (!data) return error_no_memory(error);
  end += binary->size;
  *end = '\0';
  for (int i = 0; i < SIGNATURE_NAMES; i++) end = stpcpy(end + 1, names[i]);
  *binary = (Bytes){.data = data, .size = size};
  return true;
}

bool signature_find(Bytes binary, const char *names[SIGNATURE_NAMES], Error *error) {
  const char *end = memrchr(binary.data, '\0', binary.size);
  for (int i = SIGNATURE_NAMES; end && i-- > 0;) {
    end = memrchr(binary.data, '\0', (size_t)(end - binary.data));
    if (end) names[i] = end + 1;
  }
  return end || error_set(error, "a compiled kernel lacks its signature");
}

static DType dtype_of(unsigned kind, uint32_t size) {
  static const DTypeKind KINDS[] = {KIND_BOOL, KIND_SIGNED, KIND_UNSIGNED, KIND_FLOAT};
  for (int dtype = 0; kind > 0 && kind <= COUNT_OF(KINDS) && dtype < DTYPE_COUNT; dtype++)
    if (dtypes[dtype].kind == KINDS[kind - 1] && dtypes[dtype].size == size) return (DType)dtype;
  return DTYPE_NONE;
}

/* An unsigned long long is mangled as "Ly", its digits, and "E". */
int signature_read(const char *name, RawParameter *parameters) {
  int count = 0;
  for (; (name = strstr(name, "Ly")); count++) {
    name += strlen("Ly");
    uint64_t code = strtoull(name, NULL, 10);
    uint32_t size = (uint32_t)(code >> SIZE_SHIFT);
    if (!parameters) continue;
    parameters[count] = (RawParameter){.is_pointer = code & POINTER,
                                       .is_written = code & WRITTEN,
                                       .dtype = dtype_of(code & KIND_MASK, size),
                                       .size = size,
                                       .alignment = (uint32_t)code >> ALIGNMENT_SHIFT};
  }
  return count;
}
