/* Records where a runtime's time goes. While a profile runs, each device's function table is
 * replaced by one that times the calls. */
#ifndef GPUFUNC_RUNTIME_PROFILE_H
#define GPUFUNC_RUNTIME_PROFILE_H

#include "runtime/context.h"

typedef enum { COST_KERNEL, COST_COMPILE, COST_COPY, COST_WAIT, COST_FALLBACK } CostKind;

typedef struct {
  CostKind kind;
  const char *where, *note; /* the note may be NULL */
  int64_t calls, bytes;
  double seconds;
} ProfileRow;

typedef struct {
  uint32_t row;
  double start, seconds;
} ProfileSpan;

enum { MAX_PROFILE_SPANS = 1 << 18, MAX_TIMED = 256, LOCATION_SIZE = 96 };

/* Writes the "chunk:line" of the user's call, and the name of the function that it calls. */
typedef void Locator(char where[LOCATION_SIZE], char function[LOCATION_SIZE]);

struct Profile {
  Runtime *runtime;
  Locator *locate;
  Arena arena;
  VEC(ProfileRow) rows;
  VEC(ProfileSpan) spans; /* the first MAX_PROFILE_SPANS calls */
  bool is_short_of_memory;
  int64_t origin;
  const char *next_where;
  int64_t next_bytes;
  struct {
    Device *device;
    DeviceMark *before, *after;
    ProfileRow row;
    double start;
  } timed[MAX_TIMED]; /* kernels that may still be running */
  int timed_count;
};

/* A runtime has one profile at a time. The caller frees the profile's arena. */
void profile_start(Profile *profile, Runtime *runtime, Locator *locate);
void profile_stop(Profile *profile);
void profile_watch_device(Profile *profile, Device *device); /* for one that is opened meanwhile */

double profile_seconds(const Profile *profile); /* since it started */

/* Adds one call, which started at `start` and has just ended. With no `where`, it is the user's
 * current line. */
void profile_add(Profile *profile, ProfileRow row, double start);

/* Adds a fallback, whose note is `lead` and then the reason. If that starts with a position, it
 * replaces `where`. */
void profile_add_fallback(Profile *profile, const char *where, const char *lead,
                          const char *reason);

/* The user's current line, as a string that lives as long as the runtime. */
const char *profile_here(Profile *profile);

/* Says where the next kernel comes from, and how many bytes it moves. */
static inline void profile_label(Runtime *runtime, const char *where, int64_t bytes) {
  if (!runtime->profile) return;
  runtime->profile->next_where = where;
  runtime->profile->next_bytes = bytes;
}

#endif
