/* Loads libcuda, switches contexts, and turns the driver's results into errors. */
#include "device/cuda/driver.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum { OLDEST_VERSION = 12000 };

/* This is written once, when the driver starts. `forked` is set only in a new child process, which
 * has a single thread, so nothing needs a lock. */
static struct {
  CudaDriver driver;
  bool is_expected, forked;
  Error failure;
} process;

static void note_fork(void) {
  process.forked = true;
}

static bool refuse_fork(Error *error) {
  return error_set(error, "CUDA cannot be used in a process forked after CUDA had started; fork "
                          "before the first use, or use device \"cpu\" in the child");
}

static bool start_driver(CudaDriver *driver, Error *error) {
  Error reason;
  process.is_expected = access("/proc/driver/nvidia/version", F_OK) == 0;
  void *library = library_open("libcuda.so.1", &reason);
  if (!library) return error_set(error, "no NVIDIA driver (%s)", reason.message);
  process.is_expected = true;
  if (!library_bind(library, "the NVIDIA driver", CUDA_FUNCTIONS(LIBRARY_SYMBOL), &driver->call,
                    error) ||
      !cuda_check(driver->call.version(&driver->version), "read the driver's version", error)) {
    return false;
  }
  if (driver->version < OLDEST_VERSION) {
    return error_set(error,
                     "the NVIDIA driver is too old: it supports CUDA %d.%d, and 12.0 is "
                     "needed",
                     driver->version / 1000, driver->version % 1000 / 10);
  }
  CudaResult result = driver->call.init(0);
  if (result == CUDA_ERROR_NO_DEVICE && getenv("CUDA_VISIBLE_DEVICES")) process.is_expected = false;
  if (!cuda_check(result, "start the NVIDIA driver", error)) return false;
  pthread_atfork(NULL, NULL, note_fork);
  if (!cuda_check(driver->call.device_count(&driver->device_count), "count GPUs", error)) {
    return false;
  }
  return driver->device_count > 0 || error_set(error, "the NVIDIA driver finds no GPU");
}

static void start_once(void) {
  if (!start_driver(&process.driver, &process.failure)) process.driver.device_count = 0;
}

const CudaDriver *cuda_driver(Error *error) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, start_once);
  if (process.forked) {
    refuse_fork(error);
    return NULL;
  }
  if (process.driver.device_count > 0) return &process.driver;
  *error = process.failure;
  return NULL;
}

bool cuda_driver_is_expected(void) {
  return process.is_expected;
}

static const char *text_of(CudaResult (*ask)(CudaResult, const char **), CudaResult result) {
  const char *text = NULL;
  return ask(result, &text) == CUDA_SUCCESS && text ? text : "unknown error";
}

bool cuda_check(CudaResult result, const char *action, Error *error) {
  if (result == CUDA_SUCCESS) return true;
  const CudaFunctions *call = &process.driver.call;
  error_set(error, "cannot %s: %s (%s, %u)", action, text_of(call->error_string, result),
            text_of(call->error_name, result), result);
  error->out_of_memory = result == CUDA_ERROR_OUT_OF_MEMORY;
  return false;
}

/* The context is kept until the process ends, since making it again takes a third of a second. */
bool cuda_queue_open(CudaQueue *queue, int ordinal, Error *error) {
  *queue = (CudaQueue){.call = &process.driver.call, .ordinal = ordinal};
  int handle = 0;
  CudaResult result = queue->call->device_get(&handle, ordinal);
  if (result == CUDA_SUCCESS) result = queue->call->context_retain(&queue->context, handle);
  return cuda_check(result, "make a CUDA context", error);
}

static bool ends_context(CudaResult result) {
  /* The headers of CUDA 12.0 lack some of these. */
  enum { CONTAINED = 226, TENSOR_MEMORY_LEAK = 721, MPS_TERMINATED = 810, EXTERNAL_DEVICE = 911 };
  switch (result) {
  case CUDA_ERROR_ECC_UNCORRECTABLE:
  case CUDA_ERROR_ILLEGAL_ADDRESS:
  case CUDA_ERROR_LAUNCH_TIMEOUT:
  case CUDA_ERROR_ASSERT:
  case CONTAINED:
  case TENSOR_MEMORY_LEAK:
  case MPS_TERMINATED:
  case EXTERNAL_DEVICE: return true;
  default: return result >= CUDA_ERROR_HARDWARE_STACK_ERROR && result <= CUDA_ERROR_LAUNCH_FAILED;
  }
}

static bool report_fault(const CudaQueue *queue, Error *error) {
  return error_set(error,
                   "a kernel faulted on cuda:%d: %s (%s). CUDA cannot recover from that, so "
                   "the device and its arrays are lost until the process restarts",
                   queue->ordinal, text_of(queue->call->error_string, queue->fault),
                   text_of(queue->call->error_name, queue->fault));
}

bool cuda_enter(CudaQueue *queue, Error *error) {
  if (process.forked) return refuse_fork(error);
  if (queue->fault != CUDA_SUCCESS) return report_fault(queue, error);
  CudaContext current = NULL;
  queue->must_pop = false;
  queue->call->context_get(&current);
  if (current == queue->context) return true;
  if (!cuda_check(queue->call->context_push(queue->context), "use the CUDA context", error)) {
    return false;
  }
  /* If the thread had no context, that of device 0 can stay current, since the CUDA runtime would
   * choose it too. */
  queue->must_pop = current != NULL || queue->ordinal != 0;
  return true;
}

bool cuda_leave(CudaQueue *queue, CudaResult result, const char *action, Error *error) {
  CudaContext popped = NULL;
  if (queue->must_pop) queue->call->context_pop(&popped);
  if (!ends_context(result)) return cuda_check(result, action, error);
  queue->fault = result;
  return report_fault(queue, error);
}
