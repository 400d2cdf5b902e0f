/* Arranges the axes of a reduction or a scan, adds its buffers and words, and launches it. */
#include "ops/reduce/job.h"

#include "runtime/launch/walk.h"

#include <stdlib.h>

enum { BLOCK_THREADS = 256, MAX_VECTOR = 8, MAX_UNROLL = 16 };
enum { MAX_TILE = 32, MAX_SCANNED_TILE = 64 }; /* in elements */

/* MAX_UNROLLED_COST limits the total cost of a thread's unrolled elements. GRAIN_COST is the least
 * work that is given to a CPU thread. */
enum { MAX_UNROLLED_COST = 1024, GRAIN_COST = 1 << 18 };

int64_t reduce_cost(ProgramFacts facts, uint32_t leaves) {
  return facts.cost + 2 * leaves + (facts.loops || facts.has_locals ? LOOP_COST : 0);
}

uint32_t reduce_grain(int64_t cost) {
  return (uint32_t)divide_up(GRAIN_COST, cost);
}

static bool feeds_elements(const ReduceJob *job, uint32_t leaf) {
  return leaf >= 64 || !(job->epilogue_leaves >> leaf & 1);
}

bool reduce_job_strides_are_aligned(const Fusion *fusion, uint32_t count, uint32_t vector) {
  int last = fusion->space.ndim - 1;
  for (uint32_t i = 0; i < count; i++) {
    const Place *place = &fusion->places.items[i];
    const AccessAxis *axes = place->access.axes;
    if (place->buffer == NO_BUFFER || axes[last].stride != 1) continue;
    for (int axis = 0; axis < last; axis++)
      if ((axes[axis].stride | axes[axis].jump) & (vector - 1)) return false;
  }
  return true;
}

/* Whether a vector never crosses the end of a row, and is aligned if the first one is. */
static bool vectors_are_aligned(const Fusion *fusion, const ReduceJob *job) {
  int last = fusion->space.ndim - 1;
  if (last > job->form.outer_rank && fusion->space.extent[last] % job->form.vector) return false;
  return reduce_job_strides_are_aligned(fusion, fusion->places.count - !job->is_scan,
                                        job->form.vector);
}

void reduce_job_choose_tile(const Fusion *fusion, ReduceJob *job, uint32_t tile_bytes,
                            int64_t most_vector) {
  ReduceForm *form = &job->form;
  uint32_t widest = 1, bytes = 0, state = reduce_state_bytes(form, &fusion->kernel);
  for (uint32_t leaf = 0; leaf < fusion->kernel.leaves.count; leaf++) {
    if (!feeds_elements(job, leaf)) continue;
    uint32_t size = buffer_element_size(fusion, fusion->kernel.leaves.items[leaf]);
    if (size > widest) widest = size;
    bytes += size;
  }
  if (bytes < state && (job->is_scan || form->state.sums > 1)) bytes = state;
  if (bytes < state / 4 && form->by_columns && form->state.kind != REDUCE_MOMENTS)
    bytes = state / 4;
  job->widest = widest;
  int64_t fitting = clamp(tile_bytes / (bytes ? bytes : 1), VECTOR_BYTES / widest,
                          job->is_scan ? MAX_SCANNED_TILE : MAX_TILE);
  int64_t most = clamp(MAX_UNROLLED_COST / job->cost, 1, fitting);
  form->vector = form->unroll = 1;
  while (form->vector < MAX_VECTOR && form->vector < most_vector &&
         2 * form->vector * widest <= VECTOR_BYTES && 2 * form->vector <= most)
    form->vector *= 2;
  while (form->unroll < (form->by_columns ? MAX_TILE : MAX_UNROLL) &&
         2 * form->vector * form->unroll <= most)
    form->unroll *= 2;
  form->threads = BLOCK_THREADS;
  while (form->threads > fusion->target->max_block_threads) form->threads /= 2;
  job->words[WORD_ALIGNED_STRIDES] = vectors_are_aligned(fusion, job);
}

Access reduce_access_of_lines(const Shape *space, unsigned reduced) {
  Shape kept = *space;
  for (int axis = 0; axis < kept.ndim; axis++)
    if (reduced >> axis & 1) kept.extent[axis] = 1;
  Access access;
  access_row_major(&access, &kept);
  return access;
}

/* The number of distinct elements that the access reads, given that only a stride of 0 repeats
 * any. */
static int64_t reach_of(const Access *access, const Shape *space) {
  int64_t count = 1;
  for (int axis = 0; axis < space->ndim; axis++)
    if (access->axes[axis].stride || access->axes[axis].jump) count *= space->extent[axis];
  return count;
}

bool reduce_job_is_flat(const Fusion *fusion) {
  for (uint32_t place = 0; place + 1 < fusion->places.count; place++) {
    const Access *access = &fusion->places.items[place].access;
    if (!access_is_row_major(access, &fusion->space) && reach_of(access, &fusion->space) > 1)
      return false;
  }
  return true;
}

/* The operand that has the most elements to read decides the order of the axes. */
static Access leading_access(const Fusion *fusion, const ReduceJob *job) {
  Access lead;
  access_row_major(&lead, &fusion->space);
  int64_t most = 1;
  for (uint32_t leaf = 0; leaf < fusion->kernel.leaves.count; leaf++) {
    const Place *place = &fusion->places.items[leaf];
    int64_t reach = reach_of(&place->access, &fusion->space);
    if (place->buffer == NO_BUFFER || reach <= most || !feeds_elements(job, leaf)) continue;
    most = reach;
    lead = place->access;
  }
  return lead;
}

/* The magnitude of an axis's stride. A broadcast axis counts as the largest, so it sorts
 * outermost. */
static int64_t spread(const Access *access, int axis) {
  return access->axes[axis].stride ? llabs(access->axes[axis].stride) : INT64_MAX;
}

static bool lies_by_columns(const Shape *space, const Access *lead, unsigned reduced) {
  int nearest = -1;
  for (int axis = 0; axis < space->ndim; axis++)
    if (space->extent[axis] > 1 && (nearest < 0 || spread(lead, axis) <= spread(lead, nearest)))
      nearest = axis;
  return nearest >= 0 && !(reduced >> nearest & 1);
}

static void order_axes(Fusion *fusion, ReduceJob *job) {
  unsigned reduced = job->reduction->axes;
  Access lead = leading_access(fusion, job);
  job->form.by_columns = lies_by_columns(&fusion->space, &lead, reduced);
  unsigned inner = job->form.by_columns ? ~reduced : reduced;
  unsigned fixed = reduce_depends_on_order(job->reduction->kind) ? reduced : 0;
  int ndim = fusion->space.ndim, order[MAX_DIMENSIONS];
  for (int axis = 0; axis < ndim; axis++) {
    int at = axis;
    for (; at > 0; at--) {
      int before = order[at - 1], groups = (int)(inner >> before & 1) - (int)(inner >> axis & 1);
      bool is_wider = !(fixed >> axis & 1) && spread(&lead, axis) > spread(&lead, before);
      if (groups < 0 || (groups == 0 && !is_wider)) break;
      order[at] = before;
    }
    order[at] = axis;
  }
  Shape shape = fusion->space;
  for (int axis = 0; axis < ndim; axis++) fusion->space.extent[axis] = shape.extent[order[axis]];
  VEC_EACH (place, fusion->places) {
    Access access = place->access;
    for (int axis = 0; axis < ndim; axis++) place->access.axes[axis] = access.axes[order[axis]];
  }
}

static int32_t add_output_buffer(Fusion *fusion, uint32_t output) {
  Buffer *buffer = fusion->root->outputs[output];
  if (!buffer_allocate(buffer, &fusion->error)) fusion_raise(fusion);
  return fusion_add_buffer(fusion, buffer->dtype, buffer->block.memory);
}

static void add_output_place(Fusion *fusion, uint32_t output) {
  Place place = {add_output_buffer(fusion, output), {0}};
  access_row_major(&place.access, &fusion->space);
  VEC_PUSH(fusion->arena, fusion->places, place);
}

/* Sorts and merges the axes. `lines_place` has a stride of 0 on exactly the reduced axes, so it
 * keeps the two groups from merging, and afterwards tells them apart. For a reduction it is the
 * result's place. For a scan it follows the result's, and is removed at the end. */
static void arrange(Fusion *fusion, ReduceJob *job) {
  Place lines_place = {NO_BUFFER, reduce_access_of_lines(&fusion->space, job->reduction->axes)};
  if (job->is_scan && !job->form.has_epilogue) add_output_place(fusion, 0);
  if (!job->is_scan) lines_place.buffer = add_output_buffer(fusion, 0);
  VEC_PUSH(fusion->arena, fusion->places, lines_place);
  order_axes(fusion, job);
  walk_merge_axes(fusion);
  AccessAxis *lines = fusion->places.items[fusion->places.count - 1].access.axes;
  if (shape_size(&fusion->space) == 1) lines[0].stride = 0;
  job->words[WORD_LINES] = job->words[WORD_LENGTH] = 1;
  for (int axis = 0; axis < fusion->space.ndim; axis++) {
    bool is_kept = lines[axis].stride != 0;
    job->words[is_kept ? WORD_LINES : WORD_LENGTH] *= fusion->space.extent[axis];
    job->form.outer_rank += is_kept != job->form.by_columns;
  }
  fusion->places.count -= job->is_scan;
}

StateForm reduce_state_form(const Reduction *reduction) {
  bool is_real = reduction->kind == REDUCE_SQUARES || reduction->kind == REDUCE_MOMENTS;
  DType total = is_real ? dtype_component(reduction->operand) : reduction->operand;
  return (StateForm){reduction->kind, reduction->operand, total, reduction->result,
                     .sums = 1 + reduction->further_sums};
}

void reduce_add_state(Fusion *fusion, const Reduction *reduction, StateForm *form) {
  IrType type = ir_type_of(form->total);
  int64_t words[STATE_WORD_COUNT] = {
      [WORD_IDENTITY] = parameter_word(type, reduction->identity[0]),
      [WORD_IDENTITY_IMAG] = parameter_word(type, reduction->identity[1]),
      [WORD_DIVISOR] = parameter_word(type, (Scalar){.f = reduction->divisor}),
      [WORD_ENDING] = reduction->ending};
  form->first_word = fusion->words.count;
  for (int i = 0; i < STATE_WORD_COUNT; i++) fusion_add_word(fusion, words[i]);
}

static void add_words(Fusion *fusion, ReduceJob *job) {
  reduce_add_state(fusion, job->reduction, &job->form.state);
  for (int i = 0; i < SCHEDULE_WORD_COUNT; i++) fusion_add_word(fusion, job->words[i]);
  _Static_assert(sizeof job->form == 4 * sizeof(uint64_t), "a form has no padding");
  fusion_add_key_bytes(fusion, &job->form, sizeof job->form);
}

static void add_scratch(Fusion *fusion, const ReduceJob *job) {
  int64_t bytes = job->partial_count * reduce_state_bytes(&job->form, &fusion->kernel);
  fusion_add_buffer(fusion, DTYPE_U64, bytes ? fusion_take_scratch(fusion, bytes) : NULL);
  fusion_add_buffer(fusion, job->is_scan ? DTYPE_U64 : DTYPE_U32, job->persistent);
}

/* The kernel's first result is the element. The root's other outputs follow: further values to sum,
 * and then the side outputs. */
static void add_results(Fusion *fusion, ReduceJob *job) {
  Kernel *kernel = &fusion->kernel;
  Wire element = {(int32_t)job->form.own_step, 0};
  if (job->reduction->kind == REDUCE_CUSTOM)
    element = kernel->wires.items[kernel->steps.items[element.step].first_wire];
  if (job->form.has_epilogue) {
    VEC_PUSH(fusion->arena, kernel->results, kernel->results.items[0]);
    kernel->results.items[0] = element;
    return;
  }
  VEC_PUSH(fusion->arena, kernel->results, element);
  uint32_t sums = job->form.state.sums, outputs = fusion->root->program->outputs.count;
  job->side_count = outputs - sums;
  for (uint32_t output = 1; output < outputs; output++) {
    VEC_PUSH(fusion->arena, kernel->results, (Wire){element.step, output});
    if (output >= sums) add_output_place(fusion, output);
  }
}

void reduce_job_plan(Fusion *fusion, ReduceJob *job) {
  const Reduction *reduction = job->reduction;
  if (!job->form.has_epilogue) {
    job->form.own_step = fusion->kernel.steps.count - 1;
    job->cost = reduce_cost(kernel_facts(&fusion->kernel), fusion->kernel.leaves.count);
  }
  job->form.state = reduce_state_form(reduction);
  job->form.is_scan = job->is_scan;
  job->form.start = reduction->start;
  job->words[WORD_INIT] = parameter_word(ir_type_of(reduction->operand), reduction->init);
  add_results(fusion, job);
  arrange(fusion, job);
  job->plan(fusion, job);
}

bool reduce_job_launch(Fusion *fusion, ReduceJob *job) {
  /* With a single element every layout would count as flat, which would compile a separate
   * kernel. */
  if (shape_size(&fusion->space) == 1) fusion->space.extent[0] = 2;
  walk_build(fusion, (Tiling){0});
  add_scratch(fusion, job);
  add_words(fusion, job);
  ReducePlan plan = {job->form, &fusion->walk};
  Dispatch dispatch = job->dispatch;
  static const char *const NAMES[] = {
      [SCHEDULE_REDUCE_BLOCKS] = "reduce blocks", [SCHEDULE_REDUCE_LOOPS] = "reduce loops",
      [SCHEDULE_SCAN_TILES] = "scan tiles",       [SCHEDULE_SCAN_LINES] = "scan lines",
      [SCHEDULE_SCAN_ROWS] = "scan rows",         [SCHEDULE_SEQUENTIAL] = "sequential",
      [SCHEDULE_CHECKED_TREE] = "checked tree"};
  dispatch.name = NAMES[job->form.schedule];
  dispatch.print = print_reduction;
  dispatch.plan = &plan;
  dispatch.pass_word = job->form.state.first_word + STATE_WORD_COUNT + WORD_PASS;
  dispatch.grid[1] = dispatch.grid[2] = dispatch.block[1] = dispatch.block[2] = 1;
  return fusion_launch(fusion, &dispatch);
}

/* The array is passed as both inputs of a combiner. The combiner thus becomes a step of the kernel,
 * and fusion handles its captures and its failures. */
bool reduce_call(OperatorCall *operands, OpName op, const Array *array, const Reduction *reduction,
                 const Call *combiner, Error *error) {
  if (!array_check_live(array, error)) return false;
  Call *call = &operands->call;
  if (combiner) {
    *call = *combiner;
    operands->inputs[0] = operands->inputs[1] = (Array *)array;
    call->inputs = operands->inputs;
  } else if (!operator_call_cast(operands, array_buffer(array)->context->runtime,
                                 &(Argument){.array = array}, reduction->operand, error)) {
    return false;
  }
  call->op = &array_ops[op];
  call->settings = reduction;
  call->settings_size = sizeof *reduction;
  return true;
}
