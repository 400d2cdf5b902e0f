/* A Call is an array operation, with its program and its operands. The runtime copies or retains
 * whatever it keeps of a call. */
#ifndef GPUFUNC_RUNTIME_CALL_H
#define GPUFUNC_RUNTIME_CALL_H

#include "array/array.h"
#include "compiler/ir/program.h"
#include "runtime/array_op.h"

/* Describes the bounds check of a program whose only failure is an index out of range.
 *
 * The error message gives the index, which only the kernel knows. So the runtime points the
 * program's last array at EVIDENCE_WORDS of the status buffer. There the program keeps the minimum
 * of (element << 32 | half of the index), first for the high half and then for the low. Its flat
 * index counts from 1, since a schedule may run padding elements, and gives those the index 0. */
typedef struct {
  char caller[88]; /* as in "chunk:line: method" */
  int64_t bound;
  bool is_unsigned;
} IndexCheck;

enum { EVIDENCE_WORDS = 2 };

typedef struct {
  const ArrayOp *op;
  const void *settings; /* specific to the operation; a node copies them */
  size_t settings_size;
  Program *program;
  Array *const *inputs; /* one for each input of the program; they broadcast together */
  const Scalar *params;
  Array *const *arrays;    /* one for each array that the program captures */
  const Shape *shape;      /* if not NULL, the index space, to which the inputs must broadcast */
  Device *device;          /* if not NULL, where a call with no arrays runs */
  const IndexCheck *check; /* usually NULL */
  bool is_library;         /* its loops make one pass over its arrays, so they need not poll */
  int tracked_params;      /* for the binding: 0, or where it has the parameters with derivatives */
  const Target *target;    /* if only the source is wanted, and not for the call's own device */
} Call;

#endif
