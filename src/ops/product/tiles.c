/* Chooses the size of a contraction's tiles, and prints its kernel. */
#include "ops/product/tiles.h"

#include "base/embed.h"
#include "ops/reduce/job.h"
#include "ops/reduce/print_parts.h"

#include <stdlib.h>

EMBED_TEXT(code_tiles, "src/ops/product/device/tiles.inc");
EMBED_TEXT(code_tile_blocks, "src/ops/product/device/tile_blocks.inc");
EMBED_TEXT(code_tile_loops, "src/ops/product/device/tile_loops.inc");

/* A block is SIDE by SIDE threads, each of which holds up to MAX_SPAN by MAX_SPAN results. */
enum { SIDE = 16, THREADS = SIDE * SIDE, MAX_SPAN = 8, PADDING = 4 };
enum { LOOP_SIDE = 128, LOOP_DEPTH = 128 };

/* The costs of a function up to which a thread unrolls MAX_SPAN, half of that, and anything. A
 * costlier one gains nothing from sharing its loads. */
enum { CHEAP_COST = 8, MODEST_COST = 48, MAX_COST = 256 };

/* The reduced axis is cut into parts, to fill the device and to bound the rounding error. */
enum { LEAST_PART = 256, LONG_PART = 4096 };

#define TILE_WORDS(X) \
  X(ROW_COUNT) \
  X(COLUMN_COUNT) \
  X(LENGTH) \
  X(ROW_TILES) \
  X(COLUMN_TILES) \
  X(PARTS) \
  X(PART_LENGTH) \
  X(RESULT_COUNT) \
  X(TILE_PASS)
#define TILE_WORD(name) name,
enum { TILE_WORDS(TILE_WORD) TILE_WORD_COUNT };

typedef struct {
  StateForm state;
  uint32_t word;          /* the first of TILE_WORDS */
  uint16_t rows, columns; /* of a tile */
  uint8_t depth;          /* of a panel, along the reduced axis */
  uint8_t batch_rank;
  uint8_t column_leaves, deep_leaves; /* a deep leaf is contiguous along the reduced axis */
  bool multiplies;                    /* the kernel's two results are the element's factors */
  bool has_parts, stores_vectors;
  bool is_cheap;
} TilePlan;

static void print_leaves(Text *out, const Kernel *kernel, const TilePlan *plan) {
  text_print(out, "#define LEAVES(X)");
  for (uint32_t i = 0; i < kernel->leaves.count; i++)
    text_print(out, " X(%u, %s, %s, %d)", i, leaf_type_name(kernel, i),
               plan->column_leaves >> i & 1 ? "COLUMN" : "ROW", plan->deep_leaves >> i & 1);
  text_print(out, "\n");
  for (uint32_t i = 0; i < kernel->leaves.count; i++)
    text_line(out, "#define leaf%u b%d", i, kernel->leaves.items[i]);
}

/* Prints the function that adds one element of each leaf to a state. */
static void print_accumulate(Printer *printer, const Kernel *kernel, const TilePlan *plan) {
  Text *out = &printer->text;
  text_print(out, "GF_INLINE State accumulate(SCOPE, State state");
  for (uint32_t i = 0; i < kernel->leaves.count; i++)
    text_print(out, ", %s x%u", leaf_type_name(kernel, i), i);
  text_line(out, ") {");
  for (uint32_t i = 0; i < kernel->results.count; i++)
    text_line(out, "%s y%u;", result_type_name(kernel, i), i);
  print_element_call(printer, kernel, "", "1");
  const char *type = result_type_name(kernel, 0);
  if (plan->multiplies)
    text_line(out, "return gf_fma_%s(gf_load_%s(y0), gf_load_%s(y1), state);",
              element_type_name(plan->state.total), type, type);
  else
    text_line(out, "return combine(IN_SCOPE, state, lift(y0, 0));");
  text_line(out, "}\n");
}

static void print_tiles(Printer *printer, const Kernel *kernel, const void *context) {
  static const char *const WORDS[] = {TILE_WORDS(WORD_NAME)};
  const TilePlan *plan = context;
  Text *out = &printer->text;
  print_element_function(printer, kernel);
  print_scope(out, kernel);
  print_states(out, &plan->state, false);
  for (uint32_t i = 0; i < TILE_WORD_COUNT; i++)
    print_macro(out, WORDS[i], "w[%u]", plan->word + i);
  print_macro(out, "BATCH_WORDS", "(w + %u)", plan->word + TILE_WORD_COUNT);
  print_macro(out, "BATCH_RANK", "%d", plan->batch_rank);
  print_macro(out, "RESULT_PLACE", "%u", kernel->leaves.count);
  print_macro(out, "results", "b%u", kernel->buffers.count - 2);
  print_macro(out, "partials", "((GF_GLOBAL State *)b%u)", kernel->buffers.count - 1);
  print_macro(out, "ROW_WIDTH", "%d", plan->rows);
  print_macro(out, "COLUMN_WIDTH", "%d", plan->columns);
  print_macro(out, "DEPTH", "%d", plan->depth);
  print_macro(out, "HAS_PARTS", "%d", plan->has_parts);
  print_macro(out, "STORES_VECTORS", "%d", plan->stores_vectors);
  print_macro(out, "SIDE", "%d", SIDE);
  print_macro(out, "PADDING", "%d", PADDING);
  text_line(out, "typedef %s Count;", printer->target->has_blocks ? "u32" : "i64");
  print_leaves(out, kernel, plan);
  print_accumulate(printer, kernel, plan);
  print_file(out, code_tiles);
  printer->resident_blocks = plan->is_cheap ? 2 : 0;
  print_entry_start(printer, kernel, THREADS);
  text_line(out, "u64 *const faults = 0;");
  print_file(out, printer->target->has_blocks ? code_tile_blocks : code_tile_loops);
  print_entry_end(printer, kernel);
}

static uint16_t width_for(int64_t extent, int64_t most) {
  return (uint16_t)clamp(INT64_C(1) << bits_for(extent), SIDE, most);
}

static int64_t count_tiles(const Contraction *form, const TilePlan *plan) {
  return shape_size(&form->batch) * divide_up(form->m, plan->rows) *
         divide_up(form->n, plan->columns);
}

static bool plan_blocks(const Fusion *fusion, const Contraction *form, TilePlan *plan) {
  int64_t cost = kernel_facts(&fusion->kernel).cost, leaf_bytes = 0, shared_bytes = 0;
  for (uint32_t i = 0; i < form->leaf_count; i++)
    leaf_bytes += buffer_element_size(fusion, fusion->places.items[i].buffer);
  plan->is_cheap = cost <= CHEAP_COST && dtypes[plan->state.total].size <= 4 && leaf_bytes <= 8;
  int64_t span = plan->is_cheap ? MAX_SPAN : cost <= MODEST_COST ? MAX_SPAN / 2 : MAX_SPAN / 4;
  do {
    plan->rows = width_for(form->m, span * SIDE);
    plan->columns = width_for(form->n, span * SIDE);
    span /= 2;
  } while (span >= 2 && form->k < LONG_PART &&
           count_tiles(form, plan) < fusion->context->device->processors);
  /* Every thread loads at least one element of each panel. */
  plan->depth = plan->rows == SIDE || plan->columns == SIDE ? SIDE : SIDE / 2;
  for (uint32_t i = 0; i < form->leaf_count; i++)
    shared_bytes += (int64_t)buffer_element_size(fusion, fusion->places.items[i].buffer) * 2 *
                    plan->depth *
                    ((form->column_leaves >> i & 1 ? plan->columns : plan->rows) + PADDING);
  return shared_bytes <= fusion->target->max_shared_bytes &&
         fusion->target->max_block_threads >= THREADS;
}

/* The partial results take no more memory than the operands do, or than a few tiles for each
 * processor. */
static int64_t choose_part_length(const Fusion *fusion, const Contraction *form,
                                  const TilePlan *plan) {
  int64_t tiles = count_tiles(form, plan), processors = fusion->context->device->processors;
  int64_t wanted = tiles < processors ? 2 * processors / tiles : 1;
  int64_t side = form->m < form->n ? form->m : form->n;
  int64_t longest = side > LONG_PART ? side : LONG_PART;
  if (!fusion->target->has_blocks) longest *= LOOP_DEPTH; /* each panel is summed separately */
  int64_t parts = divide_up(form->k, clamp(divide_up(form->k, wanted), LEAST_PART, longest));
  return divide_up(divide_up(form->k, parts), plan->depth) * plan->depth;
}

static void add_strides(Fusion *fusion, const Strides *strides, int batch_rank) {
  fusion_add_word(fusion, strides->offset);
  fusion_add_word(fusion, strides->line);
  fusion_add_word(fusion, strides->depth);
  for (int axis = 0; axis < batch_rank; axis++) fusion_add_word(fusion, strides->batch[axis]);
}

static void add_arguments(Fusion *fusion, const Contraction *form, TilePlan *plan,
                          const int64_t *words) {
  Kernel *kernel = &fusion->kernel;
  Wire element = {(int32_t)kernel->steps.count - 1, 0};
  for (int i = 0; i <= plan->multiplies; i++)
    VEC_PUSH(fusion->arena, kernel->results, plan->multiplies ? form->factors[i] : element);
  Buffer *result = fusion->root->outputs[0];
  if (!buffer_allocate(result, &fusion->error)) fusion_raise(fusion);
  fusion_add_buffer(fusion, result->dtype, result->block.memory);
  int64_t bytes = words[PARTS] * result->count * dtypes[plan->state.total].size;
  fusion_add_buffer(fusion, DTYPE_U64, plan->has_parts ? fusion_take_scratch(fusion, bytes) : NULL);
  reduce_add_state(fusion, fusion->root->settings, &plan->state);
  plan->word = fusion->words.count;
  for (int i = 0; i < TILE_WORD_COUNT; i++) fusion_add_word(fusion, words[i]);
  for (int axis = 0; axis < form->batch.ndim; axis++)
    fusion_add_word(fusion, form->batch.extent[axis]);
  for (uint32_t i = 0; i < form->leaf_count; i++)
    add_strides(fusion, &form->leaves[i], form->batch.ndim);
  add_strides(fusion, &form->result, form->batch.ndim);
  _Static_assert(sizeof *plan == 3 * sizeof(uint64_t), "a plan has no padding");
  FUSION_KEY_PLAN(fusion, plan, state);
}

bool tiles_launch(Fusion *fusion, const Contraction *form) {
  const Reduction *reduction = fusion->root->settings;
  bool has_blocks = fusion->target->has_blocks;
  TilePlan plan = {.state = reduce_state_form(reduction),
                   .rows = width_for(form->m, LOOP_SIDE),
                   .columns = width_for(form->n, LOOP_SIDE),
                   .depth = LOOP_DEPTH,
                   .batch_rank = (uint8_t)form->batch.ndim,
                   .column_leaves = (uint8_t)form->column_leaves,
                   .multiplies =
                       form->has_factors && dtypes[reduction->operand].kind == KIND_FLOAT};
  if (kernel_facts(&fusion->kernel).cost > MAX_COST ||
      (has_blocks && !plan_blocks(fusion, form, &plan)))
    return false;
  for (uint32_t i = 0; i < form->leaf_count; i++)
    plan.deep_leaves |= (llabs(form->leaves[i].depth) < llabs(form->leaves[i].line)) << i;
  int64_t part_length = choose_part_length(fusion, form, &plan);
  int64_t words[TILE_WORD_COUNT] = {[ROW_COUNT] = form->m,
                                    [COLUMN_COUNT] = form->n,
                                    [LENGTH] = form->k,
                                    [ROW_TILES] = divide_up(form->m, plan.rows),
                                    [COLUMN_TILES] = divide_up(form->n, plan.columns),
                                    [PARTS] = divide_up(form->k, part_length),
                                    [PART_LENGTH] = part_length,
                                    [RESULT_COUNT] = fusion->root->outputs[0]->count};
  plan.has_parts = words[PARTS] > 1;
  plan.stores_vectors = has_blocks && !plan.has_parts && plan.columns >= 4 * SIDE &&
                        dtypes[reduction->result].size == 4 && form->result.depth == 1 &&
                        form->n % 4 == 0;
  add_arguments(fusion, form, &plan, words);
  int64_t tile_work = (int64_t)plan.rows * plan.columns * part_length;
  Dispatch dispatch = {
      .name = "product tiles",
      .print = print_tiles,
      .plan = &plan,
      .grid = {count_tiles(form, &plan) * words[PARTS], 1, 1},
      .block = {has_blocks ? THREADS : reduce_grain(tile_work), 1, 1},
      .later_grids = {plan.has_parts ? divide_up(words[RESULT_COUNT], THREADS) : 0},
      .pass_word = plan.word + TILE_PASS};
  fusion_launch(fusion, &dispatch);
  return true;
}
