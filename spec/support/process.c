/* What the specs need in order to act as a host program: fork, and Lua states on threads. */
#include <lauxlib.h>
#include <lualib.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 4, STATES_PER_THREAD = 3, CHILD_SECONDS = 60 };

/* in_child(fn): runs fn in a forked child, and returns whether that ended normally and in time. */
static int in_child(lua_State *L) {
  fflush(NULL);
  pid_t child = fork();
  if (child == 0) {
    alarm(CHILD_SECONDS);
    int failed = lua_pcall(L, 0, 0, 0) != LUA_OK;
    if (failed) puts(lua_tostring(L, -1));
    fflush(NULL);
    _exit(failed);
  }
  int status = -1;
  lua_pushboolean(L, child > 0 && waitpid(child, &status, 0) == child && status == 0);
  return 1;
}

static void *run_states(void *source) {
  void *outcome = source;
  for (int i = 0; i < STATES_PER_THREAD; i++) {
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    if (luaL_dostring(L, source)) {
      puts(lua_tostring(L, -1));
      outcome = NULL;
    }
    lua_close(L);
  }
  return outcome;
}

/* in_states(source): runs it in new states on several threads, and returns whether all succeeded.
 */
static int in_states(lua_State *L) {
  void *source = (void *)luaL_checkstring(L, 1);
  pthread_t threads[THREADS];
  int started = 0, succeeded = 0;
  while (started < THREADS && !pthread_create(&threads[started], NULL, run_states, source)) {
    started++;
  }
  for (int i = 0; i < started; i++) {
    void *outcome = NULL;
    pthread_join(threads[i], &outcome);
    succeeded += outcome != NULL;
  }
  lua_pushboolean(L, succeeded == THREADS);
  return 1;
}

int luaopen_process(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"in_child", in_child}, {"in_states", in_states}, {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}
