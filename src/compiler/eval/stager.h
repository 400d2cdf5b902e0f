/* A Stager extends the evaluator from elements to whole arrays, for gpu.compile. The evaluator
 * still resolves Lua's tables, calls and control flow. An array is then a V_VIEW, and the stager
 * turns each operation on one into an IR_STATEMENT. src/programs/ has the only implementation. */
#ifndef GPUFUNC_COMPILER_EVAL_STAGER_H
#define GPUFUNC_COMPILER_EVAL_STAGER_H

#include "compiler/eval/interface/interface.h"

struct Stager {
  /* Evaluates the function in place of run_element, and then receives its finished code. */
  Path (*run)(Evaluator *ev, Interface *interface);
  void (*finish)(Evaluator *ev, const Interface *interface, Compact *code);

  Value (*capture)(Evaluator *ev, const Concrete *array);
  Value (*get)(Evaluator *ev, Value object, Value key); /* of a view or a runtime function */
  void (*set)(Evaluator *ev, Value view, Value key, Value value);
  Value (*length)(Evaluator *ev, Value view);
  Value (*operate)(Evaluator *ev, Event event, Value a, Value b); /* one of them may be a view */
  /* Returns false to leave the call to the evaluator. */
  bool (*call)(Evaluator *ev, Value callee, Values args, Values *results);
  void (*close)(Evaluator *ev, Value view);
  /* Called at the end of each trip of a loop that starts at `pc`, even if no path gets there. */
  void (*end_trip)(Evaluator *ev, int pc, uint32_t earlier_refusals);
  /* Takes the place of refuse_if_reached. */
  void (*refuse_if_reached)(Evaluator *ev, const char *what);

  /* A table that is written with run-time keys has no memory. Its writes go to a log. */
  void (*log_attach)(Evaluator *ev, uint32_t table);
  void (*log_set)(Evaluator *ev, uint32_t table, IrRef key, Value value);
  IrRef (*log_length)(Evaluator *ev, uint32_t table);
};

#endif
