/* Sorts rows in the library itself, for a CPU that has no compiler. */
#ifndef GPUFUNC_OPS_SORT_PLAIN_H
#define GPUFUNC_OPS_SORT_PLAIN_H

#include "ops/sort/rows.h"

/* Each row of `values` and of `places` gets `count` of the row's sort: those at the row's `ranks`,
 * or with no ranks the first. Either result may be NULL. */
bool sort_plainly(const WholeJob *job, int64_t count, const DeviceMemory *ranks,
                  DeviceMemory *values, DeviceMemory *places, Error *error);

#endif
