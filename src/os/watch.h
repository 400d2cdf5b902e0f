/* How a kernel that may run for long is stopped. Such a kernel polls a flag. While the host's
 * thread waits for it, that thread asks its owner at intervals whether to raise the flag. */
#ifndef GPUFUNC_OS_WATCH_H
#define GPUFUNC_OS_WATCH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { WATCH_INTERVAL_NANOSECONDS = 10000000 };

typedef struct {
  /* `turn` counts the calls during one wait, from 1. It must not use any device. */
  bool (*wants_stop)(void *owner, int64_t checks);
  /* Whether it has wanted a stop during the current call, which will then raise its own error. */
  bool (*has_stopped)(void);
  void *owner;
} Watcher;

typedef struct Watch Watch;
struct Watch {
  bool (*poll)(Watch *watch); /* what a kernel on the CPU calls, from any thread */
  int64_t address;            /* what kernels are given: of this on the CPU, else of the flag */
  _Atomic uint32_t *flag;     /* `own_flag`, unless the device needs special memory */
  _Atomic uint32_t own_flag;
  Watcher watcher;
  int64_t checks, next_check_time;
  uint64_t stops; /* how often the flag has been raised */
  bool is_busy;   /* a kernel that polls may still be running */
  size_t queued;  /* the bytes of commands behind it */
};

/* Asks the watcher if a turn is due, and returns whether the flag is up. For the host's thread. */
bool watch_check(Watch *watch);

/* Lowers the flag, once nothing is running. */
void watch_reset(Watch *watch);

#endif
