/* Tables, and the private copies that an element makes of those in the image. */

GF_INLINE Ref find_hashed(Vm vm, Ref table, Value key, u32 hash) {
  const Ref entries = WORD(table, TABLE_ENTRIES);
  const u32 room = WORD(table, TABLE_ROOM);
  if (room <= FEW_ENTRIES) {
    const Ref end = entries + 2 * WORD(table, TABLE_COUNT);
    for (Ref entry = entries; entry < end; entry += 2)
      if (is_same(vm, load(vm, entry), key)) return entry + 1;
    return 0;
  }
  for (;; hash++) {
    const u32 found = WORD(entries + 2 * room, hash & (2 * room - 1));
    if (!found) return 0;
    if (is_same(vm, load(vm, entries + found - 1), key)) return entries + found;
  }
}

/* The cell of a key's value, or 0. A key that was removed keeps its cell, which holds nil. */
GF_OUTLINE Ref find(Vm vm, Ref table, Value key) {
  key = normalised(key);
  if (is_integer(key) && (u64)key.bits - 1 < WORD(table, TABLE_CAPACITY))
    return WORD(table, TABLE_ARRAY) + (u32)key.bits - 1;
  return find_hashed(vm, table, key, WORD(table, TABLE_ROOM) > FEW_ENTRIES ? hash_of(key) : 0);
}

/* Cell 0 of the image is nil. */
GF_INLINE Value value_at(Vm vm, Ref table, Value key) {
  return load(vm, find(vm, table, key));
}

GF_INLINE Ref append_entry(Vm vm, Ref table, Value key) {
  const Ref entries = WORD(table, TABLE_ENTRIES);
  const u32 room = WORD(table, TABLE_ROOM), place = 2 * WORD(table, TABLE_COUNT)++;
  store(vm, entries + place, key);
  if (room > FEW_ENTRIES) {
    u32 hash = hash_of(key);
    while (WORD(entries + 2 * room, hash & (2 * room - 1))) hash++;
    WORD(entries + 2 * room, hash & (2 * room - 1)) = place + 1;
  }
  return entries + place + 1;
}

/* The caller has checked for room. */
GF_INLINE Ref new_table(Vm vm, u32 capacity, u32 room) {
  const Ref table = take(vm, TABLE_CELLS + capacity + entry_cells(room)),
            array = table + TABLE_CELLS;
  set_words(vm, table, new_tag(vm, TAG_TABLE), array, capacity, 0);
  set_words(vm, table + 1, array + capacity, 0, room, 0);
  clear_cells(vm, array, capacity);
  clear_cells(vm, array + capacity + 2 * room, entry_cells(room) - 2 * room);
  return table;
}

/* Grows the array to `capacity`, and rebuilds the entries if `room` is not 0. */
GF_OUTLINE bool reshape(Vm vm, Ref table, u32 capacity, u32 room) {
  const u32 had = WORD(table, TABLE_CAPACITY);
  if (!has_room(vm, (u64)(capacity > had ? capacity : 0) + entry_cells(room))) return false;
  if (capacity > had) {
    const Ref array = take(vm, capacity);
    copy_cells(vm, array, WORD(table, TABLE_ARRAY), had);
    clear_cells(vm, array + had, capacity - had);
    WORD(table, TABLE_ARRAY) = array, WORD(table, TABLE_CAPACITY) = capacity;
  }
  const Ref first = WORD(table, TABLE_ENTRIES), end = first + 2 * WORD(table, TABLE_COUNT);
  if (room) {
    const Ref entries = take(vm, entry_cells(room));
    clear_cells(vm, entries + 2 * room, entry_cells(room) - 2 * room);
    set_words(vm, table + 1, entries, 0, room, WORD(table, TABLE_BORDER));
  }
  for (Ref entry = first; entry < end; entry += 2) {
    const Value key = load(vm, entry), value = load(vm, entry + 1);
    if (is_nil(value)) continue;
    if (is_integer(key) && (u64)key.bits - 1 < capacity) {
      store(vm, WORD(table, TABLE_ARRAY) + (u32)key.bits - 1, value);
      store(vm, entry + 1, nil());
    } else if (room) {
      store(vm, append_entry(vm, table, key), value);
    }
  }
  return true;
}

/* A queue's array is mostly empty, and must not go on doubling. */
GF_INLINE bool is_array_dense(Vm vm, Ref table) {
  const u32 capacity = WORD(table, TABLE_CAPACITY);
  u32 used = 0;
  for (u32 i = 0; i < capacity; i++) used += !is_nil(load(vm, WORD(table, TABLE_ARRAY) + i));
  return 2 * used >= capacity;
}

/* Makes room for one more entry. Integer keys move to the array if they would fill half of what it
 * gains. */
GF_INLINE bool rehash(Vm vm, Ref table) {
  const u32 count = WORD(table, TABLE_COUNT), capacity = WORD(table, TABLE_CAPACITY);
  u32 live = 0, near = 0, reach = 0;
  for (u32 i = 0; i < count; i++) {
    const Ref entry = WORD(table, TABLE_ENTRIES) + 2 * i;
    if (is_nil(load(vm, entry + 1))) continue;
    const Value key = load(vm, entry);
    const u64 distance = (u64)key.bits - capacity;
    live++;
    if (is_integer(key) && distance - 1 < 2 * (u64)count)
      near++, reach = (u32)distance > reach ? (u32)distance : reach;
  }
  if (2 * near <= reach || (capacity > 8 * count && !is_array_dense(vm, table))) near = reach = 0;
  live -= near;
  return reshape(vm, table, capacity + reach, room_for(live < 2 ? 4 : live + live / 2 + 2));
}

/* The cell for a key's value, which is made if need be. Returns 0 for lack of room. The key is
 * neither nil nor NaN, and the table is not in the image. */
GF_OUTLINE Ref find_or_add(Vm vm, Ref table, Value key) {
  key = normalised(key);
  for (;;) {
    const u32 capacity = WORD(table, TABLE_CAPACITY);
    if (is_integer(key) && (u64)key.bits - 1 < capacity)
      return WORD(table, TABLE_ARRAY) + (u32)key.bits - 1;
    Ref cell = find_hashed(vm, table, key, hash_of(key));
    if (cell) return cell;
    if (is_integer(key) && (u64)key.bits - 1 == capacity && is_array_dense(vm, table)) {
      if (!reshape(vm, table, capacity < 2 ? 4 : 2 * capacity, 0)) return 0;
    } else if (WORD(table, TABLE_COUNT) < WORD(table, TABLE_ROOM)) {
      store(vm, cell = append_entry(vm, table, key), nil());
      return cell;
    } else if (!rehash(vm, table)) {
      return 0;
    }
  }
}

GF_INLINE bool has_index(Vm vm, Ref table, u64 index) {
  return !is_nil(value_at(vm, table, integer((i64)index)));
}

GF_OUTLINE i64 search_border(Vm vm, Ref table) {
  u64 low = 0, high = WORD(table, TABLE_CAPACITY);
  if (high == 0 || has_index(vm, table, high)) {
    low = high++;
    for (u64 step = 1; high >> 62 == 0 && has_index(vm, table, high); step *= 2)
      low = high, high += step;
  }
  while (high - low > 1) {
    const u64 middle = low + (high - low) / 2;
    if (has_index(vm, table, middle))
      low = middle;
    else
      high = middle;
  }
  if (table >= vm.image_end && low <= WORD(table, TABLE_CAPACITY))
    WORD(table, TABLE_BORDER) = (u32)low;
  return (i64)low;
}

/* A list usually has its last length, or one more or less. */
GF_INLINE i64 length_of(Vm vm, Ref table) {
  const Ref array = WORD(table, TABLE_ARRAY);
  const u32 capacity = WORD(table, TABLE_CAPACITY);
  u32 border = WORD(table, TABLE_BORDER);
  if (capacity == 0 || !is_nil(load(vm, array + capacity - 1)))
    return WORD(table, TABLE_COUNT) ? search_border(vm, table) : capacity;
  if (border < capacity && !is_nil(load(vm, array + border)))
    border++;
  else if (border > 0 && is_nil(load(vm, array + border - 1)))
    border--;
  if (border >= capacity || !is_nil(load(vm, array + border)) ||
      (border > 0 && is_nil(load(vm, array + border - 1))))
    return search_border(vm, table);
  if (table >= vm.image_end) WORD(table, TABLE_BORDER) = border;
  return border;
}

/* A position counts the array's cells and then the entries. This returns the first one from
 * `position` on that has a value, plus 1, or 0 at the end. It stores the key and the value. */
GF_OUTLINE u32 next_from(Vm vm, Ref table, u32 position, Ref to) {
  const u32 capacity = WORD(table, TABLE_CAPACITY), end = capacity + WORD(table, TABLE_COUNT);
  for (; position < end; position++) {
    const Ref cell = position < capacity
                         ? WORD(table, TABLE_ARRAY) + position
                         : WORD(table, TABLE_ENTRIES) + 2 * (position - capacity) + 1;
    if (is_nil(load(vm, cell))) continue;
    store(vm, to, position < capacity ? integer(position + 1) : load(vm, cell - 1));
    store(vm, to + 1, load(vm, cell));
    return position + 1;
  }
  store(vm, to, nil());
  return 0;
}

/* Moves a table's array and entries to new cells. The caller has checked for room. */
GF_OUTLINE void copy_contents(Vm vm, Ref table) {
  const u32 capacity = WORD(table, TABLE_CAPACITY), room = WORD(table, TABLE_ROOM);
  const Ref array = take(vm, capacity + entry_cells(room)), entries = WORD(table, TABLE_ENTRIES);
  copy_cells(vm, array, WORD(table, TABLE_ARRAY), capacity);
  copy_cells(vm, array + capacity, entries, 2 * WORD(table, TABLE_COUNT));
  copy_cells(vm, array + capacity + 2 * room, entries + 2 * room, entry_cells(room) - 2 * room);
  WORD(table, TABLE_ARRAY) = array, WORD(table, TABLE_ENTRIES) = array + capacity;
}

GF_INLINE Ref copy_table(Vm vm, Ref table) {
  if (!has_room(vm, (u64)TABLE_CELLS + WORD(table, TABLE_CAPACITY) +
                        entry_cells(WORD(table, TABLE_ROOM))))
    return 0;
  const Ref copy = take(vm, TABLE_CELLS);
  copy_cells(vm, copy, table, TABLE_CELLS);
  copy_contents(vm, copy);
  return copy;
}

/* Records a use of a key that the audit is watching. A nil key stands for a traversal. */
GF_INLINE void mark_use(Vm vm, Value table, Value key, u32 use) {
  const Value marks = HOME(HOME_MARKS) ? value_at(vm, HOME(HOME_MARKS), table) : nil();
  const Ref cell = is_nil(marks) ? 0 : find(vm, ref_of(marks), is_nil(key) ? marks : key);
  if (!cell || is_nil(load(vm, cell))) return;
  const i64 had = load(vm, cell).bits;
  store(vm, cell,
        integer(had | use | (use == MARK_READ && !(had & MARK_WRITTEN) ? MARK_READ_FIRST : 0)));
}

GF_OUTLINE Ref find_copy(Vm vm, Ref table, Value key) {
  const Value copy = value_at(vm, HOME(HOME_COPIES), object(vm, table));
  if (is_nil(copy)) return table;
  mark_use(vm, object(vm, table), key, MARK_READ);
  return ref_of(copy);
}

/* The element's version of a table, in which to read `key`. */
GF_INLINE Ref readable(Vm vm, Ref table, Value key) {
  return table < vm.image_end && UNLIKELY(HOME(HOME_COPIES)) ? find_copy(vm, table, key) : table;
}

/* The same, for what is not a read of any key. */
GF_INLINE Ref current(Vm vm, Ref table) {
  return readable(vm, table, value_of(TAG_MOVED, 0));
}

/* Sets a key of one of the tables in the home words, which it makes if need be. */
GF_INLINE bool note(Vm vm, u32 word, Value key, Value value) {
  if (!HOME(word) && !has_room(vm, TABLE_CELLS)) return false;
  if (!HOME(word)) HOME(word) = new_table(vm, 0, 0);
  const Ref cell = find_or_add(vm, HOME(word), key);
  if (cell && is_nil(load(vm, cell))) store(vm, cell, value);
  return cell != 0;
}

GF_OUTLINE Ref make_copy(Vm vm, Ref table, Value key, Ref pc) {
  const Value original = object(vm, table);
  Ref copy = current(vm, table);
  if (copy == table &&
      (!(copy = copy_table(vm, table)) || !note(vm, HOME_COPIES, original, object(vm, copy))))
    return 0;
  if (!(vm.memory[pc].code.flags & IN_OTHER_FILE) && !note(vm, HOME_SITES, original, integer(pc)))
    return 0;
  HOME(HOME_WRITES)++;
  mark_use(vm, original, key, MARK_WRITTEN);
  return copy;
}

/* The element's version of a table, in which the instruction at `pc` will write `key`. Returns 0
 * for lack of room. */
GF_INLINE Ref writable(Vm vm, Ref table, Value key, Ref pc) {
  return LIKELY(table >= vm.image_end) ? table : make_copy(vm, table, key, pc);
}

GF_INLINE Value raw_get(Vm vm, Ref table, Value key) {
  return value_at(vm, readable(vm, table, key), key);
}

GF_INLINE bool raw_set(Vm vm, Ref table, Value key, Value value, Ref pc) {
  if (!(table = writable(vm, table, key, pc))) return false;
  const Ref cell = is_nil(value) ? find(vm, table, key) : find_or_add(vm, table, key);
  if (cell) store(vm, cell, value);
  return cell || is_nil(value);
}

GF_INLINE bool is_valid_key(Value key) {
  return !is_nil(key) && (key.tag != TAG_FLOAT || float_of(key.bits) == float_of(key.bits));
}

/* A table's metamethod. Any other value has none here. */
GF_OUTLINE Value metamethod(Vm vm, Value value, Ref name) {
  const Ref metatable = is_table(value) ? WORD(current(vm, ref_of(value)), TABLE_METATABLE) : 0;
  return metatable ? raw_get(vm, metatable, root(vm, name)) : nil();
}
