/* Code that may run for long asks now and then whether it must stop, and then fails. Asking is
 * slow, so loops count their work down from some fuel, and ask when it runs out. Counting is kept
 * out of the tightest loops too: they run in stretches, and count between those. */
#ifndef GPUFUNC_CODEGEN_POLLS_H
#define GPUFUNC_CODEGEN_POLLS_H

#include "codegen/text.h"
#include "codegen/trips.h"

/* In additions: the work between two polls. */
enum { FULL_FUEL = 1 << 17 };

/* The parameters that a polling program has after the original's: the address of its device's
 * Watch, and FULL_FUEL. */
enum { POLL_ADDRESS, POLL_FUEL, POLL_PARAMS };

/* Set in the id of a polling program. The rest is the original's, so a copy that is made again
 * finds its kernels. */
#define POLLING_ID (UINT64_C(1) << 63)

static inline bool program_polls(const Program *program) {
  return program->id & POLLING_ID;
}

/* Whether it can fail without being stopped. */
static inline bool program_can_fail_unstopped(const Program *program) {
  return program->failures.count > program_polls(program);
}

/* A copy that polls. Its last failure is that it was stopped. */
Program *program_with_polls(const Program *program, Error *error);

typedef enum {
  POLL_NEVER,     /* the loop is short, and the code around it counts its work */
  POLL_EACH_TRIP, /* it holds other loops */
  POLL_UNROLLED,  /* after a fixed number of trips */
  POLL_CLAMPED,   /* its limit is lowered for each stretch, so it stays a counted loop */
} PollForm;

typedef struct {
  PollForm form;
  uint32_t cost;  /* of a trip, with the short loops in it */
  uint32_t trips; /* in a stretch */
} PollPlan;

typedef struct {
  const Program *program;
  Trips trips;
  PollPlan *by_header; /* at 0, the cost outside all loops */
} Polls;

/* Plans the polls and declares the fuel. Returns NULL if the program does not poll. */
const Polls *polls_open(Text *out, const Program *program);

/* Spends `cost`, a C expression, and runs the statement `stop` if the kernel must. */
void print_poll(Text *out, const Program *program, const char *cost, const char *stop);

/* The same, in a function that print_program prints. */
void print_poll_or_fail(Text *out, const Program *program, const char *cost);

#endif
