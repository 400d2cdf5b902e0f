/* The interpreter stores the elements in the order of the arranged axes, and the library's own
 * loops combine them. */
#include "ops/reduce/interpreted.h"

#include "runtime/interpreter/interpret.h"
#include "runtime/launch/native.h"

/* Elements are computed a piece at a time, unless they are summed in the kernel's order. */
enum { PIECE = 1 << 16, MOST_KEPT = 1 << 26 };

typedef struct {
  Scalar parts[2];
  int64_t position;
} State;

typedef struct {
  Fusion *fusion;
  const ReduceJob *job;
  DType dtype;   /* of the elements */
  int32_t first; /* buffer of the elements; a call_sum has one for each sum */
  int64_t piece;
  uint8_t *elements;
  State *states; /* for each sum of each line */
} Folding;

static size_t piece_bytes(const Folding *f) {
  return (size_t)f->piece * dtypes[f->dtype].size;
}

static bool prepare_piece(void *context, int64_t first) {
  Folding *f = context;
  Fusion *fusion = f->fusion;
  uint32_t sums = f->job->form.state.sums;
  if (!fusion->scratch) {
    size_t states =
        fusion->target->has_blocks ? 0 : (size_t)f->job->words[WORD_LINES] * sums * sizeof(State);
    fusion->scratch = buffer_new_allocated(
        fusion->context, DTYPE_U8, (int64_t)(states + sums * piece_bytes(f)), &fusion->error);
    if (!fusion->scratch) return false;
    f->states = (State *)fusion->scratch->block.memory;
    f->elements =
        (uint8_t *)((uintptr_t)f->states + states); /* NOLINT(performance-no-int-to-ptr) */
  }
  /* Position `first` goes to the start of the memory. */
  for (uint32_t k = 0; k < sums; k++)
    fusion->memory.items[f->first + k] = /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        (DeviceMemory *)((uintptr_t)f->elements + k * piece_bytes(f) -
                         (size_t)first * dtypes[f->dtype].size);
  return true;
}

static bool is_less(DType dtype, Scalar a, Scalar b) {
  return dtype_is_inexact(dtype) ? a.f < b.f
         : dtype == DTYPE_U64    ? (uint64_t)a.i < (uint64_t)b.i
                                 : a.i < b.i;
}

/* Floats are combined in f64. */
static void combine(ReduceKind kind, DType dtype, State *state, const State *next) {
  Scalar *a = state->parts;
  const Scalar *b = next->parts;
  bool is_inexact = dtype_is_inexact(dtype);
  if (kind >= REDUCE_MIN) {
    bool wants_least = kind == REDUCE_MIN || kind == REDUCE_ARGMIN;
    if (is_less(dtype, wants_least ? *b : *a, wants_least ? *a : *b) ||
        (is_inexact && isnan(b->f) && !isnan(a->f)))
      *state = *next;
  } else if (!is_inexact) {
    a->i = (int64_t)(kind == REDUCE_SUM ? (uint64_t)a->i + (uint64_t)b->i
                                        : (uint64_t)a->i * (uint64_t)b->i);
  } else if (kind != REDUCE_PRODUCT) {
    a[0].f += b[0].f, a[1].f += b[1].f;
  } else if (dtypes[dtype].kind == KIND_COMPLEX) {
    *state = (State){
        {{.f = a[0].f * b[0].f - a[1].f * b[1].f}, {.f = a[0].f * b[1].f + a[1].f * b[0].f}}, 0};
  } else {
    a->f *= b->f;
  }
}

static int64_t offset_of(const Access *access, const Shape *space, int64_t position) {
  int64_t offset = access->offset;
  for (int axis = space->ndim - 1; axis >= 0; position /= space->extent[axis--])
    offset += position % space->extent[axis] * access->axes[axis].stride;
  return offset;
}

static void store_result(const Folding *f, int64_t position, uint32_t sum, State state) {
  const Fusion *fusion = f->fusion;
  const Reduction *reduction = f->job->reduction;
  const Place *place = &fusion->places.items[fusion->places.count - 1];
  DType part = dtype_component(reduction->result), total = dtype_component(f->dtype);
  int parts = part == reduction->result ? 1 : 2;
  int64_t at =
      (offset_of(&place->access, &fusion->space, position) * f->job->form.state.sums + sum) * parts;
  for (int k = 0; k < parts; k++) {
    Scalar value = reduction->kind >= REDUCE_ARGMIN ? (Scalar){state.position + 1} : state.parts[k];
    if (reduction->ending)
      value = dtype_cast_float(total, value.f / dtype_cast_float(total, reduction->divisor).f);
    if (reduction->ending == ENDING_DIVIDE_AND_ROOT) value = dtype_cast_float(total, sqrt(value.f));
    if (dtype_is_inexact(part)) value = dtype_cast_float(part, value.f);
    store_element((uint8_t *)fusion->memory.items[place->buffer], part, at + k, value.i);
  }
}

static void fold_piece(void *context, int64_t first, int64_t end) {
  const Folding *f = context;
  const ReduceJob *job = f->job;
  ReduceKind kind = job->reduction->kind;
  DType part = dtype_component(f->dtype);
  int64_t length = job->words[WORD_LENGTH],
          inner = job->form.by_columns ? job->words[WORD_LINES] : length;
  for (uint32_t sum = 0; sum < job->form.state.sums; sum++) {
    uint8_t *elements = f->elements + sum * piece_bytes(f);
    for (int64_t at = 0, row = first / inner, column = first % inner; first + at < end; at++) {
      State next = {.position = job->form.by_columns ? row : column};
      State *state = &f->states[(job->form.by_columns ? column : row) * job->form.state.sums + sum];
      next.parts[0].i = load_element(elements, part, part == f->dtype ? at : 2 * at);
      if (part != f->dtype) next.parts[1].i = load_element(elements, part, 2 * at + 1);
      if (kind == REDUCE_SQUARES)
        next.parts[0].f = next.parts[0].f * next.parts[0].f + next.parts[1].f * next.parts[1].f,
        next.parts[1].f = 0;
      /* A sum starts from +0. */
      if (next.position == 0) *state = kind == REDUCE_SUM ? (State){{{0}}, 0} : next;
      if (next.position > 0 || kind == REDUCE_SUM) combine(kind, f->dtype, state, &next);
      if (job->is_scan || next.position == length - 1) store_result(f, first + at, sum, *state);
      if (++column == inner) column = 0, row++;
    }
  }
}

/* These add up a row in the order of device/reduce_loops.inc, which has the reasons for it. */
enum { CHAIN = 32 };

#define DEFINE_ORDERED_SUM(Float) \
  static Float sum_run_##Float(const Float *x, int64_t count, int width) { \
    Float lanes[LOOP_LANES] = {0}; \
    if (width == 1 || count < width / 2) { \
      for (int64_t i = 0; i < count; i++) lanes[0] += x[i]; \
      return lanes[0]; \
    } \
    int64_t done = 0; \
    for (; done + width <= count; done += width) \
      for (int j = 0; j < width; j++) lanes[j] += x[done + j]; \
    for (int j = 0; done + j < count; j++) lanes[j] += x[done + j]; \
    for (int half = width / 2; half > 0; half /= 2) \
      for (int j = 0; j < half; j++) lanes[j] += lanes[j + half]; \
    return lanes[0]; \
  }

DEFINE_ORDERED_SUM(f32)
DEFINE_ORDERED_SUM(f64)

/* Adds sums pairwise as they come. An f32 addition is an f64 addition that is then rounded. */
typedef struct {
  double pending[64];
  int depth;
  uint64_t count;
} Pairwise;

static void add_pairwise(Pairwise *sums, DType dtype, double sum, bool is_last) {
  for (uint64_t carry = is_last ? ~(uint64_t)0 : sums->count++; carry & 1 && sums->depth > 0;
       carry >>= 1)
    sum = dtype_cast_float(dtype, sums->pending[--sums->depth] + sum).f;
  sums->pending[sums->depth++] = sum;
}

static double sum_part(const Folding *f, int64_t line, int64_t at, int64_t end) {
  const ReduceForm *form = &f->job->form;
  const Shape *space = &f->fusion->space;
  int64_t row = space->extent[space->ndim - 1], start = line * f->job->words[WORD_LENGTH];
  int width = form->is_short ? 1 : form->vector;
  Pairwise runs = {{0}, 0, 0};
  while (at < end) {
    int64_t count = clamp(end - at, 1, form->vector * CHAIN);
    if (space->ndim - form->outer_rank > 1) count = clamp(count, 1, row - at % row);
    double sum = f->dtype == DTYPE_F32
                     ? sum_run_f32((const f32 *)f->elements + start + at, count, width)
                     : sum_run_f64((const f64 *)f->elements + start + at, count, width);
    at += count;
    add_pairwise(&runs, f->dtype, sum, at == end);
  }
  return runs.pending[0];
}

static void sum_rows(void *context, int64_t first, int64_t end) {
  const Folding *f = context;
  int64_t length = f->job->words[WORD_LENGTH], part = f->job->words[WORD_PART_LENGTH];
  for (int64_t line = 0; first + line * length < end; line++) {
    Pairwise parts = {{0}, 0, 0};
    for (int64_t at = 0; at < length; at += part)
      add_pairwise(&parts, f->dtype, sum_part(f, line, at, clamp(at + part, 0, length)),
                   at + part >= length);
    store_result(f, line * length, 0, (State){{{.f = parts.pending[0]}}, 0});
  }
}

static bool is_sum_of_rows(const Fusion *fusion, const ReduceJob *job) {
  const ReduceForm *form = &job->form;
  return form->schedule == SCHEDULE_REDUCE_LOOPS && !form->by_columns &&
         form->state.kind == REDUCE_SUM && form->state.sums == 1 &&
         dtypes[form->state.value].kind == KIND_FLOAT && shape_size(&fusion->space) <= MOST_KEPT;
}

/* Interprets the steps into new buffers, and into the places of the side outputs. */
static Interpreted compute_elements(Folding *f, void (*use)(void *, int64_t, int64_t)) {
  Fusion *fusion = f->fusion;
  const Kernel *kernel = &fusion->kernel;
  Place results[MAX_SUMMED_OUTPUTS + MAX_SIDE_OUTPUTS];
  uint32_t sums = f->job->form.state.sums;
  f->dtype = kernel_wire_dtype(kernel, kernel->results.items[0]);
  f->first = (int32_t)kernel->buffers.count;
  for (uint32_t i = 0; i < kernel->results.count; i++) {
    if (i >= sums)
      results[i] = fusion->places.items[kernel->leaves.count + i - sums];
    else
      results[i].buffer = fusion_add_buffer(fusion, f->dtype, NULL),
      access_row_major(&results[i].access, &fusion->space);
  }
  Interpreted done = fusion_interpret(
      fusion, &(Interpretation){results, .piece = f->piece, prepare_piece, use, f});
  if (done != NOT_INTERPRETED) return done;
  fusion->kernel.buffers.count = fusion->memory.count = (uint32_t)f->first;
  buffer_release(fusion->scratch);
  fusion->scratch = NULL;
  return done;
}

/* Leaves only the root's step, a cast, which reads the elements that were computed. */
static void keep_only_root(Fusion *fusion, ReduceJob *job, const Folding *f) {
  Kernel *kernel = &fusion->kernel;
  Place result = fusion->places.items[fusion->places.count - 1];
  DType result_dtype = kernel->buffers.items[result.buffer];
  DeviceMemory *result_memory = fusion->memory.items[result.buffer];
  Step root = kernel->steps.items[kernel->steps.count - 1];
  kernel->steps.items[0] = (Step){root.program, root.facts, 0, 0, 1};
  fusion->visits.items[0] = fusion->visits.items[fusion->visits.count - 1];
  kernel->wires.items[0] = (Wire){FROM_LEAF, 0};
  kernel->results.items[0] = (Wire){0, 0};
  kernel->steps.count = kernel->wires.count = fusion->visits.count = 1;
  kernel->buffers.count = kernel->leaves.count = fusion->memory.count = fusion->places.count =
      fusion->words.count = 0;
  Access elements;
  access_row_major(&elements, &fusion->space);
  fusion_add_leaf(fusion, f->dtype, fusion->scratch->block.memory, &elements);
  result.buffer = fusion_add_buffer(fusion, result_dtype, result_memory);
  VEC_PUSH(fusion->arena, fusion->places, result);
  job->form.own_step = 0;
  fusion->interpreted = fusion->scratch;
  fusion->scratch = NULL;
  outcome_release(fusion->outcome);
  fusion->outcome = NULL;
}

/* The plan's vectors must also suit the elements. */
static bool can_precede_kernel(const Fusion *fusion, const ReduceJob *job) {
  const Kernel *kernel = &fusion->kernel;
  const Step *root = &kernel->steps.items[kernel->steps.count - 1];
  const Program *program = root->program;
  bool has_function = false;
  VEC_EACH (step, kernel->steps) has_function |= step != root && step->program->is_translated;
  return has_function && !job->is_scan && !kernel_can_fail(kernel) && program->inputs.count == 1 &&
         program->outputs.count == 1 && program->params.count + program->arrays.count == 0 &&
         !root->facts.indices &&
         job->form.vector * dtypes[program->inputs.items[0]].size <= VECTOR_BYTES &&
         (fusion->space.ndim == 1 ||
          fusion->space.extent[fusion->space.ndim - 1] % job->form.vector == 0);
}

/* On the CPU this may finish the job. On a GPU it may instead compute the elements, and leave a
 * fusion that only reads them, whose kernel any function can use. */
static Interpreted interpret_job(Fusion *fusion, ReduceJob *job) {
  Kernel *kernel = &fusion->kernel;
  ReduceKind kind = job->reduction->kind;
  Folding f = {fusion, job, .piece = shape_size(&fusion->space)};
  if (job->form.has_epilogue || kind == REDUCE_CUSTOM) return NOT_INTERPRETED;
  if (!fusion->target->has_blocks) {
    if (is_sum_of_rows(fusion, job)) return compute_elements(&f, sum_rows);
    f.piece = clamp(f.piece, 1, PIECE);
    bool has_any_order = kind >= REDUCE_MIN || !dtype_is_inexact(job->reduction->operand);
    return has_any_order || !context_can_compile(fusion->context) ? compute_elements(&f, fold_piece)
                                                                  : NOT_INTERPRETED;
  }
  if (!can_precede_kernel(fusion, job)) return NOT_INTERPRETED;
  Wire cast = kernel->results.items[0];
  kernel->results.items[0] = kernel->wires.items[kernel->steps.items[cast.step].first_wire];
  Interpreted done = compute_elements(&f, NULL);
  kernel->results.items[0] = cast;
  if (done == INTERPRETED) keep_only_root(fusion, job, &f);
  return done == INTERPRETED ? NOT_INTERPRETED : done;
}

bool reduce_job_run(Fusion *fusion, ReduceJob *job) {
  reduce_job_plan(fusion, job);
  Interpreted interpreted = interpret_job(fusion, job);
  return interpreted == NOT_INTERPRETED ? reduce_job_launch(fusion, job)
                                        : interpreted == INTERPRETED;
}
