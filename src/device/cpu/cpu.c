/* The CPU as a device. Work is done by the time a call returns, so there is no queue. */
#include "device/backend.h"
#include "device/cpu/compiler.h"
#include "device/cpu/numerics/fftw.h"
#include "device/cpu/numerics/lapack.h"
#include "device/disk_cache.h"
#include "device/sharing.h"
#include "os/machine.h"
#include "os/workers.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ALIGNMENT = 64, HUGE_PAGE = 2 << 20 };

struct DeviceKernel {
  void *library;
  NativeKernel *entry;
};

typedef struct {
  Device device;
  bool has_looked, has_compiler;
  CCompiler compiler;
  pthread_t caller; /* the thread that started the running launch */
  FourierPlans plans;
} CpuDevice;

static void cpu_close(Device *device) {
  fftw_destroy_plans(&((CpuDevice *)device)->plans);
  free(device);
}

/* Huge pages make the page faults of the first access several times cheaper. */
static void ask_for_huge_pages(char *memory, size_t size) {
  size_t skipped = -(uintptr_t)memory % HUGE_PAGE;
  if (size < skipped + HUGE_PAGE) return;
  madvise(memory + skipped, (size - skipped) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
}

static DeviceMemory *cpu_allocate(Device *device, size_t size, Error *error) {
  (void)device;
  void *memory = NULL;
  if (posix_memalign(&memory, ALIGNMENT, size) != 0) {
    error_no_memory(error);
    return NULL;
  }
  ask_for_huge_pages(memory, size);
  return memory;
}

static void cpu_free(Device *device, DeviceMemory *memory, size_t size) {
  (void)device, (void)size;
  free(memory);
}

static bool cpu_upload(Device *device, DeviceMemory *to, size_t offset, const void *from,
                       size_t size, Error *error) {
  (void)device, (void)error;
  if (size > 0) workers_copy((char *)to + offset, from, size);
  return true;
}

static bool cpu_download(Device *device, void *to, DeviceMemory *from, size_t offset, size_t size,
                         Error *error) {
  (void)device, (void)error;
  if (size > 0) workers_copy(to, (char *)from + offset, size);
  return true;
}

static bool cpu_copy(Device *device, DeviceMemory *to, size_t to_offset, DeviceMemory *from,
                     size_t from_offset, size_t size, Error *error) {
  return size == 0 || cpu_upload(device, to, to_offset, (char *)from + from_offset, size, error);
}

static void cpu_unload(Device *device, DeviceKernel *kernel) {
  (void)device;
  if (kernel->library) dlclose(kernel->library);
  free(kernel);
}

static DeviceKernel *load_binary(Device *device, const KernelSource *source, Bytes binary,
                                 Error *error) {
  DeviceKernel *kernel = malloc(sizeof *kernel);
  if (!kernel) {
    error_no_memory(error);
    return NULL;
  }
  kernel->library = c_library_open(binary, error);
  if (kernel->library) {
    kernel->entry = (NativeKernel *)dlsym(kernel->library, source->entry);
    if (kernel->entry) return kernel;
    error_set(error, "the kernel has no function called \"%s\"", source->entry);
  }
  cpu_unload(device, kernel);
  return NULL;
}

static DeviceKernel *compile(Device *device, const KernelSource *source, Bytes *binary,
                             Error *error) {
  if (!c_compiler_run(&((CpuDevice *)device)->compiler, source, binary, error)) return NULL;
  return load_binary(device, source, *binary, error);
}

static bool cpu_can_compile(Device *device) {
  CpuDevice *cpu = (CpuDevice *)device;
  Error ignored;
  if (!cpu->has_looked) cpu->has_compiler = c_compiler_find(&cpu->compiler, &ignored);
  cpu->has_looked = true;
  return cpu->has_compiler;
}

static DeviceKernel *cpu_load(Device *device, const KernelSource *source, bool *from_disk,
                              Error *error) {
  CpuDevice *cpu = (CpuDevice *)device;
  if (source->native) {
    DeviceKernel *kernel = malloc(sizeof *kernel);
    if (!kernel) return error_no_memory(error), NULL;
    *kernel = (DeviceKernel){.entry = source->native};
    return kernel;
  }
  if (!cpu_can_compile(device) && !c_compiler_find(&cpu->compiler, error)) return NULL;
  Toolchain toolchain = {cpu->compiler.identity, compile, load_binary};
  return disk_cache_load(device, &toolchain, source, from_disk, error);
}

typedef struct {
  NativeKernel *entry;
  const Launch *launch;
} Job;

static void run_range(const void *context, int64_t first, int64_t end) {
  const Job *job = context;
  job->entry((void *const *)job->launch->buffers, job->launch->parameters, first, end);
}

/* The calling thread runs the kernel too, so it asks the watcher from inside the kernel. The
 * workers only read the flag. */
static bool cpu_poll(Watch *watch) {
  const CpuDevice *cpu = (const CpuDevice *)((char *)watch - offsetof(Device, watch));
  return pthread_equal(pthread_self(), cpu->caller) ? watch_check(watch) : *watch->flag;
}

static bool cpu_launch(Device *device, DeviceKernel *kernel, const Launch *launch, Error *error) {
  (void)error;
  Job job = {kernel->entry, launch};
  Watch *watch = launch->polls ? &device->watch : NULL;
  if (watch) ((CpuDevice *)device)->caller = pthread_self();
  workers_run_watched(run_range, &job, (int64_t)launch->grid[0], launch->block[0], watch);
  if (watch) watch_reset(watch);
  return true;
}

static bool cpu_synchronize(Device *device, Error *error) {
  (void)device, (void)error;
  return true;
}

static const DeviceFunctions FUNCTIONS = {
    .close = cpu_close,
    .allocate = cpu_allocate,
    .free = cpu_free,
    .upload = cpu_upload,
    .download = cpu_download,
    .copy = cpu_copy,
    .load = cpu_load,
    .can_compile = cpu_can_compile,
    .unload = cpu_unload,
    .launch = cpu_launch,
    .synchronize = cpu_synchronize,
};

static bool cpu_transform(Device *device, Pool *pool, const Fourier *fourier, Error *error) {
  (void)pool;
  return fftw_transform(&((CpuDevice *)device)->plans, fourier, error);
}

static const DeviceNumerics NUMERICS = {.can_multiply = openblas_can_multiply,
                                        .multiply = openblas_multiply,
                                        .factor = lapack_factor,
                                        .transform = cpu_transform};

static int cpu_count(Error *error) {
  (void)error;
  return 1;
}

static bool cpu_describe(int index, DeviceDescription *about, Error *error) {
  (void)index, (void)error;
  int threads = machine_processor_count();
  snprintf(about->description, sizeof about->description, "%s, %d thread%s",
           machine_processor().name, threads, threads == 1 ? "" : "s");
  about->memory = machine_memory();
  return true;
}

static Device *cpu_open(int index, Error *error) {
  (void)index;
  CpuDevice *cpu = calloc(1, sizeof *cpu);
  if (!cpu) {
    error_no_memory(error);
    return NULL;
  }
  cpu->device.functions = &FUNCTIONS;
  cpu->device.numerics = &NUMERICS;
  cpu->device.watch.poll = cpu_poll;
  cpu->device.watch.address = (intptr_t)&cpu->device.watch;
  cpu->device.processors = machine_processor_count();
  cpu->device.target = (Target){.dialect = DIALECT_C,
                                .has_fences = true,
                                .can_stop = true,
                                .has_f64 = true,
                                .has_atomics64 = true,
                                .max_block_threads = 1,
                                .max_argument_bytes = INT32_MAX,
                                .max_grid = {UINT32_MAX, 1, 1}};
  return &cpu->device;
}

static void cpu_report(FILE *report) {
  CCompiler compiler;
  Error reason;
  if (c_compiler_find(&compiler, &reason)) {
    fprintf(report, "  C compiler: %s, %s libmvec\n", compiler.path,
            compiler.libmvec_option[0] ? "with" : "without");
  } else {
    fprintf(report, "  %s\n", reason.message);
  }
  openblas_report(report);
  fftw_report(report);
}

static void cpu_free_shared(int number, DeviceMemory *memory) {
  (void)number;
  free(memory);
}

static const DeviceSharing SHARING = {
    .dlpack_types = {DL_CPU, DL_PINNED},
    .is_host_memory = true,
    .free = cpu_free_shared,
};

const Backend cpu_backend = {
    .name = HOST_DEVICE_NAME,
    .may_be_default = true,
    .count = cpu_count,
    .describe = cpu_describe,
    .open = cpu_open,
    .sharing = &SHARING,
    .report = cpu_report,
};
