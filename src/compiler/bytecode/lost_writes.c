/* Tracks which registers hold temporary copies of arrays, in one pass over the bytecode. */
#include "compiler/bytecode/lost_writes.h"

#include <string.h>

/* What a register is known to hold. */
typedef enum { HOLDS_OTHER, HOLDS_COPY, HOLDS_METHOD_GIVING_COPY, HOLDS_APPLY_OF_COPY } Content;

typedef struct {
  const Proto *proto;
  bool counts_possible; /* what may be a copy counts as one */
  Content contents[MAX_REGISTERS];
  int method_lines[MAX_REGISTERS];
} Scan;

static bool is_among(const char *name, const char *const *names) {
  while (*names && strcmp(*names, name) != 0) names++;
  return *names != NULL;
}

bool method_writes(const char *name) {
  return is_among(name,
                  (const char *const[]){"fill", "assign", "set", "apply", "put", "add_at", NULL});
}

/* The local variables take the lowest registers, and temporaries take the rest. */
static bool is_temporary(const Proto *proto, int pc, Source source) {
  int variables = 0;
  VEC_EACH (local, proto->locals) variables += local->first <= pc && pc < local->end;
  return source.from == FROM_REGISTER && source.index >= variables;
}

static bool is_temporary_copy(const Scan *scan, int pc, Source source) {
  return source.from == FROM_REGISTER && scan->contents[source.index] == HOLDS_COPY &&
         is_temporary(scan->proto, pc, source);
}

/* With many constants, a method's name is loaded into a register just before it is used. */
static const char *method_name(const Proto *proto, int pc) {
  Source key = proto->code[pc].y;
  if (key.from == FROM_REGISTER && pc > 0) key = proto->code[pc - 1].x;
  if (key.from != FROM_CONSTANT) return "";
  const Constant *constant = &proto->constants.items[key.index];
  return constant->kind == CONSTANT_STRING ? constant->string.bytes : "";
}

static Content method_content(const char *name, bool of_copy) {
  static const char *const VIEWS[] = {"reshape",   "transpose", "slice",    "select", "squeeze",
                                      "unsqueeze", "eval",      "diagonal", "flip",   NULL};
  if (!strcmp(name, "take") || !strcmp(name, "compress") || (of_copy && is_among(name, VIEWS)))
    return HOLDS_METHOD_GIVING_COPY;
  return of_copy && !strcmp(name, "apply") ? HOLDS_APPLY_OF_COPY : HOLDS_OTHER;
}

/* Returns the instruction's line if it makes a lost write, or else 0. `apply` also returns its
 * target, so its write is lost only if the result is discarded. */
static int follow(Scan *scan, int pc) {
  const Instruction *now = &scan->proto->code[pc];
  bool of_copy = is_temporary_copy(scan, pc, now->x);
  Content *content = &scan->contents[now->a], callee = *content;
  switch (now->action) {
  case DO_NOTHING:
  case DO_COMPARE:
  case DO_TEST: return 0;
  case DO_SET: return of_copy ? now->line : 0;
  case DO_GET:
    of_copy |= scan->counts_possible && now->y.from == FROM_REGISTER;
    *content = of_copy ? HOLDS_COPY : HOLDS_OTHER;
    return 0;
  case DO_SELF: {
    const char *name = method_name(scan->proto, pc);
    *content = method_content(name, of_copy || (scan->counts_possible && !strcmp(name, "reshape")));
    scan->method_lines[now->a] = now->line;
    return of_copy && method_writes(name) && *content != HOLDS_APPLY_OF_COPY ? now->line : 0;
  }
  case DO_CALL:
    *content = callee == HOLDS_METHOD_GIVING_COPY ? HOLDS_COPY : HOLDS_OTHER;
    return callee == HOLDS_APPLY_OF_COPY && now->wanted == 0 ? scan->method_lines[now->a] : 0;
  default: *content = HOLDS_OTHER; return 0;
  }
}

static bool writes_to_copy(const Proto *proto, int line, bool counts_possible) {
  Scan scan = {.proto = proto, .counts_possible = counts_possible};
  for (int pc = 0; pc < proto->length; pc++) {
    /* At a label, another path may have left an array in the register that is not a temporary. */
    for (int i = 0; proto->code[pc].is_label && i < proto->register_count; i++)
      if (scan.contents[i] == HOLDS_COPY) scan.contents[i] = HOLDS_OTHER;
    if (follow(&scan, pc) == line) return true;
  }
  return false;
}

/* Whether the store at `pc` takes this operand from a temporary that was filled before an earlier
 * store. Lua compiles a multiple assignment to all its values, and then a run of stores and moves.
 */
static bool is_pending(const Proto *proto, int pc, Source operand) {
  if (!is_temporary(proto, pc, operand)) return false;
  while (!proto->code[pc].is_label && --pc >= 0) {
    const Instruction *earlier = &proto->code[pc];
    if (earlier->action == DO_SET) return true;
    if (earlier->action == DO_MOVE ? earlier->a == operand.index
                                   : earlier->action != DO_SET_UPVALUE)
      break;
  }
  return false;
}

static int number_of(const Proto *proto, int pc, Source temporary, bool in_host_frame) {
  return in_host_frame ? proto_host_register(proto, pc, temporary.index) : temporary.index;
}

LineWrites proto_line_writes(Arena *arena, Proto *proto, int line, bool in_host_frame) {
  proto_analyse(arena, proto);
  LineWrites writes = {.to_copy = writes_to_copy(proto, line, false),
                       .to_possible_copy = writes_to_copy(proto, line, true)};
  /* Another statement of the line may hold its target in the same register. That must stay. */
  bool is_value[MAX_REGISTERS] = {0}, is_target[MAX_REGISTERS] = {0};
  for (int pc = 0; pc < proto->length; pc++) {
    const Instruction *store = &proto->code[pc];
    if (store->line != line || store->action != DO_SET) continue;
    if (is_pending(proto, pc, store->z))
      is_value[number_of(proto, pc, store->z, in_host_frame)] = true;
    if (is_pending(proto, pc, store->x))
      is_target[number_of(proto, pc, store->x, in_host_frame)] = true;
  }
  for (int i = 0; i < MAX_REGISTERS; i++)
    if (is_value[i] && !is_target[i]) writes.pending[writes.pending_count++] = (uint8_t)i;
  return writes;
}
