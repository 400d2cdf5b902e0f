/* Runs an image's entry function for each element of a call, and waits for it. */
#ifndef GPUFUNC_OPS_GENERAL_GENERAL_H
#define GPUFUNC_OPS_GENERAL_GENERAL_H

#include "ops/general/image.h"
#include "runtime/graph/storage.h"

enum { FIRST_ARRAY_BUFFER = 2 }; /* the number by which the machine knows the first array */

typedef struct {
  const Image *image;
  const Array *const *arrays; /* computed, and ready for whatever writes they get */
  uint32_t array_count;
  int64_t elements;
  int64_t max_memory; /* that an element may keep alive, in bytes */
  /* An element that fills its heap runs again with a larger one, unless it may have written
   * something that it would write again. The caller must then undo the writes, and call again. */
  bool has_effects;
  int64_t space; /* the cells that sufficed, or that the next call should try; at first 0 */
  enum { GENERAL_DONE, GENERAL_HALTED, GENERAL_NEEDS_UNDO, GENERAL_PAST_LIMIT } end;
  int64_t first_past_limit;
} GeneralRun;

bool general_run(Context *context, GeneralRun *run, Error *error);

#endif
