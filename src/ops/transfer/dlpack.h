/* Arrays as DLPack tensors, and back. */
#ifndef GPUFUNC_OPS_TRANSFER_DLPACK_H
#define GPUFUNC_OPS_TRANSFER_DLPACK_H

#include "ops/transfer/sharing.h"

/* The stream of the other side, if it named one. */
typedef struct {
  bool is_given;
  void *handle;
} OtherStream;

/* Without a stream, it waits until the elements are there. */
DlpackTensor *dlpack_export(const Array *array, OtherStream stream, Error *error);

/* If this succeeds, the tensor is ours: to import, or else to discard. */
bool dlpack_claim(DlpackTensor *tensor, Error *error);
bool dlpack_import(Array *blank, Runtime *runtime, DlpackTensor *tensor, OtherStream stream,
                   Error *error);
void dlpack_discard(void *tensor);

#endif
