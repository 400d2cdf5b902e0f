/* LuaJIT's 64-bit integers. Each is an ordinary table, with a metatable from internal/luajit.lua.
 */
#include "compiler/eval/luajit/luajit.h"

#include "compiler/eval/control/frame.h"
#include "compiler/eval/operators/operator.h"
#include "compiler/eval/paths/path.h"
#include "compiler/eval/tables/table.h"

static const int64_t EXACT = (int64_t)1 << 53;

Value luajit_part(Evaluator *ev, const char *name) {
  return table_field(ev, library(ev, LIBRARY_LUAJIT), name);
}

void note_cdata(Evaluator *ev) {
  if (ev->strategy->uses_cdata) return;
  ev->strategy->uses_cdata = true;
  start_again(ev);
}

static Value cdata_new(Evaluator *ev, DType dtype, IrRef bits) {
  Value table = table_construct(ev), metatable = luajit_part(ev, dtypes[dtype].name);
  table_set(ev, table, value_of_text(ev, "bits"), value_integer(bits));
  if (table.kind == V_BOXED)
    boxed_set_field(ev, table, key_hidden(HIDDEN_HEADER), metatable);
  else
    field_set(ev, table.id, key_hidden(HIDDEN_HEADER), metatable);
  return table;
}

Value cdata_constant(Evaluator *ev, DType dtype, int64_t bits) {
  note_cdata(ev);
  return cdata_new(ev, dtype, ir_int(ev->ir, bits));
}

/* Most functions never meet a cdata, and it would double their code. So they leave it to general
 * code. A kernel does not, since a shortfall would cost it a copy of each array that it writes. */
Value cdata_or_number(Evaluator *ev, DType dtype, IrRef element) {
  IrFunction *ir = ev->ir;
  IrRange exact = {dtype == DTYPE_U64 ? 0 : -EXACT, EXACT};
  IrRef is_number = ir_binary(ir, IR_ULT, ir_binary(ir, IR_SUB, element, ir_int(ir, exact.low)),
                              ir_int(ir, exact.high - exact.low + 1));
  IrRef bounded = ir_unary(ir, IR_COPY, element);
  ir_at(ir, bounded)->range = exact;
  Value number = double_as_float(ev, value_integer(bounded));
  if (ev->strategy->uses_cdata || (ev->request->purpose == PURPOSE_KERNEL && !ev->stager))
    return value_select(ev, is_number, number, cdata_new(ev, dtype, element));
  fall_short_unless(ev, is_number, "an element of %s is past 2^53, and would be a cdata",
                    dtypes[dtype].name);
  return number;
}

Value type_of_tables(Evaluator *ev, Value value) {
  Value table = value_of_text(ev, "table");
  if (!host_language(ev)->has_only_doubles) return table;
  return or_default(ev, metamethod(ev, value, "__userdata"), table);
}

DType cdata_dtype(Evaluator *ev, Value value) {
  if (!host_language(ev)->has_only_doubles || !(value_kinds(ev, value) & TABLES)) return DTYPE_NONE;
  Value name = metamethod(ev, value_only(ev, value, TABLES), "__dtype");
  if (value_kinds(ev, name) != KIND(V_STRING)) return DTYPE_NONE;
  if (name.kind == V_UNION) refuse(ev, "a value that is sometimes int64_t and sometimes uint64_t");
  return dtype_named(string_text(ev, name));
}

Value cdata_unwrap(Evaluator *ev, Value value, DType dtype) {
  if (cdata_dtype(ev, value) == DTYPE_NONE) return value;
  Value reader = luajit_part(ev, dtype_is_inexact(dtype) ? "tonumber" : "bits_of");
  Cases cases = cases_by_kind(ev, value, TABLES);
  while (cases_next(ev, &cases, &value))
    join_add_one(ev, &cases.join,
                 value_kinds(ev, value) & TABLES ? call_one(ev, reader, values_one(ev, value))
                                                 : value);
  return join_finish_one(ev, &cases.join);
}
