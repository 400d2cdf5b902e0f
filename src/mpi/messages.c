#include "mpi/messages.h"

#include "device/sharing.h"
#include "mpi/start.h"
#include "ops/map/write.h"
#include "ops/transfer/transfer.h"
#include "runtime/graph/storage.h"

#include <stdlib.h>

enum { STAGE_ALIGNMENT = 64 };

static size_t bytes_of(const Array *array, int64_t count) {
  return (size_t)count * dtypes[array->dtype].size;
}

static size_t size_of(const Array *array) {
  return array ? bytes_of(array, shape_size(&array->shape)) : 0;
}

static char *address_of(const Array *array) {
  return array ? (char *)array_buffer(array)->block.memory + bytes_of(array, array->offset) : NULL;
}

/* Copies what is sent to the host, and makes room there for what is received. A download waits for
 * the device, and so for the last upload from this memory. */
static bool stage(Transfer *transfer, Device *device, const Array *sent, const Array *received,
                  bool in_place, Error *error) {
  size_t offset = in_place ? 0 : size_of(sent) + (-size_of(sent) % STAGE_ALIGNMENT);
  size_t size = offset + size_of(received) + 1;
  if (device->functions->lend_pinned)
    transfer->from = device->functions->lend_pinned(device, size, error);
  else if (!(transfer->from = transfer->allocation = malloc(size)))
    error_no_memory(error);
  if (!transfer->from) return false;
  transfer->to = transfer->from + offset;
  return size_of(sent) ? array_download(sent, transfer->from, error)
                       : device->functions->synchronize(device, error);
}

static bool prepare(Transfer *transfer, Device *device, const Array *sent, const Array *received,
                    bool reduces, Error *error) {
  bool is_on_host = device->sharing && device->sharing->is_host_memory;
  transfer->is_staged = !is_on_host && (reduces || !device->sharing ||
                                        !transport_uses_cuda_memory(transfer->transport));
  if (received && !array_prepare_write(received, error)) return false;
  if (transfer->is_staged) {
    if (!stage(transfer, device, sent, received, reduces, error)) return false;
  } else {
    if ((sent && !array_settle(sent, error)) || !device->functions->synchronize(device, error))
      return false;
    transfer->from = address_of(sent);
    transfer->to = address_of(received);
  }
  if (sent) array_share(&transfer->sent, sent);
  if (received) array_share(&transfer->received, received);
  return true;
}

static bool deliver(Transfer *transfer, bool ok, Error *error) {
  if (ok && transfer->is_staged && transfer->received.storage) {
    ok = array_upload(&transfer->received, transfer->to, error);
    error->out_of_memory = false; /* the message has come, so it must not be awaited again */
  }
  array_release(&transfer->sent);
  array_release(&transfer->received);
  free(transfer->allocation);
  transfer->allocation = NULL;
  return ok;
}

bool transfer_start(Transfer *transfer, Channel channel, const Array *sent, const Array *received,
                    const Route *routes, size_t count, Error *error) {
  const Transport *transport = transfer->transport;
  if (!sent && !received) return true;
  if (!prepare(transfer, (sent ? sent : received)->device, sent, received, false, error))
    return deliver(transfer, false, error);
  transfer->channel = channel;
  for (const Route *route = routes; received && route < routes + count; route++)
    transport->receive(channel, (int)route->peer,
                       transfer->to + bytes_of(received, route->received_first),
                       bytes_of(received, route->received_count));
  for (const Route *route = routes; sent && route < routes + count; route++)
    transport->send(channel, (int)route->peer, transfer->from + bytes_of(sent, route->sent_first),
                    bytes_of(sent, route->sent_count));
  return true;
}

bool transfer_finish(Transfer *transfer, Error *error) {
  if (!transfer->sent.storage && !transfer->received.storage) return true;
  if (transfer->transport->is_running()) transfer->transport->wait(transfer->channel);
  return deliver(transfer, true, error);
}

bool transfer_broadcast(Transfer *transfer, const Array *array, int root, Error *error) {
  bool is_root = transfer->transport->rank == root;
  bool ok = prepare(transfer, array->device, is_root ? array : NULL, is_root ? NULL : array, false,
                    error);
  if (ok)
    transfer->transport->broadcast(is_root ? transfer->from : transfer->to, size_of(array), root);
  return deliver(transfer, ok, error);
}

bool transfer_reduce(Transfer *transfer, const Array *from, const Array *to, WireOp op,
                     Error *error) {
  static const WireType TYPES[DTYPE_COUNT] = {
      [DTYPE_I32] = WIRE_I32, [DTYPE_I64] = WIRE_I64, [DTYPE_U32] = WIRE_U32,
      [DTYPE_U64] = WIRE_U64, [DTYPE_F32] = WIRE_F32, [DTYPE_F64] = WIRE_F64};
  DType component = dtype_component(from->dtype);
  bool ok = prepare(transfer, from->device, from, to, true, error);
  if (ok)
    transfer->transport->reduce(transfer->from, transfer->to,
                                size_of(from) / dtypes[component].size, TYPES[component], op);
  return deliver(transfer, ok, error);
}
