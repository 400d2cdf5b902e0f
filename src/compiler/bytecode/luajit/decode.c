/* Turns LuaJIT's instructions into Instructions, and checks that they stay within the function. */
#include "compiler/bytecode/build.h"
#include "compiler/bytecode/luajit/luajit.h"
#include "compiler/bytecode/luajit/opcodes.h"
#include "compiler/bytecode/rewrite.h"

#include <string.h>

enum { JUMP_BIAS = 0x8000, ITERATOR_REGISTERS = 3 };

typedef struct {
  Arena *arena;
  Proto *proto;
  const JitCode *dumped;
  int pc;
  int environment; /* the number of that upvalue */
  Expansions expansions;
} Decoder;

static void require(const Decoder *d, bool condition) {
  if (!condition) bytecode_damaged(d->arena);
}

static JitFields fields_at(const Decoder *d, int pc) {
  require(d, pc >= 0 && pc < d->proto->length);
  return jit_fields(d->dumped->words[pc]);
}

static int target_of(const Decoder *d, int pc) {
  int target = pc + 1 + fields_at(d, pc).d - JUMP_BIAS;
  require(d, target >= 0 && target < d->proto->length);
  return target;
}

static Source reg(const Decoder *d, int index) {
  require(d, index >= 0 && index < d->proto->register_count);
  return (Source){FROM_REGISTER, index};
}

static Source upvalue(const Decoder *d, int index) {
  require(d, index < d->environment);
  return (Source){FROM_UPVALUE, index};
}

/* A function's environment becomes its last upvalue, if it or a function inside it has globals. */
static Source environment(const Decoder *d) {
  if (d->proto->upvalues.count == (uint32_t)d->environment)
    VEC_PUSH(d->arena, d->proto->upvalues, (Upvalue){false, NOWHERE, "_ENV"});
  return (Source){FROM_UPVALUE, d->environment};
}

static const JitObject *object(const Decoder *d, int index, unsigned kind) {
  require(d, index < d->dumped->object_count && d->dumped->objects[index].kind == kind);
  return &d->dumped->objects[index];
}

static Source constant(const Decoder *d, int index) {
  return (Source){FROM_CONSTANT, object(d, index, OBJECT_CONSTANT)->index};
}

static Source number(const Decoder *d, int index) {
  require(d, index < d->dumped->number_count);
  return (Source){FROM_CONSTANT, d->dumped->first_number + index};
}

static Source new_constant(const Decoder *d, Constant value) {
  VEC_PUSH(d->arena, d->proto->constants, value);
  return (Source){FROM_CONSTANT, (int)d->proto->constants.count - 1};
}

static Source integer(const Decoder *d, int value) {
  return new_constant(d, (Constant){CONSTANT_INTEGER, .number.i = value});
}

static Source primitive(const Decoder *d, int which) {
  return new_constant(d, (Constant){which ? CONSTANT_BOOL : CONSTANT_NIL, .number.i = which > 1});
}

/* Reads an operand that is a register, a string, a number or a primitive: 0 to 3. */
static Source operand(const Decoder *d, int form, int index) {
  return form == 0   ? reg(d, index)
         : form == 1 ? constant(d, index)
         : form == 2 ? number(d, index)
                     : primitive(d, index);
}

/* Returns the position of the jump that starts the generic for whose call is at `pc`, if it is. */
static int opener_of(const Decoder *d, int pc) {
  JitOpcode op = fields_at(d, pc).op;
  if (op != BC_ITERC && op != BC_ITERN) return NOWHERE;
  require(d, fields_at(d, pc + 1).op == BC_ITERL && target_of(d, pc + 1) > 0);
  return target_of(d, pc + 1) - 1;
}

/* A jump to the jump that starts a generic for has been shortened, and is led back. */
static int destination(const Decoder *d, int pc) {
  int target = target_of(d, pc), opener = opener_of(d, target);
  return opener > pc ? opener : target;
}

/* A test and the jump after it are decoded as one instruction. Odd opcodes jump if it fails. */
static Instruction conditional(const Decoder *d, JitFields f, Instruction test) {
  require(d, fields_at(d, d->pc + 1).op == BC_JMP);
  test.sense = f.op % 2 == 0;
  test.target = destination(d, d->pc + 1);
  return going_to(test, d->pc + 2);
}

static Instruction compare(const Decoder *d, JitFields f) {
  int form = f.op < BC_ISEQV ? 0 : (int)(f.op - BC_ISEQV) / 2;
  Instruction result = with(DO_COMPARE, 0, reg(d, f.a), operand(d, form, f.d));
  result.event = f.op <= BC_ISGE ? EVENT_LT : f.op <= BC_ISGT ? EVENT_LE : EVENT_EQ;
  return result;
}

static Instruction binary(const Decoder *d, JitFields f) {
  static const Event EVENTS[] = {EVENT_ADD, EVENT_SUB, EVENT_MUL, EVENT_DIV, EVENT_MOD};
  Event event = EVENTS[(f.op - BC_ADDVN) % COUNT_OF(EVENTS)];
  Source x = reg(d, f.b), y = f.op >= BC_ADDVV ? reg(d, f.c) : number(d, f.c);
  bool is_swapped = f.op >= BC_ADDNV && f.op < BC_ADDVV;
  return operation(event, f.a, is_swapped ? y : x, is_swapped ? x : y);
}

static void add_to_expansion(Decoder *d, bool precedes, Instruction instruction) {
  Expansions *all = &d->expansions;
  if (all->count == 0 || all->items[all->count - 1].pc != d->pc)
    VEC_PUSH(d->arena, *all, (Expansion){.pc = d->pc, .precedes = precedes});
  VEC_PUSH(d->arena, all->items[all->count - 1].code, instruction);
}

static Instruction new_table(int a, int listed, int keyed) {
  Instruction result = with_offset(with_range(DO_NEW_TABLE, a, 0, 0), listed);
  result.fields = keyed;
  return result;
}

static Instruction copy_template(Decoder *d, JitFields f) {
  const JitObject *model = object(d, f.d, OBJECT_TEMPLATE);
  int keyed = (int)model->entries.count - model->index;
  Instruction result = new_table(f.a, model->index, keyed > 0 ? keyed : 0);
  add_to_expansion(d, false, result);
  VEC_EACH (entry, model->entries)
    add_to_expansion(d, false,
                     store(reg(d, f.a), (Source){FROM_CONSTANT, entry->key},
                           (Source){FROM_CONSTANT, entry->value}));
  return result;
}

static Instruction concatenation(Decoder *d, JitFields f) {
  require(d, f.b < reg(d, f.c).index);
  Instruction joining = with_range(DO_CONCAT, f.b, f.c - f.b + 1, 0);
  if (f.a == f.b) return joining;
  add_to_expansion(d, true, joining);
  return with_one(DO_MOVE, f.a, reg(d, f.b));
}

static Instruction load_text(const Decoder *d, int a, int kind, const char *text) {
  return with_one(DO_MOVE, a, new_constant(d, (Constant){kind, .string = {text, strlen(text)}}));
}

/* The literal raises only if it is reached. */
static Instruction refuse_complex(Decoder *d, int a) {
  int argument = a + 1 + d->dumped->gap;
  if (d->proto->register_count <= argument) d->proto->register_count = argument + 1;
  add_to_expansion(d, true, load_text(d, a, CONSTANT_FUNCTION, "error"));
  add_to_expansion(d, true,
                   load_text(d, argument, CONSTANT_STRING,
                             "a function cannot use an imaginary literal: use gpu.complex"));
  return with_range(DO_CALL, a, 1, 1);
}

/* The first index is in the low bits of a number just above 2^52. */
static Instruction set_list(const Decoder *d, JitFields f) {
  int32_t first = (int32_t)d->proto->constants.items[number(d, f.d).index].number.i;
  require(d, first > 0);
  return with_offset(with_range(DO_SET_LIST, reg(d, f.a - 1).index, MANY, 0), first - 1);
}

static Instruction begin_numeric_for(const Decoder *d, JitFields f) {
  Instruction result = with_range(DO_NUMERIC_FOR, f.a, 4, 0);
  result.target = target_of(d, d->pc) - 1;
  require(d, result.target > d->pc && fields_at(d, result.target).op == BC_FORL);
  reg(d, f.a + 3);
  return result;
}

/* The register for a value to close is cleared here, and made by proto_widen_loops. */
static Instruction begin_generic_for(Decoder *d, int end) {
  JitFields call = fields_at(d, end);
  require(d, end > d->pc && call.b > 1);
  Instruction result =
      with_range(DO_GENERIC_FOR, reg(d, call.a - ITERATOR_REGISTERS).index, 4, call.b - 1);
  reg(d, call.a + result.wanted - 1);
  add_to_expansion(d, true, with_range(DO_CLEAR, call.a, 1, 0));
  result.target = end;
  return result;
}

static Instruction end_for(const Decoder *d, int a, int last) {
  Instruction result = with_range(DO_END_FOR, reg(d, a).index, 3, 0);
  result.target = target_of(d, last);
  return going_to(result, last + 1);
}

static bool leaves_function(JitOpcode op) {
  return op == BC_CALLMT || op == BC_CALLT || (op >= BC_RETM && op <= BC_RET1);
}

static Instruction leave(JitFields f) {
  bool is_call = f.op == BC_CALLMT || f.op == BC_CALLT;
  int count = f.op == BC_CALLMT || f.op == BC_RETM ? MANY : f.d - 1;
  return going_to(with_range(is_call ? DO_TAIL_CALL : DO_RETURN, f.a, count, is_call ? MANY : 0),
                  NOWHERE);
}

/* Leaving closes every variable anyway, and it must directly follow the values that it takes. So it
 * replaces a closing jump to itself, and the original is never reached. */
static Instruction close_variables(const Decoder *d, JitFields f) {
  JitFields there = fields_at(d, target_of(d, d->pc));
  if (leaves_function(there.op)) return leave(there);
  return going_to(with_range(DO_CLOSE, f.a, 0, 0), destination(d, d->pc));
}

static Instruction leave_unless_replaced(const Decoder *d, JitFields f) {
  JitOpcode before = d->pc > 0 ? fields_at(d, d->pc - 1).op : BC_LOOP;
  bool is_replaced = before == BC_UCLO || leaves_function(before);
  if (!is_replaced || f.op == BC_RET || f.op == BC_RET0 || f.op == BC_RET1) return leave(f);
  return going_to(with_range(DO_RETURN, 0, 0, 0), NOWHERE);
}

static Instruction closure(const Decoder *d, JitFields f) {
  return with_offset(with_range(DO_CLOSURE, f.a, 0, 0), object(d, f.d, OBJECT_CHILD)->index);
}

static Instruction decode(Decoder *d, JitFields f) {
  enum { LIST_BITS = 11, MOST_FIELD_BITS = 16 };
  Instruction nothing = with_range(DO_NOTHING, 0, 0, 0);
  if (f.op <= BC_ISNEP) return conditional(d, f, compare(d, f));
  if (f.op >= BC_ADDVN && f.op <= BC_MODVV) return binary(d, f);
  if (f.op >= BC_USETV && f.op <= BC_USETP)
    return with_one(DO_SET_UPVALUE, upvalue(d, f.a).index, operand(d, (int)(f.op - BC_USETV), f.d));
  if (leaves_function(f.op)) return leave_unless_replaced(d, f);
  switch (f.op) {
  case BC_ISTC:
  case BC_ISFC: return conditional(d, f, with_one(DO_TEST_SET, f.a, reg(d, f.d)));
  case BC_IST:
  case BC_ISF: return conditional(d, f, with_one(DO_TEST, 0, reg(d, f.d)));
  case BC_MOV: return with_one(DO_MOVE, f.a, reg(d, f.d));
  case BC_NOT: return with_one(DO_NOT, f.a, reg(d, f.d));
  case BC_UNM: return operation(EVENT_UNM, f.a, reg(d, f.d), reg(d, f.d));
  case BC_LEN: return with_one(DO_LENGTH, f.a, reg(d, f.d));
  case BC_POW: return operation(EVENT_POW, f.a, reg(d, f.b), reg(d, f.c));
  case BC_CAT: return concatenation(d, f);
  case BC_KCDATA:
    if (f.d < d->dumped->object_count && d->dumped->objects[f.d].kind == OBJECT_COMPLEX)
      return refuse_complex(d, reg(d, f.a).index);
    /* fall through */
  case BC_KSTR: return with_one(DO_MOVE, f.a, constant(d, f.d));
  case BC_KSHORT: return with_one(DO_MOVE, f.a, integer(d, (int16_t)f.d));
  case BC_KNUM: return with_one(DO_MOVE, f.a, number(d, f.d));
  case BC_KPRI: return with_one(DO_MOVE, f.a, primitive(d, f.d));
  case BC_KNIL:
    require(d, f.a <= reg(d, f.d).index);
    return with_range(DO_CLEAR, f.a, f.d - f.a + 1, 0);
  case BC_UGET: return with_one(DO_MOVE, f.a, upvalue(d, f.d));
  case BC_UCLO: return close_variables(d, f);
  case BC_FNEW: return closure(d, f);
  case BC_TNEW: {
    int listed = f.d % (1 << LIST_BITS), bits = f.d >> LIST_BITS;
    return new_table(f.a, listed - (listed > 0), bits && bits < MOST_FIELD_BITS ? 1 << bits : 0);
  }
  case BC_TDUP: return copy_template(d, f);
  case BC_GGET: return with(DO_GET, f.a, environment(d), constant(d, f.d));
  case BC_GSET: return store(environment(d), constant(d, f.d), reg(d, f.a));
  case BC_TGETV: return with(DO_GET, f.a, reg(d, f.b), reg(d, f.c));
  case BC_TGETS: return with(DO_GET, f.a, reg(d, f.b), constant(d, f.c));
  case BC_TGETB: return with(DO_GET, f.a, reg(d, f.b), integer(d, f.c));
  case BC_TSETV: return store(reg(d, f.b), reg(d, f.c), reg(d, f.a));
  case BC_TSETS: return store(reg(d, f.b), constant(d, f.c), reg(d, f.a));
  case BC_TSETB: return store(reg(d, f.b), integer(d, f.c), reg(d, f.a));
  case BC_TSETM: return set_list(d, f);
  case BC_CALLM: return with_range(DO_CALL, f.a, MANY, f.b - 1);
  case BC_CALL: return with_range(DO_CALL, f.a, f.c - 1, f.b - 1);
  case BC_VARG: return with_range(DO_VARARG, f.a, 0, f.b - 1);
  case BC_FORI: return begin_numeric_for(d, f);
  case BC_FORL: return end_for(d, f.a, d->pc);
  case BC_ITERC:
  case BC_ITERN: return end_for(d, f.a - ITERATOR_REGISTERS, d->pc + 1);
  case BC_ISNEXT:
  case BC_JMP:
    if (opener_of(d, target_of(d, d->pc)) == d->pc)
      return begin_generic_for(d, target_of(d, d->pc));
    return going_to(nothing, destination(d, d->pc));
  case BC_ITERL:
  case BC_LOOP: return nothing;
  default:
    arena_raise(d->arena, "the function's bytecode has an instruction that gpufunc does not know");
  }
}

static void link_children(const Decoder *d) {
  VEC_EACH (child, d->proto->children) {
    VEC_EACH (inner, (*child)->upvalues) {
      if (inner->index == NOWHERE)
        inner->index = environment(d).index;
      else
        (inner->in_register ? reg : upvalue)(d, inner->index);
    }
  }
}

void luajit_decode(Arena *arena, Proto *proto, const JitCode *dumped) {
  Decoder decoder = {arena, proto, dumped, .environment = (int)proto->upvalues.count};
  link_children(&decoder);
  proto->code = ARENA_NEW(arena, Instruction, proto->length);
  for (int pc = 0; pc < proto->length; pc++) {
    decoder.pc = pc;
    JitFields fields = fields_at(&decoder, pc);
    Instruction instruction = decode(&decoder, fields);
    bool jumps = instruction.action == DO_CLOSE || (instruction.action == DO_NOTHING &&
                                                    fields.op != BC_ITERL && fields.op != BC_LOOP);
    if (instruction.next == 0 && !jumps) instruction.next = pc + 1;
    require(&decoder, instruction.next < proto->length);
    instruction.line = dumped->lines[pc];
    proto->code[pc] = instruction;
  }
  proto_expand(arena, proto, decoder.expansions);
  for (int pc = 0; pc < proto->length; pc++)
    if (proto->code[pc].action == DO_NUMERIC_FOR || proto->code[pc].action == DO_GENERIC_FOR)
      proto->code[proto->code[pc].target].target = pc;
  luajit_close_gaps(proto, dumped->gap);
  if (!proto->language->has_only_doubles) luajit_restore_operators(arena, proto);
  proto_widen_loops(arena, proto, false);
  proto_check_registers(arena, proto);
}
