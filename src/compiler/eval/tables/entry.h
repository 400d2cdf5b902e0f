/* An entry is a Lua value in the element's local memory: a tag, an integer and a float. Each such
 * memory has a sample cell, whose value has every alternative that was stored, so a load knows
 * which tags to decode. */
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
  TAG_NAMED, /* a value that its kind and id identify, such as a string */
  TAG_BOXED, /* this tag plus the value's layout id */
};

/* The assumed bound on a length. With a tight bound, `t[#t + 1]` would seem to need more
 * capacity. */
enum { LOOSE_BOUND = 1 << 20 };

typedef struct {
  /* 0 where undefined */
  IrRef tag, integer, real;
} Entry;

IrRef entry_load_tag(IrFunction *ir, Memory memory, IrRef index);
void entry_store_tag(IrFunction *ir, Memory memory, IrRef index, IrRef tag);
Entry entry_load(IrFunction *ir, Memory memory, IrRef index);
void entry_store(IrFunction *ir, Memory memory, IrRef index, Entry entry);
Entry entry_select(IrFunction *ir, IrRef condition, Entry yes, Entry no);
IrRef entry_has_tag(IrFunction *ir, Entry entry, int64_t tag);

Entry entry_encode(Evaluator *ev, uint32_t sample, Value value); /* not a union */
Value entry_decode(Evaluator *ev, uint32_t sample, Entry entry);

/* A counted loop in the IR, over the entries of a table. */
typedef struct {
  IrRef index;
  uint32_t header, exit;
} EntryLoop;

EntryLoop entry_loop_begin(IrFunction *ir, IrRef first);
void entry_loop_while(IrFunction *ir, EntryLoop loop, IrRef condition);
void entry_loop_end(IrFunction *ir, EntryLoop loop, int step);

#endif
