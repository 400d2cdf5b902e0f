/* Positions in the user's code, refusals, run-time errors and limits. */
#ifndef GPUFUNC_COMPILER_EVAL_REPORT_H
#define GPUFUNC_COMPILER_EVAL_REPORT_H

#include "compiler/eval/values/value.h"

/* These end the attempt. After a plain refusal another is made, if it might get round it. */
_Noreturn void refuse(Evaluator *ev, const char *format, ...) PRINTF_LIKE(2, 3);
_Noreturn void refuse_for_good(Evaluator *ev, const char *format, ...) PRINTF_LIKE(2, 3);
_Noreturn void start_again(Evaluator *ev);

/* For what no attempt can translate. If data decides whether it is reached, as it does a warning's
 * `print`, this only fails the elements that get there. */
void refuse_if_reached(Evaluator *ev, const char *format, ...) PRINTF_LIKE(2, 3);

/* Run-time errors. They kill the path where they happen; `fail` gives nil. */
Value fail(Evaluator *ev, const char *format, ...) PRINTF_LIKE(2, 3);
void fail_at_level(Evaluator *ev, int level, const char *message);
void fail_unless(Evaluator *ev, IrRef condition, const char *format, ...) PRINTF_LIKE(3, 4);

const char *position(Evaluator *ev, int level); /* "chunk:line: " in the user's code, or "" */
const char *chain_of_calls(Evaluator *ev);
const char *variable_info(Evaluator *ev, int operand); /* " (local 'x')" or "" */
uint64_t current_site(const Evaluator *ev);

void spend(Evaluator *ev, uint64_t steps); /* refuses past the limits on a translation */
void count_trip(Evaluator *ev);    /* of a loop, or a recursive call: fails past max_trips */
void nesting_enter(Evaluator *ev); /* a call, a loop or a step along a chain of metatables */
void nesting_leave(Evaluator *ev);

#endif
