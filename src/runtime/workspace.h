/* What a context keeps for its reductions, scans and gathers from one launch to the next. */
#ifndef GPUFUNC_RUNTIME_WORKSPACE_H
#define GPUFUNC_RUNTIME_WORKSPACE_H

#include "runtime/runtime.h"

/* 32-bit counters that are 0. A kernel leaves them so. */
DeviceMemory *workspace_counters(Context *context, int64_t count, Error *error);

/* 64-bit words, none of which has `*epoch` in its high half. */
DeviceMemory *workspace_board(Context *context, int64_t count, int64_t *epoch, Error *error);

/* The program that `build` makes of a key of up to 8 bytes. The context holds it. */
typedef void ProgramBuilder(Program *program, void *key);
Program *workspace_program(Context *context, ProgramBuilder *build, void *key, size_t size,
                           Error *error);

/* The head of their list. */
typedef struct WaitingFold WaitingFold;
WaitingFold **workspace_waiting_folds(Context *context, Error *error);

void workspace_destroy(Context *context);

#endif
