/* Lines of text for people, cut short if they do not fit. */
#ifndef GPUFUNC_DEVICE_REPORT_H
#define GPUFUNC_DEVICE_REPORT_H

#include "base/error.h"

#include <stddef.h>

typedef struct {
  char *text;
  size_t capacity, length;
} Report;

void report_line(Report *report, const char *format, ...) PRINTF_LIKE(2, 3);

#endif
