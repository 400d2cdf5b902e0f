/* A program that owns a signal, lets a Lua script filter it in place, and reads it back.
 *
 *   cc main.c $(pkg-config --cflags --libs gpufunc) -o embed && ./embed filter.lua */
#include <gpufunc.h>
#include <lauxlib.h>
#include <lualib.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { CHANNELS = 2, SAMPLES = 48000 };

static void check(lua_State *L, int status) {
  if (status == LUA_OK) return;
  fprintf(stderr, "%s\n", lua_tostring(L, -1));
  exit(EXIT_FAILURE);
}

static float original(int channel, int sample) {
  return (float)(channel + 1) * sinf((float)sample / 100);
}

int main(int count, char **arguments) {
  lua_State *L = luaL_newstate();
  float(*signal)[SAMPLES] = malloc(CHANNELS * sizeof *signal);
  if (!L || !signal) exit(EXIT_FAILURE);
  for (int channel = 0; channel < CHANNELS; channel++)
    for (int sample = 0; sample < SAMPLES; sample++)
      signal[channel][sample] = original(channel, sample);

  luaL_openlibs(L);
  lua_getglobal(L, "package");
  lua_getfield(L, -1, "preload");
  lua_pushcfunction(L, luaopen_gpufunc);
  lua_setfield(L, -2, "gpufunc");
  lua_pop(L, 2);

  /* The array stays on the Lua stack, which keeps `signal` alive. gpufunc calls free once the array
   * is collected. */
  const int64_t shape[] = {CHANNELS, SAMPLES};
  gpufunc_View lent = {
      .size = sizeof lent, .data = signal, .dtype = "f32", .ndim = 2, .shape = shape};
  check(L, gpufunc_wrap(L, &lent, free, signal));

  check(L, luaL_loadfile(L, count > 1 ? arguments[1] : "filter.lua"));
  lua_pushvalue(L, -2);
  check(L, lua_pcall(L, 1, 1, 0));

  /* The script returns an array of its own, which is read in place, with no copy. */
  gpufunc_View peaks = {.size = sizeof peaks};
  check(L, gpufunc_view(L, -1, &peaks));
  for (int channel = 0; channel < peaks.shape[0]; channel++)
    printf("channel %d peaks at %.4f\n", channel + 1,
           ((const float *)peaks.data)[channel * peaks.strides[0]]);

  int wrong = 0;
  for (int channel = 0; channel < CHANNELS; channel++)
    for (int sample = 0; sample < SAMPLES; sample++)
      wrong += fabsf(signal[channel][sample] - tanhf(1.5F * original(channel, sample))) > 1e-5F;
  printf("%d of %d samples differ from the same filter in C\n", wrong, CHANNELS * SAMPLES);
  lua_close(L);
  return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
