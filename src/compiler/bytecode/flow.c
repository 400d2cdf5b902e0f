/* Static analysis of a function's bytecode: labels, loops, live registers and variable names. */
#include "compiler/bytecode/proto.h"

#include <string.h>

static bool is_for(const Instruction *instruction) {
  return instruction->action == DO_NUMERIC_FOR || instruction->action == DO_GENERIC_FOR;
}

static void note_jump(Proto *proto, int from, int to) {
  Instruction *target = &proto->code[to];
  target->is_label = true;
  if (to <= from && target->loop_end <= from) target->loop_end = from + 1;
}

static void find_labels(Proto *proto) {
  for (int pc = 0; pc < proto->length; pc++) {
    const Instruction *instruction = &proto->code[pc];
    int next = instruction->next, target = instruction->target;
    if (target != NOWHERE && instruction->action != DO_END_FOR) note_jump(proto, pc, target);
    if (next != NOWHERE && next != pc + 1 && instruction->action != DO_ARITHMETIC)
      note_jump(proto, pc, next);
  }
}

/* Gotos can make loops overlap. Extending the earlier loop makes them nest. */
static void nest_loops(Proto *proto) {
  for (int header = proto->length - 1; header >= 0; header--) {
    int *end = &proto->code[header].loop_end;
    for (int pc = header; pc < *end; pc++) {
      const Instruction *inner = &proto->code[pc];
      if (inner->loop_end > *end) *end = inner->loop_end;
      if (is_for(inner) && inner->target >= *end) *end = inner->target + 1;
    }
  }
}

static void mark(RegisterSet *set, int first, int count, bool present) {
  for (int i = first; i < first + count && i < MAX_REGISTERS; i++) {
    uint64_t bit = (uint64_t)1 << i % 64;
    set->words[i / 64] = present ? set->words[i / 64] | bit : set->words[i / 64] & ~bit;
  }
}

static bool absorb(RegisterSet *set, const RegisterSet *other) {
  uint64_t added = 0;
  for (size_t i = 0; i < COUNT_OF(set->words); i++) {
    added |= other->words[i] & ~set->words[i];
    set->words[i] |= other->words[i];
  }
  return added != 0;
}

static void mark_captured(const Proto *proto, const Instruction *instruction, RegisterSet *set) {
  if (instruction->action != DO_CLOSURE) return;
  VEC_EACH (upvalue, proto->children.items[instruction->offset]->upvalues)
    if (upvalue->in_register) mark(set, upvalue->index, 1, true);
}

int instruction_written_count(const Instruction *instruction) {
  switch (instruction->action) {
  case DO_MOVE:
  case DO_GET:
  case DO_NEW_TABLE:
  case DO_ARITHMETIC:
  case DO_NOT:
  case DO_LENGTH:
  case DO_CONCAT:
  case DO_CLOSURE: return 1;
  case DO_SELF: return 2;
  case DO_CLEAR: return instruction->count;
  case DO_CALL:
  case DO_VARARG: return instruction->wanted == MANY ? 0 : instruction->wanted;
  default: return 0;
  }
}

/* How many registers from R[a] the instruction reads. With a count of MANY, that is the registers
 * below the previous instruction's results. */
static int read_count(const Proto *proto, int pc) {
  const Instruction *instruction = &proto->code[pc];
  if (instruction->count == MANY) return pc > 0 ? proto->code[pc - 1].a - instruction->a : 0;
  switch (instruction->action) {
  case DO_CALL:
  case DO_TAIL_CALL:
  case DO_SET_LIST: return instruction->count + 1;
  case DO_NUMERIC_FOR: return 3;
  case DO_CLEAR: return 0;
  default: return instruction->count;
  }
}

static RegisterSet live_before(const Proto *proto, int pc) {
  const Instruction *instruction = &proto->code[pc];
  RegisterSet live = {{0}}, jumping = {{0}};
  if (instruction->next != NOWHERE) live = proto->live[instruction->next];
  if (instruction->target != NOWHERE) jumping = proto->live[instruction->target];
  if (instruction->action == DO_TEST_SET) mark(&jumping, instruction->a, 1, false);
  absorb(&live, &jumping);
  mark_captured(proto, instruction, &live);
  mark(&live, instruction->a, instruction_written_count(instruction), false);
  if (is_for(instruction)) mark(&live, instruction->a + 3, instruction->wanted + 1, false);
  mark(&live, instruction->a, read_count(proto, pc), true);
  const Source *sources[] = {&instruction->x, &instruction->y, &instruction->z};
  for (size_t i = 0; i < COUNT_OF(sources); i++)
    if (sources[i]->from == FROM_REGISTER) mark(&live, sources[i]->index, 1, true);
  return live;
}

/* For each instruction, finds the registers that may be open upvalues of some closure. */
static RegisterSet *find_captured(Arena *arena, const Proto *proto) {
  RegisterSet *captured = ARENA_NEW(arena, RegisterSet, proto->length);
  for (bool changed = true; changed;) {
    changed = false;
    for (int pc = 0; pc < proto->length; pc++) {
      const Instruction *instruction = &proto->code[pc];
      RegisterSet after = captured[pc];
      mark_captured(proto, instruction, &after);
      if (instruction->action == DO_CLOSE) mark(&after, instruction->a, MAX_REGISTERS, false);
      if (instruction->next != NOWHERE) changed |= absorb(&captured[instruction->next], &after);
      if (instruction->target != NOWHERE) changed |= absorb(&captured[instruction->target], &after);
    }
  }
  return captured;
}

void proto_analyse(Arena *arena, Proto *proto) {
  if (proto->live) return;
  find_labels(proto);
  nest_loops(proto);
  proto->live = proto->children.count ? find_captured(arena, proto)
                                      : ARENA_NEW(arena, RegisterSet, proto->length);
  for (bool changed = true; changed;) {
    changed = false;
    for (int pc = proto->length - 1; pc >= 0; pc--) {
      RegisterSet live = live_before(proto, pc);
      changed |= absorb(&proto->live[pc], &live);
    }
  }
}

void proto_analyse_all(Arena *arena, Proto *proto) {
  proto_analyse(arena, proto);
  VEC_EACH (child, proto->children) proto_analyse_all(arena, *child);
}

static const char *variable_name(const Proto *proto, int pc, Source source) {
  if (source.from == FROM_UPVALUE) return proto->upvalues.items[source.index].name;
  if (source.from != FROM_REGISTER) return NULL;
  int active = 0;
  VEC_EACH (local, proto->locals)
    if (local->first <= pc && pc < local->end && active++ == source.index) return local->name;
  return NULL;
}

/* Whether a jump, as of `and` or `or`, may have passed over the instruction `setter` on the way to
 * `pc`. */
static bool may_be_skipped(const Proto *proto, int setter, int pc) {
  enum { LONGEST_CONDITION = 64 };
  if (proto->language->follows_51) return false; /* LuaJIT names the last setter regardless */
  for (int from = setter - 1; from >= 0 && from > setter - LONGEST_CONDITION; from--) {
    const Instruction *jump = &proto->code[from];
    if (jump->action == DO_NOTHING && jump->next > setter && jump->next <= pc) return true;
  }
  return false;
}

static const char *describe_setter(Arena *arena, const Proto *proto, int pc) {
  const Instruction *setter = &proto->code[pc];
  Source named = setter->action == DO_MOVE ? setter->x : setter->y;
  const Constant *constant =
      named.from == FROM_CONSTANT ? &proto->constants.items[named.index] : NULL;
  const char *text = constant ? constant->string.bytes : NULL;
  if (setter->action == DO_MOVE && !constant) return proto_describe(arena, proto, pc, setter->x);
  if (proto->language->follows_51 && (setter->action == DO_MOVE || !text)) return NULL;
  if (setter->action == DO_MOVE) return text ? arena_format(arena, "constant '%s'", text) : NULL;
  if (setter->action != DO_GET && setter->action != DO_SELF) return NULL;
  const char *table = variable_name(proto, pc, setter->x);
  const char *kind = setter->action == DO_SELF         ? "method"
                     : table && !strcmp(table, "_ENV") ? "global"
                                                       : "field";
  return arena_format(arena, "%s '%s'", kind, text ? text : constant ? "integer index" : "?");
}

const char *proto_describe(Arena *arena, const Proto *proto, int pc, Source source) {
  const char *name = variable_name(proto, pc, source);
  if (name && *name != '(')
    return arena_format(arena, "%s '%s'", source.from == FROM_UPVALUE ? "upvalue" : "local", name);
  for (int earlier = pc - 1; source.from == FROM_REGISTER && earlier >= 0; earlier--) {
    const Instruction *setter = &proto->code[earlier];
    if (source.index >= setter->a && source.index < setter->a + instruction_written_count(setter))
      return may_be_skipped(proto, earlier, pc) ? NULL : describe_setter(arena, proto, earlier);
  }
  return NULL;
}
