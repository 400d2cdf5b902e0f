/* Any bytes, as a dumped function: read, analysed and described, or else refused. */
// Links: src/compiler/bytecode/*.c src/compiler/bytecode/*/*.c src/base/arena.c src/base/error.c
#include "compiler/bytecode/proto.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_DESCRIBED = 200 };

typedef struct {
  Arena arena;
  Bytes dump;
} Input;

static void examine(Arena *arena, Proto *proto) {
  proto_analyse(arena, proto);
  for (int pc = 0; pc < proto->length && pc < MOST_DESCRIBED; pc++) {
    proto_describe(arena, proto, pc, proto->code[pc].x);
    proto_describe(arena, proto, pc, proto->code[pc].y);
  }
  VEC_EACH (child, proto->children) examine(arena, *child);
}

static void read_input(void *context) {
  Input *input = context;
  examine(&input->arena, proto_read(&input->arena, input->dump));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  Input input = {.dump = {(const char *)data, size}};
  Error error;
  if (!arena_run(&input.arena, read_input, &input, &error) && !strstr(error.message, "bytecode"))
    abort();
  arena_free(&input.arena);
  return 0;
}
