/* How the layers under the binding report failure: they fill an Error and return false or NULL. */
#ifndef GPUFUNC_BASE_ERROR_H
#define GPUFUNC_BASE_ERROR_H

#include <stdarg.h>
#include <stdbool.h>

#define PRINTF_LIKE(format_index, first_argument) \
  __attribute__((format(printf, format_index, first_argument)))

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum { ERROR_MESSAGE_SIZE = 2048 };

typedef struct {
  bool out_of_memory;               /* collecting garbage and trying again may help */
  char message[ERROR_MESSAGE_SIZE]; /* without the prefix "gpufunc:", which the binding adds */
} Error;

/* These return false, so that a caller can `return error_set(...)`. */
bool error_set(Error *error, const char *format, ...) PRINTF_LIKE(2, 3);
bool error_set_list(Error *error, const char *format, va_list arguments) PRINTF_LIKE(2, 0);
bool error_no_memory(Error *error);

#endif
