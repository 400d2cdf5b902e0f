/* Converts between array elements and Lua values. A complex element is an ordinary table, with the
 * metatable from internal/complex.lua. */
#include "compiler/eval/arrays/array.h"

#include "compiler/eval/luajit/luajit.h"
#include "compiler/eval/operators/operator.h"
#include "compiler/eval/paths/path.h"
#include "compiler/eval/tables/table.h"

static Value complex_metatable(Evaluator *ev) {
  return table_field(ev, library(ev, LIBRARY_COMPLEX), "metatable");
}

/* Rounds to the call's precision, which the option `precision` can make lower than the
 * element's. */
static Value float_of_element(Evaluator *ev, IrRef part) {
  return value_float(ir_convert(ev->ir, TYPE_F64, ir_convert(ev->ir, ev->precision, part)));
}

Value element_value(Evaluator *ev, DType dtype, IrRef real, IrRef imaginary) {
  IrFunction *ir = ev->ir;
  if (dtype == DTYPE_BOOL) return value_bool(real);
  if (dtype_is_integer(dtype) && dtypes[dtype].size == 8 && has_only_doubles(ev))
    return cdata_or_number(ev, dtype, real);
  if (dtype_is_integer(dtype)) {
    ir_at(ir, real)->range = ir_range_of_dtype(dtype);
    return value_integer(real);
  }
  Value re = float_of_element(ev, real);
  if (dtypes[dtype].kind != KIND_COMPLEX) return re;
  Value table = table_new(ev);
  table_set(ev, table, value_of_text(ev, "re"), re);
  table_set(ev, table, value_of_text(ev, "im"), float_of_element(ev, imaginary));
  field_set(ev, table.id, key_hidden(HIDDEN_HEADER), complex_metatable(ev));
  return table;
}

bool is_complex(Evaluator *ev, Value value) {
  if (!(value_kinds(ev, value) & TABLES)) return false;
  Value metatable = metatable_of(ev, value_only(ev, value, TABLES));
  return metatable.kind == V_TABLE && is_true(ev, raw_equal(ev, metatable, complex_metatable(ev)));
}

/* Checks an implicit conversion. A number stored as i64 must have an integer value, and a uniform
 * integer must fit the dtype. An integer computed from elements wraps, as it does in an
 * operator. */
static void check_storable(Evaluator *ev, DType dtype, Alternative number) {
  IrFunction *ir = ev->ir;
  IrRef is_other = ir_unary(ir, IR_NOT, number.guard), integer = number.value.parts[INTEGER_PART];
  if (dtype == DTYPE_I64) {
    IrRef is_exact;
    number_as_integer(ev, number.value, &is_exact);
    fail_unless(ev, ir_binary(ir, IR_OR, is_other, is_exact),
                "cannot store a number with no integer representation in an array of i64: round "
                "it, or give the array a float dtype, as by writing 10.0 for 10");
  } else if (dtype_is_integer(dtype) && number.value.kind == V_INTEGER &&
             ir_at(ir, integer)->uniform) {
    IrRef fits = ir_binary(ir, IR_EQ, ir_cast(ir, dtype, integer), integer);
    fail_unless(ev, ir_binary(ir, IR_OR, is_other, fits),
                "cannot store an integer that is out of range for an array of %s",
                dtypes[dtype].name);
  }
}

static IrRef cast_real(Evaluator *ev, DType dtype, Value value) {
  IrFunction *ir = ev->ir;
  if (value.kind == V_BOOL) return ir_cast(ir, dtype, value.parts[0]);
  if (value.kind == V_INTEGER) return ir_cast(ir, dtype, value.parts[INTEGER_PART]);
  if (dtype_is_integer(dtype) && dtypes[dtype].size < 8 && double_acts_as_whole(ev, value)) {
    IrRef is_exact; /* it wraps, as it would if it were held as an integer */
    return ir_cast(ir, dtype, number_as_integer(ev, value, &is_exact));
  }
  if (value.kind == V_FLOAT || (dtype_is_inexact(dtype) && ir_type_of(dtype) == ev->precision))
    return ir_cast(ir, dtype, value.parts[FLOAT_PART]);
  IrRef of_float = ir_cast(ir, dtype, float_if_not_integer(ev, value));
  return ir_select(ir, value.parts[0], ir_cast(ir, dtype, value.parts[INTEGER_PART]), of_float);
}

void element_cast(Evaluator *ev, DType dtype, Value value, IrRef parts[2]) {
  IrFunction *ir = ev->ir;
  bool is_asked_for = dtype == ev->request->dtype && ev->request->purpose != PURPOSE_COMBINE;
  value = unbox(ev, cdata_unwrap(ev, value, dtype));
  bool takes_tables = dtypes[dtype].kind == KIND_COMPLEX && is_complex(ev, value);
  Kinds storable = NUMBERS | KIND(V_BOOL) | (takes_tables ? TABLES : 0);
  fail_unless(ev, value_has_kind(ev, value, storable), "cannot store a %s value in an array of %s",
              is_complex(ev, value) && !takes_tables
                  ? "complex"
                  : type_name_of(ev, value_only(ev, value, ~storable)),
              dtypes[dtype].name);
  DType component = dtype_component(dtype);
  IrRef zero = ir_const(ir, ir_type_of(dtype), (Scalar){0});
  parts[0] = parts[1] = zero;
  value = value_only(ev, value, storable);
  for (uint32_t i = 0; ev->alive && i < value_alternative_count(ev, value); i++) {
    Alternative one = value_alternative(ev, value, i);
    if (value_is(one.value, TABLES)) continue;
    if (!is_asked_for && value_is(one.value, NUMBERS)) check_storable(ev, dtype, one);
    if (!ev->alive) return;
    IrRef real = cast_real(ev, component, one.value);
    parts[0] = parts[0] == zero && i == 0 ? real : ir_select(ir, one.guard, real, parts[0]);
  }
  if (!ev->alive || !takes_tables) return;
  IrRef is_table = value_has_kind(ev, value, TABLES), of_table[2];
  for (int i = 0; i < 2; i++) {
    element_cast(ev, component, table_field(ev, value_only(ev, value, TABLES), i ? "im" : "re"),
                 of_table);
    parts[i] = ir_select(ir, is_table, of_table[0], parts[i]);
  }
}
