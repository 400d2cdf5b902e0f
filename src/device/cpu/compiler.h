/* The system's C compiler, which turns a kernel into a shared library. */
#ifndef GPUFUNC_DEVICE_CPU_COMPILER_H
#define GPUFUNC_DEVICE_CPU_COMPILER_H

#include "device/device.h"
#include "os/files.h"

enum { MAX_COMPILER_WORDS = 64 };

typedef struct {
  char path[PATH_MAX];
  char variable[PATH_MAX]; /* a copy of CC, which `words` points into */
  char libmvec_option[32];
  const char *words[MAX_COMPILER_WORDS]; /* the command, without the file names */
  int word_count;
  char identity[3 * PATH_MAX]; /* for the disk cache */
} CCompiler;

/* Finds the compiler and chooses its options, without running it. */
bool c_compiler_find(CCompiler *compiler, Error *error);

bool c_compiler_run(const CCompiler *compiler, const KernelSource *source, Bytes *library,
                    Error *error);
void *c_library_open(Bytes binary, Error *error); /* as dlopen does */

#endif
