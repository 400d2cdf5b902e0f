/* The evaluation of a function's code: its frame, its instructions, its loops and its calls. */
#ifndef GPUFUNC_COMPILER_EVAL_CONTROL_FRAME_H
#define GPUFUNC_COMPILER_EVAL_CONTROL_FRAME_H

#include "compiler/eval/evaluator.h"
#include "compiler/eval/paths/path.h"

typedef struct {
  int pc;
  Join join;
} Pending;

typedef VEC(Pending) PendingList;

struct Frame {
  Frame *caller;
  Proto *proto;
  uint32_t closure;
  int pc;
  uint32_t base; /* where its registers start on the stack; its varargs lie just below */
  int vararg_count;
  uint64_t site; /* a hash of the chain of calls */
  uint64_t first_step;
  PendingList pending; /* paths that wait at a label */
  Join returns;
  int wanted;
  bool is_tail;        /* it was entered by a tail call */
  uint32_t *variables; /* for each register, the latest upvalue variable that refers to it */
  Subroutine *subroutine;
};

/* Returns `frame` or its nearest caller that is not gpufunc's own Lua code, or else NULL. */
const Frame *users_frame(const Frame *frame);

/* ---- call.c ---- */

/* `wanted` is a number of results, or MANY. */
Values call(Evaluator *ev, Value callee, Values args, int wanted, bool is_tail);
Value call_one(Evaluator *ev, Value callee, Values args);
Values call_inline(Evaluator *ev, uint32_t closure, Values args, int wanted, Subroutine *subroutine,
                   bool is_tail);
Values values_adjust(Evaluator *ev, Values values, int wanted);
Value closure_new(Evaluator *ev, Proto *proto);
Frame *frame_open(Evaluator *ev, uint32_t closure, int vararg_count); /* and makes it current */
uint32_t upvalue_cell(Evaluator *ev, uint32_t closure, int upvalue);
void mark_to_be_closed(Evaluator *ev, int index);
void close_variables(Evaluator *ev, int first_register);

Value register_get(Evaluator *ev, int index);
void register_set(Evaluator *ev, int index, Value value);
void forget_dead_registers(Evaluator *ev, int pc);
void frame_return(Evaluator *ev, Values results);

/* ---- interpret.c ---- */

/* Returns the lowest label from `first` to before `end` at which a path waits, or else `end`. */
int lowest_pending(const Evaluator *ev, int first, int end);
void go_to(Evaluator *ev, int pc);          /* suspends the current path at label `pc` */
void resume_pending(Evaluator *ev, int pc); /* resumes the paths that wait at `pc`, as one */
void run_from(Evaluator *ev, int pc);       /* runs until the path reaches a label */
void run_region(Evaluator *ev, int first, int end); /* runs until no path waits in the range */

/* ---- counter.c ---- */

/* What is known of a numeric for's counter. The IrRefs are 0 unless it is certainly an integer. */
typedef struct {
  IrRange range;
  IrRef lowest, highest, further_trips;
} Counter;

Counter counter_prepare(Evaluator *ev, int base, IrRef *starts);
IrRef counter_advance(Evaluator *ev, int base); /* returns whether there is another trip */

/* ---- loop.c ---- */

void run_loop(Evaluator *ev, int pc, bool is_for);
void loop_note_test(Evaluator *ev, const Instruction *test, bool is_constant);
/* After a refusal, advises unrolling the innermost rolled loop that has a stronger policy left to
 * try. */
void loop_advise_unrolling(Evaluator *ev);
bool loop_is_rolling(const Evaluator *ev);
const Counter *loop_counter(const Evaluator *ev, IrRef phi); /* or NULL */
/* Returns the highest uniform bound, up to `limit`, among the enclosing rolled loops. */
int64_t loop_longest_count(Evaluator *ev, int64_t limit);

/* ---- recursion.c ---- */

Values call_closure(Evaluator *ev, uint32_t closure, Values args, int wanted, bool is_tail);

#endif
