/* Makes long-running code interruptible: it polls its device's Watch, and fails if told to stop.
 *
 * A poll is slow, so loops subtract their cost from a counter, the fuel, and poll only when it runs
 * out. Even that would slow an innermost loop, so it runs in chunks of iterations, and pays once
 * for each chunk. */
#ifndef GPUFUNC_CODEGEN_POLLS_H
#define GPUFUNC_CODEGEN_POLLS_H

#include "codegen/text.h"
#include "codegen/trips.h"

/* The cost of the work between two polls; see cost.h. */
enum { FULL_FUEL = 1 << 17 };

/* A polling program has these parameters after the original's: the address of its device's Watch,
 * and FULL_FUEL. */
enum { POLL_ADDRESS, POLL_FUEL, POLL_PARAMS };

/* This bit is set in the id of a polling program. The other bits are the original's id, so a copy
 * that is rebuilt still finds its cached kernels. */
#define POLLING_ID (UINT64_C(1) << 63)

static inline bool program_polls(const Program *program) {
  return program->id & POLLING_ID;
}

/* Whether the program can fail for a reason other than an interruption. */
static inline bool program_can_fail_unstopped(const Program *program) {
  return program->failures.count > program_polls(program);
}

/* Returns a copy of the program that polls. Its last failure is the interruption. */
Program *program_with_polls(const Program *program, Error *error);

typedef enum {
  POLL_NEVER,     /* the loop is short, so the enclosing code pays for it */
  POLL_EACH_TRIP, /* the loop has inner loops, and pays at every iteration */
  POLL_UNROLLED,  /* a chunk is a fixed number of unrolled iterations */
  POLL_CLAMPED,   /* the limit is lowered to the chunk's end, so it stays a counted loop */
} PollForm;

typedef struct {
  PollForm form;
  uint32_t cost;  /* of one iteration, including its short inner loops */
  uint32_t trips; /* iterations in a chunk */
} PollPlan;

typedef struct {
  const Program *program;
  Trips trips;
  PollPlan *by_header; /* entry 0 has the cost of the code outside all loops */
} Polls;

/* Plans the polls and declares the fuel. Returns NULL if the program does not poll. */
const Polls *polls_open(Text *out, const Program *program);

/* Prints code that subtracts `cost`, a C expression, from the fuel. When the fuel runs out it
 * polls, and runs the statement `stop` if the kernel is interrupted. */
void print_poll(Text *out, const Program *program, const char *cost, const char *stop);

/* Like print_poll, but returns the interruption's failure, from a function of print_program's. */
void print_poll_or_fail(Text *out, const Program *program, const char *cost);

/* Prints the label `done`, where such a function ends whether it was stopped or not. */
void polls_close(Text *out, const Program *program);

#endif
