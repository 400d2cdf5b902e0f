/* Stands in for injection.c, so that the mocks can serve an ordinary interpreter. */
#include "injection.h"

FaultPlan fault_plan;
Holdings holdings;

bool fault_strikes(FaultKind kind) {
  (void)kind;
  return false;
}
