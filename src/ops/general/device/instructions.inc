/* What each instruction does in the usual case. The others return OPERATE. */

GF_INLINE Place operand(Vm vm, const Run *r, u32 is_constant, u32 offset) {
  return is_constant ? (Place)((GF_GLOBAL u8 *)vm.memory + offset) : REGISTER(offset);
}

#define PLACE_OF_X operand(vm, r, code->flags &X_IS_CONSTANT, code->x)
#define PLACE_OF_Y operand(vm, r, code->flags &Y_IS_CONSTANT, code->y)
#define X get(PLACE_OF_X)
#define Y get(PLACE_OF_Y)
#define A REGISTER(code->a)

typedef const Code *Current;

#ifdef GF_NATIVE
#define FETCH(current, pc) const Current current = &(pc)->code
#else
/* One wide load fetches all the fields. */
#define FETCH(current, pc) \
  Cell fetched; \
  fetched.value = get(pc); \
  const Current current = &fetched.code
#endif

GF_INLINE Step put(Place to, Value value) {
  return set(to, value), NEXT;
}

GF_INLINE Step jump_if(Run *r, Current code, bool result) {
  if (result == !!(code->flags & SENSE)) r->pc += code->z;
  return NEXT;
}

/* ---- Operators ---- */

GF_INLINE i64 shift_left(i64 x, i64 by) {
  return by <= -64 || by >= 64 ? 0 : (i64)(by < 0 ? (u64)x >> -by : (u64)x << by);
}

GF_INLINE Step arithmetic(u32 op, Place to, Value x, Value y) {
  if (LIKELY(is_integer(x) && is_integer(y)) && op != CODE_POW && op != CODE_DIV) {
    const u64 a = (u64)x.bits, b = (u64)y.bits;
    if ((op == CODE_MOD || op == CODE_IDIV) && b == 0) return OPERATE;
    return put(to, integer(op == CODE_MOD    ? floor_modulo(x.bits, y.bits)
                           : op == CODE_IDIV ? floor_divide(x.bits, y.bits)
                                             : (i64)(op == CODE_ADD   ? a + b
                                                     : op == CODE_MUL ? a * b
                                                     : op == CODE_UNM ? 0 - a
                                                                      : a - b)));
  }
  if (UNLIKELY(!is_number(x) || !is_number(y))) return OPERATE;
  const f64 a = to_float(x), b = to_float(y);
  switch (op) {
  case CODE_ADD: return put(to, real(a + b));
  case CODE_SUB: return put(to, real(a - b));
  case CODE_MUL: return put(to, real(a * b));
  case CODE_DIV: return put(to, real(a / b));
  case CODE_UNM: return put(to, value_of(TAG_FLOAT, (i64)((u64)x.bits ^ (u64)1 << 63)));
  case CODE_IDIV: return put(to, real(GF_MATH_f64(floor)(a / b)));
  case CODE_SUB_BY_ADDING: return put(to, real(a + (0 - b)));
  case CODE_POW: return put(to, real(b == 2 ? a * a : apply_function(IR_POW, a, b)));
  default: return put(to, real(apply_function(IR_MOD, a, b)));
  }
}

/* LuaJIT's version of an operator. It keeps whole results as integers, which index faster. */
GF_INLINE Step double_arithmetic(u32 op, Place to, Value x, Value y) {
  if (op != CODE_MUL && LIKELY(is_small_integer(x) && is_small_integer(y)) &&
      (op == CODE_ADD || op == CODE_SUB || y.bits != 0))
    return arithmetic(op, to, x, y);
  if (UNLIKELY(!is_number(x) || !is_number(y))) return OPERATE;
  const f64 a = to_float(x), b = to_float(y);
  if (op == CODE_MOD) return put(to, narrowed(a - GF_MATH_f64(floor)(a / b) * b));
  if (op == CODE_MUL && is_integer(x) && is_integer(y)) return put(to, narrowed(a * b));
  return arithmetic(op, to, real(a), real(b));
}

GF_INLINE Step bitwise(u32 op, Place to, Value x, Value y) {
  if (UNLIKELY(!is_integer(x) || !is_integer(y))) return OPERATE;
  const i64 a = x.bits, b = y.bits;
  return put(to,
             integer(op == CODE_BAND   ? a & b
                     : op == CODE_BOR  ? a | b
                     : op == CODE_BXOR ? a ^ b
                     : op == CODE_BNOT ? ~a
                                       : shift_left(a, op == CODE_SHL ? b : (i64)(0 - (u64)b))));
}

GF_INLINE Step compare(Vm vm, Run *r, Current code, bool may_be_equal) {
  const Value x = X, y = Y;
  if (LIKELY(is_number(x) && is_number(y)))
    return jump_if(r, code, are_in_order(x, y, may_be_equal));
  return OPERATE;
}

GF_INLINE Step equate(Vm vm, Run *r, Current code, bool may_be_cdata) {
  const Value x = X, y = Y;
  if (may_be_cdata && UNLIKELY(is_table(x) ? is_number(y) : is_table(y) && is_number(x)))
    return OPERATE;
  if (UNLIKELY(is_table(x) && is_table(y) && x.bits != y.bits)) return OPERATE;
  return jump_if(r, code, is_raw_equal(vm, x, y));
}

GF_INLINE Step measure(Vm vm, Place to, Value x) {
  if (is_string(x)) return put(to, integer(length_of_string(x)));
  if (!is_table(x)) return OPERATE;
  const Ref table = current(vm, ref_of(x));
  if (WORD(table, TABLE_METATABLE) && !is_nil(metamethod(vm, x, NAME_LENGTH))) return OPERATE;
  return put(to, integer(length_of(vm, table)));
}

/* ---- Tables ---- */

/* Follows __index through tables. It gives TAG_MOVED at anything else. */
GF_OUTLINE Value look_up(Vm vm, Value x, Value key) {
  if (is_string(x)) x = root(vm, ROOT_STRING_METHODS);
  for (i32 steps = 0; steps < 100 && is_table(x); steps++) {
    const Ref table = readable(vm, ref_of(x), key), metatable = WORD(table, TABLE_METATABLE);
    const Value value = value_at(vm, table, key);
    if (!is_nil(value) || !metatable) return value;
    if (is_nil(x = raw_get(vm, metatable, root(vm, NAME_INDEX)))) return x;
  }
  return value_of(TAG_MOVED, 0);
}

/* `cell` is where the table itself has the key, or 0. */
GF_INLINE Step finish_get(Vm vm, Place to, Value x, Value key, Ref table, Ref cell) {
  Value value = load(vm, cell);
  if (is_nil(value) && (!table || WORD(table, TABLE_METATABLE)) &&
      (value = look_up(vm, x, key)).tag == TAG_MOVED)
    return OPERATE;
  return put(to, value);
}

GF_INLINE Ref find_quickly(Vm vm, Ref table, Value key) {
  if (is_integer(key) && (u64)key.bits - 1 < WORD(table, TABLE_CAPACITY))
    return WORD(table, TABLE_ARRAY) + (u32)key.bits - 1;
  return find(vm, table, key);
}

GF_INLINE Ref find_field(Vm vm, Ref table, Value key, i32 hash) {
  if (kind_of(key) < TAG_SHORT) __builtin_unreachable();
  return find_hashed(vm, table, key, (u32)hash);
}

GF_INLINE Step get_any(Vm vm, Place to, Value x, Value key) {
  const Ref table = LIKELY(is_table(x)) ? readable(vm, ref_of(x), key) : 0;
  return finish_get(vm, to, x, key, table, table ? find_quickly(vm, table, key) : 0);
}

GF_INLINE Step get_field(Vm vm, Current code, Place to, Value x) {
  const Value key = get((Place)((GF_GLOBAL u8 *)vm.memory + code->y));
  const Value holder = is_string(x) ? root(vm, ROOT_STRING_METHODS) : x;
  const Ref table = LIKELY(is_table(holder)) ? readable(vm, ref_of(holder), key) : 0;
  return finish_get(vm, to, x, key, table, table ? find_field(vm, table, key, code->z) : 0);
}

GF_OUTLINE Step assign(Vm vm, Value x, Value key, Value value, Ref pc) {
  if (!is_table(x) || !is_valid_key(key)) return OPERATE;
  const Ref table = current(vm, ref_of(x));
  if (WORD(table, TABLE_METATABLE) && !is_nil(metamethod(vm, x, NAME_NEWINDEX)) &&
      is_nil(value_at(vm, table, key)))
    return OPERATE;
  return raw_set(vm, ref_of(x), key, value, pc) ? NEXT : MAKE_ROOM;
}

GF_INLINE Step set_key(Vm vm, Run *r, Current code, bool is_field) {
  const Value x = X, key = Y, value = get(A);
  const Ref table = ref_of(x);
  if (LIKELY(is_table(x) && table >= vm.image_end)) {
    const bool is_plain = !WORD(table, TABLE_METATABLE);
    Ref cell = 0;
    if (is_field) {
      cell = find_field(vm, table, key, code->z);
      if (!cell && is_plain && WORD(table, TABLE_COUNT) < WORD(table, TABLE_ROOM))
        cell = append_entry(vm, table, key);
    } else if (is_integer(key) && (u64)key.bits - 1 < WORD(table, TABLE_CAPACITY)) {
      cell = WORD(table, TABLE_ARRAY) + (u32)key.bits - 1;
    }
    if (cell && (is_plain || !is_nil(load(vm, cell)))) return store(vm, cell, value), NEXT;
  }
  return assign(vm, x, key, value, pc_of(vm, r));
}

GF_INLINE Step make_table(Vm vm, Place to, u32 capacity, u32 room) {
  if (!has_room(vm, (u64)TABLE_CELLS + capacity + entry_cells(room))) return MAKE_ROOM;
  return put(to, object(vm, new_table(vm, capacity, room)));
}

GF_INLINE Step set_list(Vm vm, Run *r, Current code) {
  const Ref table = ref_of(get(A)), first = REF_OF_REGISTER(code->a) + 1;
  const u32 count = code->z == ALL ? r->top - first : (u32)code->z;
  if (code->y + count > WORD(table, TABLE_CAPACITY) && !reshape(vm, table, code->y + count, 0))
    return MAKE_ROOM;
  copy_cells(vm, WORD(table, TABLE_ARRAY) + code->y, first, count);
  return NEXT;
}

/* ---- Upvalues and varargs ---- */

GF_INLINE Ref upvalue_of(Vm vm, const Run *r, u32 number) {
  return WORD(running_closure(vm, r), CLOSURE_UPVALUES + number);
}

GF_INLINE Value get_upvalue(Vm vm, const Run *r, u32 number) {
  const Ref upvalue = readable(vm, upvalue_of(vm, r, number), integer(1));
  return load(vm, WORD(upvalue, UPVALUE_CELL));
}

GF_INLINE Step set_upvalue(Vm vm, Run *r, u32 number, Value value) {
  const Ref upvalue = writable(vm, upvalue_of(vm, r, number), integer(1), pc_of(vm, r));
  return upvalue ? (store(vm, WORD(upvalue, UPVALUE_CELL), value), NEXT) : MAKE_ROOM;
}

/* A thread's open upvalues are listed from the top of its stack down. */
GF_INLINE Ref open_upvalue(Vm vm, Ref cell) {
  const Ref thread = HOME(HOME_THREAD);
  Ref above = 0, open = WORD(thread, THREAD_OPEN);
  while (open && WORD(open, UPVALUE_CELL) > cell) above = open, open = WORD(open, UPVALUE_NEXT);
  if (open && WORD(open, UPVALUE_CELL) == cell) return open;
  const Ref made = take(vm, UPVALUE_CELLS);
  set_words(vm, made, TAG_UPVALUE, cell, cell - WORD(thread, THREAD_STACK), thread);
  set_words(vm, made + 1, 0, 0, open, 0);
  if (above)
    WORD(above, UPVALUE_NEXT) = made;
  else
    WORD(thread, THREAD_OPEN) = made;
  return made;
}

GF_OUTLINE Ref new_closure(Vm vm, Ref function, Ref captures, Ref base) {
  const u32 count = vm.memory[function].function.upvalue_count;
  if (!has_room(vm, closure_cells(count) + count * UPVALUE_CELLS)) return 0;
  const Ref closure = take(vm, closure_cells(count)), outer = ref_of(load(vm, base - 1));
  set_words(vm, closure, new_tag(vm, TAG_CLOSURE), function, count, 0);
  for (u32 i = 0; i < count; i++) {
    const u32 capture = WORD(captures, i);
    const Ref upvalue = capture & CAPTURES_REGISTER
                            ? open_upvalue(vm, base + capture - CAPTURES_REGISTER)
                            : WORD(outer, CLOSURE_UPVALUES + capture);
    WORD(closure, CLOSURE_UPVALUES + i) = upvalue;
  }
  return closure;
}

GF_INLINE Step close_from(Vm vm, Ref lowest) {
  const Ref thread = HOME(HOME_THREAD);
  if (WORD(thread, THREAD_OPEN)) close_upvalues(vm, thread, lowest);
  return WORD(thread, THREAD_CLOSING) > lowest - WORD(thread, THREAD_STACK) ? OPERATE : NEXT;
}

GF_INLINE Step get_varargs(Vm vm, Run *r, Current code) {
  const u32 parameters = function_of(vm, running_closure(vm, r))->function.parameter_count;
  const u32 count = heap_at(vm, r->frame)->frame.to_slot - 2 - parameters;
  const u32 wanted = code->z == ALL ? count : (u32)code->z;
  const Ref to = REF_OF_REGISTER(code->a);
  if (to + wanted + STACK_MARGIN >= r->frame) return r->lacking = to + wanted - r->base, MAKE_ROOM;
  for (u32 i = 0; i < wanted; i++)
    store(vm, to + i, i < count ? load(vm, r->base - 1 - count + i) : nil());
  r->top = to + wanted;
  return NEXT;
}

/* ---- Loops. An integer loop keeps the count of its remaining trips in place of its limit. ---- */

GF_OUTLINE i32 start_for(Vm vm, Ref state, bool is_of_doubles) {
  const Value first = load(vm, state), step = load(vm, state + 2);
  Value limit = load(vm, state + 1);
  if (!is_number(first) || !is_number(limit) || !is_number(step)) return -1;
  const bool is_still = to_float(step) == 0, rises = to_float(step) > 0;
  const f64 end = to_float(limit);
  if (is_still && !is_of_doubles) return -1;
  const bool is_exact = !is_of_doubles || (is_small_integer(first) && is_small_integer(step) &&
                                           end > -0x1p52 && end < 0x1p52 && !is_still);
  if (!is_integer(first) || !is_integer(step) || !is_exact) {
    for (u32 i = 0; i < 3; i++) store(vm, state + i, real(to_float(load(vm, state + i))));
    store(vm, state + 3, load(vm, state));
    /* LuaJIT goes by the step's sign bit. With a step of 0, a loop that starts never ends. */
    if (is_still) store(vm, state + 1, load(vm, state));
    if (is_of_doubles) return step.bits < 0 ? end <= to_float(first) : to_float(first) <= end;
    return !(rises ? end < to_float(first) : to_float(first) < end);
  }
  if (!is_integer(limit))
    limit = normalised(real(rises ? GF_MATH_f64(floor)(end) : GF_MATH_f64(ceil)(end)));
  if (!is_integer(limit) && (end > 0) != rises) return 0;
  const i64 last = is_integer(limit) ? limit.bits : (i64)(((u64)1 << 63) - rises);
  if (rises ? first.bits > last : first.bits < last) return 0;
  const u64 span = rises ? (u64)last - (u64)first.bits : (u64)first.bits - (u64)last;
  const u64 stride = rises ? (u64)step.bits : 0 - (u64)step.bits;
  store(vm, state + 1, integer((i64)(stride == 1 ? span : span / stride)));
  store(vm, state + 3, first);
  return 1;
}

GF_INLINE Step step_for(Vm vm, Run *r, Current code, Job job) {
  const Place index = A, limit = REGISTER(code->a + sizeof(Cell));
  const Value step = get(REGISTER(code->a + 2 * sizeof(Cell)));
  Value next;
  if (LIKELY(is_integer(step))) {
    if (limit->value.bits == 0) return NEXT;
    limit->value.bits = (i64)((u64)limit->value.bits - 1);
    next = integer((i64)((u64)index->value.bits + (u64)step.bits));
  } else {
    const f64 x = float_of(index->value.bits) + float_of(step.bits),
              end = float_of(limit->value.bits);
    if (!(float_of(step.bits) > 0 ? x <= end : end <= x)) return NEXT;
    next = real(x);
  }
  index->value.bits = next.bits;
  set(REGISTER(code->a + 3 * sizeof(Cell)), next);
  r->pc += code->z;
  return spend(r, job);
}

/* A loop of `next` from the start keeps its position in place of a value to close. */
GF_INLINE Step start_each(Vm vm, Ref state) {
  if (is_true(load(vm, state + 3))) return OPERATE;
  const bool counts = is_identical(load(vm, state), value_of(TAG_NATIVE, NATIVE_NEXT)) &&
                      is_table(load(vm, state + 1)) && is_nil(load(vm, state + 2));
  return store(vm, state + 3, value_of(counts ? TAG_FALSE : TAG_NIL, 0)), NEXT;
}

GF_INLINE Step call_each(Vm vm, Run *r, Ref state, i32 wanted) {
  const Value cursor = load(vm, state + 3);
  if (cursor.tag != TAG_FALSE) {
    copy_cells(vm, state + 4, state, 3);
    return prepare(r, state + 4, 2, wanted, RESUME_AFTER);
  }
  const Ref table = readable(vm, ref_of(load(vm, state + 1)), nil());
  store(vm, state + 3, value_of(TAG_FALSE, next_from(vm, table, (u32)cursor.bits, state + 4)));
  for (i32 i = 2; i < wanted; i++) store(vm, state + 4 + (u32)i, nil());
  return NEXT;
}

/* A user's function stays on the stack under the library, whose errors name its line. */
GF_INLINE Step tail_call(Vm vm, Run *r, Current code, Ref slot, i32 count) {
  const Value callee = load(vm, slot);
  if (kind_of(callee) != TAG_CLOSURE ||
      (function_of(vm, ref_of(callee))->function.is_library && !(code->flags & IN_LIBRARY)))
    return prepare(r, slot, count, ALL, RESUME_AFTER);
  return replace_call(vm, r, slot, count);
}

GF_INLINE Step execute(Vm vm, Run *r, u32 op, Current code, Job job) {
#define FIRST REF_OF_REGISTER(code->a)
#define COUNT_FROM(first) (code->z == ALL ? (i32)(r->top - (first)) : code->z)
  switch (op) {
  case CODE_MOVE: return put(A, X);
  case CODE_CLEAR: return clear_cells(vm, FIRST, code->y), NEXT;
  case CODE_GET_UPVALUE: return put(A, get_upvalue(vm, r, code->x));
  case CODE_SET_UPVALUE: return set_upvalue(vm, r, code->y, X);
  case CODE_GET: return get_any(vm, A, X, Y);
  case CODE_GET_FIELD: return get_field(vm, code, A, X);
  case CODE_GET_GLOBAL: return get_field(vm, code, A, get_upvalue(vm, r, code->x));
  case CODE_SELF: return set(REGISTER(code->a + sizeof(Cell)), X), get_field(vm, code, A, X);
  case CODE_SET: return set_key(vm, r, code, false);
  case CODE_SET_FIELD: return set_key(vm, r, code, true);
  case CODE_NEW_TABLE: return make_table(vm, A, code->x, code->y);
  case CODE_SET_LIST: return set_list(vm, r, code);
  case CODE_ADD: return arithmetic(CODE_ADD, A, X, Y);
  case CODE_SUB: return arithmetic(CODE_SUB, A, X, Y);
  case CODE_MUL: return arithmetic(CODE_MUL, A, X, Y);
  case CODE_MOD: return arithmetic(CODE_MOD, A, X, Y);
  case CODE_POW: return arithmetic(CODE_POW, A, X, Y);
  case CODE_DIV: return arithmetic(CODE_DIV, A, X, Y);
  case CODE_IDIV: return arithmetic(CODE_IDIV, A, X, Y);
  case CODE_UNM: return arithmetic(CODE_UNM, A, X, X);
  case CODE_SUB_BY_ADDING: return arithmetic(CODE_SUB_BY_ADDING, A, X, Y);
  case CODE_DOUBLE_ADD: return double_arithmetic(CODE_ADD, A, X, Y);
  case CODE_DOUBLE_SUB: return double_arithmetic(CODE_SUB, A, X, Y);
  case CODE_DOUBLE_MUL: return double_arithmetic(CODE_MUL, A, X, Y);
  case CODE_DOUBLE_MOD: return double_arithmetic(CODE_MOD, A, X, Y);
  case CODE_DOUBLE_UNM: return double_arithmetic(CODE_UNM, A, X, X);
  case CODE_BAND: return bitwise(CODE_BAND, A, X, Y);
  case CODE_BOR: return bitwise(CODE_BOR, A, X, Y);
  case CODE_BXOR: return bitwise(CODE_BXOR, A, X, Y);
  case CODE_SHL: return bitwise(CODE_SHL, A, X, Y);
  case CODE_SHR: return bitwise(CODE_SHR, A, X, Y);
  case CODE_BNOT: return bitwise(CODE_BNOT, A, X, X);
  case CODE_EQ: return equate(vm, r, code, false);
  case CODE_CDATA_EQ: return equate(vm, r, code, true);
  case CODE_LT: return compare(vm, r, code, false);
  case CODE_LE: return compare(vm, r, code, true);
  case CODE_LENGTH: return measure(vm, A, X);
  case CODE_CONCAT: {
    const Value made = join(vm, FIRST, (u32)code->z, 0);
    return is_string(made) ? put(A, made) : is_nil(made) ? MAKE_ROOM : OPERATE;
  }
  case CODE_NOT: return put(A, truth(!is_true(X)));
  case CODE_TEST: return jump_if(r, code, is_true(X));
  case CODE_TEST_SET:
    if (is_true(X) == !!(code->flags & SENSE)) set(A, X), r->pc += code->z;
    return NEXT;
  case CODE_JUMP: return r->pc += code->z, spend(r, job);
  case CODE_CALL: return prepare(r, FIRST, COUNT_FROM(FIRST + 1), (i32)code->y, RESUME_AFTER);
  case CODE_TAIL_CALL: return tail_call(vm, r, code, FIRST, COUNT_FROM(FIRST + 1));
  case CODE_RETURN: return leave(vm, r, FIRST, COUNT_FROM(FIRST));
  case CODE_FOR_START: {
    const i32 runs = start_for(vm, FIRST, code->y != 0);
    return runs < 0 ? OPERATE : jump_if(r, code, runs);
  }
  case CODE_FOR_STEP: return step_for(vm, r, code, job);
  case CODE_EACH_START: return start_each(vm, FIRST);
  case CODE_EACH_CALL: return call_each(vm, r, FIRST, (i32)code->y);
  case CODE_EACH_TEST:
    if (is_nil(load(vm, FIRST + 4))) return NEXT;
    return store(vm, FIRST + 2, load(vm, FIRST + 4)), r->pc += code->z, spend(r, job);
  case CODE_CLOSURE: {
    const Ref closure = new_closure(vm, code->x, code->y, r->base);
    return closure ? put(A, object(vm, closure)) : MAKE_ROOM;
  }
  case CODE_VARARG: return get_varargs(vm, r, code);
  case CODE_CLOSE: return close_from(vm, FIRST);
  case CODE_TO_BE_CLOSED: return is_true(get(A)) ? OPERATE : NEXT;
  case CODE_TRIP: return OPERATE;
  case CODE_HALT: return ENDED;
  case CODE_ENTER: return ENTER;
  default: __builtin_unreachable();
  }
}

/* ---- The unusual cases ---- */

/* Calls an operator's metamethod, or else ROOT_OPERATE with the operands and the metamethod's name.
 */
GF_INLINE Step operate_on_pair(Vm vm, Run *r, Current code, Ref slot) {
  const u32 op = code->op;
  const Value x = X, y = Y;
  if ((op == CODE_LT || op == CODE_LE) && is_string(x) && is_string(y)) {
    const i32 order = compare_texts(text_in(vm, PLACE_OF_X), text_in(vm, PLACE_OF_Y));
    return jump_if(r, code, order < (op == CODE_LE));
  }
  const Ref name = NAME_ADD + op - CODE_ADD;
  Value handler = metamethod(vm, x, name);
  if (is_nil(handler)) handler = metamethod(vm, y, name);
  if ((op == CODE_EQ || op == CODE_CDATA_EQ) && is_nil(handler)) return jump_if(r, code, false);
  /* LuaJIT has more rules for __len, and for comparing values whose metamethods differ. */
  if (op >= CODE_EQ && op <= CODE_LENGTH && is_luajit(vm) &&
      (op == CODE_LENGTH || !is_identical(metamethod(vm, x, name), metamethod(vm, y, name))))
    handler = nil();
  store(vm, slot, is_nil(handler) ? root(vm, ROOT_OPERATE) : handler);
  store(vm, slot + 1, x), store(vm, slot + 2, y), store(vm, slot + 3, root(vm, name));
  return prepare(r, slot, is_nil(handler) ? 3 : 2, 1,
                 op >= CODE_EQ && op <= CODE_CDATA_EQ ? RESUME_TESTING : RESUME_STORING);
}

/* Prepares the call that does the rest of an instruction, above the running function's registers.
 */
GF_INLINE Step operate(Vm vm, Run *r, Current code) {
  const u32 op = code->op;
  const Ref slot = code->flags & KEEPS_TOP ? r->top : end_of_frame(vm, r);
  const Ref first = FIRST + (op == CODE_EACH_START ? 3 : 0);
  if (op >= CODE_ADD && op <= CODE_DOUBLE_UNM) return operate_on_pair(vm, r, code, slot);
  if (op == CODE_CONCAT || op == CODE_FOR_START) {
    const u32 count = op == CODE_CONCAT ? (u32)code->z : 3;
    if (slot + count + STACK_MARGIN >= r->frame)
      return r->lacking = slot + count - r->base, MAKE_ROOM;
    store(vm, slot, root(vm, op == CODE_CONCAT ? ROOT_CONCATENATE : ROOT_BAD_FOR));
    copy_cells(vm, slot + 1, first, count);
    return prepare(r, slot, (i32)count, 1, op == CODE_CONCAT ? RESUME_STORING : RESUME_AGAIN);
  }
  const bool gets = op <= CODE_SELF, indexes = op <= CODE_SET_FIELD;
  const Ref thread = HOME(HOME_THREAD), stack = WORD(thread, THREAD_STACK);
  const i64 index = op == CODE_TRIP ? (i64)code->z : (i64)(first - stack);
  store(vm, slot,
        root(vm, gets               ? ROOT_INDEX
                 : indexes          ? ROOT_STORE
                 : op == CODE_CLOSE ? ROOT_CLOSE
                 : op == CODE_TRIP  ? ROOT_TRIP
                                    : ROOT_MARK));
  store(vm, slot + 1,
        !indexes                ? integer(index)
        : op == CODE_GET_GLOBAL ? get_upvalue(vm, r, code->x)
                                : X);
  store(vm, slot + 2,
        indexes           ? Y
        : op == CODE_TRIP ? integer(stack + WORD(thread, THREAD_SIZE) - r->frame)
                          : load(vm, first));
  store(vm, slot + 3, load(vm, first));
  return prepare(r, slot, 3, gets,
                 gets               ? RESUME_STORING
                 : op == CODE_CLOSE ? RESUME_AGAIN
                                    : RESUME_AFTER);
}
