/* The limits that docs/language.md and docs/limits.md state. */
#ifndef GPUFUNC_COMPILER_EVAL_LIMITS_H
#define GPUFUNC_COMPILER_EVAL_LIMITS_H

enum {
  MAX_NESTING = 200,              /* of calls and loops */
  MAX_EVALUATION_STEPS = 8000000, /* instructions and table entries looked at, in one attempt */
  MAX_IR_VALUES = 3000000,        /* including code that backtracking abandoned */
  /* For all attempts together, if the function can run as general code. They take under a second.
   */
  QUICK_STEPS = 2000000,
  QUICK_VALUES = 400000,
  QUICK_RESULT = 20000, /* values of a finished program, unless its bytecode is as long */
  MAX_TABLE_ENTRIES = 1 << 20,
  MAX_ALTERNATIVES = 512,
  MAX_VALUE_LIST = 4096, /* arguments or results */
  MAX_STRING = 1 << 20,
  MAX_RECORD_DEPTH = 16,
  MAX_RUN_TIME_DEPTH = 256,
  TABLE_GROWTH = 256,         /* the least capacity of a table with run-time keys */
  ROOMY_TABLE_GROWTH = 1024,  /* its capacity if the element fits ROOMY_LOCAL_BYTES */
  MAX_TABLE_IN_MEMORY = 4096, /* its capacity at most, if constants show the need */
  HEAP_ENTRIES = 2048,        /* of all boxed tables together */
  MOST_UNPACKED_BY_DATA = 32,
  MAX_GROWING_TRIPS = 64, /* of a data-dependent loop that accumulates closures */
  ROOMY_LOCAL_BYTES = 64 << 10,
  MAX_LOCAL_BYTES = 128 << 10,
  MAX_ARENA_BYTES = 1 << 30,
};

#endif
