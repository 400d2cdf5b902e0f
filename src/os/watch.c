#include "os/watch.h"

#include "os/machine.h"

bool watch_take_turn(Watch *watch) {
  int64_t now = monotonic_nanoseconds();
  if (*watch->flag || now < watch->next_turn_time) return *watch->flag;
  if (watch->next_turn_time && watch->watcher.wants_stop(watch->watcher.owner, ++watch->turn)) {
    watch->stops++;
    *watch->flag = 1;
  }
  watch->next_turn_time = monotonic_nanoseconds() + WATCH_TURN_NANOSECONDS;
  return *watch->flag;
}

void watch_reset(Watch *watch) {
  if (*watch->flag) *watch->flag = 0;
  watch->is_busy = false;
  watch->queued = 0;
  watch->turn = watch->next_turn_time = 0;
}
