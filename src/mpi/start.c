/* Finds the mpicc that goes with the launcher, and compiles and loads the shim with it. */
#include "mpi/start.h"

#include "base/embed.h"
#include "device/cpu/compiler.h"
#include "device/disk_cache.h"
#include "os/machine.h"
#include "os/workers.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

EMBED_TEXT(transport_text, "src/mpi/transport.h");
EMBED_TEXT(shim_text, "src/mpi/shim.inc");

typedef struct {
  const char *suffix;  /* of its mpicc on Debian, where several may be installed */
  const char *library; /* which a host that uses it has loaded */
  const char *size_variable, *package;
} Implementation;

static const Implementation IMPLEMENTATIONS[] = {
    {".openmpi", "libmpi.so.40", "OMPI_COMM_WORLD_SIZE", "libopenmpi-dev"},
    {".mpich", "libmpich.so.12", "PMI_SIZE", "libmpich-dev"},
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static const Transport *started;
static CCompiler compiler;

/* Returns the implementation that launched this process or that its host has loaded, or NULL. */
static const Implementation *implementation_in_use(void) {
  for (size_t i = 0; i < COUNT_OF(IMPLEMENTATIONS); i++) {
    void *library = dlopen(IMPLEMENTATIONS[i].library, RTLD_LAZY | RTLD_NOLOAD);
    if (library) dlclose(library);
    if (library || environment_value(IMPLEMENTATIONS[i].size_variable)) return &IMPLEMENTATIONS[i];
  }
  return NULL;
}

static bool find_mpicc(char path[PATH_MAX], Error *error) {
  const Implementation *used = implementation_in_use();
  const char *chosen = environment_value("MPICC");
  if (chosen)
    return find_program(chosen, path) ||
           error_set(error, "MPICC is \"%s\", which is not a program", chosen);
  char plain[PATH_MAX], own[PATH_MAX];
  if (!find_program("mpicc", plain))
    return error_set(error, "MPI is not installed, or its mpicc is not on PATH: install %s",
                     used ? used->package : "libopenmpi-dev or libmpich-dev");
  path_format(own, "%s%s", plain, used ? used->suffix : "");
  return find_program(own, path) || path_format(path, "%s", plain);
}

/* The disk cache holds kernels, so the shim's library passes for one. */
static DeviceKernel *load(Device *device, const KernelSource *source, Bytes binary, Error *error) {
  (void)device, (void)source;
  return c_library_open(binary, error);
}

static DeviceKernel *compile(Device *device, const KernelSource *source, Bytes *binary,
                             Error *error) {
  return c_compiler_run(&compiler, source, binary, error) ? load(device, source, *binary, error)
                                                          : NULL;
}

static void *load_shim(Error *error) {
  compiler = (CCompiler){
      .words = {compiler.path, "-std=gnu11", "-D_GNU_SOURCE", "-fPIC", "-shared"}, .word_count = 5};
  if (!find_mpicc(compiler.path, error)) return NULL;
  file_identity(compiler.path, compiler.identity);
  char *text = NULL;
  int length = asprintf(&text, "%s%s", transport_text, shim_text);
  if (length < 0) return error_no_memory(error), NULL;
  bool from_disk;
  void *library = disk_cache_load(
      NULL, &(Toolchain){compiler.identity, compile, load},
      &(KernelSource){.text = text, .length = (size_t)length, .entry = ""}, &from_disk, error);
  free(text);
  return library;
}

/* The libraries read their variables as they are loaded. */
static void share_machine(const Transport *transport) {
  if (transport->machine_size == 1) return;
  machine_share_processors(transport->processor_sharers, transport->machine_size);
  workers_shrink();
  char count[16];
  snprintf(count, sizeof count, "%d", machine_processor_count());
  setenv("OPENBLAS_NUM_THREADS", count, 0);
  setenv("POCL_MAX_PTHREAD_COUNT", count, 0);
}

static const Transport *start(Error *error) {
  const Implementation *used = implementation_in_use();
  const char *launched = used ? environment_value(used->size_variable) : NULL;
  long size = launched ? strtol(launched, NULL, 10) : 0;
  void *library = load_shim(error);
  if (!library) return NULL;
  const Transport *transport = ((const Transport *(*)(void))dlsym(library, "gpufunc_start_mpi"))();
  if (!transport) return error_set(error, "the host has already ended MPI"), NULL;
  if (size > 1 && transport->size == 1) {
    error_set(error, "%ld ranks were launched, but %s is of another MPI: install %s, or set MPICC",
              size, compiler.path, used->package);
    return NULL;
  }
  share_machine(transport);
  return transport;
}

const Transport *transport_start(Error *error) {
  pthread_mutex_lock(&mutex);
  if (!started) started = start(error);
  const Transport *transport = started;
  pthread_mutex_unlock(&mutex);
  return transport;
}

#ifdef __GLIBC__
/* This speaks PMI, the launcher's own protocol, since starting MPI would wait for the others. */
static void abort_unstarted(int status, void *unused) {
  (void)unused;
  const char *launcher = environment_value("PMI_FD"), *rank = environment_value("PMI_RANK");
  if (status == 0 || started || !launcher || !rank) return;
  fprintf(stderr, "gpufunc: rank %ld ends the job: it has failed\n", strtol(rank, NULL, 10) + 1);
  fflush(NULL);
  nanosleep(&(struct timespec){.tv_nsec = 200000000}, NULL); /* for the output to be forwarded */
  dprintf((int)strtol(launcher, NULL, 10), "cmd=abort exitcode=%d\n", status);
}
#endif

void transport_expect_start(void) {
#ifdef __GLIBC__
  on_exit(abort_unstarted, NULL);
#endif
}

bool transport_uses_cuda_memory(const Transport *transport) {
  return transport->takes_cuda_memory && !environment_value("GPUFUNC_MPI_STAGING");
}

void transport_report(FILE *report) {
  char path[PATH_MAX];
  Error error;
  pthread_mutex_lock(&mutex);
  if (started)
    fprintf(report, "mpi: %s; rank %d of %d, with %d CPU threads; CUDA arrays travel %s\n",
            started->version, started->rank + 1, started->size, machine_processor_count(),
            transport_uses_cuda_memory(started) ? "directly" : "through pinned memory");
  else if (find_mpicc(path, &error))
    fprintf(report, "mpi: %s (not started)\n", path);
  else
    fprintf(report, "mpi: %s\n", error.message);
  pthread_mutex_unlock(&mutex);
}
