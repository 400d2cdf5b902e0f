#include "runtime/graph/part.h"

#include "runtime/graph/storage.h"

int part_axis_count(const Array *array) {
  const Part *part = array->storage->part;
  if (!part) return 0;
  int first = array->shape.ndim - part->axis_count;
  int64_t component = part->component_stride;
  if (first < 0 || array->offset % component != part->offset) return CUT_PART;
  for (int axis = 0; axis < array->shape.ndim; axis++) {
    const PartAxis *spatial = axis < first ? NULL : &part->axes[axis - first];
    if (spatial ? array->shape.extent[axis] != spatial->extent ||
                      array->strides[axis] != spatial->stride
                : array->shape.extent[axis] > 1 && array->strides[axis] % component != 0)
      return CUT_PART;
  }
  return part->axis_count;
}

void array_layout(const Array *array, int spatial, int64_t *words) {
  const Part *part = array->storage->part;
  int ndim = array->shape.ndim;
  for (int axis = 0; axis < ndim; axis++) {
    words[axis] = array->shape.extent[axis];
    words[ndim + axis] = array->strides[axis];
  }
  for (int i = 0; i < spatial; i++) {
    const PartAxis *axis = &part->axes[i];
    int64_t *own = &words[layout_size(ndim, i)], end = axis->origin + axis->extent;
    words[ndim - spatial + i] = axis->whole;
    own[PART_ORIGIN] = axis->origin;
    own[PART_GHOST] = part->ghost;
    own[PART_OWNED] = axis->origin == 0 ? 0 : axis->origin + part->ghost;
    own[PART_OWNED_COUNT] = (end == axis->whole ? end : end - part->ghost) - own[PART_OWNED];
    own[PART_READABLE] = axis->origin + axis->is_stale[0] * part->ghost;
    own[PART_READABLE_COUNT] = end - axis->is_stale[1] * part->ghost - own[PART_READABLE];
  }
}
