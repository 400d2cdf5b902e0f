#include "device/report.h"

#include <stdio.h>
#include <string.h>

void report_line(Report *report, const char *format, ...) {
  if (report->length + 2 >= report->capacity) return;
  char *line = report->text + report->length;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(line, report->capacity - report->length - 1, format, arguments);
  va_end(arguments);
  report->length += strlen(line);
  report->text[report->length++] = '\n';
  report->text[report->length] = '\0';
}
