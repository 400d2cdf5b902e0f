/* Turns a Lua function's instructions into the machine's. */
#ifndef GPUFUNC_OPS_GENERAL_ENCODE_H
#define GPUFUNC_OPS_GENERAL_ENCODE_H

#include "ops/general/image.h"

typedef struct {
  uint8_t flags; /* for every instruction: IN_LIBRARY, IN_OTHER_FILE or CATCHES */
  bool counts_trips;
  Value (*host_constant)(void *context, const Constant *constant); /* a function, or cdata */
  void *context;
} Encoding;

/* Adds the function, and those inside it, and returns the Ref of its Function. */
Ref encode_function(Image *image, const Proto *proto, Encoding encoding);

#endif
