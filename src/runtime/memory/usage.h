/* Lua's collector sees neither device memory nor deferred expressions. These functions count them,
 * and say when a full collection is worth its cost. */
#ifndef GPUFUNC_RUNTIME_MEMORY_USAGE_H
#define GPUFUNC_RUNTIME_MEMORY_USAGE_H

#include "runtime/context.h"

void runtime_count_buffer(Runtime *runtime, bool added);
void runtime_count_bytes(Context *context, size_t bytes, bool added);
bool runtime_needs_collection(Runtime *runtime, size_t lua_heap_bytes);
void runtime_note_collection(Runtime *runtime);

#endif
