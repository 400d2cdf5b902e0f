/* Encodes a function in two passes: the first lists its instructions, with jumps to the places of
 * Lua's, and the second writes them into the image. */
#include "ops/general/encode.h"

/* The machine reads only x and y from constants, so two more registers stand in for other operands.
 */
enum { SPARE_REGISTERS = 2 };

/* Naming an instruction's operands takes time for each local variable. */
enum { MOST_NAMING_STEPS = 20000000 };

typedef struct {
  Code code;
  Site site;
  int target; /* the instruction of Lua's to jump to, or NOWHERE */
} Item;

typedef struct {
  Image *image;
  const Proto *proto;
  Encoding encoding;
  VEC(Item) items;
  Ref *constants, chunk;
  bool closes, names_operands;
  int pc;
} Encoder;

static uint32_t offset_of(int index) {
  return (uint32_t)index * sizeof(Cell);
}

static Ref text_cell(const Encoder *e, const char *text) {
  return text ? image_string_cell(e->image, (Bytes){text, strlen(text)}) : NO_REF;
}

static Item *emit(Encoder *e, Code code) {
  code.flags |= e->encoding.flags;
  VEC_PUSH(&e->image->arena, e->items,
           (Item){code, {(uint32_t)e->proto->code[e->pc].line, e->chunk, {0}}, NOWHERE});
  return &e->items.items[e->items.count - 1];
}

static Item *name_operand(const Encoder *e, Item *item, int which, Source source) {
  if (e->names_operands)
    item->site.names[which] =
        text_cell(e, proto_describe(&e->image->arena, e->proto, e->pc, source));
  return item;
}

static bool is_cdata(const Constant *constant) {
  return constant->kind == CONSTANT_INT64 || constant->kind == CONSTANT_UINT64;
}

static Ref constant_cell(const Encoder *e, int index) {
  const Constant *constant = &e->proto->constants.items[index];
  if (e->constants[index] || constant->kind == CONSTANT_NIL) return e->constants[index];
  if (constant->kind == CONSTANT_STRING)
    return e->constants[index] = image_string_cell(e->image, constant->string);
  Ref cell = e->constants[index] = image_add(e->image, 1);
  if (constant->kind == CONSTANT_FUNCTION || is_cdata(constant)) {
    Value value = e->encoding.host_constant(e->encoding.context, constant);
    e->image->cells[cell].value = value;
    return cell;
  }
  e->image->cells[cell].value =
      constant->kind == CONSTANT_BOOL
          ? (Value){constant->number.i ? TAG_TRUE : TAG_FALSE, 0}
          : (Value){constant->kind == CONSTANT_FLOAT ? TAG_FLOAT : TAG_INTEGER, constant->number.i};
  return cell;
}

static uint32_t operand_of(const Encoder *e, Source source) {
  return offset_of(source.from == FROM_CONSTANT ? (int)constant_cell(e, source.index)
                                                : source.index);
}

static Item *emit_with(Encoder *e, uint8_t op, int a, Source x, Source y) {
  uint8_t flags =
      (x.from == FROM_CONSTANT ? X_IS_CONSTANT : 0) | (y.from == FROM_CONSTANT ? Y_IS_CONSTANT : 0);
  return emit(e, (Code){op, flags, offset_of(a), operand_of(e, x), operand_of(e, y), 0});
}

static void emit_move(Encoder *e, int a, Source x) {
  if (x.from == FROM_UPVALUE)
    emit(e, (Code){CODE_GET_UPVALUE, .a = offset_of(a), .x = (uint32_t)x.index});
  else
    emit_with(e, CODE_MOVE, a, x, x);
}

static Source in_register(Encoder *e, Source source, int spare) {
  if (source.from == FROM_REGISTER) return source;
  emit_move(e, e->proto->register_count + spare, source);
  return (Source){FROM_REGISTER, e->proto->register_count + spare};
}

static bool is_field(const Encoder *e, Source key) {
  const Constant *constant =
      key.from == FROM_CONSTANT ? &e->proto->constants.items[key.index] : NULL;
  return constant && constant->kind == CONSTANT_STRING && constant->string.length <= SHORT_LENGTH;
}

static void emit_access(Encoder *e, const Instruction *in) {
  bool has_field = is_field(e, in->y), sets = in->action == DO_SET;
  bool is_global = has_field && !sets && in->x.from == FROM_UPVALUE;
  if (in->action == DO_SELF && !has_field) emit_move(e, in->a + 1, in->x);
  Source table = is_global ? in->x : in_register(e, in->x, 0);
  int a = sets ? in_register(e, in->z, 1).index : in->a;
  uint8_t op = sets                    ? (has_field ? CODE_SET_FIELD : CODE_SET)
               : is_global             ? CODE_GET_GLOBAL
               : !has_field            ? CODE_GET
               : in->action == DO_SELF ? CODE_SELF
                                       : CODE_GET_FIELD;
  Item *item = name_operand(e, emit_with(e, op, a, table, in->y), 0, in->x);
  if (is_global) item->code.x = (uint32_t)in->x.index;
  if (has_field) item->code.z = (int32_t)hash_of(e->image->cells[e->constants[in->y.index]].value);
}

static uint8_t operator_of(const Encoder *e, Event event) {
  static const uint8_t OF_DOUBLES[EVENT_LE + 1] = {
      [EVENT_ADD] = CODE_DOUBLE_ADD, [EVENT_SUB] = CODE_DOUBLE_SUB, [EVENT_MUL] = CODE_DOUBLE_MUL,
      [EVENT_MOD] = CODE_DOUBLE_MOD, [EVENT_UNM] = CODE_DOUBLE_UNM, [EVENT_EQ] = CODE_CDATA_EQ};
  bool differs = e->proto->language->has_only_doubles && OF_DOUBLES[event];
  return differs ? OF_DOUBLES[event] : CODE_ADD + event;
}

static void emit_trip(Encoder *e, int32_t kind, uint8_t flags) {
  if (e->encoding.counts_trips) emit(e, (Code){CODE_TRIP, flags, .z = kind});
}

static void emit_jump(Encoder *e, int target) {
  if (target <= e->pc) emit_trip(e, TRIP_OF_LOOP, 0);
  emit(e, (Code){.op = CODE_JUMP})->target = target;
}

/* Gives the last item its target. Only CODE_JUMP and the steps of loops poll, and none counts
 * trips, so a jump backward may have to go by way of a CODE_JUMP. */
static void branch_to(Encoder *e, int target, bool sense, bool polls) {
  uint32_t last = e->items.count - 1;
  if (sense) e->items.items[last].code.flags |= SENSE;
  if (target > e->pc || (polls && !e->encoding.counts_trips)) {
    e->items.items[last].target = target;
    return;
  }
  e->items.items[last].code.z = CODE_CELLS;
  emit_jump(e, e->proto->code[e->pc].next);
  emit_jump(e, target);
}

static void emit_call(Encoder *e, const Instruction *in) {
  bool is_tail = in->action == DO_TAIL_CALL;
  if (is_tail) emit_trip(e, TRIP_OF_TAIL_CALL, in->count == MANY ? KEEPS_TOP : 0);
  if (is_tail && e->closes) emit(e, (Code){.op = CODE_CLOSE});
  Code call = {is_tail ? CODE_TAIL_CALL : CODE_CALL,
               0,
               offset_of(in->a),
               0,
               (uint32_t)in->wanted,
               in->count};
  name_operand(e, emit(e, call), 0, (Source){FROM_REGISTER, in->a});
  if (is_tail) emit(e, (Code){CODE_RETURN, .a = offset_of(in->a), .z = ALL});
}

/* Its operands are many, so their names are one string, with a line for each. */
static void emit_concatenation(Encoder *e, const Instruction *in) {
  Arena *arena = &e->image->arena;
  const char *names = "";
  for (int i = 0; e->names_operands && i < in->count; i++) {
    const char *name = proto_describe(arena, e->proto, e->pc, (Source){FROM_REGISTER, in->a + i});
    names = arena_format(arena, "%s%s\n", names, name ? name : "");
  }
  emit(e, (Code){CODE_CONCAT, .a = offset_of(in->a), .z = in->count})->site.names[0] =
      text_cell(e, names);
}

static void emit_closure(Encoder *e, const Instruction *in) {
  const Proto *child = e->proto->children.items[in->offset];
  Ref function = encode_function(e->image, child, e->encoding);
  Ref captures = image_add(e->image, (child->upvalues.count + 3) / 4);
  for (uint32_t i = 0; i < child->upvalues.count; i++) {
    Upvalue upvalue = child->upvalues.items[i];
    *image_word(e->image, captures, i) =
        (upvalue.in_register ? CAPTURES_REGISTER : 0) | upvalue.index;
  }
  emit(e, (Code){CODE_CLOSURE, 0, offset_of(in->a), function, captures, 0});
}

static bool opens_loop_to(const Instruction *in, int end) {
  return (in->action == DO_NUMERIC_FOR || in->action == DO_GENERIC_FOR) && in->target == end;
}

static void emit_end_for(Encoder *e, const Instruction *in) {
  const Instruction *start = &e->proto->code[in->target];
  while (start > e->proto->code && !opens_loop_to(start, e->pc)) start--;
  bool is_generic = start->action == DO_GENERIC_FOR;
  if (is_generic)
    emit(e, (Code){CODE_EACH_CALL, .a = offset_of(in->a), .y = (uint32_t)start->wanted})
        ->site.names[0] =
        text_cell(e, e->proto->language->follows_51 ? "for iterator '(for generator)'"
                                                    : "for iterator 'for iterator'");
  emit(e, (Code){is_generic ? CODE_EACH_TEST : CODE_FOR_STEP, .a = offset_of(in->a)});
  branch_to(e, start->next, true, true);
}

static void emit_instruction(Encoder *e, const Instruction *in) {
  uint16_t a = offset_of(in->a);
  switch (in->action) {
  case DO_NOTHING: break;
  case DO_MOVE: emit_move(e, in->a, in->x); break;
  case DO_CLEAR: emit(e, (Code){CODE_CLEAR, .a = a, .y = (uint32_t)in->count}); break;
  case DO_SET_UPVALUE:
    name_operand(e, emit_with(e, CODE_SET_UPVALUE, 0, in->x, in->x), 0,
                 (Source){FROM_UPVALUE, in->a})
        ->code.y = (uint32_t)in->a;
    break;
  case DO_GET:
  case DO_SET:
  case DO_SELF: emit_access(e, in); break;
  case DO_NEW_TABLE:
    emit(e, (Code){CODE_NEW_TABLE, 0, a, (uint32_t)in->offset, room_for((uint32_t)in->fields), 0});
    break;
  case DO_ARITHMETIC:
    name_operand(
        e, name_operand(e, emit_with(e, operator_of(e, in->event), in->a, in->x, in->y), 0, in->x),
        1, in->y);
    break;
  case DO_NOT: emit_with(e, CODE_NOT, in->a, in->x, in->x); break;
  case DO_LENGTH: name_operand(e, emit_with(e, CODE_LENGTH, in->a, in->x, in->x), 0, in->x); break;
  case DO_CONCAT: emit_concatenation(e, in); break;
  case DO_CLOSE: emit(e, (Code){CODE_CLOSE, .a = a}); break;
  case DO_TO_BE_CLOSED:
    e->pc++; /* the variable has its name from the next instruction on */
    name_operand(e, emit(e, (Code){CODE_TO_BE_CLOSED, .a = offset_of(in->x.index)}), 0, in->x)
        ->site.line = (uint32_t)in->line;
    e->pc--;
    break;
  case DO_COMPARE:
  case DO_TEST:
  case DO_TEST_SET:
    emit_with(e,
              in->action == DO_COMPARE ? operator_of(e, in->event)
              : in->action == DO_TEST  ? CODE_TEST
                                       : CODE_TEST_SET,
              in->a, in->x, in->y);
    branch_to(e, in->target, in->sense, false);
    break;
  case DO_CALL:
  case DO_TAIL_CALL: emit_call(e, in); break;
  case DO_RETURN:
    if (e->closes) emit(e, (Code){CODE_CLOSE, .flags = in->count == MANY ? KEEPS_TOP : 0});
    emit(e, (Code){CODE_RETURN, .a = a, .z = in->count});
    break;
  case DO_NUMERIC_FOR:
    emit(e, (Code){CODE_FOR_START, .a = a, .y = e->proto->language->has_only_doubles})->target =
        e->proto->code[in->target].next;
    break;
  case DO_GENERIC_FOR:
    emit(e, (Code){CODE_EACH_START, .a = a});
    emit_jump(e, in->target);
    break;
  case DO_END_FOR: emit_end_for(e, in); break;
  case DO_SET_LIST: emit(e, (Code){CODE_SET_LIST, 0, a, 0, (uint32_t)in->offset, in->count}); break;
  case DO_CLOSURE: emit_closure(e, in); break;
  case DO_VARARG: emit(e, (Code){CODE_VARARG, .a = a, .z = in->wanted}); break;
  }
}

static bool may_close(const Proto *proto) {
  for (int pc = 0; pc < proto->length; pc++)
    if (proto->code[pc].action == DO_GENERIC_FOR) return true;
  VEC_EACH (child, proto->children)
    VEC_EACH (upvalue, (*child)->upvalues)
      if (upvalue->in_register) return true;
  return proto->closes_values;
}

/* The decoder leaves the second half of a pair of instructions in place, where nothing reaches it.
 */
static bool *find_reachable(Arena *arena, const Proto *proto) {
  bool *is_reachable = ARENA_NEW(arena, bool, proto->length);
  VEC(int) pending = {0};
  VEC_PUSH(arena, pending, 0);
  while (pending.count > 0) {
    int pc = pending.items[--pending.count];
    if (pc == NOWHERE || is_reachable[pc]) continue;
    is_reachable[pc] = true;
    VEC_PUSH(arena, pending, proto->code[pc].target);
    VEC_PUSH(arena, pending, proto->code[pc].next);
  }
  return is_reachable;
}

static void list_items(Encoder *e, uint32_t *places) {
  const Proto *proto = e->proto;
  const bool *is_reachable = find_reachable(&e->image->arena, proto);
  emit_trip(e, 0, 0);
  for (int following; e->pc < proto->length; e->pc = following) {
    for (following = e->pc + 1; following < proto->length && !is_reachable[following];) following++;
    const Instruction *in = &proto->code[e->pc];
    places[e->pc] = e->items.count;
    emit_instruction(e, in);
    if (in->next != NOWHERE && in->next != following) emit_jump(e, in->next);
  }
  if (e->encoding.counts_trips) e->items.items[0].code.z = (int32_t)e->items.count * CODE_CELLS;
}

Ref encode_function(Image *image, const Proto *proto, Encoding encoding) {
  bool is_library = encoding.flags & IN_LIBRARY;
  encoding.counts_trips &= !is_library;
  Encoder e = {image, proto, encoding, .closes = may_close(proto),
               .names_operands =
                   !is_library && (int64_t)proto->length * proto->locals.count < MOST_NAMING_STEPS};
  e.constants = ARENA_NEW(&image->arena, Ref, proto->constants.count);
  e.chunk = text_cell(&e, proto->chunk);
  uint32_t *places = ARENA_NEW(&image->arena, uint32_t, proto->length);
  list_items(&e, places);
  Ref function = image_add(image, 1 + (size_t)e.items.count * CODE_CELLS);
  Cell *cell = &image->cells[function];
  (cell++)->function = (Function){(uint32_t)proto->register_count + SPARE_REGISTERS,
                                  (uint32_t)proto->parameter_count, proto->upvalues.count,
                                  proto->is_vararg, is_library};
  for (uint32_t i = 0; i < e.items.count; i++) {
    Item item = e.items.items[i];
    if (item.target != NOWHERE)
      item.code.z = ((int32_t)places[item.target] - (int32_t)i - 1) * CODE_CELLS;
    (cell++)->code = item.code;
    (cell++)->site = item.site;
  }
  return function;
}
