/* An array operation with its program and its operands. The runtime copies or retains what it
 * keeps. */
#ifndef GPUFUNC_RUNTIME_CALL_H
#define GPUFUNC_RUNTIME_CALL_H

#include "array/array.h"
#include "compiler/ir/program.h"
#include "runtime/array_op.h"

/* What the message about an index out of range says, for a program whose only failure is that.
 *
 * The index is known only to the kernel. So the program's last array is replaced by EVIDENCE_WORDS
 * of the status buffer, where it keeps the least of (element << 32 | half of the index), for the
 * high half and then the low. Its flat index counts from 1, since a schedule may run elements that
 * do not exist, and gives those 0. */
typedef struct {
  char caller[88]; /* as in "chunk:line: take" */
  int64_t bound;
  bool is_unsigned;
} IndexCheck;

enum { EVIDENCE_WORDS = 2 };

typedef struct {
  const ArrayOp *op;
  const void *settings; /* the operation's own, which a node copies */
  size_t settings_size;
  Program *program;
  Array *const *inputs; /* one for each of the program's; they broadcast together */
  const Scalar *params;
  Array *const *arrays;    /* one for each of the program's */
  const Shape *shape;      /* if not NULL, the index space, to which the inputs must broadcast */
  Device *device;          /* if not NULL, where a call with no arrays runs */
  const IndexCheck *check; /* usually NULL */
  bool is_library;         /* its loops make one pass over its arrays, and are never stopped */
} Call;

#endif
