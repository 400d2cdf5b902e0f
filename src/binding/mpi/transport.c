/* Gives the scripts votes, and messages of text or of arrays. */
#include "base/hash.h"
#include "binding/arguments.h"
#include "binding/array/array_value.h"
#include "binding/gradients/recording.h"
#include "binding/mpi/helpers.h"
#include "binding/state.h"
#include "device/registry.h"
#include "device/sharing.h"
#include "mpi/messages.h"
#include "mpi/start.h"
#include "mpi/vote.h"
#include "ops/map/write.h"
#include "ops/transfer/transfer.h"
#include "os/files.h"

static const char TRANSFER_KEY = 0;

static const char *const OPS[] = {"sum", "min", "max", "same", NULL}; /* as VoteOp and WireOp */

static Transfer *transfer_of(lua_State *L) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &TRANSFER_KEY);
  Transfer *transfer = lua_touserdata(L, -1);
  lua_pop(L, 1);
  if (!transfer->transport->is_running()) raise_error(L, "the host has ended MPI");
  return transfer;
}

/* A state may close while ghosts are still arriving in its memory. */
static int finalize_transfer(lua_State *L) {
  Error ignored;
  transfer_finish(lua_touserdata(L, 1), &ignored);
  return 0;
}

static void take_own_gpu(lua_State *L, const Transport *transport) {
  Runtime *runtime = state_runtime(L);
  if (runtime->is_default_chosen || environment_value("GPUFUNC_DEVICE")) return;
  int count = device_count_cuda();
  if (count < 2) return;
  lua_pushfstring(L, "cuda:%d", transport->machine_rank % count);
  runtime->default_context = state_context(L, check_device(L, lua_gettop(L)));
}

static int start(lua_State *L) {
  Error error;
  const Transport *transport = transport_start(&error);
  if (!transport) raise_error(L, "%s", error.message);
  take_own_gpu(L, transport);
  *(Transfer *)lua_newuserdatauv(L, sizeof(Transfer), 0) = (Transfer){.transport = transport};
  lua_newtable(L);
  lua_pushcfunction(L, finalize_transfer);
  lua_setfield(L, -2, "__gc");
  lua_setmetatable(L, -2);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &TRANSFER_KEY);
  lua_pushinteger(L, transport->rank + 1);
  lua_pushinteger(L, transport->size);
  return 2;
}

/* Whether this machine's ranks take turns on a device. */
static int is_shared(lua_State *L) {
  const Device *device = check_device(L, 1);
  bool is_host = device->sharing && device->sharing->is_host_memory;
  int ranks = transfer_of(L)->transport->machine_size;
  return lua_pushboolean(L, !is_host && ranks > (device->sharing ? device_count_cuda() : 1)), 1;
}

static int rank_at(lua_State *L, int index) {
  return (int)lua_tointeger(L, index) - 1;
}

/* A string stands for its hash. */
static Ballot ballot_at(lua_State *L, int index, VoteOp op) {
  size_t length = 0;
  const char *text = lua_type(L, index) == LUA_TSTRING ? lua_tolstring(L, index, &length) : NULL;
  if (text) return (Ballot){op, BALLOT_INTEGER, .i = (int64_t)hash_bytes(0, text, length)};
  bool is_double = HOST.has_only_doubles && lua_type(L, index) == LUA_TNUMBER;
  return lua_isinteger(L, index) && !is_double
             ? (Ballot){op, BALLOT_INTEGER, .i = lua_tointeger(L, index)}
             : (Ballot){op, BALLOT_FLOAT, .f = lua_tonumber(L, index)};
}

static void push_ballot(lua_State *L, Ballot ballot) {
  if (ballot.op == VOTE_SAME)
    lua_pushboolean(L, ballot.kind != BALLOT_DISPUTED);
  else if (ballot.kind == BALLOT_INTEGER)
    lua_pushinteger(L, ballot.i);
  else
    lua_pushnumber(L, ballot.f);
}

/* Takes a call's signature, and perhaps an operation and a value. Returns whether all ranks gave
 * that signature, and the values combined. */
static int hold_vote(lua_State *L) {
  Ballot ballots[] = {ballot_at(L, 1, VOTE_SAME),
                      ballot_at(L, 3, (VoteOp)luaL_checkoption(L, 2, "sum", OPS))},
         spare[COUNT_OF(ballots)];
  vote(transfer_of(L)->transport, ballots, spare, COUNT_OF(ballots));
  push_ballot(L, ballots[0]);
  push_ballot(L, ballots[1]);
  return 2;
}

/* Combines a list of numbers in place. It has the same length on all ranks. */
static int combine(lua_State *L) {
  VoteOp op = (VoteOp)luaL_checkoption(L, 2, NULL, OPS);
  size_t count = lua_rawlen(L, 1);
  Ballot *ballots = lua_newuserdatauv(L, 2 * count * sizeof(Ballot), 0);
  for (size_t i = 0; i < count; i++, lua_pop(L, 1))
    lua_rawgeti(L, 1, (lua_Integer)i + 1), ballots[i] = ballot_at(L, -1, op);
  vote(transfer_of(L)->transport, ballots, ballots + count, count);
  for (size_t i = 0; i < count; i++)
    push_ballot(L, ballots[i]), lua_rawseti(L, 1, (lua_Integer)i + 1);
  return 0;
}

static int broadcast_text(lua_State *L) {
  const Transport *transport = transfer_of(L)->transport;
  int root = rank_at(L, 2);
  size_t size = 0;
  char *text = transport->rank == root ? (char *)lua_tolstring(L, 1, &size) : NULL;
  transport->broadcast(&size, sizeof size, root);
  if (!text) text = lua_newuserdatauv(L, size, 0);
  transport->broadcast(text, size, root);
  return lua_pushlstring(L, text, size), 1;
}

/* Sends a text to one rank, and returns another's. Either rank may be nil. */
static int exchange_text(lua_State *L) {
  const Transport *transport = transfer_of(L)->transport;
  int to = rank_at(L, 2), from = rank_at(L, 3);
  size_t sent_size = 0, size = 0;
  const char *sent = lua_tolstring(L, 1, &sent_size);
  if (from >= 0) transport->receive(CHANNEL_EXCHANGE, from, &size, sizeof size);
  if (to >= 0) transport->send(CHANNEL_EXCHANGE, to, &sent_size, sizeof sent_size);
  transport->wait(CHANNEL_EXCHANGE);
  char *text = lua_newuserdatauv(L, size, 0);
  if (from >= 0) transport->receive(CHANNEL_EXCHANGE, from, text, size);
  if (to >= 0) transport->send(CHANNEL_EXCHANGE, to, sent, sent_size);
  transport->wait(CHANNEL_EXCHANGE);
  return lua_pushlstring(L, text, size), 1;
}

/* Returns the array, or a copy, as it can be sent: contiguous, computed, and on the given device.
 */
static int sendable(lua_State *L) {
  const Array *array = array_check(L, 1);
  if (recording_follows(L, array))
    raise_error(L, "a message has no derivative: take the gradient first, and then send it");
  Context *context = state_context(L, lua_isnoneornil(L, 2) ? array->device : check_device(L, 2));
  lua_settop(L, 1);
  if (array_is_contiguous(array) && context->device == array->device) {
    ATTEMPT(L, array_settle(array, &error));
  } else {
    Array *copy = array_push_blank(L);
    ATTEMPT(L, array_settle(array, &error) && array_copy_to(copy, array, context, &error));
  }
  return 1;
}

/* Takes what is sent, what is received, the fields of all the routes in one list, and whether the
 * transfer is between pairs of ranks and not a collective call. */
static int post(lua_State *L) {
  enum { FIELDS = sizeof(Route) / sizeof(int64_t) };
  const Array *sent = array_test(L, 1), *received = array_test(L, 2);
  Channel channel = lua_toboolean(L, 4) ? CHANNEL_EXCHANGE : CHANNEL_COLLECTIVE;
  size_t count = lua_rawlen(L, 3) / FIELDS;
  Route *routes = lua_newuserdatauv(L, count * sizeof(Route), 0);
  for (size_t i = 0; i < count; i++, lua_pop(L, FIELDS)) {
    for (int field = 1; field <= FIELDS; field++)
      lua_rawgeti(L, 3, (lua_Integer)i * FIELDS + field);
    routes[i] = (Route){rank_at(L, -5), lua_tointeger(L, -4), lua_tointeger(L, -3),
                        lua_tointeger(L, -2), lua_tointeger(L, -1)};
  }
  Transfer *transfer = transfer_of(L);
  ATTEMPT(L, transfer_start(transfer, channel, sent, received, routes, count, &error));
  return 0;
}

static int finish(lua_State *L) {
  Transfer *transfer = transfer_of(L);
  ATTEMPT(L, transfer_finish(transfer, &error));
  return 0;
}

static int broadcast(lua_State *L) {
  const Array *array = array_check(L, 1);
  Transfer *transfer = transfer_of(L);
  ATTEMPT(L, transfer_broadcast(transfer, array, rank_at(L, 2), &error));
  return 0;
}

static int reduce(lua_State *L) {
  const Array *from = array_check(L, 1), *to = array_check(L, 2);
  WireOp op = (WireOp)luaL_checkoption(L, 3, NULL, OPS);
  Transfer *transfer = transfer_of(L);
  ATTEMPT(L, transfer_reduce(transfer, from, to, op, &error));
  return 0;
}

/* Copies the bytes of one contiguous array to another of the same size, of any dtype. */
static int copy_bytes(lua_State *L) {
  const Array *to = array_check(L, 1), *from = array_check(L, 2);
  size_t to_size = dtypes[to->dtype].size, from_size = dtypes[from->dtype].size;
  ATTEMPT(L, array_settle(from, &error) && array_prepare_write(to, &error) &&
                 to->device->functions->copy(
                     to->device, array_buffer(to)->block.memory, (size_t)to->offset * to_size,
                     array_buffer(from)->block.memory, (size_t)from->offset * from_size,
                     (size_t)shape_size(&from->shape) * from_size, &error));
  return 0;
}

static int element_size(lua_State *L) {
  return lua_pushinteger(L, dtypes[check_dtype(L, 1)].size), 1;
}

static int end_job(lua_State *L) {
  transfer_of(L)->transport->end_job(lua_tostring(L, 1));
  return 0;
}

const luaL_Reg TRANSPORT_HELPERS[] = {{"start", start},
                                      {"is_shared", is_shared},
                                      {"vote", hold_vote},
                                      {"combine", combine},
                                      {"broadcast_text", broadcast_text},
                                      {"exchange_text", exchange_text},
                                      {"sendable", sendable},
                                      {"post", post},
                                      {"finish", finish},
                                      {"broadcast", broadcast},
                                      {"reduce", reduce},
                                      {"copy_bytes", copy_bytes},
                                      {"element_size", element_size},
                                      {"end_job", end_job},
                                      {NULL, NULL}};
