/* Finds the C compiler, runs it as a child process, and loads what it made. */
#include "device/cpu/compiler.h"

#include "device/cpu/temp_folder.h"
#include "os/machine.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#if defined(__GLIBC__) && defined(__x86_64__)
#include <gnu/libc-version.h>
#define MAY_HAVE_LIBMVEC
#endif

enum { MAX_WORDS_FROM_CC = 24 };

/* These sizes are in bytes. Beyond LONG_SOURCE, the compiler's later passes take many seconds and
 * gain little. Beyond HUGE_SOURCE, any optimisation takes minutes, since its time is quadratic in
 * the length. */
enum { LONG_SOURCE = 200 << 10, HUGE_SOURCE = 768 << 10 };

/* No option may change a result, so -ffast-math must never be added. */
static const char *const OPTIONS[] = {
    "-std=gnu11",
    "-ftree-vectorize",
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fno-trapping-math",
    "-fwrapv",
    "-fno-strict-aliasing",
    "-fopenmp-simd",
    "-fno-stack-protector",
    "-fno-semantic-interposition",
    "-fno-plt",
    "-fno-asynchronous-unwind-tables",
    "-Werror=implicit-function-declaration",
    "-Wno-psabi",
    "-pipe",
    "-fPIC",
    "-shared",
    "-nostartfiles",
    "-Wl,--as-needed,-Bsymbolic",
#if defined(__x86_64__)
    "-march=native",
    "-mprefer-vector-width=512",
#elif defined(__aarch64__) || defined(__powerpc64__)
    "-mcpu=native",
#endif
};

static void add_word(CCompiler *compiler, const char *word) {
  compiler->words[compiler->word_count++] = word;
}

/* CC may hold options or a wrapper, as in "ccache gcc". */
static bool use_variable(CCompiler *compiler, const char *value, Error *error) {
  char *rest = NULL;
  bool fits = path_format(compiler->variable, "%s", value);
  const char *word = strtok_r(compiler->variable, " \t", &rest);
  if (!fits || !word || !find_program(word, compiler->path)) {
    return error_set(error, "no C compiler: CC is \"%s\", which is not a program", value);
  }
  add_word(compiler, compiler->path);
  while ((word = strtok_r(NULL, " \t", &rest))) {
    if (compiler->word_count == MAX_WORDS_FROM_CC) {
      return error_set(error, "CC has more than %d words", MAX_WORDS_FROM_CC);
    }
    add_word(compiler, word);
  }
  return true;
}

static bool choose_program(CCompiler *compiler, Error *error) {
  static const char *const NAMES[] = {"cc", "gcc", "clang"};
  const char *value = environment_value("CC");
  if (value) return use_variable(compiler, value, error);
  for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
    if (!find_program(NAMES[i], compiler->path)) continue;
    add_word(compiler, compiler->path);
    return true;
  }
  return error_set(error,
                   "no C compiler, so the CPU device interprets: none of cc, gcc and clang is "
                   "on PATH; install one, or name it in CC");
}

/* libmvec, glibc's vector maths library, gains functions with each version, so kernels are told the
 * version. The library stays open, so that it is not loaded again with every kernel. */
static void look_for_libmvec(CCompiler *compiler) {
  compiler->libmvec_option[0] = '\0';
#ifdef MAY_HAVE_LIBMVEC
  const char *dot = strchr(gnu_get_libc_version(), '.');
  if (!dot || !dlopen("libmvec.so.1", RTLD_LAZY | RTLD_LOCAL)) return;
  snprintf(compiler->libmvec_option, sizeof compiler->libmvec_option, "-DGF_LIBMVEC=%d",
           (int)strtol(dot + 1, NULL, 10));
  add_word(compiler, compiler->libmvec_option);
#endif
}

static void write_identity(CCompiler *compiler) {
  char program[FILE_IDENTITY_SIZE], *identity = compiler->identity;
  file_identity(compiler->path, program);
  size_t length = (size_t)snprintf(identity, sizeof compiler->identity, "%s %016" PRIx64, program,
                                   machine_processor().fingerprint);
  for (int i = 1; i < compiler->word_count; i++) {
    length += (size_t)snprintf(identity + length, sizeof compiler->identity - length, " %s",
                               compiler->words[i]);
  }
}

bool c_compiler_find(CCompiler *compiler, Error *error) {
  compiler->word_count = 0;
  if (!choose_program(compiler, error)) return false;
  for (size_t i = 0; i < COUNT_OF(OPTIONS); i++) add_word(compiler, OPTIONS[i]);
  look_for_libmvec(compiler);
  write_identity(compiler);
  return true;
}

/* Copies the environment for the compiler. TMPDIR points to our temporary folder, and LD_PRELOAD is
 * dropped, since it was meant for the host. */
static char **child_environment(char *tmpdir_setting) {
  size_t count = 0, kept = 0;
  while (environ && environ[count]) count++;
  char **settings = calloc(count + 2, sizeof *settings);
  if (!settings) return NULL;
  settings[kept++] = tmpdir_setting;
  for (size_t i = 0; i < count; i++) {
    if (strncmp(environ[i], "TMPDIR=", strlen("TMPDIR=")) == 0) continue;
    if (strncmp(environ[i], "LD_PRELOAD=", strlen("LD_PRELOAD=")) == 0) continue;
    settings[kept++] = environ[i];
  }
  return settings;
}

/* Returns an errno value. */
static int spawn(const char *const *words, char **environment, const char *log, pid_t *child) {
  posix_spawn_file_actions_t actions;
  int failure = posix_spawn_file_actions_init(&actions);
  if (failure) return failure;
  failure = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  if (!failure) {
    failure = posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log, O_WRONLY | O_CREAT,
                                               S_IRUSR | S_IWUSR);
  }
  if (!failure) failure = posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  if (!failure) {
    failure = posix_spawn(child, words[0], &actions, NULL, (char *const *)words, environment);
  }
  posix_spawn_file_actions_destroy(&actions);
  return failure;
}

/* If the host reaps children itself, there is no status and this returns true. A failure then shows
 * as a missing output file. */
static bool succeeded(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  return WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

static const char *optimisation_for(const KernelSource *source) {
  return source->length > HUGE_SOURCE ? "-O0" : source->length > LONG_SOURCE ? "-O1" : "-O3";
}

static bool compile_in(const CCompiler *compiler, const TempFolder *temp,
                       const KernelSource *source, Bytes *library, Error *error) {
  char output[PATH_MAX], log[PATH_MAX], tmpdir_setting[PATH_MAX];
  path_format(output, "%s/kernel.so", temp->folder);
  path_format(log, "%s/log", temp->folder);
  path_format(tmpdir_setting, "TMPDIR=%s", temp->folder);
  /* With glibc, -lm brings libmvec too. The parameter gives long code GCC's quick register
   * allocator. */
  const char *allocator =
      source->length > LONG_SOURCE ? "--param=ira-max-conflict-table-size=1" : NULL;
  const char *ending[] = {
      optimisation_for(source), "-o", output, temp->file, "-lm", allocator, NULL};
  const char *words[MAX_COMPILER_WORDS + COUNT_OF(ending)];
  memcpy(words, compiler->words, sizeof compiler->words);
  memcpy(words + compiler->word_count, ending, sizeof ending);

  char **environment = child_environment(tmpdir_setting);
  if (!environment) return error_no_memory(error);
  pid_t child = 0;
  int failure = spawn(words, environment, log, &child);
  free(environment);
  if (failure) {
    return error_set(error, "cannot start the C compiler %s: %s", words[0], strerror(failure));
  }
  if (succeeded(child)) {
    if (read_file(output, library)) return true;
    if (errno == ENOMEM) return error_no_memory(error);
    if (errno != ENOENT)
      return error_set(error, "cannot read the compiled kernel: %s", strerror(errno));
  }
  char messages[ERROR_MESSAGE_SIZE];
  read_file_start(log, messages, sizeof messages);
  return error_set(error, "the C compiler %s failed:\n%s", words[0], messages);
}

bool c_compiler_run(const CCompiler *compiler, const KernelSource *source, Bytes *library,
                    Error *error) {
  TempFolder temp;
  if (!temp_folder_create(&temp, "kernel.c", source->text, source->length, error)) return false;
  bool ok = compile_in(compiler, &temp, source, library, error);
  temp_folder_remove(&temp);
  return ok;
}

/* dlopen returns an already loaded library if the path is the same string, and descriptor numbers
 * are reused. So each path is made unique by a serial number, written in binary as "./" and "//".
 */
static void spell_descriptor_path(int descriptor, char path[PATH_MAX]) {
  static _Atomic uint64_t serial;
  char steps[2 * 64 + 1] = "", *step = steps;
  for (uint64_t bits = atomic_fetch_add(&serial, 1) + 1; bits > 0; bits >>= 1) {
    *step++ = bits & 1 ? '.' : '/';
    *step++ = '/';
  }
  path_format(path, "/proc/self/fd/%s%d", steps, descriptor);
}

/* Loading from memory needs no disk, and runs exactly the bytes whose checksum was checked. */
static void *open_from_memory(Bytes binary) {
  int descriptor = memfd_create("gpufunc-kernel", MFD_CLOEXEC);
  if (descriptor < 0) return NULL;
  char path[PATH_MAX];
  spell_descriptor_path(descriptor, path);
  bool written = write_descriptor(descriptor, binary.data, binary.size);
  void *library = written ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
  close(descriptor);
  return library;
}

static void *open_from_file(Bytes binary, Error *error) {
  TempFolder temp;
  if (!temp_folder_create(&temp, "kernel.so", binary.data, binary.size, error)) return NULL;
  void *library = dlopen(temp.file, RTLD_NOW | RTLD_LOCAL);
  if (!library) error_set(error, "cannot load a compiled kernel: %s", dlerror());
  temp_folder_remove(&temp);
  return library;
}

void *c_library_open(Bytes binary, Error *error) {
  void *library = open_from_memory(binary);
  return library ? library : open_from_file(binary, error);
}
