/* Wraps dlopen and dlsym. */
#include "os/library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

void *library_open(const char *name, Error *error) {
  void *library = dlopen(name, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
  if (!library) error_set(error, "%s", dlerror());
  return library;
}

bool library_bind(void *library, const char *title, const char *symbols, void *functions,
                  Error *error) {
  char *field = functions;
  for (const char *symbol = symbols; *symbol; symbol += strlen(symbol) + 1) {
    void *address = dlsym(library, symbol);
    if (!address) return error_set(error, "%s is too old: it lacks %s", title, symbol);
    memcpy(field, &address, sizeof address);
    field += sizeof address;
  }
  return true;
}

static bool open_any(const SystemLibrary *library, Error *error) {
  for (const char *file = library->files; *file; file += strlen(file) + 1) {
    void *handle = library_open(file, error);
    if (handle && library_bind(handle, file, library->symbols, library->functions, error))
      return true;
  }
  return false;
}

bool library_require(SystemLibrary *library, Error *error) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  Error cause = {0};
  pthread_mutex_lock(&lock);
  if (!library->is_open) library->is_open = open_any(library, &cause);
  bool is_open = library->is_open;
  pthread_mutex_unlock(&lock);
  return is_open || error_set(error, "%s is missing: install the package %s (%s)", library->title,
                              library->package, cause.message);
}
