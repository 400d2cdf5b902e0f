/* The garbage collector, which copies what is live to the other half of the heap, breadth first. A
 * table's contents and a thread's stack are placed right after it. */

/* The least work between two collections, in cells. It keeps a small heap in the CPU's cache. */
enum { YOUNG_CELLS = 1 << 14 };

/* Moves a thread's stack to new cells. What lies above its top is dead, and becomes nil. */
GF_OUTLINE void move_stack(Vm vm, Ref thread, u32 size) {
  const Ref old = WORD(thread, THREAD_STACK), stack = take(vm, size);
  const u32 top = WORD(thread, THREAD_TOP), depth = WORD(thread, THREAD_DEPTH);
  copy_cells(vm, stack, old, top);
  clear_cells(vm, stack + top, size - top - depth);
  copy_cells(vm, stack + size - depth, old + WORD(thread, THREAD_SIZE) - depth, depth);
  WORD(thread, THREAD_STACK) = stack, WORD(thread, THREAD_SIZE) = size;
}

GF_OUTLINE Ref forward(Vm vm, Ref ref) {
  if (ref < vm.image_end) return ref;
  const u32 kind = (u8)WORD(ref, 0);
  if (kind == TAG_MOVED) return WORD(ref, 1);
  const u32 cells = kind == TAG_LONG      ? 1 + WORD(ref, STRING_CELLS)
                    : kind == TAG_CLOSURE ? closure_cells(WORD(ref, CLOSURE_COUNT))
                    : kind == TAG_THREAD  ? (u32)THREAD_CELLS
                                          : (u32)TABLE_CELLS;
  const Ref copy = take(vm, cells);
  copy_cells(vm, copy, ref, cells);
  WORD(ref, 0) = TAG_MOVED, WORD(ref, 1) = copy;
  if (kind == TAG_TABLE) copy_contents(vm, copy);
  if (kind == TAG_THREAD) move_stack(vm, copy, WORD(copy, THREAD_SIZE));
  return copy;
}

GF_INLINE void forward_word(Vm vm, Ref ref, u32 word) {
  const Ref moved = forward(vm, WORD(ref, word));
  WORD(ref, word) = moved;
}

/* Forwards what an object refers to, and returns the next object. */
GF_INLINE Ref scan(Vm vm, Ref ref) {
  const u32 kind = (u8)WORD(ref, 0);
  Ref first = ref + 1, end = first, next;
  if (kind == TAG_LONG) return first + WORD(ref, STRING_CELLS);
  if (kind == TAG_CLOSURE) {
    const u32 count = WORD(ref, CLOSURE_COUNT);
    for (u32 i = 0; i < count; i++) forward_word(vm, ref, CLOSURE_UPVALUES + i);
    return ref + closure_cells(count);
  }
  if (kind == TAG_TABLE) {
    forward_word(vm, ref, TABLE_METATABLE);
    first = WORD(ref, TABLE_ARRAY), end = WORD(ref, TABLE_ENTRIES) + 2 * WORD(ref, TABLE_COUNT);
    next = WORD(ref, TABLE_ENTRIES) + entry_cells(WORD(ref, TABLE_ROOM));
  } else if (kind == TAG_THREAD) {
    forward_word(vm, ref, THREAD_OPEN);
    forward_word(vm, ref, THREAD_RESUMER);
    first = WORD(ref, THREAD_STACK), end = first + WORD(ref, THREAD_TOP);
    next = first + WORD(ref, THREAD_SIZE);
  } else if (WORD(ref, UPVALUE_THREAD)) {
    forward_word(vm, ref, UPVALUE_THREAD);
    forward_word(vm, ref, UPVALUE_NEXT);
    WORD(ref, UPVALUE_CELL) =
        WORD(WORD(ref, UPVALUE_THREAD), THREAD_STACK) + WORD(ref, UPVALUE_INDEX);
    next = ref + UPVALUE_CELLS;
  } else {
    WORD(ref, UPVALUE_CELL) = first, next = end = ref + UPVALUE_CELLS;
  }
  for (; first < end; first++) {
    const Value value = load(vm, first);
    if (kind_of(value) - TAG_TABLE < TAG_SHORT - TAG_TABLE)
      store(vm, first, value_of(value.tag, forward(vm, ref_of(value))));
  }
  return next;
}

GF_INLINE void set_limit(Vm vm, u32 space, u64 wanted) {
  const u32 left = HOME(HOME_SPACE) + space - HOME(HOME_FREE);
  HOME(HOME_LIMIT) =
      HOME(HOME_FREE) + (wanted + YOUNG_CELLS < left ? (u32)wanted + YOUNG_CELLS : left);
}

/* Collects, and returns whether the allocation that failed can now succeed. A heap is full once its
 * live objects take half of a space, since collections would then take most of the time. */
GF_OUTLINE bool collect(Vm vm, u32 space) {
  const Ref first = HOME_REF(vm) + HOME_CELLS,
            start = HOME(HOME_SPACE) == first ? first + space : first;
  HOME(HOME_FREE) = HOME(HOME_SPACE) = start;
  for (u32 word = 0; word <= HOME_LAST_OBJECT; word++) forward_word(vm, HOME_REF(vm), word);
  for (Ref next = start; next < HOME(HOME_FREE);) next = scan(vm, next);
  const u64 live = HOME(HOME_FREE) - start, need = HOME(HOME_NEED);
  set_limit(vm, space, 2 * live + need);
  return 2 * live <= space && live + need <= space;
}

enum { MOST_SLOTS = 1000000, STACK_MARGIN = 8, FIRST_STACK = 64 };

/* Makes a stack that is not running hold `slots` values. Returns false for lack of room. */
GF_OUTLINE bool grow_stack(Vm vm, Ref thread, u32 slots) {
  const u32 had = WORD(thread, THREAD_SIZE),
            wanted = slots + WORD(thread, THREAD_DEPTH) + STACK_MARGIN;
  if (wanted < had) return true;
  const u32 size = wanted + (had < MOST_SLOTS / 2 ? had : (u32)MOST_SLOTS / 2);
  if (!has_room(vm, size)) return false;
  move_stack(vm, thread, size);
  for (Ref open = WORD(thread, THREAD_OPEN); open; open = WORD(open, UPVALUE_NEXT))
    WORD(open, UPVALUE_CELL) = WORD(thread, THREAD_STACK) + WORD(open, UPVALUE_INDEX);
  return true;
}
