/* The persistent tree behind a State. A write copies the shared nodes on the way to its leaf. */
#include "compiler/eval/values/state.h"

#include <string.h>

enum { FANOUT_BITS = 3, FANOUT = 1 << FANOUT_BITS };

/* A radix tree. Leaves are at height 0, and only they are allocated with room for values. */
struct StateNode {
  const void *owner;
  union {
    StateNode *children[FANOUT];
    Value values[FANOUT];
  };
};

static unsigned digit(uint32_t cell, int height) {
  return (uint64_t)cell >> height * FANOUT_BITS & (FANOUT - 1);
}

static bool covers(int height, uint32_t cell) {
  return (uint64_t)cell >> (height + 1) * FANOUT_BITS == 0;
}

Value state_get(const State *state, uint32_t cell) {
  if (!covers(state->height, cell)) return ABSENT;
  const StateNode *node = state->root;
  for (int height = state->height; node && height > 0; height--)
    node = node->children[digit(cell, height)];
  return node ? node->values[digit(cell, 0)] : ABSENT;
}

static StateNode *own(Arena *arena, State *state, StateNode **link, int height) {
  if (*link && state->owner && (*link)->owner == state->owner) return *link;
  size_t size =
      height ? offsetof(StateNode, children) + sizeof(StateNode *[FANOUT]) : sizeof(StateNode);
  StateNode *node = arena_allocate(arena, size);
  if (*link) memcpy(node, *link, size);
  if (!state->owner) state->owner = node;
  node->owner = state->owner;
  return *link = node;
}

void state_set(Arena *arena, State *state, uint32_t cell, Value value) {
  if (value_identical(state_get(state, cell), value)) return;
  while (!covers(state->height, cell)) {
    StateNode *taller = NULL;
    own(arena, state, &taller, ++state->height)->children[0] = state->root;
    state->root = taller;
  }
  StateNode *node = own(arena, state, &state->root, state->height);
  for (int height = state->height; height > 0; height--)
    node = own(arena, state, &node->children[digit(cell, height)], height - 1);
  node->values[digit(cell, 0)] = value;
}

State state_fork(State *state) {
  state->owner = NULL;
  return *state;
}

/* A subtree and its height. In a comparison with a taller tree, it acts as child 0 at each extra
 * level. */
typedef struct {
  const StateNode *node;
  int height;
} Subtree;

static Subtree child(Subtree tree, int height, unsigned index) {
  if (!tree.node || tree.height < height) return index == 0 ? tree : (Subtree){NULL, 0};
  return (Subtree){tree.node->children[index], height - 1};
}

static void compare(Arena *arena, Subtree a, Subtree b, int height, uint32_t prefix, Ids *cells) {
  if (a.node == b.node) return;
  for (unsigned i = 0; i < FANOUT; i++) {
    uint32_t next = prefix << FANOUT_BITS | i;
    if (height > 0)
      compare(arena, child(a, height, i), child(b, height, i), height - 1, next, cells);
    else if (!value_identical(a.node ? a.node->values[i] : ABSENT,
                              b.node ? b.node->values[i] : ABSENT))
      VEC_PUSH(arena, *cells, next);
  }
}

void state_differences(Arena *arena, const State *a, const State *b, Ids *cells) {
  compare(arena, (Subtree){a->root, a->height}, (Subtree){b->root, b->height},
          a->height > b->height ? a->height : b->height, 0, cells);
}
