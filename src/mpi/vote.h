/* Combines a few numbers from every rank. Each collective call starts with such a vote, by which
 * the ranks learn whether they are all making the same call. */
#ifndef GPUFUNC_MPI_VOTE_H
#define GPUFUNC_MPI_VOTE_H

#include "mpi/transport.h"

#include <stdint.h>

typedef enum { VOTE_SUM, VOTE_MIN, VOTE_MAX, VOTE_SAME } VoteOp;
typedef enum { BALLOT_INTEGER, BALLOT_FLOAT, BALLOT_DISPUTED } BallotKind;

/* Integers and floats mix as they do in Lua. VOTE_SAME disputes integers that differ. */
typedef struct {
  uint32_t op, kind;
  union {
    int64_t i;
    double f;
  };
} Ballot;

/* Gives every rank the same bits. `spare` has room for as many ballots. */
void vote(const Transport *transport, Ballot *ballots, Ballot *spare, size_t count);

#endif
