/* Chooses NVRTC's version and options, and runs it. */
#include "device/cuda/nvrtc.h"

#include "device/cuda/signature.h"
#include "device/cuda/toolkit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
  OLDEST_ARCHITECTURE_OF_NEWEST = 75,
  FIRST_WITH_MINIMAL = 12040,
  FIRST_WITH_OWN_CACHE = 12090,
  FIRST_WITH_FAST_COMPILE = 12090,
  HUGE_SOURCE = 768 << 10,   /* bytes; optimising a longer source takes many minutes */
  LONG_STRAIGHT_CODE = 2500, /* statements; --Ofast-compile=max takes seconds on this many */
  MAX_ARCHITECTURES = 128,
  MAX_OPTIONS = 8 + MAX_HEADER_FOLDERS,
};

/* This stands for the compiler's options in the disk cache's key. Change it when they change. */
#define OPTIONS_REVISION "2"

/* pip's package without a suffix has the newest version. */
static bool explain_absence(Nvrtc *nvrtc, int newest, int driver_version, Error *error) {
  const char *pip = newest == NEWEST_MAJOR ? "pip install nvidia-cuda-nvrtc"
                                           : "pip install nvidia-cuda-nvrtc-cu12";
  if (newest == NEWEST_MAJOR ||
      !toolkit_find_library("nvrtc", NEWEST_MAJOR, NEWEST_MAJOR, nvrtc->path)) {
    return error_set(error,
                     "NVRTC was not found (libnvrtc.so.%d): install it (%s) or the CUDA toolkit, "
                     "or set CUDA_HOME to where it is",
                     newest, pip);
  }
  if (driver_version / 1000 < NEWEST_MAJOR) {
    return error_set(error,
                     "the NVIDIA driver (CUDA %d.%d) is too old for %s: update it, or "
                     "install NVRTC %d (%s)",
                     driver_version / 1000, driver_version % 1000 / 10, nvrtc->path, newest, pip);
  }
  return error_set(error, "%s does not support sm_%d: install NVRTC %d (%s)", nvrtc->path,
                   nvrtc->architecture, newest, pip);
}

int newest_major_for(int architecture, int driver_version) {
  return driver_version / 1000 >= NEWEST_MAJOR && architecture >= OLDEST_ARCHITECTURE_OF_NEWEST
             ? NEWEST_MAJOR
             : OLDEST_MAJOR;
}

bool nvrtc_find(Nvrtc *nvrtc, int architecture, int driver_version, Error *error) {
  nvrtc->architecture = architecture;
  nvrtc->version = 0;
  int newest = newest_major_for(architecture, driver_version);
  if (!toolkit_find_library("nvrtc", newest, OLDEST_MAJOR, nvrtc->path)) {
    return explain_absence(nvrtc, newest, driver_version, error);
  }
  char file[FILE_IDENTITY_SIZE];
  file_identity(nvrtc->path, file);
  snprintf(nvrtc->identity, sizeof nvrtc->identity, "%s sm_%d options " OPTIONS_REVISION, file,
           architecture);
  return true;
}

static int folder_length(const Nvrtc *nvrtc) {
  const char *slash = strrchr(nvrtc->path, '/');
  return slash ? (int)(slash - nvrtc->path) : 0;
}

static bool open_nvrtc(Nvrtc *nvrtc, Error *error) {
  if (nvrtc->version > 0) return true;
  Error reason;
  void *library = library_open(nvrtc->path, &reason);
  if (!library) return error_set(error, "cannot open NVRTC: %s", reason.message);
  if (!library_bind(library, nvrtc->path, NVRTC_FUNCTIONS(LIBRARY_SYMBOL), &nvrtc->call, error)) {
    return false;
  }
  int major = OLDEST_MAJOR, minor = 0;
  nvrtc->call.version(&major, &minor);
  nvrtc->version = major * 1000 + minor * 10;
  /* NVRTC opens its builtins library by bare name, which fails in a folder that the loader does not
   * search. So load it first, by path. */
  char builtins[PATH_MAX];
  if (path_format(builtins, "%.*s/libnvrtc-builtins.so.%d.%d", folder_length(nvrtc), nvrtc->path,
                  major, minor)) {
    library_open(builtins, &reason);
  }
  return true;
}

/* Returns the newest supported architecture that is no newer than the GPU's, or 0. */
static int nearest_architecture(const Nvrtc *nvrtc) {
  int count = 0, supported[MAX_ARCHITECTURES], nearest = 0;
  if (nvrtc->call.architecture_count(&count) != NVRTC_SUCCESS || count > MAX_ARCHITECTURES ||
      nvrtc->call.architectures(supported) != NVRTC_SUCCESS) {
    return nvrtc->architecture;
  }
  for (int i = 0; i < count; i++) {
    if (supported[i] <= nvrtc->architecture && supported[i] > nearest) nearest = supported[i];
  }
  return nearest;
}

static bool check(const Nvrtc *nvrtc, unsigned result, Error *error) {
  if (result == NVRTC_SUCCESS) return true;
  if (result == NVRTC_ERROR_OUT_OF_MEMORY) return error_no_memory(error);
  return error_set(error, "NVRTC failed: %s", nvrtc->call.error_string(result));
}

/* `output` is optional, and the caller frees it even on failure. */
static bool fetch(const Nvrtc *nvrtc, NvrtcProgram program,
                  unsigned (*get_size)(NvrtcProgram, size_t *),
                  unsigned (*get)(NvrtcProgram, char *), Bytes *output, Error *error) {
  if (!output) return true;
  if (!check(nvrtc, get_size(program, &output->size), error)) return false;
  output->data = calloc(output->size + 1, 1);
  if (!output->data) return error_no_memory(error);
  return check(nvrtc, get(program, output->data), error);
}

/* --Ofast-compile=max saves time on code with many branches. But the time that it takes grows with
 * the square of the number of statements between two jumps. */
static bool has_long_straight_code(const KernelSource *source) {
  double squares = 0, statements = 0;
  for (size_t i = 0; i + strlen("goto") <= source->length; i++) {
    if (memcmp(source->text + i, "goto", strlen("goto")) == 0) statements = 0;
    if (memcmp(source->text + i, " = ", strlen(" = ")) == 0) squares += 2 * statements++ + 1;
  }
  return squares > (double)LONG_STRAIGHT_CODE * LONG_STRAIGHT_CODE;
}

static bool compile_program(const Nvrtc *nvrtc, NvrtcProgram program, const KernelSource *source,
                            const char *architecture_option, Error *error) {
  const char *options[MAX_OPTIONS] = {architecture_option, "--std=c++17"};
  int count = 2;
  char folder[PATH_MAX], include_options[MAX_HEADER_FOLDERS][PATH_MAX];
  options[count++] = source->is_raw ? "--fmad=true" : "--fmad=false";
  /* NVRTC's own cache would start the driver, and keep a second copy of every kernel. */
  if (nvrtc->version >= FIRST_WITH_OWN_CACHE) options[count++] = "--no-cache";
  if (!source->is_raw && source->length > HUGE_SOURCE && nvrtc->version >= FIRST_WITH_FAST_COMPILE)
    options[count++] =
        has_long_straight_code(source) ? "--Ofast-compile=min" : "--Ofast-compile=max";
  if (source->is_raw) { /* A raw kernel may use all of CUDA and its headers. */
    path_format(folder, "%.*s", folder_length(nvrtc), nvrtc->path);
    for (int i = 0, found = toolkit_find_headers(folder, include_options); i < found; i++)
      options[count++] = include_options[i];
  } else {
    options[count++] = "--disable-warnings";
    if (nvrtc->version >= FIRST_WITH_MINIMAL) options[count++] = "--minimal";
  }
  unsigned result = nvrtc->call.compile(program, count, options);
  if (check(nvrtc, result, error)) return true;
  if (error->out_of_memory) return false;
  Bytes log = {0};
  if (fetch(nvrtc, program, nvrtc->call.log_size, nvrtc->call.log, &log, error) && log.size > 1 &&
      !(source->is_raw && signature_explain(source, log.data, error))) {
    error_set(error, "NVRTC could not compile the kernel:\n%s", log.data);
  }
  free(log.data);
  return false;
}

static bool ask_names(const Nvrtc *nvrtc, NvrtcProgram program, const SignatureQuery *query,
                      Error *error) {
  for (int i = 0; i < SIGNATURE_NAMES; i++)
    if (!check(nvrtc, nvrtc->call.ask_name(program, query->expressions[i]), error)) return false;
  return true;
}

static bool append_names(const Nvrtc *nvrtc, NvrtcProgram program, const SignatureQuery *query,
                         Bytes *binary, Error *error) {
  const char *names[SIGNATURE_NAMES];
  for (int i = 0; i < SIGNATURE_NAMES; i++)
    if (!check(nvrtc, nvrtc->call.mangled_name(program, query->expressions[i], &names[i]), error))
      return false;
  return signature_append(binary, names, error);
}

static bool compile(const Nvrtc *nvrtc, const KernelSource *source, int architecture, Bytes *ptx,
                    Bytes *cubin, Error *error) {
  const NvrtcFunctions *call = &nvrtc->call;
  char option[48];
  snprintf(option, sizeof option, "--gpu-architecture=%s_%d", cubin ? "sm" : "compute",
           architecture);
  SignatureQuery query = {.text = source->is_raw ? NULL : strndup(source->text, source->length)};
  if (!source->is_raw && !query.text) return error_no_memory(error);
  NvrtcProgram program = NULL;
  bool ok = (!source->is_raw || signature_query(&query, source, error)) &&
            check(nvrtc, call->create(&program, query.text, "kernel.cu", 0, NULL, NULL), error) &&
            (!source->is_raw || ask_names(nvrtc, program, &query, error)) &&
            compile_program(nvrtc, program, source, option, error) &&
            fetch(nvrtc, program, call->ptx_size, call->ptx, ptx, error) &&
            fetch(nvrtc, program, call->cubin_size, call->cubin, cubin, error) &&
            (!source->is_raw || append_names(nvrtc, program, &query, cubin ? cubin : ptx, error));
  if (program) call->destroy(&program);
  signature_query_free(&query);
  return ok;
}

static bool refuse_architecture(const Nvrtc *nvrtc, Error *error) {
  return error_set(error, "NVRTC %d.%d does not support sm_%d", nvrtc->version / 1000,
                   nvrtc->version % 1000 / 10, nvrtc->architecture);
}

bool nvrtc_compile_to_load(Nvrtc *nvrtc, const KernelSource *source, Bytes *binary, Error *error) {
  if (!open_nvrtc(nvrtc, error)) return false;
  int nearest = nearest_architecture(nvrtc);
  if (nearest == 0) return refuse_architecture(nvrtc, error);
  if (nearest == nvrtc->architecture) return compile(nvrtc, source, nearest, NULL, binary, error);
  return compile(nvrtc, source, nearest, binary, NULL, error);
}

bool nvrtc_compile_to_inspect(Nvrtc *nvrtc, const KernelSource *source, Bytes *ptx, Bytes *cubin,
                              Error *error) {
  if (!open_nvrtc(nvrtc, error)) return false;
  if (nearest_architecture(nvrtc) != nvrtc->architecture) return refuse_architecture(nvrtc, error);
  if (!compile(nvrtc, source, nvrtc->architecture, ptx, cubin, error)) return false;
  ptx->size = strlen(ptx->data);
  return true;
}
