/* Finds a raw kernel's signature: the types of its parameters. The driver knows only their sizes,
 * so NVRTC is asked for mangled names that encode the types, and those are appended to the binary.
 */
#ifndef GPUFUNC_DEVICE_CUDA_SIGNATURE_H
#define GPUFUNC_DEVICE_CUDA_SIGNATURE_H

#include "device/device.h"
#include "os/files.h"

enum { NAME_OF_ENTRY, NAME_OF_PARAMETERS, SIGNATURE_NAMES };

/* `text` is the source to compile, and `expressions` are those whose mangled names are wanted. All
 * are from malloc, and are NULL where that failed. */
typedef struct {
  char *text, *expressions[SIGNATURE_NAMES];
} SignatureQuery;

bool signature_query(SignatureQuery *query, const KernelSource *source, Error *error);
void signature_query_free(SignatureQuery *query);

/* Removes the errors about the query from a compiler's log. If the log has no other errors, the
 * entry point is missing or overloaded: this sets `error` to say so, and returns true. */
bool signature_explain(const KernelSource *source, char *log, Error *error);

bool signature_append(Bytes *binary, const char *const names[SIGNATURE_NAMES], Error *error);
bool signature_find(Bytes binary, const char *names[SIGNATURE_NAMES], Error *error);

/* Returns how many parameters the name describes. `parameters` may be NULL. */
int signature_read(const char *name, RawParameter *parameters);

#endif
