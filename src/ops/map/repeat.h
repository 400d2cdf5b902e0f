/* A fast path for a map of computed arrays that is launched again with only its memory and
 * parameters changed. Each program's last launch is remembered, so that the next can skip fusion
 * and planning. */
#ifndef GPUFUNC_OPS_MAP_REPEAT_H
#define GPUFUNC_OPS_MAP_REPEAT_H

#include "runtime/launch/launch.h"

typedef struct Repeat Repeat;

/* Call this after a launch into the root's own outputs. It does nothing if other nodes were
 * fused. */
void repeat_remember(const Fusion *fusion, const Dispatch *dispatch);

Repeat *repeat_find(const Node *node); /* NULL if the node needs a plan */
bool repeat_launch(Repeat *repeat, Node *node, Error *error);

#endif
