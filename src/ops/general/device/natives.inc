/* The natives: the library's functions that are device code. One is called with its arguments after
 * the cell `slot`. It puts its results from `slot` on, and returns their count or one of these. */
enum { NEEDS_HEAP = -1, UNUSUAL = -2, STOPPED = -3, NEEDS_STACK = -4 /* minus the cells */ };

typedef struct {
  Ref slot, frame, pc;
  u32 count;
} Arguments;

#define ARGUMENT(number) ((number) <= args.count ? load(vm, args.slot + (number)) : nil())

GF_INLINE i32 give(Vm vm, Arguments args, Value result) {
  return store(vm, args.slot, result), 1;
}

/* For the result of `join` and its like. */
GF_INLINE i32 give_string(Vm vm, Arguments args, Value made) {
  return is_string(made) ? give(vm, args, made) : is_nil(made) ? NEEDS_HEAP : UNUSUAL;
}

/* Results that are made while the arguments are still needed wait above those. */
GF_INLINE Ref spare_of(Arguments args) {
  return args.slot + args.count + 1;
}

GF_INLINE bool has_spare(Arguments args, u64 cells) {
  return spare_of(args) + cells + STACK_MARGIN < args.frame;
}

GF_INLINE i32 give_spare(Vm vm, Arguments args, u32 count) {
  return copy_cells(vm, args.slot, spare_of(args), count), (i32)count;
}

GF_INLINE i32 lack_of_stack(u64 cells) {
  return cells < MOST_SLOTS ? NEEDS_STACK - (i32)cells : UNUSUAL;
}

GF_INLINE Value or_integer(Value value, i64 otherwise) {
  return is_nil(value) ? integer(otherwise) : normalised(value);
}

/* LuaJIT converts a position to 32 bits. The fallbacks do that for one that does not fit. */
GF_INLINE bool is_position(Vm vm, Value value) {
  return is_integer(value) && (value.bits == (i32)value.bits || !is_luajit(vm));
}

/* ---- Basic functions and tables ---- */

GF_INLINE Value type_of(Vm vm, Value value) {
  if (is_table(value)) {
    const Value name = metamethod(vm, value, NAME_USERDATA);
    return is_nil(name) ? root(vm, NAME_TABLE) : name;
  }
  return root(vm, is_string(value)               ? NAME_STRING
                  : is_number(value)             ? NAME_NUMBER
                  : is_function(value)           ? NAME_FUNCTION
                  : is_nil(value)                ? NAME_NIL
                  : kind_of(value) == TAG_THREAD ? NAME_THREAD
                                                 : NAME_BOOLEAN);
}

GF_INLINE i32 do_select(Vm vm, Arguments args, Value which) {
  const i64 others = (i64)args.count - 1;
  if (is_identical(which, value_of((TAG_SHORT + 1) | '#' << 8, 0)))
    return give(vm, args, integer(others));
  if (!is_position(vm, which) || which.bits == 0 || which.bits < -others) return UNUSUAL;
  const u32 kept = (u32)(which.bits < 0        ? -which.bits
                         : which.bits > others ? 0
                                               : others - which.bits + 1);
  return copy_cells(vm, args.slot, spare_of(args) - kept, kept), (i32)kept;
}

GF_INLINE i32 do_next(Vm vm, Arguments args, Ref table, Value key) {
  table = readable(vm, table, nil());
  const Ref cell = is_nil(key) ? 0 : find(vm, table, key), array = WORD(table, TABLE_ARRAY);
  const u32 capacity = WORD(table, TABLE_CAPACITY);
  if (!cell && !is_nil(key)) return UNUSUAL;
  const u32 position = !cell ? 0
                       : cell - array < capacity
                           ? cell - array + 1
                           : capacity + (cell - WORD(table, TABLE_ENTRIES) + 1) / 2;
  return next_from(vm, table, position, args.slot) ? 2 : 1;
}

GF_INLINE i32 start_traversal(Vm vm, Arguments args, u32 step, Value first) {
  store(vm, args.slot, value_of(TAG_NATIVE, step));
  store(vm, args.slot + 2, first);
  return 3;
}

GF_INLINE i32 do_ipairs_step(Vm vm, Arguments args, Ref table, Value last) {
  const Value index = integer((i64)((u64)last.bits + 1)), value = raw_get(vm, table, index);
  if (is_nil(value) && WORD(current(vm, table), TABLE_METATABLE)) return UNUSUAL;
  store(vm, args.slot, is_nil(value) ? value : index);
  store(vm, args.slot + 1, value);
  return is_nil(value) ? 1 : 2;
}

GF_INLINE i32 do_setmetatable(Vm vm, Arguments args, Value table, Value metatable) {
  if (args.count < 2 || !(is_table(metatable) || is_nil(metatable)) ||
      (WORD(current(vm, ref_of(table)), TABLE_METATABLE) &&
       !is_nil(metamethod(vm, table, NAME_METATABLE))))
    return UNUSUAL;
  const Ref own = writable(vm, ref_of(table), value_of(TAG_MOVED, 0), args.pc);
  if (!own) return NEEDS_HEAP;
  WORD(own, TABLE_METATABLE) = ref_of(metatable);
  return give(vm, args, table);
}

GF_INLINE i32 do_insert(Vm vm, Arguments args, Ref table, i64 length) {
  const Value place = args.count == 3 ? ARGUMENT(2) : integer(length + 1);
  if (args.count < 2 || args.count > 3 || !is_integer(place) || (u64)place.bits - 1 > (u64)length)
    return UNUSUAL;
  if (!(table = writable(vm, table, integer(length + 1), args.pc))) return NEEDS_HEAP;
  Ref cell = find_or_add(vm, table, integer(length + 1));
  if (!cell) return NEEDS_HEAP;
  if (place.bits <= length && length >= WORD(table, TABLE_CAPACITY)) return UNUSUAL;
  for (i64 i = length; i >= place.bits; i--, cell--) store(vm, cell, load(vm, cell - 1));
  return store(vm, cell, ARGUMENT(args.count)), 0;
}

GF_INLINE i32 do_remove(Vm vm, Arguments args, Ref table, i64 length) {
  const Value place = or_integer(ARGUMENT(2), length);
  if (!is_integer(place) || (u64)place.bits - 1 >= (u64)length ||
      length > WORD(current(vm, table), TABLE_CAPACITY))
    return UNUSUAL;
  const Value removed = raw_get(vm, table, place);
  if (!(table = writable(vm, table, place, args.pc))) return NEEDS_HEAP;
  const Ref cell = WORD(table, TABLE_ARRAY) + (u32)place.bits - 1;
  copy_cells(vm, cell, cell + 1, (u32)(length - place.bits));
  store(vm, WORD(table, TABLE_ARRAY) + (u32)length - 1, nil());
  return give(vm, args, removed);
}

/* table.unpack, or with a `separator` table.concat, of a range of the table's array. */
GF_INLINE i32 use_range(Vm vm, Arguments args, Ref table, i64 length, u32 separator) {
  const Value first = or_integer(ARGUMENT(2 + separator), 1),
              last = or_integer(ARGUMENT(3 + separator), length);
  table = readable(vm, table, nil());
  if (!is_position(vm, first) || !is_position(vm, last)) return UNUSUAL;
  const bool is_empty = first.bits > last.bits, has_separator = separator && !is_nil(ARGUMENT(2));
  if (!is_empty && (first.bits < 1 || last.bits > WORD(table, TABLE_CAPACITY))) return UNUSUAL;
  const Ref start = WORD(table, TABLE_ARRAY) + (u32)first.bits - 1;
  const u32 count = is_empty ? 0 : (u32)(last.bits - first.bits + 1);
  if (has_separator && !is_piece(vm, ARGUMENT(2))) return UNUSUAL;
  if (separator)
    return give_string(vm, args, join(vm, start, count, has_separator ? args.slot + 2 : 0));
  if (!has_spare(args, count)) return lack_of_stack(count);
  return copy_cells(vm, args.slot, start, count), (i32)count;
}

/* The functions of `table`, for a list with no metatable. */
GF_OUTLINE i32 run_on_list(Vm vm, Arguments args, u32 native, Ref table) {
  const Ref own = current(vm, table);
  if (native != NATIVE_RAWLEN && WORD(own, TABLE_METATABLE)) return UNUSUAL;
  const i64 length = length_of(vm, own);
  if (native == NATIVE_RAWLEN) return give(vm, args, integer(length));
  if (native == NATIVE_INSERT) return do_insert(vm, args, table, length);
  if (native == NATIVE_REMOVE) return do_remove(vm, args, table, length);
  return use_range(vm, args, table, length, native == NATIVE_CONCAT);
}

/* ---- Strings ---- */

GF_INLINE u64 start_of(i64 position, u32 length) {
  return position > 0                               ? (u64)position - 1
         : position == 0 || position < -(i64)length ? 0
                                                    : (u64)(length + position);
}

GF_INLINE u32 end_of(i64 position, u32 length) {
  return position > length         ? length
         : position >= 0           ? (u32)position
         : position < -(i64)length ? 0
                                   : (u32)(length + position + 1);
}

/* string.sub and string.byte. */
GF_INLINE i32 take_bytes(Vm vm, Arguments args, bool are_joined) {
  const Text text = text_at(vm, args.slot + 1);
  const Value first = are_joined ? normalised(ARGUMENT(2)) : or_integer(ARGUMENT(2), 1);
  const Value last = or_integer(ARGUMENT(3), are_joined ? -1 : first.bits);
  if (!is_position(vm, first) || !is_position(vm, last)) return UNUSUAL;
  const u64 start = start_of(first.bits, text.length), end = end_of(last.bits, text.length);
  const u32 count = start < end ? (u32)(end - start) : 0;
  if (count == 1) {
    const u64 byte = BYTE(text, start);
    return give(vm, args,
                are_joined ? value_of(byte << 8 | (TAG_SHORT + 1), 0) : integer((i64)byte));
  }
  if (are_joined) return give_string(vm, args, substring(vm, text, (u32)start, count));
  if (!has_spare(args, count)) return lack_of_stack(count);
  for (u32 i = 0; i < count; i++) store(vm, spare_of(args) + i, integer(BYTE(text, start + i)));
  return give_spare(vm, args, count);
}

/* string.char, upper, lower and reverse, and the bytes of an array. */
GF_OUTLINE i32 make_bytes(Vm vm, Arguments args, u32 native, GF_GLOBAL u8 *array) {
  const bool is_of_text = native != NATIVE_CHAR && native != NATIVE_READ;
  const Text from = text_at(vm, is_of_text ? args.slot + 1 : (Ref)NAME_NIL);
  const Text to = start_string(vm, is_of_text              ? from.length
                                   : native == NATIVE_CHAR ? args.count
                                                           : (u64)ARGUMENT(3).bits);
  if (!to.bytes) return NEEDS_HEAP;
  for (u32 i = 0; i < to.length; i++) {
    u32 byte = is_of_text ? BYTE(from, native == NATIVE_REVERSE ? to.length - 1 - i : i) : 0;
    if (native == NATIVE_READ) byte = array[i];
    if (native == NATIVE_CHAR) {
      const Value code = load(vm, args.slot + 1 + i);
      if (!is_integer(code) || code.bits >> 8) return UNUSUAL;
      byte = (u32)code.bits;
    }
    if (native == NATIVE_UPPER ? byte - 'a' < 26 : native == NATIVE_LOWER && byte - 'A' < 26)
      byte ^= 32;
    BYTE(to, i) = (u8)byte;
  }
  return give(vm, args, finish_string(vm, to));
}

/* Gives the match's position unless the native is `match`, and then its captures, or with none the
 * whole match unless the native is `find`. */
GF_INLINE i32 give_match(Vm vm, Arguments args, u32 native, const Matcher *m, u32 start, u32 end) {
  const u32 before = native == NATIVE_MATCH ? 0 : 2,
            count = m->level ? m->level : native != NATIVE_FIND;
  const Ref results = spare_of(args);
  if (!has_spare(args, before + count)) return lack_of_stack(before + count);
  store(vm, results, integer(start + 1));
  store(vm, results + 1, integer(end));
  if (!m->level) set_words(vm, m->captures, start, end - start, 0, 0);
  u64 cells = 0;
  for (u32 i = 0; i < count; i++) cells += 2 + (WORD(m->captures + i, CAPTURE_LENGTH) + 1) / 16;
  if (!has_room(vm, cells)) return NEEDS_HEAP;
  /* The strings will overwrite the free cells that hold the captures. */
  copy_cells(vm, results + before, m->captures, count);
  for (u32 i = 0; i < count; i++) {
    const Ref cell = results + before + i;
    const u32 first = WORD(cell, CAPTURE_START), length = WORD(cell, CAPTURE_LENGTH);
    store(vm, cell,
          m->open >> i & 1             ? truth(false)
          : length == (u32)IS_POSITION ? integer(first + 1)
                                       : substring(vm, m->subject, first, length));
  }
  return give_spare(vm, args, before + count);
}

/* string.find and string.match. `search` gives the results of both, and its fourth argument is
 * where the match must not end. With a fifth, an unfinished capture is false, and no error. */
GF_OUTLINE i32 do_search(Vm vm, Arguments args, u32 native, i64 watch) {
  const Value init = or_integer(ARGUMENT(3), 1), option = ARGUMENT(4);
  if (!is_string(ARGUMENT(2)) || !is_position(vm, init)) return UNUSUAL;
  Matcher m;
  m.subject = text_at(vm, args.slot + 1), m.pattern = text_at(vm, args.slot + 2);
  m.captures = HOME(HOME_FREE), m.choices = m.captures + MOST_CAPTURES;
  m.level = m.open = 0, m.fuel = MATCH_FUEL, m.watch = watch;
  if (!has_room(vm, MOST_CAPTURES +
                        (m.pattern.length < MOST_CHOICES ? m.pattern.length : (u32)MOST_CHOICES)))
    return NEEDS_HEAP;
  const bool is_literal = native == NATIVE_FIND && (is_true(option) || is_plain(m.pattern));
  if (is_luajit(vm)) {
    if (native != NATIVE_SEARCH && init.bits > (i64)m.subject.length + 1) return UNUSUAL;
    for (u32 i = 0; !is_literal && i < m.pattern.length; i++)
      if (!BYTE(m.pattern, i)) m.pattern.length = i; /* its patterns end at a zero byte */
  }
  const bool is_anchored = !is_literal && pattern_byte(&m, 0) == '^';
  for (u64 start = start_of(init.bits, m.subject.length); start <= m.subject.length; start++) {
    i32 end =
        is_literal ? match_plain(&m, (u32)start) : match_here(vm, &m, (u32)start, is_anchored);
    if (native == NATIVE_SEARCH && end >= 0 && end == option.bits) end = NO_MATCH;
    if (end >= 0 && m.open && !(native == NATIVE_SEARCH && is_true(ARGUMENT(5))))
      end = UNFINISHED_CAPTURE;
    if (end < NO_MATCH)
      return HOME(HOME_DETAIL) = (u32)-end, end == MATCH_STOPPED ? STOPPED : UNUSUAL;
    if (end >= 0) return give_match(vm, args, native, &m, (u32)start, (u32)end);
    if (is_anchored) break;
  }
  return give(vm, args, nil());
}

/* ---- Numbers ---- */

GF_INLINE bool are_in_order(Value a, Value b, bool may_be_equal) {
  if (is_integer(a) && is_integer(b)) return may_be_equal ? a.bits <= b.bits : a.bits < b.bits;
  const f64 x = to_float(a), y = to_float(b);
  if (x != y || a.tag == b.tag) return may_be_equal ? x <= y : x < y;
  /* An integer may only have been rounded to the float, which is whole. */
  if (x == 0x1p63) return is_integer(a);
  const i64 left = is_integer(a) ? a.bits : (i64)x, right = is_integer(b) ? b.bits : (i64)y;
  return may_be_equal ? left <= right : left < right;
}

GF_INLINE i32 run_on_number(Vm vm, Arguments args, u32 native, Value x) {
  if (native == NATIVE_MIN || native == NATIVE_MAX) {
    /* If neither number is the lower, Lua keeps the earlier and LuaJIT takes the later. */
    const bool takes_later = is_luajit(vm), is_y_first = (native == NATIVE_MIN) != takes_later;
    for (u32 i = 2; i <= args.count; i++) {
      const Value y = load(vm, args.slot + i);
      if (!is_number(y)) return UNUSUAL;
      if (are_in_order(is_y_first ? y : x, is_y_first ? x : y, false) != takes_later) x = y;
    }
  } else if (native == NATIVE_ABS) {
    if (is_integer(x) && !is_small_integer(x) && is_luajit(vm)) x = real((f64)x.bits);
    x.bits = !is_integer(x) ? (i64)((u64)x.bits << 1 >> 1)
             : x.bits < 0   ? (i64)(0 - (u64)x.bits)
                            : x.bits;
  } else if (!is_integer(x)) {
    const f64 whole =
        native == NATIVE_CEIL ? GF_MATH_f64(ceil)(to_float(x)) : GF_MATH_f64(floor)(to_float(x));
    x = is_luajit(vm) ? narrowed(whole) : normalised(real(whole));
  }
  return give(vm, args, x);
}

/* LuaJIT's `bit` library, for numbers. Adding 1.5 * 2^52 rounds one into the low bits. */
GF_OUTLINE i32 run_on_bits(Vm vm, Arguments args, u32 native) {
  const u32 count = native == NATIVE_TOBIT ? 1 : native > NATIVE_TOBIT ? 2 : args.count;
  u32 bits = 0;
  for (u32 i = 1; i == 1 || i <= count; i++) {
    const Value x = ARGUMENT(i);
    if (!is_number(x)) return UNUSUAL;
    const u32 word = (u32)bits_of(to_float(x) + 0x1.8p52);
    bits = i == 1                    ? word
           : native == NATIVE_BAND   ? bits & word
           : native == NATIVE_BOR    ? bits | word
           : native == NATIVE_BXOR   ? bits ^ word
           : native == NATIVE_LSHIFT ? bits << (word & 31)
           : native == NATIVE_RSHIFT ? bits >> (word & 31)
                                     : (u32)((i32)bits >> (word & 31));
  }
  return give(vm, args, integer((i32)bits));
}

/* ---- What only the library calls, with the right arguments ---- */

GF_INLINE i64 cast_number(i32 dtype, Value x) {
  return is_integer(x) ? cast_integer(dtype, x.bits) : cast_float(dtype, float_of(x.bits));
}

GF_INLINE Value element_value(i32 dtype, i64 bits) {
  return dtype == DTYPE_BOOL ? truth(bits != 0)
                             : value_of(is_float_dtype(dtype) ? TAG_FLOAT : TAG_INTEGER, bits);
}

/* An array is known by its handle: 16 times the number of its buffer, plus its dtype. */
GF_OUTLINE i32 run_on_array(Vm vm, Arguments args, u32 native, Buffers buffers) {
  const i32 handle = (i32)ARGUMENT(1).bits, dtype = handle % 16;
  GF_GLOBAL u8 *const memory = buffers[handle / 16];
  const i64 place = ARGUMENT(2).bits;
  if (native == NATIVE_LOAD)
    return give(vm, args, element_value(dtype, load_element(memory, dtype, place)));
  if (native == NATIVE_READ) return make_bytes(vm, args, native, memory + place);
  if (native == NATIVE_WRITE) {
    const Text text = text_at(vm, args.slot + 3);
    for (u32 i = 0; i < text.length; i++) memory[place + i] = BYTE(text, i);
    return 0;
  }
  const i64 bits = cast_number(dtype, ARGUMENT(3));
  if (native == NATIVE_STORE) return store_element(memory, dtype, place, bits), 0;
  const i64 old = update_element((i32)ARGUMENT(4).bits, memory, dtype, place, bits,
                                 cast_number(dtype, ARGUMENT(5)));
  return give(vm, args, element_value(dtype, old));
}

/* A thread's stack starts with a function and its first argument. */
GF_OUTLINE Ref new_thread(Vm vm, u32 size, Value function, Value argument) {
  if (!has_room(vm, THREAD_CELLS + size)) return 0;
  const Ref thread = take(vm, THREAD_CELLS + size), stack = thread + THREAD_CELLS;
  set_words(vm, thread, new_tag(vm, TAG_THREAD), stack, size, 0);
  set_words(vm, thread + 1, 1, 2, 0, 0);
  set_words(vm, thread + 2, SUSPENDED, 0, 0, 0);
  clear_cells(vm, stack + 2, size - 2);
  store(vm, stack, function), store(vm, stack + 1, argument);
  return thread;
}

/* The first result has the instruction's flags, and its opcode above them. */
GF_INLINE i32 give_site(Vm vm, Arguments args, Ref pc) {
  const Place site = vm.memory + pc + 1;
  store(vm, args.slot, integer(vm.memory[pc].code.flags | vm.memory[pc].code.op << 8));
  store(vm, args.slot + 1, integer(site->words[0]));
  for (u32 i = 1; i < 4; i++) store(vm, args.slot + 1 + i, root(vm, site->words[i]));
  return 5;
}

/* An object of the image is known by its Ref. Anything else gets a number above 2^40. */
GF_INLINE i64 address_of(Vm vm, Value x) {
  if (kind_of(x) - TAG_TABLE <= TAG_THREAD - TAG_TABLE && ref_of(x) < vm.image_end) return x.bits;
  return (i64)1 << 40 | (i64)kind_of(x) << 32 |
         (x.tag == TAG_NATIVE ? x.bits : (i64)(u32)(x.tag >> 8));
}

GF_OUTLINE i32 run_internal(Vm vm, Arguments args, u32 native) {
  const Value x = ARGUMENT(1), y = ARGUMENT(2);
  const Ref thread = HOME(HOME_THREAD);
  Ref made;
  switch (native) {
  case NATIVE_BITS: return give(vm, args, integer(x.bits));
  case NATIVE_FROM_BITS: return give(vm, args, value_of(TAG_FLOAT, x.bits));
  case NATIVE_ADDRESS: return give(vm, args, integer(address_of(vm, x)));
  case NATIVE_CAST: return give(vm, args, element_value((i32)x.bits, cast_number((i32)x.bits, y)));
  case NATIVE_PHILOX:
    return give(vm, args, integer(gf_philox((u64)x.bits, (u64)y.bits, (u64)ARGUMENT(3).bits)));
  case NATIVE_SET_STATE: return HOME(x.bits) = (u32)y.bits, 0;
  case NATIVE_SET_CLOSING: return WORD(thread, THREAD_CLOSING) = (u32)x.bits, 0;
  case NATIVE_SET_GLOBALS: /* y is a list of one table, and serves as the closure's last upvalue */
    if (kind_of(x) != TAG_CLOSURE || ref_of(x) < vm.image_end ||
        vm.memory[WORD(ref_of(x), CLOSURE_CODE)].function.is_library)
      return 0;
    WORD(ref_of(x), CLOSURE_UPVALUES + WORD(ref_of(x), CLOSURE_COUNT) - 1) = ref_of(y);
    return give(vm, args, x);
  case NATIVE_SITE: return give_site(vm, args, ref_of(x));
  case NATIVE_RUNNING:
    store(vm, args.slot + 1, truth(!WORD(thread, THREAD_RESUMER)));
    return give(vm, args, object(vm, thread)) + 1;
  case NATIVE_STATUS:
    if (args.count == 2) WORD(ref_of(x), THREAD_STATUS) = (u32)y.bits;
    return give(vm, args, integer(WORD(ref_of(x), THREAD_STATUS)));
  case NATIVE_CALLER: /* the last frame leads out of the thread */
    if (args.frame + x.bits >= WORD(thread, THREAD_STACK) + WORD(thread, THREAD_SIZE)) return 0;
    return give(vm, args, integer(heap_at(vm, args.frame + (u32)x.bits - 1)->frame.pc));
  default:
    made = native == NATIVE_COPY ? copy_table(vm, ref_of(x))
                                 : new_thread(vm, FIRST_STACK / 2, root(vm, ROOT_START), x);
    return made ? give(vm, args, object(vm, made)) : NEEDS_HEAP;
  }
}

GF_INLINE i32 run_on_table(Vm vm, Arguments args, u32 native, Value x) {
  const Value y = ARGUMENT(2);
  switch (native) {
  case NATIVE_NEXT: return do_next(vm, args, ref_of(x), y);
  case NATIVE_PAIRS:
    return is_nil(metamethod(vm, x, NAME_PAIRS)) ? start_traversal(vm, args, NATIVE_NEXT, nil())
                                                 : UNUSUAL;
  case NATIVE_IPAIRS: return start_traversal(vm, args, NATIVE_IPAIRS_STEP, integer(0));
  case NATIVE_IPAIRS_STEP: return is_integer(y) ? do_ipairs_step(vm, args, ref_of(x), y) : UNUSUAL;
  case NATIVE_RAWGET: return args.count < 2 ? UNUSUAL : give(vm, args, raw_get(vm, ref_of(x), y));
  case NATIVE_RAWSET:
    if (args.count < 3 || !is_valid_key(y)) return UNUSUAL;
    return raw_set(vm, ref_of(x), y, ARGUMENT(3), args.pc) ? give(vm, args, x) : NEEDS_HEAP;
  case NATIVE_METATABLE:
    return give(vm, args, object(vm, WORD(current(vm, ref_of(x)), TABLE_METATABLE)));
  case NATIVE_SETMETATABLE: return do_setmetatable(vm, args, x, y);
  default: return run_on_list(vm, args, native, ref_of(x));
  }
}

GF_INLINE i32 run_native(Vm vm, Arguments args, u32 native, Buffers buffers, i64 watch) {
  const Value x = ARGUMENT(1);
  switch (native) {
  case NATIVE_TYPE: return args.count ? give(vm, args, type_of(vm, x)) : UNUSUAL;
  case NATIVE_SELECT: return do_select(vm, args, x);
  case NATIVE_RAWEQUAL:
    return args.count < 2 ? UNUSUAL : give(vm, args, truth(is_raw_equal(vm, x, ARGUMENT(2))));
  case NATIVE_ASSERT:
    return is_true(x) ? (copy_cells(vm, args.slot, args.slot + 1, args.count), (i32)args.count)
                      : UNUSUAL;
  case NATIVE_TOSTRING:
    return args.count ? give_string(vm, args, is_string(x) ? x : join(vm, args.slot + 1, 1, 0))
                      : UNUSUAL;
  case NATIVE_TONUMBER: {
    const Value number = is_string(x) ? read_short_numeral(text_at(vm, args.slot + 1)) : x;
    return is_number(number) && args.count == 1 ? give(vm, args, number) : UNUSUAL;
  }
  case NATIVE_NEXT:
  case NATIVE_PAIRS:
  case NATIVE_IPAIRS:
  case NATIVE_IPAIRS_STEP:
  case NATIVE_RAWGET:
  case NATIVE_RAWSET:
  case NATIVE_RAWLEN:
  case NATIVE_METATABLE:
  case NATIVE_SETMETATABLE:
  case NATIVE_INSERT:
  case NATIVE_REMOVE:
  case NATIVE_UNPACK:
  case NATIVE_CONCAT: return is_table(x) ? run_on_table(vm, args, native, x) : UNUSUAL;
  case NATIVE_SUB:
  case NATIVE_BYTE: return is_string(x) ? take_bytes(vm, args, native == NATIVE_SUB) : UNUSUAL;
  case NATIVE_CHAR:
  case NATIVE_UPPER:
  case NATIVE_LOWER:
  case NATIVE_REVERSE:
    return native == NATIVE_CHAR || is_string(x) ? make_bytes(vm, args, native, 0) : UNUSUAL;
  case NATIVE_FORMAT:
    return is_string(x) ? give_string(vm, args, format_pieces(vm, args.slot + 1, args.count))
                        : UNUSUAL;
  case NATIVE_FIND:
  case NATIVE_MATCH:
  case NATIVE_SEARCH: return is_string(x) ? do_search(vm, args, native, watch) : UNUSUAL;
  case NATIVE_MATH_TYPE:
    return args.count ? give(vm, args,
                             root(vm, is_integer(x)  ? NAME_INTEGER
                                      : is_number(x) ? NAME_FLOAT
                                                     : NO_REF))
                      : UNUSUAL;
  case NATIVE_FLOOR:
  case NATIVE_CEIL:
  case NATIVE_ABS:
  case NATIVE_MIN:
  case NATIVE_MAX: return is_number(x) ? run_on_number(vm, args, native, x) : UNUSUAL;
  case NATIVE_BAND:
  case NATIVE_BOR:
  case NATIVE_BXOR:
  case NATIVE_TOBIT:
  case NATIVE_LSHIFT:
  case NATIVE_RSHIFT:
  case NATIVE_ARSHIFT: return run_on_bits(vm, args, native);
  case NATIVE_LOAD:
  case NATIVE_STORE:
  case NATIVE_UPDATE:
  case NATIVE_READ:
  case NATIVE_WRITE: return run_on_array(vm, args, native, buffers);
  case NATIVE_CONTEXT: return give(vm, args, root(vm, ROOT_CONTEXT));
  case NATIVE_STATE: /* with no argument, whether the element has any */
    if (!args.count) return give(vm, args, truth(HOME(HOME_OWN) | HOME(HOME_WRITES)));
    return give(vm, args,
                x.bits <= HOME_LAST_OBJECT ? object(vm, HOME(x.bits)) : integer(HOME(x.bits)));
  default:
    if (native < NATIVE_MATH) return run_internal(vm, args, native);
    if (!is_number(x)) return UNUSUAL;
    return give(
        vm, args,
        real(apply_function((i32)(native - NATIVE_MATH), to_float(x), to_float(ARGUMENT(2)))));
  }
}
