/* The types of a raw kernel's parameters. The driver knows only their sizes, so the compiler is
 * asked, and its answers are kept after the binary. */
#ifndef GPUFUNC_DEVICE_CUDA_SIGNATURE_H
#define GPUFUNC_DEVICE_CUDA_SIGNATURE_H

#include "device/device.h"
#include "os/files.h"

enum { NAME_OF_ENTRY, NAME_OF_PARAMETERS, SIGNATURE_NAMES };

/* What is compiled, and the expressions whose mangled names are wanted. All are from malloc, and
 * NULL where that failed. */
typedef struct {
  char *text, *expressions[SIGNATURE_NAMES];
} SignatureQuery;

bool signature_query(SignatureQuery *query, const KernelSource *source, Error *error);
void signature_query_free(SignatureQuery *query);

/* Cuts the complaints about the query from a compiler's log. If there were no others, it puts their
 * cause into the error and returns true. */
bool signature_explain(const KernelSource *source, char *log, Error *error);

bool signature_append(Bytes *binary, const char *const names[SIGNATURE_NAMES], Error *error);
bool signature_find(Bytes binary, const char *names[SIGNATURE_NAMES], Error *error);

/* Returns how many parameters the name describes. `parameters` may be NULL. */
int signature_read(const char *name, RawParameter *parameters);

#endif
