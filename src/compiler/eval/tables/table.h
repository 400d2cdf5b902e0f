/* Raw access to tables, without metamethods, in each of their representations. */
#ifndef GPUFUNC_COMPILER_EVAL_TABLES_TABLE_H
#define GPUFUNC_COMPILER_EVAL_TABLES_TABLE_H

#include "compiler/eval/evaluator.h"
#include "compiler/eval/paths/path.h"

/* ---- table.c: raw access. `table` may be any mix of tables. ---- */

Value table_new(Evaluator *ev);
Value table_get(Evaluator *ev, Value table, Value key);
Value table_field(Evaluator *ev, Value table, const char *name);
Value table_get_key(Evaluator *ev, Value table, Key key);
void table_set(Evaluator *ev, Value table, Value key, Value value);
void table_set_key(Evaluator *ev, uint32_t table, Key key, Value value);
Value table_length(Evaluator *ev, Value table);

/* Returns a compile-time bound on `length`, and emits a check of it. `if_unknown` is the least
 * bound to use where the range gives none. If that is 0 and the table suggests none either, it
 * refuses. */
int64_t table_longest(Evaluator *ev, Value table, IrRef length, int64_t if_unknown);

/* ---- iterate.c ---- */

Ids table_order(Evaluator *ev, uint32_t table); /* the cells that may hold its entries */
Values table_next(Evaluator *ev, Value table, Value key);
void next_among(Evaluator *ev, Join *join, Pairs pairs, Value key); /* ends at `join` */

/* ---- object_keys.c ---- */

bool is_made_by_function(const Evaluator *ev, Value value); /* a table or a closure */
Pairs object_keyed_pairs(Evaluator *ev, uint32_t table);
Value object_key_get(Evaluator *ev, uint32_t table, Value key);
void object_key_set(Evaluator *ev, uint32_t table, Value key, Value value);

/* ---- boxed.c: tables whose number depends on data. Here `table` is a V_BOXED. ---- */

void boxed_begin_element(Evaluator *ev);
void boxed_meet(Evaluator *ev, Value a, Value b); /* merges the two tables' families */
void boxed_check_layouts(Evaluator *ev);          /* restarts if a layout has changed */
/* Advises boxing for each constructor that has several tables in the header. Returns whether it
 * did. */
bool boxed_advise_accumulated(Evaluator *ev, const Header *header);
_Noreturn void box_or_refuse(Evaluator *ev, uint32_t object, const char *what);

Value table_construct(Evaluator *ev); /* table_new, unless this site is boxed */
Value boxed_get_key(Evaluator *ev, Value table, Key key);
Value boxed_get_number(Evaluator *ev, Value table, Value key);
void boxed_set_field(Evaluator *ev, Value table, Key key, Value value);
void boxed_set_number(Evaluator *ev, Value table, Value key, Value value);
IrRef boxed_length(Evaluator *ev, Value table);
int64_t boxed_usual_length(const Evaluator *ev, Value table);
Values boxed_next(Evaluator *ev, Value table, Value key);
Value unbox(Evaluator *ev, Value value); /* any value; a boxed table becomes a plain copy */

/* ---- lookup.c: reading by a run-time key ---- */

Ids tables_of(Evaluator *ev, Value table); /* a V_TABLE or a V_PICK */
/* Selects values[i], where `table` is the i-th of tables_of(table). */
Value pick_among(Evaluator *ev, Value table, const Value *values);
Value lookup_number(Evaluator *ev, Value table, Value key);

/* ---- column.c: long captured lists. Here `table` is one of those, or a V_GATHERED. ---- */

bool column_is_resized(Evaluator *ev, uint32_t list);           /* its length has been changing */
bool column_is_worthwhile(Evaluator *ev, uint32_t list);        /* for reads with a run-time key */
Value column_get_number(Evaluator *ev, Value table, Value key); /* absent if it is no column */
Value column_length(Evaluator *ev, Value table);                /* likewise */
Value column_get_key(Evaluator *ev, Value gathered, Key key);
void columns_check_unwritten(Evaluator *ev);
_Noreturn void avoid_columns(Evaluator *ev);

/* ---- memory.c: tables in the element's local memory ---- */

_Noreturn void memory_request(Evaluator *ev, uint32_t table, int64_t largest_key);
void memory_attach(Evaluator *ev, uint32_t table);
Value memory_get(Evaluator *ev, uint32_t table, IrRef key);
void memory_set(Evaluator *ev, uint32_t table, IrRef key, Value value);
IrRef memory_length(Evaluator *ev, uint32_t table);
IrRef memory_top(Evaluator *ev, uint32_t table);
bool memory_holds(const Object *table, Key key);
Memory memory_new(Evaluator *ev, uint32_t capacity);
void memory_copy(Evaluator *ev, Memory to, Memory from, IrRef top);

#endif
