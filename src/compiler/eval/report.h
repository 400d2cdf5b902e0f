/* Refusals, run-time errors, the checks of limits, and the source positions in their messages. */
#ifndef GPUFUNC_COMPILER_EVAL_REPORT_H
#define GPUFUNC_COMPILER_EVAL_REPORT_H

#include "compiler/eval/values/value.h"

/* These end the attempt. `refuse` allows another if a different strategy might succeed,
 * `refuse_for_good` allows none, and `start_again` retries with the advice given so far. */
_Noreturn void refuse(Evaluator *ev, const char *format, ...) PRINTF_LIKE(2, 3);
_Noreturn void refuse_for_good(Evaluator *ev, const char *format, ...) PRINTF_LIKE(2, 3);
_Noreturn void start_again(Evaluator *ev);

/* As `refuse`, for what general code could not run either. */
_Noreturn void reject(Evaluator *ev, const char *format, ...) PRINTF_LIKE(2, 3);

/* Refuses a construct that can never be translated. Behind a data-dependent branch, as a warning's
 * `print` is, it emits a run-time error instead, so only the elements that reach it fail. If it is
 * pure, general code could run it. */
void refuse_if_reached(Evaluator *ev, bool is_pure, const char *format, ...) PRINTF_LIKE(3, 4);

/* These emit run-time errors. The failing path is dead afterwards, and `fail` returns nil. */
Value fail(Evaluator *ev, const char *format, ...) PRINTF_LIKE(2, 3);
void fail_at_level(Evaluator *ev, int level, const char *message);
void fail_unless(Evaluator *ev, IrRef condition, const char *format, ...) PRINTF_LIKE(3, 4);

/* The same, where only the specialised code falls short: see Program.shortfalls. note_shortfall
 * makes the last failure such a one. */
void fall_short_unless(Evaluator *ev, IrRef condition, const char *format, ...) PRINTF_LIKE(3, 4);
void note_shortfall(Evaluator *ev);

const char *position(Evaluator *ev, int level); /* "chunk:line: " in the user's code, or "" */
const char *chain_of_calls(Evaluator *ev);
const char *variable_info(Evaluator *ev, int operand); /* " (local 'x')" or "" */
uint64_t current_site(const Evaluator *ev);

/* Counts `steps` of work, and refuses if the translation is past one of its limits. */
void spend(Evaluator *ev, uint64_t steps);
void count_trip(Evaluator *ev);    /* emits the check of max_trips, for a loop or a recursion */
void nesting_enter(Evaluator *ev); /* a call, a loop or a step along a chain of metatables */
void nesting_leave(Evaluator *ev);

#endif
