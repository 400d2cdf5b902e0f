/* What gpufunc needs from a library that moves data between processes. MPI provides it, in
 * shim.inc, which is compiled together with this text, so it includes only standard headers.
 * Ranks count from 0. A failure ends the job, so no function returns one. */
#ifndef GPUFUNC_MPI_TRANSPORT_H
#define GPUFUNC_MPI_TRANSPORT_H

#include <stdbool.h>
#include <stddef.h>

/* Messages between two ranks keep their order within a channel. */
typedef enum { CHANNEL_VOTES, CHANNEL_COLLECTIVE, CHANNEL_EXCHANGE, CHANNEL_COUNT } Channel;

typedef enum { WIRE_I32, WIRE_I64, WIRE_U32, WIRE_U64, WIRE_F32, WIRE_F64 } WireType;
typedef enum { WIRE_SUM, WIRE_MIN, WIRE_MAX } WireOp; /* the last two propagate NaN */

typedef struct {
  int rank, size;
  int machine_rank, machine_size; /* among the ranks of this machine */
  int processor_sharers;          /* how many ranks may run on this rank's processors */
  bool takes_cuda_memory;         /* in `send`, `receive` and `broadcast` */
  char version[128];

  bool (*is_running)(void); /* a host may have ended it */

  /* These two start a transfer of any size, and `wait` finishes all those of a channel. */
  void (*send)(Channel channel, int peer, const void *data, size_t size);
  void (*receive)(Channel channel, int peer, void *data, size_t size);
  void (*wait)(Channel channel);

  void (*broadcast)(void *data, size_t size, int root);
  /* Gives every rank the same bits. `from` may equal `to`. */
  void (*reduce)(const void *from, void *to, size_t count, WireType type, WireOp op);

  void (*end_job)(const char *cause); /* never returns */
} Transport;

#endif
