/* Loads the scripts behind gpufunc.mpi and distributed grids. */
#include "base/embed.h"
#include "binding/array/array_value.h"
#include "binding/errors.h"
#include "binding/groups.h"
#include "binding/mpi/helpers.h"
#include "binding/script.h"
#include "mpi/start.h"

#include <string.h>

EMBED_TEXT(mpi_ghosts, "lua/gpufunc/internal/mpi/ghosts.lua");
EMBED_TEXT(mpi_nest, "lua/gpufunc/internal/mpi/nest.lua");
EMBED_TEXT(mpi_part, "lua/gpufunc/internal/mpi/part.lua");
EMBED_TEXT(mpi_partition, "lua/gpufunc/internal/mpi/partition.lua");
EMBED_TEXT(mpi_rims, "lua/gpufunc/internal/mpi/rims.lua");
EMBED_TEXT(mpi_team, "lua/gpufunc/internal/mpi/team.lua");
EMBED_TEXT(mpi_world, "lua/gpufunc/internal/mpi/world.lua");

static const struct {
  const char *name, *text;
  const luaL_Reg *helpers; /* for a table of C functions, in place of a text */
} MODULES[] = {{"mpi.ghosts", mpi_ghosts, NULL},    {"mpi.nest", mpi_nest, NULL},
               {"mpi.part", mpi_part, NULL},        {"mpi.partition", mpi_partition, NULL},
               {"mpi.rims", mpi_rims, NULL},        {"mpi.team", mpi_team, NULL},
               {"mpi.world", mpi_world, NULL},      {"mpi.transport", NULL, TRANSPORT_HELPERS},
               {"mpi.storage", NULL, PART_HELPERS}, {"mpi.files", NULL, CHECKPOINT_HELPERS}};

static int fail(lua_State *L) {
  raise_error(L, "%s", lua_tostring(L, 1));
}

static int is_array(lua_State *L) {
  return lua_pushboolean(L, array_is(L, 1)), 1;
}

/* Takes a module's name, with or without the prefix that `require` gives it. */
static int import(lua_State *L) {
  static const luaL_Reg HELPERS[] = {
      {"import", import}, {"fail", fail}, {"is_array", is_array}, {NULL, NULL}};
  const char *name = strstr(luaL_checkstring(L, 1), "mpi.");
  for (size_t i = 0; name && i < COUNT_OF(MODULES); i++) {
    if (strcmp(name, MODULES[i].name) != 0) continue;
    if (MODULES[i].text)
      script_push_with(L, MODULES[i].name, MODULES[i].text, HELPERS);
    else
      lua_newtable(L), luaL_setfuncs(L, MODULES[i].helpers, 0);
    return 1;
  }
  return 0;
}

static int expect_start(lua_State *L) {
  (void)L;
  transport_expect_start();
  return 0;
}

void mpi_open(lua_State *L, Tables tables) {
  (void)tables;
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
  add_functions(L, lua_gettop(L),
                (const luaL_Reg[]){{"gpufunc.internal.mpi.world", import},
                                   {"gpufunc.internal.mpi.part", import},
                                   {"gpufunc.internal.mpi.expect", expect_start},
                                   {NULL, NULL}});
  lua_pop(L, 1);
}
