/* Opens, waits for and closes the devices of one Lua state. */
#ifndef GPUFUNC_RUNTIME_RUNTIME_H
#define GPUFUNC_RUNTIME_RUNTIME_H

#include "runtime/context.h"

Runtime *runtime_new(void);
void runtime_release(Runtime *runtime);

Context *runtime_open(Runtime *runtime, const char *device_name, Error *error);
Context *runtime_default_context(Runtime *runtime, Error *error);
Context *runtime_context_of(const Runtime *runtime, const Device *device);

/* Waits for every device. Fails with the oldest error that has not been raised yet. */
bool runtime_synchronize(Runtime *runtime, Error *error);

#endif
