/* Stops long-running kernels. Such a kernel polls a stop flag. While the calling thread waits for
 * the kernel, it asks a Watcher at intervals whether to set the flag. */
#ifndef GPUFUNC_OS_WATCH_H
#define GPUFUNC_OS_WATCH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { WATCH_INTERVAL_NANOSECONDS = 10000000 };

typedef struct {
  /* `checks` counts the calls during one wait, from 1. The function must not use any device. */
  bool (*wants_stop)(void *owner, int64_t checks);
  /* Whether the watcher asked for a stop during the current call, which will then raise the
   * watcher's own error. */
  bool (*has_stopped)(void);
  void *owner;
} Watcher;

typedef struct Watch Watch;
struct Watch {
  bool (*poll)(Watch *watch); /* CPU kernels call this, from any thread */
  int64_t address;            /* for kernels: of this Watch on the CPU, else of the flag */
  _Atomic uint32_t *flag;     /* `own_flag`, unless the device needs special memory */
  _Atomic uint32_t own_flag;
  Watcher watcher;
  int64_t checks, next_check_time;
  uint64_t stops; /* how many times the flag has been set */
  bool is_busy;   /* a kernel that polls may still be running */
  size_t queued;  /* bytes of commands queued behind that kernel */
};

/* Asks the watcher if a check is due, and returns whether the flag is set. Only the waiting thread
 * may call this. */
bool watch_check(Watch *watch);

/* Clears the flag. No kernel may be running. */
void watch_reset(Watch *watch);

#endif
