/* What the devices' numerical libraries have in common. */
#include "device/numerics.h"

#include <string.h>

_Static_assert(DTYPE_F64 == DTYPE_F32 + 1 && DTYPE_C64 == DTYPE_F32 + 2 &&
                   DTYPE_C128 == DTYPE_F32 + 3,
               "blas_index relies on this order");

Factoring factoring_of_one(const Factoring *factoring, int64_t index) {
  Factoring one = *factoring;
  int64_t m = one.m, n = one.n, step = index * dtypes[one.dtype].size;
  one.batch = 1;
  one.a += step * m * n;
  one.info += index;
  if (one.factors) one.factors += step * m * m;
  if (one.pivots) one.pivots += index * m;
  if (one.values) one.values += index * n * dtypes[dtype_component(one.dtype)].size;
  if (one.u) one.u += step * m * n;
  if (one.v) one.v += step * n * n;
  return one;
}

bool fourier_plans_find(FourierPlans *plans, const FourierShape *shape, FourierPlan **plan) {
  FourierPlan *items = *plan = plans->items;
  size_t place = 0;
  while (place + 1 < MAX_FOURIER_PLANS && memcmp(&items[place].shape, shape, sizeof *shape) != 0)
    place++;
  FourierPlan found = items[place];
  memmove(items + 1, items, place * sizeof *items);
  items[0] = found;
  return memcmp(&found.shape, shape, sizeof *shape) == 0;
}

void *blas_one(DType dtype) {
  static float narrow[2] = {1};
  static double wide[2] = {1};
  return dtype_component(dtype) == DTYPE_F64 ? (void *)wide : (void *)narrow;
}

void *blas_zero(void) {
  static double zero[2];
  return zero;
}
