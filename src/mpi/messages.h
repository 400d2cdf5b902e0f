/* Moves the elements of contiguous arrays between ranks. The transport gets a device's own memory
 * if it can use it, and otherwise a copy on the host. */
#ifndef GPUFUNC_MPI_MESSAGES_H
#define GPUFUNC_MPI_MESSAGES_H

#include "array/array.h"
#include "mpi/transport.h"

/* What goes to one rank, and what comes from it. The ranges count elements. */
typedef struct {
  int64_t peer, sent_first, sent_count, received_first, received_count;
} Route;

/* One transfer runs at a time. It holds on to its arrays until it has finished. */
typedef struct {
  const Transport *transport;
  Array sent, received; /* either may be blank */
  char *from, *to;      /* their elements, as the transport sees them */
  bool is_staged;
  void *allocation; /* the staging memory, if the device lends none */
  Channel channel;
} Transfer;

/* Both arrays are on one device, and either may be NULL. */
bool transfer_start(Transfer *transfer, Channel channel, const Array *sent, const Array *received,
                    const Route *routes, size_t count, Error *error);
bool transfer_finish(Transfer *transfer, Error *error); /* does nothing if none is running */

/* On the root the array is only read. */
bool transfer_broadcast(Transfer *transfer, const Array *array, int root, Error *error);

/* The dtype has components of 32 or 64 bits. */
bool transfer_reduce(Transfer *transfer, const Array *from, const Array *to, WireOp op,
                     Error *error);

#endif
