#include "mpi/vote.h"

#include <math.h>

static long double value_of(Ballot ballot) {
  return ballot.kind == BALLOT_INTEGER ? (long double)ballot.i : ballot.f;
}

static Ballot merge(Ballot a, Ballot b) {
  if (a.op == VOTE_SAME) {
    if (a.kind != b.kind || a.i != b.i) a.kind = BALLOT_DISPUTED;
    return a;
  }
  long double x = value_of(a), y = value_of(b);
  if (a.op != VOTE_SUM) return isnan(y) || (a.op == VOTE_MIN ? y < x : y > x) ? b : a;
  if (a.kind == BALLOT_INTEGER && b.kind == BALLOT_INTEGER)
    return (Ballot){a.op, a.kind, .i = (int64_t)((uint64_t)a.i + (uint64_t)b.i)};
  return (Ballot){a.op, BALLOT_FLOAT, .f = (double)x + (double)y};
}

/* Either pointer may be NULL. */
static void swap(const Transport *transport, int peer, const Ballot *sent, Ballot *received,
                 size_t count) {
  if (received) transport->receive(CHANNEL_VOTES, peer, received, count * sizeof(Ballot));
  if (sent) transport->send(CHANNEL_VOTES, peer, sent, count * sizeof(Ballot));
  transport->wait(CHANNEL_VOTES);
}

/* This is recursive doubling, in which the ranks past the last power of two vote by proxy. It uses
 * single messages, since a wait for those notices a rank that has finished. */
void vote(const Transport *transport, Ballot *ballots, Ballot *spare, size_t count) {
  int rank = transport->rank, voters = 1;
  while (2 * voters <= transport->size) voters *= 2;
  if (rank >= voters) {
    swap(transport, rank - voters, ballots, NULL, count);
    swap(transport, rank - voters, NULL, ballots, count);
    return;
  }
  bool is_proxy = rank + voters < transport->size;
  if (is_proxy) swap(transport, rank + voters, NULL, spare, count);
  for (size_t i = 0; is_proxy && i < count; i++) ballots[i] = merge(ballots[i], spare[i]);
  for (int bit = 1; bit < voters; bit *= 2) {
    swap(transport, rank ^ bit, ballots, spare, count);
    for (size_t i = 0; i < count; i++)
      ballots[i] = rank & bit ? merge(spare[i], ballots[i]) : merge(ballots[i], spare[i]);
  }
  if (is_proxy) swap(transport, rank + voters, ballots, NULL, count);
}
