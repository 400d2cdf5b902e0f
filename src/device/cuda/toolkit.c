/* Searches for a library in the order that docs/devices.md gives. */
#include "device/cuda/toolkit.h"

#include "os/library.h"

#include <dlfcn.h>
#include <glob.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

typedef struct {
  const char *name;
  int newest, oldest;
  char *path;
} Search;

/* These are the library folders under the root of a toolkit, a conda environment or Python. */
static const char *const LAYOUTS[] = {
    "lib64",
    "lib",
    "lib/*-linux-gnu",
    "lib/python3*/*-packages/nvidia/*/lib",
};

static bool match_last(const char *pattern, char path[PATH_MAX]) {
  glob_t matches = {0};
  bool found = glob(pattern, 0, NULL, &matches) == 0 &&
               path_format(path, "%s", matches.gl_pathv[matches.gl_pathc - 1]);
  globfree(&matches);
  return found;
}

/* Escapes the characters of a folder's name that are special in a glob pattern. */
static bool escape(const char *name, char pattern[PATH_MAX]) {
  if (strlen(name) >= PATH_MAX / 2) return false;
  for (; *name; name++) {
    if (strchr("*?[\\", *name)) *pattern++ = '\\';
    *pattern++ = *name;
  }
  *pattern = '\0';
  return true;
}

/* The prefix is a folder, and the layout a pattern. */
static bool search_folder(const Search *search, const char *prefix, const char *layout) {
  char escaped[PATH_MAX];
  if (!escape(prefix, escaped)) return false;
  for (int major = search->newest; major >= search->oldest; major--) {
    char pattern[PATH_MAX];
    if (path_format(pattern, "%s/%s/lib%s.so.%d", escaped, layout, search->name, major) &&
        match_last(pattern, search->path)) {
      return true;
    }
  }
  return false;
}

static bool search_prefix(const Search *search, const char *prefix) {
  for (size_t i = 0; prefix && i < COUNT_OF(LAYOUTS); i++) {
    if (search_folder(search, prefix, LAYOUTS[i])) return true;
  }
  return false;
}

static bool search_beside_program(const Search *search, const char *name) {
  char program[PATH_MAX], prefix[PATH_MAX];
  if (!find_program(name, program)) return false;
  int folder_length = (int)(strlen(program) - strlen(name));
  return path_format(prefix, "%.*s..", folder_length, program) && search_prefix(search, prefix);
}

static bool search_named_places(const Search *search) {
  if (search_prefix(search, environment_value("CUDA_HOME"))) return true;
  if (search_prefix(search, environment_value("CUDA_PATH"))) return true;
  const char *list = environment_value("LD_LIBRARY_PATH");
  for (char folder[PATH_MAX]; path_list_next(&list, folder);) {
    if (search_folder(search, folder, ".")) return true;
  }
  return search_prefix(search, environment_value("CONDA_PREFIX")) ||
         search_prefix(search, environment_value("VIRTUAL_ENV")) ||
         search_beside_program(search, "nvcc");
}

static bool search_usual_places(const Search *search) {
  static const char *const PREFIXES[] = {"/opt/cuda", "/usr/local", "/usr"};
  if (search_prefix(search, "/usr/local/cuda") ||
      search_folder(search, "/usr/local", "cuda-*/lib64"))
    return true;
  for (size_t i = 0; i < COUNT_OF(PREFIXES); i++) {
    if (search_prefix(search, PREFIXES[i])) return true;
  }
  char prefix[PATH_MAX];
  const char *home = environment_value("HOME");
  return search_beside_program(search, "python3") ||
         (home && path_format(prefix, "%s/.local", home) && search_prefix(search, prefix));
}

/* Asking the dynamic loader is the last resort, since it can only locate a library by loading it.
 */
static bool ask_loader(const Search *search) {
  for (int major = search->newest; major >= search->oldest; major--) {
    char name[32];
    Error ignored;
    struct link_map *about;
    snprintf(name, sizeof name, "lib%s.so.%d", search->name, major);
    void *library = library_open(name, &ignored);
    if (library && dlinfo(library, RTLD_DI_LINKMAP, (void *)&about) == 0) {
      return path_format(search->path, "%s", about->l_name);
    }
  }
  return false;
}

bool toolkit_find_library(const char *name, int newest, int oldest, char path[PATH_MAX]) {
  path[0] = '\0';
  Search search = {name, newest, oldest, path};
  return search_named_places(&search) || search_usual_places(&search) || ask_loader(&search);
}

/* These are the header folders, relative to NVRTC's, in a toolkit, in conda, among pip's packages
 * for CUDA 12, and in Debian. Each pattern names an entry in the folder. CUDA 13 moved CUB and the
 * C++ library into cccl. */
static const char *const HEADER_LAYOUTS[] = {
    "../include/.",
    "../include/cccl/.",
    "../targets/*/include/.",
    "../targets/*/include/cccl/.",
    "../../cuda_runtime/include/.",
    "../../cuda_cccl/include/.",
    "../../cuda_nvcc/include/.",
    "../../curand/include/.",
    "../../include/cuda_fp16.h",
};

_Static_assert(COUNT_OF(HEADER_LAYOUTS) <= MAX_HEADER_FOLDERS, "each layout gives one folder");

int toolkit_find_headers(const char *folder, char options[MAX_HEADER_FOLDERS][PATH_MAX]) {
  char escaped[PATH_MAX], pattern[PATH_MAX], found[PATH_MAX];
  int count = 0;
  if (!escape(folder, escaped)) return 0;
  for (size_t i = 0; i < COUNT_OF(HEADER_LAYOUTS); i++) {
    if (path_format(pattern, "%s/%s", escaped, HEADER_LAYOUTS[i]) && match_last(pattern, found))
      count += path_format(options[count], "-I%.*s", (int)(strrchr(found, '/') - found), found);
  }
  return count;
}
