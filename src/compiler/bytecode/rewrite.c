#include "compiler/bytecode/rewrite.h"

#include "compiler/bytecode/reader.h"

void proto_expand(Arena *arena, Proto *proto, Expansions expansions) {
  if (expansions.count == 0) return;
  int *places = ARENA_NEW(arena, int, proto->length + 1);
  VEC_EACH (expansion, expansions)
    places[expansion->pc + 1] = (int)expansion->code.count - !expansion->precedes;
  for (int pc = 0; pc < proto->length; pc++) places[pc + 1] += places[pc] + 1;
  Instruction *code = ARENA_NEW(arena, Instruction, places[proto->length]);
  for (int pc = 0; pc < proto->length; pc++) {
    Instruction *moved = &code[places[pc + 1] - 1];
    *moved = proto->code[pc];
    if (moved->next != NOWHERE) moved->next = places[moved->next];
    if (moved->target != NOWHERE) moved->target = places[moved->target];
  }
  VEC_EACH (expansion, expansions) {
    int first = places[expansion->pc], pc = first;
    VEC_EACH (instruction, expansion->code) {
      code[pc] = *instruction;
      code[pc].line = proto->code[expansion->pc].line;
      code[pc].next = pc + 1;
      if (instruction->target != NOWHERE) code[pc].target += first;
      pc++;
    }
  }
  VEC_EACH (local, proto->locals) {
    local->first = places[local->first];
    local->end = places[local->end];
  }
  proto->code = code;
  proto->places = places;
  proto->length = places[proto->length];
}

/* The loops around an instruction, innermost last. */
typedef struct {
  struct {
    int variable; /* the host's number for the register of its first variable */
    int end;
  } items[MAX_REGISTERS];
  int count;
} OpenLoops;

static void widen(const OpenLoops *loops, int *index) {
  int moves = 0;
  for (int i = 0; i < loops->count; i++) moves += *index >= loops->items[i].variable;
  *index += moves;
}

static void widen_instruction(const OpenLoops *loops, Proto *proto, Instruction *instruction) {
  Source *sources[] = {&instruction->x, &instruction->y, &instruction->z};
  for (size_t i = 0; i < COUNT_OF(sources); i++)
    if (sources[i]->from == FROM_REGISTER) widen(loops, &sources[i]->index);
  if (instruction->action != DO_SET_UPVALUE) widen(loops, &instruction->a);
  if (instruction->action != DO_CLOSURE) return;
  VEC_EACH (upvalue, proto->children.items[instruction->offset]->upvalues)
    if (upvalue->in_register) widen(loops, &upvalue->index);
}

static bool is_widened(const Instruction *opener, bool numeric_too) {
  return opener->action == DO_GENERIC_FOR || (numeric_too && opener->action == DO_NUMERIC_FOR);
}

/* A variable's register is its place among those in scope, so each new register needs a name. */
static void name_new_registers(Arena *arena, Proto *proto, bool numeric_too) {
  LocalNames given = proto->locals;
  proto->locals = (LocalNames){0};
  int named = 0;
  VEC_EACH (old, given) {
    const Instruction *opener = old->first > named ? &proto->code[old->first - 1] : NULL;
    if (opener && is_widened(opener, numeric_too)) {
      VEC_PUSH(arena, proto->locals, (LocalName){"(for state)", old->first, old->end, true});
      named = old->first;
    }
    VEC_PUSH(arena, proto->locals, *old);
  }
}

static void check_register_count(Arena *arena, const Proto *proto) {
  if (proto->register_count >= MAX_REGISTERS)
    arena_raise(arena, "the function's bytecode needs more than %d registers", MAX_REGISTERS - 1);
}

void proto_check_registers(Arena *arena, const Proto *proto) {
  check_register_count(arena, proto);
  for (const Instruction *in = proto->code; in < proto->code + proto->length; in++)
    if (in->a < 0 || in->a + (in->count > in->wanted ? in->count : in->wanted) >= MAX_REGISTERS)
      bytecode_damaged(arena);
}

void proto_widen_loops(Arena *arena, Proto *proto, bool numeric_too) {
  check_register_count(arena, proto);
  OpenLoops loops;
  loops.count = 0;
  int registers = proto->register_count;
  for (int pc = 0; pc < proto->length; pc++) {
    Instruction *instruction = &proto->code[pc];
    while (loops.count > 0 && loops.items[loops.count - 1].end <= pc) loops.count--;
    int first = instruction->a;
    widen_instruction(&loops, proto, instruction);
    if (!is_widened(instruction, numeric_too)) continue;
    loops.items[loops.count].variable = first + (instruction->action == DO_NUMERIC_FOR ? 2 : 3);
    loops.items[loops.count++].end = instruction->target;
    if (registers + loops.count > proto->register_count) proto->register_count++;
    check_register_count(arena, proto);
  }
  VEC_EACH (child, proto->children)
    VEC_EACH (upvalue, (*child)->upvalues)
      if (upvalue->in_register && upvalue->index >= proto->register_count) bytecode_damaged(arena);
  name_new_registers(arena, proto, numeric_too);
}

int proto_host_register(const Proto *proto, int pc, int index) {
  int place = 0, host = index;
  VEC_EACH (local, proto->locals) {
    if (pc < local->first || pc >= local->end) continue;
    if (local->is_invented && place == index) return NOWHERE;
    host -= local->is_invented && place < index;
    place++;
  }
  return host;
}
