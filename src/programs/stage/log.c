/* A list that is written with run-time keys, such as a history of residuals, is not kept on the
 * device. Each write is appended to a log, which the host replays. So the program cannot read the
 * list, but it can take its length while the list has no gaps.
 *
 * HIDDEN_BORDER counts the entries that have been appended, and HIDDEN_TOP is 1 once some write has
 * left a gap. */
#include "programs/stage/stage.h"

#include "compiler/eval/control/frame.h"

void log_attach(Evaluator *ev, uint32_t table) {
  Object *object = object_at(ev, table);
  object->log = ++ev->stage->log_count;
  if (object->is_captured) return;
  if (loop_is_rolling(ev)) decline(ev, "a list that is made in a loop and written by data");
  field_set(ev, table, key_hidden(HIDDEN_TOP), value_of_int(ev, 0));
  field_set(ev, table, key_hidden(HIDDEN_BORDER), value_of_int(ev, 0));
}

static IrRef hidden(Evaluator *ev, uint32_t table, Hidden key) {
  return field_get(ev, table, key_hidden(key)).parts[INTEGER_PART];
}

/* A captured list's own length is negative if it has gaps. */
static IrRef length_so_far(Evaluator *ev, uint32_t table) {
  const Object *object = object_at(ev, table);
  IrRef appended = hidden(ev, table, HIDDEN_BORDER);
  if (!object->is_captured) return appended;
  Concrete first =
      ev->inspector->property(ev->inspector, PROPERTY_LENGTH, object->concrete->handle, NULL);
  first.must_vary = true;
  return ir_binary(ev->ir, IR_ADD, capture(ev, first).parts[INTEGER_PART], appended);
}

IrRef log_length(Evaluator *ev, uint32_t table) {
  IrFunction *ir = ev->ir;
  IrRef length = length_so_far(ev, table);
  require(ev,
          ir_binary(ir, IR_AND, ir_binary(ir, IR_EQ, hidden(ev, table, HIDDEN_TOP), ir_int(ir, 0)),
                    ir_binary(ir, IR_LE, ir_int(ir, 0), length)),
          "the length is taken of a list with gaps");
  return length;
}

void log_set(Evaluator *ev, uint32_t table, IrRef key, Value value) {
  IrFunction *ir = ev->ir;
  uint32_t log = object_at(ev, table)->log;
  if (!log || !value_is(value, NUMBERS | KIND(V_BOOL)))
    decline(ev, "a list of anything but numbers that is written with run-time keys");
  require(ev, ir_binary(ir, IR_LT, ir_int(ir, 0), key), "a list is written below its start");
  IrRef next = ir_binary(ir, IR_ADD, length_so_far(ev, table), ir_int(ir, 1));
  IrRef appends = ir_convert(ir, TYPE_I64, ir_binary(ir, IR_EQ, key, next));
  IrRef leaves_gap = ir_convert(ir, TYPE_I64, ir_binary(ir, IR_LT, next, key));
  field_set(ev, table, key_hidden(HIDDEN_BORDER),
            value_integer(ir_binary(ir, IR_ADD, hidden(ev, table, HIDDEN_BORDER), appends)));
  field_set(ev, table, key_hidden(HIDDEN_TOP),
            value_integer(ir_binary(ir, IR_OR, hidden(ev, table, HIDDEN_TOP), leaves_gap)));
  value = settle_number(ev, value);
  Statement *statement = statement_new(ev, STATEMENT_LOG, NULL);
  statement->numbers[LOG_TABLE] = ir_int(ir, log);
  statement->numbers[LOG_KEY] = key;
  statement->numbers[LOG_VALUE] =
      value.parts[0] | value.parts[INTEGER_PART] | value.parts[FLOAT_PART];
  statement->numbers[LOG_KIND] = ir_int(ir, value.kind == V_BOOL    ? MAKE_BOOL
                                            : value.kind == V_FLOAT ? MAKE_FLOAT
                                                                    : MAKE_INTEGER);
  statement_emit(ev, statement, TYPE_VOID);
}
