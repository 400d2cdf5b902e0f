/* The least that a host can be: C or C++, none of Lua's libraries, and names that gpufunc also has.
 */
#include <gpufunc.h>

#ifdef __cplusplus
extern "C" {
#endif
#include <lauxlib.h>
int error_set, dtypes, text_parse;
#ifdef __cplusplus
}
#endif

int main(void) {
  lua_State *L = luaL_newstate();
  lua_pushcfunction(L, luaopen_gpufunc);
  lua_call(L, 0, 1);
  lua_setglobal(L, "gpufunc");
  int failed = luaL_dostring(L, "return gpufunc.array({4, 5}, {device = 'cpu'})[2]");
  failed = failed || lua_tointeger(L, -1) != 5;
  lua_close(L);
  return failed;
}
