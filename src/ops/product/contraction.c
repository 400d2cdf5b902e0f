/* Finds a contraction's axes and factors. */
#include "ops/product/contraction.h"

#include "ops/ops.h"
#include "ops/product/gemm.h"
#include "ops/product/tiles.h"
#include "ops/reduce/job.h"

/* Below these sizes a reduction's own schedules are as fast: of one matrix of results, and of a
 * whole index space. */
enum { LEAST_RESULTS = 128, LEAST_WORK = 1 << 15, LEAST_REUSE = 2 };

bool may_be_contraction(Node *node) {
  int64_t work = shape_size(&node->shape);
  if (work < LEAST_WORK || node->shape.ndim < 3) return false;
  ExpressionSize size = node_measure(node);
  return size.leaves > 0 && size.bytes < (size_t)work / LEAST_REUSE;
}

/* An axis of the index space, with its stride in each leaf and then in the result. */
typedef struct {
  int64_t extent, strides[MAX_CONTRACTED_LEAVES + 1];
} Axis;

enum { RESULT = MAX_CONTRACTED_LEAVES };

typedef struct {
  Axis items[MAX_DIMENSIONS];
  int count;
} Axes;

static bool encloses(const Axis *outer, const Axis *inner) {
  for (int place = 0; place <= RESULT; place++)
    if (outer->strides[place] != inner->strides[place] * inner->extent) return false;
  return true;
}

/* Merges the axis with any that it continues in every place. */
static void add_axis(Axes *axes, Axis axis) {
  for (int i = 0; i < axes->count; i++) {
    Axis other = axes->items[i];
    bool is_inner = encloses(&other, &axis);
    if (!is_inner && !encloses(&axis, &other)) continue;
    Axis merged = is_inner ? axis : other;
    merged.extent = axis.extent * other.extent;
    axes->items[i] = axes->items[--axes->count];
    axis = merged;
    i = -1;
  }
  axes->items[axes->count++] = axis;
}

/* Fails if an operand wraps around, or is an index. */
static bool find_axes(const Fusion *fusion, unsigned reduced_axes, Axes *kept, Axes *reduced) {
  Access result = reduce_access_of_lines(&fusion->space, reduced_axes);
  for (int i = 0; i < fusion->space.ndim; i++) {
    Axis axis = {fusion->space.extent[i], {[RESULT] = result.axes[i].stride}};
    for (uint32_t leaf = 0; leaf < fusion->places.count; leaf++) {
      const Place *place = &fusion->places.items[leaf];
      if (place->buffer == NO_BUFFER || place->access.axes[i].jump) return false;
      axis.strides[leaf] = place->access.axes[i].stride;
    }
    if (axis.extent > 1) add_axis(reduced_axes >> i & 1 ? reduced : kept, axis);
  }
  return true;
}

/* The number of results that would share their operands, or 0 if a leaf varies along both axes. */
static int64_t count_sharers(const Axis *rows, const Axis *columns) {
  for (int leaf = 0; leaf < RESULT; leaf++)
    if (rows->strides[leaf] && columns->strides[leaf]) return 0;
  return rows->strides[RESULT] > columns->strides[RESULT] ? rows->extent * columns->extent : 0;
}

static bool find_form(const Fusion *fusion, unsigned reduced_axes, Contraction *form) {
  Axes kept = {0}, reduced = {0};
  if (!find_axes(fusion, reduced_axes, &kept, &reduced) || reduced.count != 1) return false;
  const Axis *rows = NULL, *columns = NULL, *end = kept.items + kept.count;
  int64_t most = 0;
  for (const Axis *one = kept.items; one < end; one++) {
    for (const Axis *other = kept.items; other < end; other++) {
      if (count_sharers(one, other) <= most) continue;
      most = count_sharers(rows = one, columns = other);
    }
  }
  if (!rows) return false;
  form->m = rows->extent;
  form->n = columns->extent;
  form->k = reduced.items[0].extent;
  form->leaf_count = fusion->places.count;
  form->result = (Strides){0, rows->strides[RESULT], columns->strides[RESULT], {0}};
  for (uint32_t leaf = 0; leaf < form->leaf_count; leaf++) {
    form->column_leaves |= (uint32_t)(columns->strides[leaf] != 0) << leaf;
    form->leaves[leaf] = (Strides){fusion->places.items[leaf].access.offset,
                                   rows->strides[leaf] + columns->strides[leaf],
                                   reduced.items[0].strides[leaf],
                                   {0}};
  }
  for (const Axis *axis = kept.items; axis < end; axis++) {
    if (axis == rows || axis == columns) continue;
    for (uint32_t leaf = 0; leaf < form->leaf_count; leaf++)
      form->leaves[leaf].batch[form->batch.ndim] = axis->strides[leaf];
    form->result.batch[form->batch.ndim] = axis->strides[RESULT];
    form->batch.extent[form->batch.ndim++] = axis->extent;
  }
  return true;
}

static Wire input_wire(const Kernel *kernel, const Step *step, int64_t input) {
  return kernel->wires.items[step->first_wire + input];
}

/* Follows the summed element back through the steps that only pass it on, to one that multiplies
 * two inputs. The rounding of a product of half floats is left out. */
static bool find_factors(const Fusion *fusion, Wire factors[2]) {
  const Kernel *kernel = &fusion->kernel;
  const Reduction *reduction = fusion->root->settings;
  if (reduction->kind != REDUCE_SUM || !dtype_is_inexact(reduction->operand)) return false;
  for (Wire wire = {(int32_t)kernel->steps.count - 1, 0}; wire.step != FROM_LEAF;) {
    const Step *step = &kernel->steps.items[wire.step];
    const IrFunction *ir = &step->program->ir;
    if (fusion->root->op == &array_ops[OP_PRODUCT]) {
      for (int i = 0; i < 2; i++) factors[i] = input_wire(kernel, step, i);
      return true;
    }
    if (ir->blocks.count > 1 || ir->blocks.items[0].exit.args.count > 1) return false;
    const IrValue *value = ir_at(ir, ir->blocks.items[0].exit.args.items[0]);
    if (value->op == IR_INPUT) {
      wire = input_wire(kernel, step, value->imm.i);
      continue;
    }
    DType dtype = step->program->outputs.items[0];
    if (value->op == IR_CAST && dtype_is_half(dtype)) value = ir_at(ir, value->args[0]);
    if (value->op != IR_MUL) return false;
    for (int i = 0; i < 2; i++) {
      const IrValue *factor = ir_at(ir, value->args[i]);
      if (factor->op != IR_INPUT) return false;
      factors[i] = input_wire(kernel, step, factor->imm.i);
      if (kernel_wire_dtype(kernel, factors[i]) != dtype) return false;
    }
    return true;
  }
  return false;
}

/* If many results share each factor, a deferred one is worth storing, so that a library can read
 * it. */
static Node *factor_to_store(const Fusion *fusion, const Wire factors[2]) {
  Node *deferred = NULL;
  for (int i = 0; i < 2; i++) {
    Wire wire = factors[i];
    if (wire.step != FROM_LEAF) deferred = fusion->visits.items[wire.step].node;
    const Access *access = wire.step == FROM_LEAF ? &fusion->places.items[wire.index].access
                                                  : &fusion->visits.items[wire.step].access;
    if (!access_repeats(access, &fusion->space)) return NULL;
  }
  return deferred;
}

bool contraction_launch(Fusion *fusion) {
  const Reduction *reduction = fusion->root->settings;
  ReduceKind kind = reduction->kind;
  bool is_product = fusion->root->op == &array_ops[OP_PRODUCT];
  if (fusion->space.ndim < 3 || (!is_product && shape_size(&fusion->space) < LEAST_WORK) ||
      (kind != REDUCE_SUM && kind != REDUCE_MIN && kind != REDUCE_MAX) ||
      fusion->root->program->outputs.count > 1)
    return false;
  Contraction form = {0};
  form.has_factors = find_factors(fusion, form.factors);
  if (form.has_factors && (fusion->blocker = factor_to_store(fusion, form.factors))) return true;
  if (fusion->places.count > MAX_CONTRACTED_LEAVES || !kernel_is_plain(&fusion->kernel) ||
      !find_form(fusion, reduction->axes, &form))
    return false;
  if (form.m * form.n >= LEAST_RESULTS)
    return gemm_launch(fusion, &form) ||
           (context_can_compile(fusion->context) && tiles_launch(fusion, &form));
  /* On the CPU, the library also saves a small product the time to compile a kernel. */
  return is_product && !fusion->target->has_blocks && gemm_launch(fusion, &form);
}
