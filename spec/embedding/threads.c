/* Eight threads each open, use and close Lua states, again and again. Each also deletes what its
 * neighbour exported, whose state may be at work, closing or gone. */
#include "base/dlpack.h"

#include <gpufunc.h>
#include <lauxlib.h>
#include <lualib.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREADS = 8, ROUNDS = 6, COUNT = 1 << 17 };

static const char SCRIPT[] =
    "local gpu, x, k, path = require('gpufunc'), ...\n"
    "x:apply(function(v) return v * k + 1 end)\n"
    "gpu.save(path, x)\n"
    "local y = gpu.load(path, {device = 'cpu'})\n"
    "gpu.savetxt(path, y:slice(1, 1, 4096))\n"
    "assert(gpu.loadtxt(path, {device = 'cpu'}):get(4096, 1) == 4095 * k + 1)\n"
    "os.remove(path)\n"
    "return (k % 2 == 0 and x or y):todlpack()";

static _Atomic(DlpackTensor *) mailboxes[THREADS];
static atomic_int released, deleted;

static void require(int condition, const char *what) {
  if (condition) return;
  fprintf(stderr, "failed: %s\n", what);
  exit(EXIT_FAILURE);
}

static void check(lua_State *L, int status) {
  require(status == LUA_OK, status == LUA_OK ? "" : lua_tostring(L, -1));
}

static void release(void *memory) {
  free(memory);
  released++;
}

static void consume(DlpackTensor *tensor) {
  if (!tensor) return;
  const double *values = tensor->dl_tensor.data;
  require(values[COUNT - 1] == (COUNT - 1) * (values[1] - 1) + 1, "an export keeps its values");
  tensor->deleter(tensor);
  deleted++;
}

static void run_state(int thread, int k) {
  lua_State *L = luaL_newstate();
  double *values = malloc(COUNT * sizeof *values);
  require(L && values, "there is memory");
  for (int i = 0; i < COUNT; i++) values[i] = i;
  luaL_openlibs(L);
  check(L, luaL_loadstring(L, SCRIPT));
  gpufunc_View view = {
      .size = sizeof view, .data = values, .dtype = "f64", .ndim = 1, .shape = &(int64_t){COUNT}};
  check(L, gpufunc_wrap(L, &view, release, values));
  lua_pushinteger(L, k);
  lua_pushfstring(L, "thread-%d", thread);
  check(L, lua_pcall(L, 3, 1, 0));
  consume(atomic_exchange(&mailboxes[thread], lua_touserdata(L, -1)));
  consume(atomic_exchange(&mailboxes[(thread + 1) % THREADS], NULL));
  lua_close(L);
}

static void *run_thread(void *number) {
  for (int round = 0; round < ROUNDS; round++)
    run_state(*(int *)number, *(int *)number + round + 1);
  return NULL;
}

int main(void) {
  pthread_t threads[THREADS];
  int numbers[THREADS];
  for (int i = 0; i < THREADS; i++) {
    numbers[i] = i;
    require(pthread_create(&threads[i], NULL, run_thread, &numbers[i]) == 0, "a thread starts");
  }
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  for (int i = 0; i < THREADS; i++) consume(mailboxes[i]);
  require(released == THREADS * ROUNDS, "each buffer is released once");
  require(deleted == THREADS * ROUNDS, "each export is deleted once");
  printf("%d states on %d threads\n", THREADS * ROUNDS, THREADS);
  return EXIT_SUCCESS;
}
