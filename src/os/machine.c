/* Reads the machine's properties from sysconf, /proc and the control group's files. */
#include "os/machine.h"

#include "base/hash.h"
#include "os/files.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* Reads up to two numbers; "max", -1 and a missing file all give 0. */
static uint64_t read_limit(const char *path, uint64_t *second) {
  char text[64], *rest = NULL;
  read_file_start(path, text, sizeof text);
  long long first = strtoll(text, &rest, 10);
  if (second) *second = strtoull(rest, NULL, 10);
  return first > 0 ? (uint64_t)first : 0;
}

static uint64_t processor_quota(void) {
  uint64_t period = 0, quota = read_limit("/sys/fs/cgroup/cpu.max", &period);
  if (quota == 0) {
    quota = read_limit("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", NULL);
    period = read_limit("/sys/fs/cgroup/cpu/cpu.cfs_period_us", NULL);
  }
  return period > 0 ? (quota + period - 1) / period : 0;
}

static atomic_int processor_sharers = 1, quota_sharers = 1;

void machine_share_processors(int on_processors, int on_machine) {
  processor_sharers = on_processors;
  quota_sharers = on_machine;
}

int machine_processor_count(void) {
  cpu_set_t allowed;
  long count = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                                   : sysconf(_SC_NPROCESSORS_ONLN);
  long quota = (long)processor_quota();
  count /= processor_sharers;
  if (quota > 0 && quota / quota_sharers < count) count = quota / quota_sharers;
  return count < 1 ? 1 : (int)count;
}

uint64_t machine_memory(void) {
  uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
  uint64_t limit = read_limit("/sys/fs/cgroup/memory.max", NULL);
  if (limit == 0) limit = read_limit("/sys/fs/cgroup/memory/memory.limit_in_bytes", NULL);
  return limit > 0 && limit < memory ? limit : memory;
}

static bool starts_with(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

Processor machine_processor(void) {
  static const char *const FIELDS[] = {"vendor_id", "cpu family", "model",
                                       "flags",     "Features",   "CPU implementer",
                                       "CPU part",  "isa",        "cpu\t"};
  Processor processor = {.name = "processor"};
  char text[8192], *rest = text;
  read_file_start("/proc/cpuinfo", text, sizeof text);
  /* A blank line ends the entry of the first processor. */
  for (const char *line; (line = strsep(&rest, "\n")) && *line;) {
    const char *value = strstr(line, ": ");
    if (value && starts_with(line, "model name")) {
      snprintf(processor.name, sizeof processor.name, "%s", value + 2);
    }
    for (size_t i = 0; i < COUNT_OF(FIELDS); i++) {
      if (!starts_with(line, FIELDS[i])) continue;
      processor.fingerprint = hash_bytes(processor.fingerprint, line, strlen(line));
    }
  }
  return processor;
}

int64_t monotonic_nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}
