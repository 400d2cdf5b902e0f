/* Names the C types, and encodes parameters. */
#include "codegen/printer.h"

#include <string.h>

const char *value_type_name(IrType type) {
  static const char *const NAMES[] = {
      [TYPE_VOID] = "void", [TYPE_BOOL] = "bool", [TYPE_I32] = "i32",
      [TYPE_I64] = "i64",   [TYPE_F32] = "f32",   [TYPE_F64] = "f64"};
  return NAMES[type];
}

const char *element_type_name(DType dtype) {
  switch (dtype) {
  case DTYPE_BOOL: return "boolean";
  case DTYPE_C64: return "gf_c64";
  case DTYPE_C128: return "gf_c128";
  default: return dtypes[dtype].name;
  }
}

int64_t parameter_word(IrType type, Scalar value) {
  if (type != TYPE_F32) return value.i;
  float narrow = (float)value.f;
  uint32_t bits;
  memcpy(&bits, &narrow, sizeof bits);
  return bits;
}
