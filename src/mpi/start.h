/* Starts the process's one Transport. */
#ifndef GPUFUNC_MPI_START_H
#define GPUFUNC_MPI_START_H

#include "base/error.h"
#include "mpi/transport.h"

#include <stdio.h>

/* Starts MPI, or joins the host's. Later calls return the same transport. */
const Transport *transport_start(Error *error);

/* If this rank fails before it starts MPI, MPICH's launcher leaves the others waiting for it. From
 * this call on, such a failure ends the job. */
void transport_expect_start(void);

/* Whether messages are given CUDA's memory, and not a pinned copy of it. */
bool transport_uses_cuda_memory(const Transport *transport);

void transport_report(FILE *report);

#endif
