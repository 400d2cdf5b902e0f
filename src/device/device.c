/* Waits for a device in a way that the host can interrupt. */
#include "device/device.h"

#include "os/machine.h"

#include <sched.h>
#include <time.h>

/* Drivers queue about a thousand commands, and copy up to 64 KiB into the queue without waiting. */
enum { COMMAND_BYTES = 256, MOST_QUEUED_BYTES = 64 << 10 };

/* A wait spins for SPINNING_TIME nanoseconds. After that, a sleep of NAP adds negligible delay. */
enum { SPINNING_TIME = 10000000, NAP = 50000 };

bool device_await_idle(Device *device, Error *error) {
  Watch *watch = &device->watch;
  device->waits++;
  if (!watch->is_busy) return true;
  for (int64_t start = monotonic_nanoseconds();;) {
    bool is_idle = false;
    if (!device->functions->query_idle(device, &is_idle, error)) return false;
    if (is_idle) break;
    if (watch_check(watch) && !device->target.can_stop)
      return error_set(error,
                       "a function was interrupted, but %s cannot stop it, and is still busy",
                       device->about.name);
    if (monotonic_nanoseconds() - start < SPINNING_TIME)
      sched_yield();
    else
      nanosleep(&(struct timespec){.tv_nsec = NAP}, NULL);
  }
  watch_reset(watch);
  return true;
}

bool device_throttle_queue(Device *device, size_t size, Error *error) {
  Watch *watch = &device->watch;
  if (!watch->is_busy) return true;
  watch->queued += COMMAND_BYTES + size;
  return (watch->queued <= MOST_QUEUED_BYTES && !*watch->flag) || device_await_idle(device, error);
}
