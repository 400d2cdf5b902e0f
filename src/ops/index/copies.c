/* Builds each kind of copy from the cast operator. */
#include "ops/index/copies.h"

#include "ops/map/operators.h"
#include "ops/map/write.h"
#include "runtime/graph/defer.h"

static Runtime *runtime_of(const Array *array) {
  return array_buffer(array)->context->runtime;
}

static bool prepare_cast(OperatorCall *cast, const Array *array, DType dtype, Error *error) {
  return array_check_live(array, error) &&
         operator_call_cast(cast, runtime_of(array), &(Argument){.array = array}, dtype, error);
}

bool array_cast(Array *blank, const Array *array, DType dtype, Error *error) {
  OperatorCall cast;
  return prepare_cast(&cast, array, dtype, error) &&
         call_run(runtime_of(array), &cast.call, &blank, false, error);
}

/* A roll reads its operand through an index that wraps around. */
bool array_roll(Array *blank, const Array *array, int axis, int64_t shift, Error *error) {
  OperatorCall cast;
  if (!prepare_cast(&cast, array, array->dtype, error)) return false;
  Node *node = node_new(array_buffer(array)->context, &cast.call, &array->shape, error);
  if (!node) return false;
  access_roll(&node->operands[0].access, &node->shape, axis, shift);
  return node_publish(node, &blank, false, error);
}

bool array_place(const Array *whole, const Array *part, int axis, int64_t start, Error *error) {
  Array place = *whole;
  array_slice(&place, axis, start, part->shape.extent[axis], 1);
  OperatorCall cast;
  return prepare_cast(&cast, part, whole->dtype, error) &&
         call_write(runtime_of(part), &cast.call, (Array *[]){&place}, true, error);
}
