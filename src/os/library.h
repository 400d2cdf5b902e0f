/* Opens shared libraries at run time. They are never closed, since drivers do not survive that.
 *
 * Each library is declared by two lists of macro calls, which CI compares with the vendor's header:
 * X(result, field, symbol, parameters) for its functions, and X(NAME, value) for its constants. */
#ifndef GPUFUNC_OS_LIBRARY_H
#define GPUFUNC_OS_LIBRARY_H

#include "base/error.h"

/* NOLINTNEXTLINE(bugprone-macro-parentheses): these are a declarator's parts */
#define LIBRARY_FIELD(result, field, symbol, parameters) result(*field) parameters;
#define LIBRARY_SYMBOL(result, field, symbol, parameters) #symbol "\0"

#ifndef LIBRARY_CONSTANTS
#define LIBRARY_CONSTANT(name, value) name = (value),
#define LIBRARY_CONSTANTS(list) enum { list(LIBRARY_CONSTANT) }
#endif

void *library_open(const char *name, Error *error);

/* Fills a struct of LIBRARY_FIELDs, given the same list as LIBRARY_SYMBOLs. */
bool library_bind(void *library, const char *title, const char *symbols, void *functions,
                  Error *error);

/* A library from the system's packages, which is opened when it is first needed. */
typedef struct {
  const char *title, *package; /* the package has Debian's name */
  const char *files;           /* the names to try, each followed by a zero byte */
  const char *symbols;         /* this and `functions` are as for library_bind */
  void *functions;
  bool is_open;
} SystemLibrary;

/* Opens and binds the library unless that is done, from any thread. The error names the package. */
bool library_require(SystemLibrary *library, Error *error);

#endif
