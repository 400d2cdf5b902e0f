/* Rewrites the calls of LuaJIT's code. */
#include "compiler/bytecode/build.h"
#include "compiler/bytecode/luajit/luajit.h"

#include <string.h>

static bool is_move_to(const Instruction *instruction, int a) {
  return instruction->action == DO_MOVE && instruction->a == a;
}

static void replace(Instruction *old, Instruction by) {
  by.next = old->next;
  by.line = old->line;
  *old = by;
}

static void erase(Instruction *instruction) {
  replace(instruction, with_range(DO_NOTHING, 0, 0, 0));
}

/* A method's object is copied to the first argument before the method is read. If the function has
 * many constants, the name is loaded in between. */
static void find_method(Instruction *code, int pc, int gap) {
  Instruction *read = &code[pc];
  int first = read->a + 1 + gap;
  if (read->action != DO_GET || read->x.from != FROM_REGISTER) return;
  bool loads_name = read->y.from == FROM_REGISTER;
  if (pc < 1 + loads_name) return;
  Instruction *copy = read - 1 - loads_name, *load = read - 1;
  if (!is_move_to(copy, first) || copy->x.from != FROM_REGISTER || copy->x.index != read->x.index)
    return;
  if (loads_name && (read->y.index != first + 1 || !is_move_to(load, first + 1))) return;
  read->action = DO_SELF;
  if (loads_name) read->y = load->x;
  erase(load);
  erase(copy);
}

static bool sets_register(const Instruction *instruction) {
  return instruction_written_count(instruction) > 0 || instruction->action == DO_TEST_SET;
}

/* The code is read backwards. Between a call and the instruction that last sets its callee, nothing
 * writes at or below the callee, and the registers above the gap move down. */
void luajit_close_gaps(Proto *proto, int gap) {
  int callees[MAX_REGISTERS], open = 0;
  for (int pc = proto->length - 1; pc >= 0; pc--) {
    Instruction *instruction = &proto->code[pc];
    bool is_call = instruction->action == DO_CALL || instruction->action == DO_TAIL_CALL;
    int a = instruction->a;
    while ((is_call || sets_register(instruction)) && open > 0 && callees[open - 1] >= a)
      if (callees[--open] == a) find_method(proto->code, pc, gap);
    Source named = {instruction->action == DO_SET_UPVALUE ? FROM_UPVALUE : FROM_REGISTER, a};
    Source *sources[] = {&named, &instruction->x, &instruction->y, &instruction->z};
    for (size_t i = 0; i < COUNT_OF(sources); i++)
      for (int call = open - 1; call >= 0 && sources[i]->from == FROM_REGISTER; call--)
        if (sources[i]->index > callees[call] + 1) sources[i]->index -= gap;
    instruction->a = named.index;
    if (is_call) callees[open++] = a;
  }
}

static const struct {
  const char *name;
  Event event;
} OPERATORS[] = {{"__idiv", EVENT_IDIV}, {"__band", EVENT_BAND}, {"__bor", EVENT_BOR},
                 {"__bxor", EVENT_BXOR}, {"__shl", EVENT_SHL},   {"__shr", EVENT_SHR},
                 {"__bnot", EVENT_BNOT}, {"__float", EVENT_DIV}};

/* Returns 1 plus the number of the operator that the instruction reads as a global, or 0. */
static uint8_t operator_read_by(const Proto *proto, const Instruction *read) {
  if (read->action != DO_GET || read->x.from != FROM_UPVALUE) return 0;
  const char *name = proto->constants.items[read->y.index].string.bytes;
  for (size_t i = 0; name && i < COUNT_OF(OPERATORS); i++)
    if (!strcmp(name, OPERATORS[i].name)) return (uint8_t)(i + 1);
  return 0;
}

/* The argument of __float is a constant, which the instruction before the call loads. */
static void restore_float(Arena *arena, Proto *proto, Instruction *call) {
  Instruction *load = call - 1;
  if (!is_move_to(load, call->a + 1) || load->x.from != FROM_CONSTANT) bytecode_damaged(arena);
  Constant number = proto->constants.items[load->x.index];
  if (number.kind == CONSTANT_INTEGER)
    number = (Constant){CONSTANT_FLOAT, .number.f = (double)number.number.i};
  VEC_PUSH(arena, proto->constants, number);
  erase(load);
  replace(call,
          with_one(DO_MOVE, call->a, (Source){FROM_CONSTANT, (int)proto->constants.count - 1}));
}

void luajit_restore_operators(Arena *arena, Proto *proto) {
  uint8_t held[MAX_REGISTERS] = {0};
  for (Instruction *now = proto->code; now < proto->code + proto->length; now++) {
    int a = now->a;
    uint8_t found = operator_read_by(proto, now);
    if (found) {
      held[a] = found;
      erase(now);
    }
    if (now->action != DO_CALL || !held[a]) continue;
    Event event = OPERATORS[held[a] - 1].event;
    Source x = {FROM_REGISTER, a + 1}, y = {FROM_REGISTER, event == EVENT_BNOT ? a + 1 : a + 2};
    held[a] = 0;
    if (event == EVENT_DIV)
      restore_float(arena, proto, now);
    else if (y.index < proto->register_count)
      replace(now, operation(event, a, x, y));
    else
      bytecode_damaged(arena);
  }
}
