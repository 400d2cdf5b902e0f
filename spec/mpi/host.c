/* Stands for a host that starts and ends MPI itself. It also counts the messages that carry arrays,
 * through MPI's profiling interface. */
#include <lua.h>
#include <mpi.h>

enum { ARRAY_TAG = 1 };

static int sends, reductions;

int MPI_Isend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
              MPI_Request *request) {
  sends += tag == ARRAY_TAG;
  return PMPI_Isend(buf, count, datatype, dest, tag, comm, request);
}

int MPI_Allreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm) {
  reductions++;
  return PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm);
}

int start(lua_State *L) {
  return lua_pushboolean(L, MPI_Init(NULL, NULL) == MPI_SUCCESS), 1;
}

int finish(lua_State *L) {
  int ranks = 1;
  PMPI_Allreduce(MPI_IN_PLACE, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  MPI_Finalize();
  return lua_pushinteger(L, ranks), 1;
}

int take_counts(lua_State *L) {
  lua_pushinteger(L, sends);
  lua_pushinteger(L, reductions);
  sends = reductions = 0;
  return 2;
}
