/* The machine's main loop, and the sharing of elements among threads. */

/* The lanes of a warp take each step together, or they would drift apart for good. */
#ifdef __CUDA_ARCH__
#define ANY_LANE(condition) (__ballot_sync(~0U, condition) != 0)
#else
#define ANY_LANE(condition) (condition)
#endif

#if defined __CUDA_ARCH__ && __CUDA_ARCH__ >= 800
#define LEAST_OF_LANES(x) __reduce_min_sync(~0U, x)
#else
#define LEAST_OF_LANES(x) (x)
#endif

enum { SHORT_LEAD = 48 * CODE_CELLS, LONGEST_WAIT = 1024 };

GF_INLINE Step start_element(Vm vm, Run *r, Job job, i64 element) {
  const Ref first = HOME_REF(vm) + HOME_CELLS;
  clear_cells(vm, HOME_REF(vm), HOME_CELLS);
  HOME(HOME_FREE) = HOME(HOME_SPACE) = first, HOME(HOME_ELEMENT) = (u32)element;
  HOME(HOME_SERIAL) = vm.image_end << 8;
  set_limit(vm, job.space, 0);
  continue_thread(vm, r, new_thread(vm, FIRST_STACK, root(vm, ROOT_ENTRY), integer(element)));
  return start_thread(vm, r, 1);
}

GF_INLINE Step advance(Vm vm, Run *r, Job job, Step last) {
  if (LIKELY(last == NEXT)) r->pc += CODE_CELLS;
  FETCH(code, r->pc);
  Step step = execute(vm, r, last == NEXT ? (u32)code->op : (u32)CODE_ENTER, code, job);
  if (UNLIKELY(step == OPERATE)) step = operate(vm, r, code);
  if (step == ENTER) step = enter(vm, r, job);
  if (UNLIKELY(step == MAKE_ROOM || step == ROOM_TO_ENTER))
    step = make_room(vm, r, job, step == ROOM_TO_ENTER);
  return step;
}

GF_INLINE Step run_element(Vm vm, Job job, i64 element, bool is_wanted, i32 *fuel) {
  Run r = {0};
  r.fuel = *fuel;
  Step step = is_wanted ? start_element(vm, &r, job, element) : ENDED;
  for (u32 turn = 0; ANY_LANE(step < ENDED); turn++) {
    /* Lanes that have branched apart meet again if those just ahead of the last one wait for it.
     * They go on now and then, since it may be waiting for them. */
    const u32 at = step < ENDED ? pc_of(vm, &r) : ~0U, last = LEAST_OF_LANES(at), lead = at - last;
    if (step < ENDED && (lead == 0 || lead > SHORT_LEAD || turn % LONGEST_WAIT == 0))
      step = advance(vm, &r, job, step);
  }
  *fuel = r.fuel;
  return step;
}

/* A thread gives up once most of its elements have filled the heap, since the host will try again
 * with a larger one. */
GF_INLINE void work(Buffers buffers, Words w, i64 thread) {
  enum { PATIENCE = 2 };
  GF_GLOBAL i64 *const tally = (GF_GLOBAL i64 *)buffers[1];
  GF_GLOBAL u8 *const has_ended = (GF_GLOBAL u8 *)(tally + TALLY_WORDS);
  const i64 heap_cells = HOME_CELLS + 2 * w[WORD_SPACE_CELLS],
            group = thread >> w[WORD_SHIFT] << w[WORD_SHIFT];
  Vm vm;
  vm.memory = (Place)buffers[0], vm.image_end = (Ref)w[WORD_IMAGE_CELLS];
  vm.home = (Ref)(vm.image_end + group * heap_cells + thread - group);
#ifndef GF_NATIVE
  vm.shift = (u32)w[WORD_SHIFT], vm.home -= vm.image_end << vm.shift;
#endif
  Job job;
  job.buffers = buffers, job.watch = w[WORD_WATCH], job.space = (u32)w[WORD_SPACE_CELLS];
  i64 element = thread * w[WORD_CHUNK], end = element + w[WORD_CHUNK], ended = 0, credit = PATIENCE;
  i32 fuel = FUEL;
  for (bool goes_on = thread < w[WORD_THREADS]; ANY_LANE(goes_on); element++) {
    if (goes_on && element == end) {
      element =
          w[WORD_THREADS] * w[WORD_CHUNK] + gf_atomic_add_i64(tally + TALLY_NEXT, w[WORD_CHUNK]);
      end = element + w[WORD_CHUNK];
      goes_on = !gf_atomic_add_i64(tally + TALLY_HALTED, 0);
    }
    goes_on = goes_on && element < w[WORD_ELEMENTS];
    const bool is_wanted = goes_on && !has_ended[element];
    const Step step = run_element(vm, job, element, is_wanted, &fuel);
    if (!is_wanted) continue;
    if (step == ENDED) has_ended[element] = 1, ended++, credit++;
    if (step == HEAP_FULL)
      update_element(IR_ATOMIC_MIN, buffers[1], DTYPE_I64, TALLY_FIRST_FULL, element, 0), credit--;
    if (step == INTERRUPTED) gf_atomic_add_i64(tally + TALLY_HALTED, 1);
    goes_on = step != INTERRUPTED && credit > 0;
  }
  if (ended) gf_atomic_add_i64(tally + TALLY_ENDED, ended);
}
