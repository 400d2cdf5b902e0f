/* Calls, returns, errors and coroutines. Nothing here recurses: a metamethod, or a fallback in the
 * library, is one more call on the thread's stack, whose Frame says what to do with its result. */

enum { FUEL = 1 << 12 }; /* jumps and calls between two polls */

typedef struct {
  Buffers buffers;
  i64 watch;
  u32 space;
} Job;

/* The running thread. A call in preparation has its function at `slot`, and `count` arguments. */
typedef struct {
  Place pc, registers;
  Ref base, frame, top, slot;
  i32 count, wanted, resume, fuel;
  u32 lacking; /* the cells of stack that are needed above the base */
} Run;

typedef enum {
  NEXT,
  ENTER,     /* make the prepared call */
  OPERATE,   /* the instruction needs a metamethod or the library */
  MAKE_ROOM, /* and then repeat the instruction */
  ROOM_TO_ENTER,
  ENTER_AGAIN,
  ENDED,
  HEAP_FULL,
  INTERRUPTED,
} Step;

#define REGISTER(offset) ((Place)((GF_GLOBAL u8 *)r->registers + ((u32)(offset) << SHIFT(vm))))
#define REF_OF_REGISTER(offset) (r->base + (u32)(offset) / (u32)sizeof(Cell))

GF_INLINE Ref pc_of(Vm vm, const Run *r) {
  return (Ref)(r->pc - vm.memory);
}

GF_INLINE void set_base(Vm vm, Run *r, Ref base) {
  r->base = base, r->registers = heap_at(vm, base);
}

GF_INLINE Ref running_closure(Vm vm, const Run *r) {
  return ref_of(get(r->registers - (1 << SHIFT(vm))));
}

GF_INLINE Place function_of(Vm vm, Ref closure) {
  return vm.memory + WORD(closure, CLOSURE_CODE);
}

GF_INLINE Ref end_of_frame(Vm vm, const Run *r) {
  return r->base + function_of(vm, running_closure(vm, r))->function.frame_size;
}

GF_INLINE Step spend(Run *r, Job job) {
  if (LIKELY(--r->fuel >= 0)) return NEXT;
  r->fuel = FUEL;
  return gf_is_stopped(job.watch) ? INTERRUPTED : NEXT;
}

GF_INLINE Step prepare(Run *r, Ref slot, i32 count, i32 wanted, i32 resume) {
  r->slot = slot, r->count = count, r->wanted = wanted, r->resume = resume;
  return ENTER;
}

GF_INLINE void push_frame(Vm vm, Run *r, Ref base) {
  set_words(vm, --r->frame, (u32)r->resume << 8 | (u32)r->wanted << 16, pc_of(vm, r),
            base - r->base, base - r->slot);
}

/* Goes back to the caller, as it was when it had prepared the call. */
GF_INLINE void pop_frame(Vm vm, Run *r) {
  const Place cell = heap_at(vm, r->frame++);
  r->pc = vm.memory + cell->frame.pc, r->slot = r->base - cell->frame.to_slot;
  r->wanted = cell->frame.wanted, r->resume = cell->frame.resume;
  set_base(vm, r, r->base - cell->frame.to_base);
}

/* Ends the prepared call, whose `count` results are at its slot. */
GF_INLINE Step finish_call(Vm vm, Run *r, i32 count) {
  r->top = r->slot + (u32)count;
  for (; count < r->wanted; count++) store(vm, r->slot + (u32)count, nil());
  if (LIKELY(r->resume == RESUME_AFTER)) return NEXT;
  const Value result = load(vm, r->slot);
  r->top = r->slot; /* for KEEPS_TOP */
  if (r->pc->code.op == CODE_FOR_START) copy_cells(vm, REF_OF_REGISTER(r->pc->code.a), r->slot, 3);
  if (r->resume == RESUME_STORING)
    set(REGISTER(r->pc->code.a), result);
  else if (r->resume == RESUME_AGAIN)
    r->pc -= CODE_CELLS;
  else if (is_true(result) == !!(r->pc->code.flags & SENSE))
    r->pc += r->pc->code.z;
  return NEXT;
}

GF_INLINE Step leave(Vm vm, Run *r, Ref first, i32 count) {
  pop_frame(vm, r);
  for (i32 i = 0; i < count; i++) store(vm, r->slot + (u32)i, get(heap_at(vm, first + (u32)i)));
  return finish_call(vm, r, count);
}

/* A function with varargs runs above them, on a copy of itself and its parameters. */
GF_INLINE Step enter_closure(Vm vm, Run *r, Ref closure, Job job) {
  const Place code = function_of(vm, closure);
  const u32 parameters = code->function.parameter_count, size = code->function.frame_size;
  const u32 count = (u32)r->count > parameters ? (u32)r->count : parameters;
  const Ref base = r->slot + 1 + (code->function.is_vararg ? count + 1 : 0);
  if (UNLIKELY(base + size + STACK_MARGIN >= r->frame))
    return r->lacking = base + size - r->base, ROOM_TO_ENTER;
  for (u32 i = (u32)r->count; i < parameters; i++) store(vm, r->slot + 1 + i, nil());
  if (code->function.is_vararg) copy_cells(vm, base - 1, r->slot, parameters + 1);
  push_frame(vm, r, base);
  set_base(vm, r, base);
  r->pc = code + 1 - CODE_CELLS;
  return spend(r, job);
}

/* Replaces the running function by the call at `first`. */
GF_INLINE Step replace_call(Vm vm, Run *r, Ref first, i32 count) {
  pop_frame(vm, r);
  copy_cells(vm, r->slot, first, (u32)count + 1);
  r->count = count;
  return ENTER;
}

GF_OUTLINE void close_upvalues(Vm vm, Ref thread, Ref lowest) {
  for (Ref open; (open = WORD(thread, THREAD_OPEN)) && WORD(open, UPVALUE_CELL) >= lowest;) {
    WORD(thread, THREAD_OPEN) = WORD(open, UPVALUE_NEXT);
    store(vm, open + 1, load(vm, WORD(open, UPVALUE_CELL)));
    WORD(open, UPVALUE_CELL) = open + 1, WORD(open, UPVALUE_THREAD) = 0;
  }
}

/* Unwinds to the innermost call of ROOT_CATCH, or else to the thread's first call, and replaces
 * that by ROOT_RECOVER(error, the index of its base or false). */
GF_INLINE Step unwind(Vm vm, Run *r, Value error) {
  const Ref thread = HOME(HOME_THREAD), stack = WORD(thread, THREAD_STACK);
  HOME(HOME_THROWN_AT) = 0;
  for (;; pop_frame(vm, r)) {
    if (!(r->pc->code.flags & IN_LIBRARY) && !HOME(HOME_THROWN_AT))
      HOME(HOME_THROWN_AT) = pc_of(vm, r);
    if (r->pc->code.flags & CATCHES || r->frame + 1 >= stack + WORD(thread, THREAD_SIZE)) break;
  }
  close_upvalues(vm, thread, r->base);
  store(vm, r->base, root(vm, ROOT_RECOVER));
  store(vm, r->base + 1, error);
  store(vm, r->base + 2, r->pc->code.flags & CATCHES ? integer(r->base - stack) : truth(false));
  replace_call(vm, r, r->base, 2);
  return ENTER_AGAIN;
}

GF_INLINE void suspend(Vm vm, const Run *r, Ref thread, Ref top) {
  const Ref stack = WORD(thread, THREAD_STACK);
  WORD(thread, THREAD_BASE) = r->base - stack, WORD(thread, THREAD_TOP) = top - stack;
  WORD(thread, THREAD_DEPTH) = stack + WORD(thread, THREAD_SIZE) - r->frame;
}

GF_INLINE void continue_thread(Vm vm, Run *r, Ref thread) {
  const Ref stack = WORD(thread, THREAD_STACK);
  HOME(HOME_THREAD) = thread, WORD(thread, THREAD_STATUS) = RUNNING;
  set_base(vm, r, stack + WORD(thread, THREAD_BASE));
  r->frame = stack + WORD(thread, THREAD_SIZE) - WORD(thread, THREAD_DEPTH);
}

/* Prepares a thread's first call, which has `count` arguments. */
GF_INLINE Step start_thread(Vm vm, Run *r, i32 count) {
  r->pc = vm.memory + HALTING_CODE - CODE_CELLS, r->top = r->base;
  prepare(r, r->base - 1, count, 0, RESUME_AFTER);
  return ENTER_AGAIN;
}

/* Passes the prepared call's arguments to the thread `to`. Those of `resume` start with that
 * thread, and those of `yield` get `true` before them. This thread waits as if it had made the
 * call. */
GF_INLINE Step transfer(Vm vm, Run *r, u32 native, Ref to) {
  const Ref from = HOME(HOME_THREAD);
  const Ref first = r->slot + (native == NATIVE_RESUME ? 2 : native == NATIVE_LEAVE);
  const u32 count = r->slot + 1 + (u32)r->count - first, place = WORD(to, THREAD_TOP);
  if (!grow_stack(vm, to, place + count)) return ROOM_TO_ENTER;
  const Ref values = WORD(to, THREAD_STACK) + place;
  copy_cells(vm, values, first, count);
  if (native == NATIVE_YIELD) store(vm, values, truth(true));
  if (native == NATIVE_RESUME)
    WORD(to, THREAD_RESUMER) = from;
  else
    WORD(from, THREAD_RESUMER) = 0;
  WORD(from, THREAD_STATUS) = native == NATIVE_RESUME  ? NORMAL
                              : native == NATIVE_YIELD ? SUSPENDED
                                                       : DEAD;
  push_frame(vm, r, r->base);
  suspend(vm, r, from, r->slot);
  continue_thread(vm, r, to);
  return WORD(to, THREAD_DEPTH) ? leave(vm, r, values, (i32)count)
                                : start_thread(vm, r, (i32)count + 1);
}

GF_INLINE Step fall_back(Vm vm, Run *r, u32 native) {
  store(vm, r->slot, root(vm, FIRST_FALLBACK + (native < NATIVE_MATH ? native : (u32)NATIVE_MATH)));
  if (native < NATIVE_MATH) return ENTER_AGAIN;
  store(vm, r->slot + 1 + (u32)r->count++, integer(native - NATIVE_MATH));
  return ENTER_AGAIN;
}

GF_INLINE Step enter_control(Vm vm, Run *r, u32 native) {
  const Value first = r->count ? load(vm, r->slot + 1) : nil();
  if (native == NATIVE_THROW) return unwind(vm, r, first);
  if (native == NATIVE_HALT) return is_true(first) ? INTERRUPTED : ENDED;
  const bool can_resume =
      kind_of(first) == TAG_THREAD && WORD(ref_of(first), THREAD_STATUS) == SUSPENDED;
  const Ref to = native != NATIVE_RESUME ? WORD(HOME(HOME_THREAD), THREAD_RESUMER)
                 : can_resume            ? ref_of(first)
                                         : 0;
  return to ? transfer(vm, r, native, to) : fall_back(vm, r, native);
}

GF_INLINE Step enter(Vm vm, Run *r, Job job) {
  const Value callee = get(heap_at(vm, r->slot));
  if (LIKELY(kind_of(callee) == TAG_CLOSURE)) return enter_closure(vm, r, ref_of(callee), job);
  const u32 native = (u32)callee.bits;
  Arguments args;
  args.slot = r->slot, args.frame = r->frame, args.pc = pc_of(vm, r), args.count = (u32)r->count;
  i32 count = NEEDS_STACK;
  if (UNLIKELY(!has_spare(args, 0))) {
    /* It stays NEEDS_STACK. */
  } else if (UNLIKELY(callee.tag != TAG_NATIVE)) {
    for (u32 i = (u32)++r->count; i > 0; i--) store(vm, r->slot + i, load(vm, r->slot + i - 1));
    const Value handler = metamethod(vm, callee, NAME_CALL);
    store(vm, r->slot, is_function(handler) ? handler : root(vm, ROOT_CALL));
    return ENTER_AGAIN;
  } else if (UNLIKELY(native - NATIVE_THROW < NATIVE_MATH - NATIVE_THROW)) {
    return enter_control(vm, r, native);
  } else if (LIKELY((count = run_native(vm, args, native, job.buffers, job.watch)) >= 0)) {
    return finish_call(vm, r, count);
  }
  if (count <= NEEDS_STACK) r->lacking = spare_of(args) + (u32)(NEEDS_STACK - count) - r->base;
  return count == UNUSUAL   ? fall_back(vm, r, native)
         : count == STOPPED ? INTERRUPTED
                            : ROOM_TO_ENTER;
}

/* Grows the stack, or collects, for an instruction or a call that lacked room. */
GF_INLINE Step make_room(Vm vm, Run *r, Job job, bool is_call) {
  const Ref thread = HOME(HOME_THREAD), base = r->base;
  const u32 slots = base - WORD(thread, THREAD_STACK) + r->lacking, lacking = r->lacking;
  r->lacking = 0;
  if (lacking && (slots > MOST_SLOTS ||
                  WORD(thread, THREAD_STACK) + WORD(thread, THREAD_SIZE) - r->frame > MOST_SLOTS))
    return unwind(vm, r, root(vm, ROOT_OVERFLOW));
  Ref top = is_call ? r->slot + 1 + (u32)r->count : end_of_frame(vm, r);
  if (!is_call && r->top > top && r->top <= r->frame) top = r->top;
  suspend(vm, r, thread, top);
  if (!(lacking && grow_stack(vm, thread, slots)) && !collect(vm, job.space)) return HEAP_FULL;
  continue_thread(vm, r, HOME(HOME_THREAD));
  r->slot += r->base - base, r->top += r->base - base;
  if (!is_call) r->pc -= CODE_CELLS;
  return is_call ? ENTER_AGAIN : NEXT;
}
