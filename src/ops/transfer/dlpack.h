/* Exports arrays as DLPack tensors, and imports such tensors. */
#ifndef GPUFUNC_OPS_TRANSFER_DLPACK_H
#define GPUFUNC_OPS_TRANSFER_DLPACK_H

#include "ops/transfer/sharing.h"

/* The other library's stream, if it gave one. */
typedef struct {
  bool is_given;
  void *handle;
} OtherStream;

/* If no stream is given, this waits until the elements have been computed. */
DlpackTensor *dlpack_export(const Array *array, OtherStream stream, Error *error);

/* Takes ownership of the tensor. After success, the caller must import it or discard it. */
bool dlpack_claim(DlpackTensor *tensor, Error *error);
bool dlpack_import(Array *blank, Runtime *runtime, DlpackTensor *tensor, OtherStream stream,
                   Error *error);
void dlpack_discard(void *tensor);

#endif
