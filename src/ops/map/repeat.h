/* A map of stored arrays is often launched again with only its memory and parameters changed. The
 * last launch of a program is remembered, so that the next need not be fused or planned. */
#ifndef GPUFUNC_OPS_MAP_REPEAT_H
#define GPUFUNC_OPS_MAP_REPEAT_H

#include "runtime/launch/launch.h"

typedef struct Repeat Repeat;

/* After a launch into the root's own outputs. It keeps nothing unless the root ran alone. */
void repeat_remember(const Fusion *fusion, const Dispatch *dispatch);

Repeat *repeat_find(const Node *node); /* NULL if the node needs a plan */
bool repeat_launch(Repeat *repeat, Node *node, Error *error);

#endif
