/* Times the checks of a Watch, and sets and clears its stop flag. */
#include "os/watch.h"

#include "os/machine.h"

bool watch_check(Watch *watch) {
  int64_t now = monotonic_nanoseconds();
  if (*watch->flag || now < watch->next_check_time) return *watch->flag;
  if (watch->next_check_time && watch->watcher.wants_stop(watch->watcher.owner, ++watch->checks)) {
    watch->stops++;
    *watch->flag = 1;
  }
  watch->next_check_time = monotonic_nanoseconds() + WATCH_INTERVAL_NANOSECONDS;
  return *watch->flag;
}

void watch_reset(Watch *watch) {
  if (*watch->flag) *watch->flag = 0;
  watch->is_busy = false;
  watch->queued = 0;
  watch->checks = watch->next_check_time = 0;
}
