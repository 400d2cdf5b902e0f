/* The C functions under the scripts in lua/gpufunc/internal/mpi/. Ranks count from 1 in Lua. */
#ifndef GPUFUNC_BINDING_MPI_HELPERS_H
#define GPUFUNC_BINDING_MPI_HELPERS_H

#include "binding/lua_api.h"

extern const luaL_Reg TRANSPORT_HELPERS[], PART_HELPERS[], CHECKPOINT_HELPERS[];

#endif
