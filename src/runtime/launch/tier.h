/* Chooses between the interpreter and the compiler. A fusion is interpreted until the work that it
 * has done, with all those that differ from it only in their literals, would have paid for a
 * compile. Work is counted, and never timed, so a program makes the same choices in every run. */
#ifndef GPUFUNC_RUNTIME_LAUNCH_TIER_H
#define GPUFUNC_RUNTIME_LAUNCH_TIER_H

#include "runtime/launch/fusion.h"

typedef struct {
  bool interprets;
  int64_t budget; /* the work after which loops should give up, for the compiler */
  uint64_t hash;
} Tier;

/* Counts the launch's work, as far as that is known beforehand. */
Tier tier_choose(Fusion *fusion, bool overwrites);
void tier_count(const Fusion *fusion, const Tier *tier, int64_t work);

/* Replaces each step whose program has literals by one that takes them as parameters, which all
 * programs of that form share. */
void fusion_share_literals(Fusion *fusion);

#endif
