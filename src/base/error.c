/* Formats error messages. */
#include "base/error.h"

#include <stdio.h>

bool error_set_list(Error *error, const char *format, va_list arguments) {
  error->out_of_memory = false;
  vsnprintf(error->message, sizeof error->message, format, arguments);
  return false;
}

bool error_set(Error *error, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  error_set_list(error, format, arguments);
  va_end(arguments);
  return false;
}

bool error_no_memory(Error *error) {
  error_set(error, "out of host memory");
  error->out_of_memory = true;
  return false;
}
