/* Lets the mocks serve an ordinary interpreter. The host of host.c has its own definitions of
 * these, which take precedence. */
#include "injection.h"

FaultPlan fault_plan;
Holdings holdings;

bool fault_strikes(FaultKind kind) {
  (void)kind;
  return false;
}
