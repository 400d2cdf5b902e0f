/* Turns the instructions of Lua 5.4 and 5.5 into Instructions, and checks that they stay within the
 * function. */
#include "compiler/bytecode/build.h"
#include "compiler/bytecode/puc/puc.h"
#include "compiler/bytecode/rewrite.h"

#include <string.h>

/* Lua 5.4 lacks OP_GETVARG and OP_ERRNNIL. Lua 5.5 swaps OP_SHRI and OP_SHLI, which are decoded
 * alike. */
/* clang-format off */
typedef enum {
  OP_MOVE, OP_LOADI, OP_LOADF, OP_LOADK, OP_LOADKX, OP_LOADFALSE, OP_LFALSESKIP, OP_LOADTRUE,
  OP_LOADNIL, OP_GETUPVAL, OP_SETUPVAL, OP_GETTABUP, OP_GETTABLE, OP_GETI, OP_GETFIELD, OP_SETTABUP,
  OP_SETTABLE, OP_SETI, OP_SETFIELD, OP_NEWTABLE, OP_SELF, OP_ADDI, OP_ADDK, OP_SUBK, OP_MULK,
  OP_MODK, OP_POWK, OP_DIVK, OP_IDIVK, OP_BANDK, OP_BORK, OP_BXORK, OP_SHRI, OP_SHLI, OP_ADD,
  OP_SUB, OP_MUL, OP_MOD, OP_POW, OP_DIV, OP_IDIV, OP_BAND, OP_BOR, OP_BXOR, OP_SHL, OP_SHR,
  OP_MMBIN, OP_MMBINI, OP_MMBINK, OP_UNM, OP_BNOT, OP_NOT, OP_LEN, OP_CONCAT, OP_CLOSE, OP_TBC,
  OP_JMP, OP_EQ, OP_LT, OP_LE, OP_EQK, OP_EQI, OP_LTI, OP_LEI, OP_GTI, OP_GEI, OP_TEST, OP_TESTSET,
  OP_CALL, OP_TAILCALL, OP_RETURN, OP_RETURN0, OP_RETURN1, OP_FORLOOP, OP_FORPREP, OP_TFORPREP,
  OP_TFORCALL, OP_TFORLOOP, OP_SETLIST, OP_CLOSURE, OP_VARARG, OP_GETVARG, OP_ERRNNIL,
  OP_VARARGPREP, OP_EXTRAARG,
} Opcode;
/* clang-format on */

enum { BYTE_BIAS = 127, BX_BIAS = 65535, JUMP_BIAS = 16777215, FIRST_ARITHMETIC_EVENT = 6 };

enum { HAS_HIDDEN_VARARGS = 1, HAS_VARARG_TABLE = 2, EXPANSION_REGISTERS = 4 };

typedef struct {
  Opcode op;
  int a, b, c, bx, ax;
  int c_bits; /* an OP_EXTRAARG may hold the bits above these */
  bool k;
} Fields;

typedef struct {
  Arena *arena;
  Proto *proto;
  LuaVersion version;
  const uint32_t *words;
  int pc;
  Expansions expansions;
} Decoder;

static void require(const Decoder *d, bool condition) {
  if (!condition) bytecode_damaged(d->arena);
}

static Fields fields_of(LuaVersion version, uint32_t word) {
  Opcode op = (Opcode)(word & 0x7F);
  if (version == LUA_54 && op >= OP_GETVARG) op += OP_VARARGPREP - OP_GETVARG;
  int b_bits = version == LUA_55 && (op == OP_NEWTABLE || op == OP_SETLIST) ? 6 : 8;
  return (Fields){.op = op,
                  .a = (int)(word >> 7 & 0xFF),
                  .k = (word >> 15 & 1) || (version == LUA_55 && op == OP_SELF),
                  .b = (int)(word >> 16 & ((1U << b_bits) - 1)),
                  .c = (int)(word >> (16 + b_bits)),
                  .c_bits = 16 - b_bits,
                  .bx = (int)(word >> 15),
                  .ax = (int)(word >> 7)};
}

static Fields fields_at(const Decoder *d, int pc) {
  require(d, pc >= 0 && pc < d->proto->length);
  return fields_of(d->version, d->words[pc]);
}

static Source reg(const Decoder *d, int index) {
  require(d, index < d->proto->register_count);
  return (Source){FROM_REGISTER, index};
}

static Source constant(const Decoder *d, int index) {
  require(d, (uint32_t)index < d->proto->constants.count);
  return (Source){FROM_CONSTANT, index};
}

static Source upvalue(const Decoder *d, int index) {
  require(d, (uint32_t)index < d->proto->upvalues.count);
  return (Source){FROM_UPVALUE, index};
}

static Source new_constant(const Decoder *d, Constant value) {
  VEC_PUSH(d->arena, d->proto->constants, value);
  return constant(d, (int)d->proto->constants.count - 1);
}

static Source number(const Decoder *d, int value, bool is_float) {
  return new_constant(d, is_float ? (Constant){.kind = CONSTANT_FLOAT, .number.f = value}
                                  : (Constant){.kind = CONSTANT_INTEGER, .number.i = value});
}

static Source boolean(const Decoder *d, bool value) {
  return new_constant(d, (Constant){.kind = CONSTANT_BOOL, .number.i = value});
}

static Source operand_c(const Decoder *d, Fields f) {
  return f.k ? constant(d, f.c) : reg(d, f.c);
}

/* The OP_MMBIN that follows an arithmetic instruction has the operands in their source order. */
static Instruction binary(const Decoder *d, Fields f) {
  Fields written = fields_at(d, d->pc + 1);
  int event = written.c - FIRST_ARITHMETIC_EVENT;
  require(d, event >= EVENT_ADD && event <= EVENT_SHR);
  if (f.op == OP_ADDI && event == EVENT_SUB) event = EVENT_SUB_BY_ADDING;
  Source x = reg(d, written.a);
  if (written.op == OP_MMBIN) return operation((Event)event, f.a, x, reg(d, written.b));
  Source y =
      written.op == OP_MMBINI ? number(d, written.b - BYTE_BIAS, false) : constant(d, written.b);
  return operation((Event)event, f.a, written.k ? y : x, written.k ? x : y);
}

static Instruction compare(const Decoder *d, Fields f) {
  Source x = reg(d, f.a);
  Source y = f.op == OP_EQ || f.op == OP_LT || f.op == OP_LE ? reg(d, f.b)
             : f.op == OP_EQK                                ? constant(d, f.b)
                                                             : number(d, f.b - BYTE_BIAS, f.c);
  bool swapped = f.op == OP_GTI || f.op == OP_GEI;
  Instruction result = with(DO_COMPARE, 0, swapped ? y : x, swapped ? x : y);
  result.event = f.op == OP_LT || f.op == OP_LTI || f.op == OP_GTI   ? EVENT_LT
                 : f.op == OP_LE || f.op == OP_LEI || f.op == OP_GEI ? EVENT_LE
                                                                     : EVENT_EQ;
  return result;
}

/* A test and the jump after it are decoded as one instruction. */
static Instruction conditional(const Decoder *d, Fields f, Instruction test) {
  test.sense = f.k;
  test.next = d->pc + 2;
  test.target = d->pc + 2 + fields_at(d, d->pc + 1).ax - JUMP_BIAS;
  require(d, test.target >= 0);
  return test;
}

static Instruction begin_for(const Decoder *d, Fields f) {
  bool generic = f.op == OP_TFORPREP;
  int end = d->pc + 1 + f.bx;
  Fields last = fields_at(d, end);
  require(d, last.op == (generic ? OP_TFORCALL : OP_FORLOOP));
  Instruction result =
      with_range(generic ? DO_GENERIC_FOR : DO_NUMERIC_FOR, f.a, 4, generic ? last.c : 0);
  reg(d, f.a + 3 + result.wanted - (d->version == LUA_55));
  result.target = end;
  return result;
}

static Instruction end_for(const Decoder *d, Fields f) {
  int last = f.op == OP_TFORCALL ? d->pc + 1 : d->pc;
  Instruction result = with_range(DO_END_FOR, f.a, 3, 0);
  result.target = last - fields_at(d, last).bx;
  result.next = last + 1;
  require(d, result.target >= 0);
  return result;
}

/* The sizes are only hints. */
static Instruction new_table(const Decoder *d, Fields f) {
  enum { MOST_FIELD_BITS = 16 };
  Instruction result = with_range(DO_NEW_TABLE, f.a, 0, 0);
  result.offset = f.c + (f.k ? (fields_at(d, d->pc + 1).ax & UINT16_MAX) << f.c_bits : 0);
  result.fields = f.b > 0 && f.b <= MOST_FIELD_BITS ? 1 << (f.b - 1) : 0;
  return result;
}

static Instruction decode(const Decoder *d, Fields f) {
  Instruction nothing = with_range(DO_NOTHING, 0, 0, 0);
  if (f.op >= OP_ADDI && f.op <= OP_SHR) return going_to(binary(d, f), d->pc + 2);
  if (f.op >= OP_EQ && f.op <= OP_GEI) return conditional(d, f, compare(d, f));
  switch (f.op) {
  case OP_MOVE: return with_one(DO_MOVE, f.a, reg(d, f.b));
  case OP_LOADI:
  case OP_LOADF: return with_one(DO_MOVE, f.a, number(d, f.bx - BX_BIAS, f.op == OP_LOADF));
  case OP_LOADK: return with_one(DO_MOVE, f.a, constant(d, f.bx));
  case OP_LOADKX: return with_one(DO_MOVE, f.a, constant(d, fields_at(d, d->pc + 1).ax));
  case OP_LOADFALSE:
  case OP_LOADTRUE: return with_one(DO_MOVE, f.a, boolean(d, f.op == OP_LOADTRUE));
  case OP_LFALSESKIP: return going_to(with_one(DO_MOVE, f.a, boolean(d, false)), d->pc + 2);
  case OP_LOADNIL: return with_range(DO_CLEAR, f.a, f.b + 1, 0);
  case OP_GETUPVAL: return with_one(DO_MOVE, f.a, upvalue(d, f.b));
  case OP_SETUPVAL: return with_one(DO_SET_UPVALUE, upvalue(d, f.b).index, reg(d, f.a));
  case OP_GETTABUP: return with(DO_GET, f.a, upvalue(d, f.b), constant(d, f.c));
  case OP_GETVARG:
  case OP_GETTABLE: return with(DO_GET, f.a, reg(d, f.b), reg(d, f.c));
  case OP_GETI: return with(DO_GET, f.a, reg(d, f.b), number(d, f.c, false));
  case OP_GETFIELD: return with(DO_GET, f.a, reg(d, f.b), constant(d, f.c));
  case OP_SETTABUP: return store(upvalue(d, f.a), constant(d, f.b), operand_c(d, f));
  case OP_SETTABLE: return store(reg(d, f.a), reg(d, f.b), operand_c(d, f));
  case OP_SETI: return store(reg(d, f.a), number(d, f.b, false), operand_c(d, f));
  case OP_SETFIELD: return store(reg(d, f.a), constant(d, f.b), operand_c(d, f));
  case OP_NEWTABLE: return new_table(d, f);
  case OP_SELF: return with(DO_SELF, reg(d, f.a + 1).index - 1, reg(d, f.b), operand_c(d, f));
  case OP_UNM: return operation(EVENT_UNM, f.a, reg(d, f.b), reg(d, f.b));
  case OP_BNOT: return operation(EVENT_BNOT, f.a, reg(d, f.b), reg(d, f.b));
  case OP_NOT: return with_one(DO_NOT, f.a, reg(d, f.b));
  case OP_LEN: return with_one(DO_LENGTH, f.a, reg(d, f.b));
  case OP_CONCAT: return with_range(DO_CONCAT, f.a, f.b, 0);
  case OP_CLOSE: return with_range(DO_CLOSE, f.a, 0, 0);
  case OP_TBC: return with_one(DO_TO_BE_CLOSED, 0, reg(d, f.a));
  case OP_JMP:
    require(d, d->pc + 1 + f.ax - JUMP_BIAS >= 0);
    return going_to(nothing, d->pc + 1 + f.ax - JUMP_BIAS);
  case OP_TEST: return conditional(d, f, with_one(DO_TEST, 0, reg(d, f.a)));
  case OP_TESTSET: return conditional(d, f, with_one(DO_TEST_SET, f.a, reg(d, f.b)));
  case OP_CALL: return with_range(DO_CALL, f.a, f.b - 1, f.c - 1);
  case OP_TAILCALL: return going_to(with_range(DO_TAIL_CALL, f.a, f.b - 1, MANY), NOWHERE);
  case OP_RETURN: return going_to(with_range(DO_RETURN, f.a, f.b - 1, 0), NOWHERE);
  case OP_RETURN0: return going_to(with_range(DO_RETURN, 0, 0, 0), NOWHERE);
  case OP_RETURN1: return going_to(with_range(DO_RETURN, f.a, 1, 0), NOWHERE);
  case OP_FORPREP:
  case OP_TFORPREP: return begin_for(d, f);
  case OP_FORLOOP:
  case OP_TFORCALL: return end_for(d, f);
  case OP_SETLIST: {
    int64_t offset = f.c + (f.k ? (int64_t)fields_at(d, d->pc + 1).ax << f.c_bits : 0);
    require(d, offset <= INT32_MAX);
    return with_offset(with_range(DO_SET_LIST, f.a, f.b ? f.b : MANY, 0), (int)offset);
  }
  case OP_CLOSURE:
    require(d, (uint32_t)f.bx < d->proto->children.count);
    return with_offset(with_range(DO_CLOSURE, f.a, 0, 0), f.bx);
  case OP_VARARG: return with_range(DO_VARARG, f.a, 0, f.c - 1);
  default: require(d, f.op <= OP_EXTRAARG); return nothing;
  }
}

static Source text(const Decoder *d, const char *bytes) {
  return new_constant(d, (Constant){CONSTANT_STRING, .string = {bytes, strlen(bytes)}});
}

static Instruction load_function(const Decoder *d, int a, const char *name) {
  return with_one(DO_MOVE, a,
                  new_constant(d, (Constant){CONSTANT_FUNCTION, .string = {name, strlen(name)}}));
}

static Source spare(int index) {
  return (Source){FROM_REGISTER, index};
}

static Instruction jump_if(Source x, Event event, Source y, bool sense, int target) {
  return (Instruction){DO_COMPARE, event, .x = x, .y = y, .target = target, .sense = sense};
}

static void expand(Decoder *d, const Instruction *code, size_t count) {
  Expansion expansion = {.pc = d->pc};
  for (size_t i = 0; i < count; i++) VEC_PUSH(d->arena, expansion.code, code[i]);
  VEC_PUSH(d->arena, d->expansions, expansion);
}

/* Lua makes no table for named varargs that are only indexed. Here they always get one. */
static void expand_pack(Decoder *d) {
  int a = reg(d, d->proto->parameter_count).index;
  Instruction code[] = {load_function(d, a, "table.pack"), with_range(DO_VARARG, a + 1, 0, MANY),
                        with_range(DO_CALL, a, MANY, 1)};
  expand(d, code, COUNT_OF(code));
}

/* Once the varargs' table may have changed, `...` gives its entries. A single value may go to a
 * register that has live ones above it. */
static void expand_unpack(Decoder *d, Fields f) {
  enum { RAISES = 6, UNPACKS = 9 };
  int wanted = f.c - 1, a = wanted == 1 ? d->proto->register_count : reg(d, f.a).index;
  Source table = reg(d, f.b), n = text(d, "n");
  Instruction code[] = {load_function(d, a, "math.type"),
                        with(DO_GET, a + 1, table, n),
                        with_range(DO_CALL, a, 1, 1),
                        jump_if(spare(a), EVENT_EQ, text(d, "integer"), false, RAISES),
                        with(DO_GET, a, table, n),
                        jump_if(number(d, 0, false), EVENT_LE, spare(a), true, UNPACKS),
                        [RAISES] = load_function(d, a, "error"),
                        with_one(DO_MOVE, a + 1, text(d, "vararg table has no proper 'n'")),
                        with_range(DO_CALL, a, 1, 0),
                        [UNPACKS] = load_function(d, a, "table.unpack"),
                        with_one(DO_MOVE, a + 1, table),
                        with_one(DO_MOVE, a + 2, number(d, 1, false)),
                        with(DO_GET, a + 3, table, n),
                        with_range(DO_CALL, a, 3, wanted),
                        with_one(DO_MOVE, f.a, spare(a))};
  expand(d, code, COUNT_OF(code) - (wanted != 1));
}

/* A global that is declared with a value must not have one yet. */
static void expand_declaration(Decoder *d, Fields f) {
  const char *name =
      f.bx ? d->proto->constants.items[constant(d, f.bx - 1).index].string.bytes : NULL;
  const char *message = arena_format(d->arena, "global '%s' already defined", name ? name : "?");
  int a = d->proto->register_count;
  Instruction code[] = {
      jump_if(reg(d, f.a), EVENT_EQ, new_constant(d, (Constant){.kind = CONSTANT_NIL}), true, 4),
      load_function(d, a, "error"), with_one(DO_MOVE, a + 1, text(d, message)),
      with_range(DO_CALL, a, 1, 0)};
  expand(d, code, COUNT_OF(code));
}

void puc_decode(Arena *arena, Proto *proto, LuaVersion version, const uint32_t *words,
                const int *lines, int flags) {
  Decoder decoder = {arena, proto, version, words, 0, {0}};
  bool has_table = flags & HAS_VARARG_TABLE;
  for (int pc = 0; pc < proto->length; pc++) has_table |= fields_at(&decoder, pc).op == OP_GETVARG;
  proto->is_vararg = flags & (HAS_HIDDEN_VARARGS | HAS_VARARG_TABLE);
  proto->code = ARENA_NEW(arena, Instruction, proto->length);
  for (int pc = 0; pc < proto->length; pc++) {
    decoder.pc = pc;
    Fields fields = fields_at(&decoder, pc);
    Instruction instruction = decode(&decoder, fields);
    if (instruction.next == 0 && fields.op != OP_JMP) instruction.next = pc + 1;
    require(&decoder, instruction.next < proto->length && instruction.target < proto->length);
    instruction.line = lines[pc];
    proto->code[pc] = instruction;
    proto->closes_values |= instruction.action == DO_TO_BE_CLOSED;
    if (fields.op == OP_VARARGPREP && has_table) expand_pack(&decoder);
    if (fields.op == OP_VARARG && has_table && fields.k) expand_unpack(&decoder, fields);
    if (fields.op == OP_ERRNNIL) expand_declaration(&decoder, fields);
  }
  if (decoder.expansions.count > 0) proto->register_count += EXPANSION_REGISTERS;
  proto_expand(arena, proto, decoder.expansions);
  if (version == LUA_55) proto_widen_loops(arena, proto, true);
  proto_check_registers(arena, proto);
}

Glance puc_glance(LuaVersion version, uint32_t word) {
  Fields f = fields_of(version, word);
  int stored = f.k ? NOWHERE : f.c;
  switch (f.op) {
  case OP_EQ: return (Glance){DO_COMPARE, .x = f.a, .y = f.b};
  case OP_EQK:
  case OP_EQI: return (Glance){DO_COMPARE, .x = f.a, .y = NOWHERE};
  case OP_GETVARG:
  case OP_GETTABLE: return (Glance){DO_GET, f.a, .x = f.b, .y = f.c};
  case OP_SETTABLE: return (Glance){DO_SET, NOWHERE, 0, f.a, f.b, stored, NOWHERE};
  case OP_SETI:
  case OP_SETFIELD: return (Glance){DO_SET, NOWHERE, 0, f.a, NOWHERE, stored, NOWHERE};
  case OP_SETTABUP: return (Glance){DO_SET, NOWHERE, 0, NOWHERE, NOWHERE, stored, f.a};
  case OP_SETUPVAL: return (Glance){DO_SET_UPVALUE, NOWHERE, 0, NOWHERE, NOWHERE, f.a, f.b};
  case OP_SETLIST: return (Glance){DO_SET_LIST, f.a, .count = f.b ? f.b : MANY};
  case OP_CALL:
  case OP_TAILCALL: return (Glance){DO_CALL, f.a, .count = f.b - 1, .x = f.a + 1};
  case OP_CLOSURE: return (Glance){DO_CLOSURE, .a = f.a};
  case OP_FORPREP: return (Glance){DO_NUMERIC_FOR, .a = f.a};
  default: return (Glance){.action = DO_NOTHING};
  }
}
