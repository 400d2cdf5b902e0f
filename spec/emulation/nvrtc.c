/* NVRTC. compile.lua does the work, in a new folder under $EMULATOR_BUILD/kernels, which is kept
 * for the disk cache and for debugging. The "cubin" is the path of the library that it builds
 * there. */
#include "device/cuda/api.h"
#include "emulator.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DECLARE(result, field, symbol, parameters) result symbol parameters;
NVRTC_FUNCTIONS(DECLARE)

enum { COMPILATION_FAILED = 6, MAX_NAMES = 4, LOG_BYTES = 4096 };

struct _nvrtcProgram { /* NOLINT(bugprone-reserved-identifier) */
  char *folder, *library_path;
  FILE *source;
  const char *expressions[MAX_NAMES];
  int expression_count;
  void *library;
  char log[LOG_BYTES];
};

unsigned nvrtcVersion(int *major, int *minor) {
  *major = 13;
  *minor = 0;
  return NVRTC_SUCCESS;
}

const char *nvrtcGetErrorString(unsigned result) {
  return "the emulator could not compile the kernel";
}

unsigned nvrtcGetNumSupportedArchs(int *count) {
  *count = 1;
  return NVRTC_SUCCESS;
}

unsigned nvrtcGetSupportedArchs(int *architectures) {
  *architectures = ARCHITECTURE;
  return NVRTC_SUCCESS;
}

unsigned nvrtcCreateProgram(NvrtcProgram *result, const char *source, const char *name, int count,
                            const char *const *headers, const char *const *header_names) {
  NvrtcProgram program = calloc(1, sizeof *program);
  char path[PATH_MAX];
  if (!program || asprintf(&program->folder, "%s/kernels/XXXXXX", getenv("EMULATOR_BUILD")) < 0 ||
      !mkdtemp(program->folder) ||
      asprintf(&program->library_path, "%s/kernel.so", program->folder) < 0)
    abort();
  (void)snprintf(path, sizeof path, "%s/kernel.cu", program->folder);
  program->source = fopen(path, "we");
  if (!program->source || fputs(source, program->source) < 0) abort();
  *result = program;
  return NVRTC_SUCCESS;
}

unsigned nvrtcDestroyProgram(NvrtcProgram *program) {
  if ((*program)->library) dlclose((*program)->library);
  (void)fclose((*program)->source);
  free((*program)->folder);
  free((*program)->library_path);
  free(*program);
  return NVRTC_SUCCESS;
}

/* The library exports a pointer for each expression, from which the loader finds its symbol. */
unsigned nvrtcAddNameExpression(NvrtcProgram program, const char *expression) {
  if (program->expression_count == MAX_NAMES) abort();
  (void)fprintf(program->source, "\nauto emulated_name_%d = &%s;", program->expression_count,
                expression);
  program->expressions[program->expression_count++] = expression;
  return NVRTC_SUCCESS;
}

unsigned nvrtcGetLoweredName(NvrtcProgram program, const char *expression, const char **lowered) {
  if (!program->library) program->library = dlopen(program->library_path, RTLD_NOW);
  for (int i = 0; program->library && i < program->expression_count; i++) {
    char name[32];
    Dl_info about;
    (void)snprintf(name, sizeof name, "emulated_name_%d", i);
    if (strcmp(program->expressions[i], expression) != 0 ||
        !dladdr(*(void **)dlsym(program->library, name), &about))
      continue;
    *lowered = about.dli_sname;
    return NVRTC_SUCCESS;
  }
  return COMPILATION_FAILED;
}

unsigned nvrtcCompileProgram(NvrtcProgram program, int count, const char *const *options) {
  char command[PATH_MAX];
  (void)snprintf(command, sizeof command,
                 "cd \"$EMULATOR_BUILD/kernels/%s\" && $EMULATOR_LUA -E "
                 "\"$EMULATOR_SOURCE/compile.lua\" %d >log 2>&1 || { head -c %d log; exit 1; }",
                 strrchr(program->folder, '/') + 1, ARCHITECTURE, LOG_BYTES - 1);
  FILE *output = fflush(program->source) == 0 ? popen(command, "re") : NULL;
  if (!output) abort();
  program->log[fread(program->log, 1, LOG_BYTES - 1, output)] = '\0';
  return pclose(output) == 0 ? NVRTC_SUCCESS : COMPILATION_FAILED;
}

#define OUTPUT(name, field) \
  unsigned nvrtcGet##name##Size(NvrtcProgram program, size_t *size) { \
    *size = strlen(program->field) + 1; \
    return NVRTC_SUCCESS; \
  } \
  unsigned nvrtcGet##name(NvrtcProgram program, char *output) { \
    memcpy(output, program->field, strlen(program->field) + 1); \
    return NVRTC_SUCCESS; \
  }

OUTPUT(ProgramLog, log)
OUTPUT(PTX, library_path)
OUTPUT(CUBIN, library_path)
