/* A Lua value in the element's own memory is an entry: a tag, an integer and a float. A cell of the
 * evaluator, the sample, has every alternative that was stored, so a load knows what to expect. */
#ifndef GPUFUNC_COMPILER_EVAL_TABLES_ENTRY_H
#define GPUFUNC_COMPILER_EVAL_TABLES_ENTRY_H

#include "compiler/eval/evaluator.h"

enum {
  TAG_UNWRITTEN,
  TAG_NIL,
  TAG_FALSE,
  TAG_TRUE,
  TAG_INTEGER,
  TAG_FLOAT,
  TAG_PICK,
  TAG_SLOT,  /* see memory.c */
  TAG_NAMED, /* a value that its kind and id say everything about */
  TAG_BOXED, /* and on: plus the value's id */
};

/* Of lengths. A tight bound would make `t[#t + 1]` look like a reason for more room. */
enum { LOOSE_BOUND = 1 << 20 };

typedef struct {
  IrRef tag, integer, real; /* 0 where any will do */
} Entry;

IrRef entry_load_tag(IrFunction *ir, Memory memory, IrRef index);
void entry_store_tag(IrFunction *ir, Memory memory, IrRef index, IrRef tag);
Entry entry_load(IrFunction *ir, Memory memory, IrRef index);
void entry_store(IrFunction *ir, Memory memory, IrRef index, Entry entry);
Entry entry_select(IrFunction *ir, IrRef condition, Entry yes, Entry no);
IrRef entry_has_tag(IrFunction *ir, Entry entry, int64_t tag);

Entry entry_encode(Evaluator *ev, uint32_t sample, Value value); /* which is not a union */
Value entry_decode(Evaluator *ev, uint32_t sample, Entry entry);

/* A loop of the IR over entries. */
typedef struct {
  IrRef index;
  uint32_t header, exit;
} EntryLoop;

EntryLoop entry_loop_begin(IrFunction *ir, IrRef first);
void entry_loop_while(IrFunction *ir, EntryLoop loop, IrRef condition);
void entry_loop_end(IrFunction *ir, EntryLoop loop, int step);

#endif
