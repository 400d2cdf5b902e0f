/* The driver copies pageable memory through a staging buffer on one thread, at a fraction of the
 * bus's speed. Here the workers fill or drain one pinned buffer (a stage) while the bus transfers
 * another. */
#include "device/cuda/transfer.h"

#include "os/workers.h"

#include <string.h>

enum { SMALL_BYTES = 64 << 10, STAGE_BYTES = 8 << 20, WORTH_STAGING_BYTES = 2 * STAGE_BYTES };

static bool have_pinned(const CudaQueue *queue, void **memory, size_t size) {
  if (!*memory && queue->call->allocate_pinned(memory, size, 0) != CUDA_SUCCESS) *memory = NULL;
  return *memory != NULL;
}

CudaResult staging_lend(Staging *staging, const CudaQueue *queue, size_t size) {
  if (staging->lent && size <= staging->lent_size) return CUDA_SUCCESS;
  CudaResult result = queue->call->stream_wait(queue->stream);
  if (result) return result;
  if (staging->lent) queue->call->free_pinned(staging->lent);
  staging->lent_size = size + size / 8 + SMALL_BYTES;
  result = queue->call->allocate_pinned(&staging->lent, staging->lent_size, 0);
  if (result) staging->lent = NULL;
  return result;
}

static bool is_lent(const Staging *staging, const char *memory) {
  return staging->lent && (uintptr_t)memory - (uintptr_t)staging->lent < staging->lent_size;
}

static bool have_stages(Staging *staging, const CudaQueue *queue) {
  for (int i = 0; i < STAGE_COUNT; i++) {
    CudaEvent *event = &staging->stage_is_free[i];
    if (!*event && queue->call->event_create(event, CU_EVENT_DISABLE_TIMING)) return false;
  }
  return have_pinned(queue, &staging->stages, (size_t)STAGE_COUNT * STAGE_BYTES);
}

/* The part of a transfer that goes through one stage. */
typedef struct {
  size_t offset, size;
  char *stage;
  CudaEvent event;
} Piece;

static Piece piece_of(const Staging *staging, size_t total, size_t index) {
  size_t offset = index * STAGE_BYTES, stage = index % STAGE_COUNT;
  return (Piece){offset, total - offset < STAGE_BYTES ? total - offset : STAGE_BYTES,
                 (char *)staging->stages + stage * STAGE_BYTES, staging->stage_is_free[stage]};
}

CudaResult staging_upload(Staging *staging, const CudaQueue *queue, CudaAddress to,
                          const char *from, size_t size) {
  const CudaFunctions *call = queue->call;
  /* The driver has finished reading pageable memory when its upload returns. */
  if (size < WORTH_STAGING_BYTES || is_lent(staging, from) || !have_stages(staging, queue)) {
    return call->upload(to, from, size, queue->stream);
  }
  CudaResult result = CUDA_SUCCESS;
  for (size_t i = 0; !result && i * STAGE_BYTES < size; i++) {
    Piece piece = piece_of(staging, size, i);
    result = call->event_wait(piece.event);
    if (result) break;
    workers_copy(piece.stage, from + piece.offset, piece.size);
    result = call->upload(to + piece.offset, piece.stage, piece.size, queue->stream);
    if (!result) result = call->event_record(piece.event, queue->stream);
  }
  return result;
}

static CudaResult download_in_stages(const Staging *staging, const CudaQueue *queue, char *to,
                                     CudaAddress from, size_t size) {
  const CudaFunctions *call = queue->call;
  size_t count = (size + STAGE_BYTES - 1) / STAGE_BYTES;
  for (size_t drained = 0, requested = 0; drained < count; drained++) {
    CudaResult result = CUDA_SUCCESS;
    for (; !result && requested < count && requested < drained + STAGE_COUNT; requested++) {
      Piece piece = piece_of(staging, size, requested);
      result = call->download(piece.stage, from + piece.offset, piece.size, queue->stream);
      if (!result) result = call->event_record(piece.event, queue->stream);
    }
    Piece piece = piece_of(staging, size, drained);
    if (!result) result = call->event_wait(piece.event);
    if (result) return result;
    workers_copy(to + piece.offset, piece.stage, piece.size);
  }
  return CUDA_SUCCESS;
}

CudaResult staging_download(Staging *staging, const CudaQueue *queue, char *to, CudaAddress from,
                            size_t size) {
  bool is_direct = is_lent(staging, to);
  if (size >= WORTH_STAGING_BYTES && !is_direct && have_stages(staging, queue)) {
    return download_in_stages(staging, queue, to, from, size);
  }
  bool is_small =
      size <= SMALL_BYTES && !is_direct && have_pinned(queue, &staging->small, SMALL_BYTES);
  CudaResult result =
      queue->call->download(is_small ? staging->small : to, from, size, queue->stream);
  if (!result) result = queue->call->stream_wait(queue->stream);
  if (!result && is_small) memcpy(to, staging->small, size);
  return result;
}

void staging_release(Staging *staging, const CudaQueue *queue) {
  for (int i = 0; i < STAGE_COUNT; i++) {
    if (staging->stage_is_free[i]) queue->call->event_destroy(staging->stage_is_free[i]);
  }
  if (staging->stages) queue->call->free_pinned(staging->stages);
  if (staging->lent) queue->call->free_pinned(staging->lent);
  if (staging->small) queue->call->free_pinned(staging->small);
}
