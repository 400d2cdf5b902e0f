/* Wraps dlopen and dlsym. */
#include "os/library.h"

#include <dlfcn.h>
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
