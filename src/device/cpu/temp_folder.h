/* A private temporary folder that starts with one file in it. */
#ifndef GPUFUNC_DEVICE_CPU_TEMP_FOLDER_H
#define GPUFUNC_DEVICE_CPU_TEMP_FOLDER_H

#include "os/files.h"

typedef struct {
  char folder[PATH_MAX / 2]; /* short enough for any name to be added */
  char file[PATH_MAX];
} TempFolder;

bool temp_folder_create(TempFolder *temp, const char *name, const void *data, size_t size,
                        Error *error);

/* Removes the folder with every file in it. */
void temp_folder_remove(const TempFolder *temp);

#endif
