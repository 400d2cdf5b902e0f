/* Collects a call's arrays, parameters and uploaded tables, and arranges its results. */
#include "binding/function/invoke.h"

#include "binding/arguments.h"
#include "binding/array/array_value.h"
#include "binding/function/run.h"
#include "binding/gradients/recording.h"
#include "binding/guards/recorder.h"
#include "ops/ops.h"

#include <string.h>

static void pack_entries(DType dtype, const Scalar *entries, uint32_t count, void *packed) {
  for (uint32_t i = 0; i < count; i++) {
    if (dtype == DTYPE_I32) ((int32_t *)packed)[i] = (int32_t)entries[i].i;
    if (dtype == DTYPE_F32) ((float *)packed)[i] = (float)entries[i].f;
  }
  if (dtypes[dtype].size == sizeof *entries) memcpy(packed, entries, count * sizeof *entries);
}

/* Pushes the array for a captured lookup table. It is uploaded again only if an entry has changed.
 */
static Array *push_table(lua_State *L, int variant_index, uint32_t slot, const Scalar *values,
                         Device *device) {
  const Variant *variant = lua_touserdata(L, variant_index);
  IrRefs refs = variant->translation.uniforms.arrays.items[slot].entries;
  Upload *upload = &variant->uploads[slot];
  for (uint32_t i = 0; i < refs.count; i++) {
    if (upload->entries[i].i != values[refs.items[i]].i) upload->device = NULL;
    upload->entries[i] = values[refs.items[i]];
  }
  lua_getiuservalue(L, variant_index, VARIANT_UPLOADED);
  int uploaded = lua_gettop(L);
  if (upload->device != device) {
    DType dtype = variant->translation.program->arrays.items[slot].dtype;
    void *packed = lua_newuserdatauv(L, (size_t)refs.count * dtypes[dtype].size, 0);
    pack_entries(dtype, upload->entries, refs.count, packed);
    array_push_upload(L, device, dtype, packed, refs.count);
    lua_rawseti(L, uploaded, slot);
    upload->device = device;
  }
  lua_rawgeti(L, uploaded, slot);
  return array_check(L, -1);
}

/* Does the same for a packed part of a column. The last upload is kept at key -1 - slot, to
 * compare. */
static Array *push_column(lua_State *L, int variant_index, uint32_t slot, int part,
                          Device *device) {
  const Variant *variant = lua_touserdata(L, variant_index);
  Upload *upload = &variant->uploads[slot];
  void *packed = lua_touserdata(L, part);
  size_t size = lua_rawlen(L, part);
  lua_getiuservalue(L, variant_index, VARIANT_UPLOADED);
  int uploaded = lua_gettop(L);
  lua_rawgeti(L, uploaded, -1 - (lua_Integer)slot);
  if (upload->device != device || lua_rawlen(L, -1) != size ||
      memcmp(lua_touserdata(L, -1), packed, size) != 0) {
    DType dtype = variant->translation.program->arrays.items[slot].dtype;
    uint32_t count = (uint32_t)(size / (dtype == DTYPE_I32 ? sizeof(int32_t) : sizeof(Scalar)));
    upload->device = NULL;
    if (dtype == DTYPE_F32) {
      packed = lua_newuserdatauv(L, count * sizeof(float), 0);
      pack_entries(dtype, lua_touserdata(L, part), count, packed);
    }
    array_push_upload(L, device, dtype, packed, count);
    lua_rawseti(L, uploaded, slot);
    lua_pushvalue(L, part);
    lua_rawseti(L, uploaded, -1 - (lua_Integer)slot);
    upload->device = device;
  }
  lua_rawgeti(L, uploaded, slot);
  return array_check(L, -1);
}

static Array *array_of(lua_State *L, const Invocation *invocation, uint32_t handle) {
  return array_check_again(L, guard_object_index(&invocation->search.stack, handle));
}

/* Returns the device of the first array that the guards met, whether or not the program uses it. */
static Device *find_device(lua_State *L, const Invocation *invocation, const Variant *variant) {
  int64_t handle = variant->guards.first_array;
  return handle < 0 ? default_device(L) : array_of(L, invocation, (uint32_t)handle)->device;
}

static void gather_params(const Search *search) {
  IrRefs params = search->variant->translation.uniforms.params;
  for (uint32_t i = 0; i < params.count; i++)
    search->buffers.params[i] = search->buffers.values[params.items[i]];
}

/* A tracked number is never folded into other uniforms, so it is a parameter by itself. */
static int push_tracked_captures(lua_State *L, const Search *search) {
  const Uniforms *uniforms = &search->variant->translation.uniforms;
  lua_newtable(L);
  for (uint32_t i = 0; i < uniforms->params.count; i++) {
    const IrValue *param = ir_at(&uniforms->ir, uniforms->params.items[i]);
    VEC_EACH (tracked, search->variant->guards.tracked) {
      if (param->op != IR_PARAM || param->imm.i != tracked->word) continue;
      lua_pushvalue(L, guard_object_index(&search->stack, tracked->handle));
      lua_rawseti(L, -2, i + 1);
    }
  }
  return lua_gettop(L);
}

void invoke(lua_State *L, Invocation *invocation, Request request, int function, int operands,
            const Shape *shape, Device *device) {
  request.is_differentiated = recording_is_on(L);
  request.shape = shape ? shape->extent : NULL;
  invocation->search.stack = (GuardStack){.function = function,
                                          .operands = operands,
                                          .sees_parts = indexing_is_of_part(request.indexing)};
  invocation->request = request;
  invocation->shape = shape;
  int index = variants_find(L, &invocation->search, &request);
  if (!invocation->search.variant->refusal) invocation_build(L, invocation, index, shape, device);
}

void invocation_build(lua_State *L, Invocation *invocation, int index, const Shape *shape,
                      Device *device) {
  CallBuffers buffers = invocation->search.buffers;
  const Variant *variant = invocation->search.variant;
  const Translation *translation = invocation->translation = &variant->translation;
  const Uniforms *uniforms = &translation->uniforms;
  Array **next = buffers.arrays;
  invocation->call = (Call){.op = &array_ops[OP_MAP],
                            .program = translation->program,
                            .inputs = next,
                            .params = buffers.params,
                            .shape = shape};
  VEC_EACH (handle, translation->inputs) *next++ = array_of(L, invocation, *handle);
  if (!device)
    device =
        translation->inputs.count ? buffers.arrays[0]->device : find_device(L, invocation, variant);
  invocation->call.device = device;
  invocation->targets = next;
  VEC_EACH (handle, translation->targets) *next++ = array_of(L, invocation, *handle);
  invocation->call.arrays = next;
  for (uint32_t i = 0; i < uniforms->arrays.count; i++) {
    const ArraySource *source = &uniforms->arrays.items[i];
    int object = guard_object_index(&invocation->search.stack, source->handle);
    if (source->is_packed) check_stack(L, 2 * LUA_MINSTACK);
    next[i] = source->is_packed       ? push_column(L, index, i, object, device)
              : source->entries.count ? push_table(L, index, i, buffers.values, device)
                                      : array_check_again(L, object);
  }
  gather_params(&invocation->search);
  if (variant->guards.tracked.count > 0 && recording_is_on(L))
    invocation->call.tracked_params = push_tracked_captures(L, &invocation->search);
}

bool invoke_without_device(lua_State *L, Invocation *invocation, Request request, int function,
                           int operands) {
  invocation->search.stack = (GuardStack){.function = function, .operands = operands};
  variants_find(L, &invocation->search, &request);
  const Variant *variant = invocation->search.variant;
  invocation->translation = &variant->translation;
  gather_params(&invocation->search);
  VEC_EACH (array, variant->translation.uniforms.arrays)
    if (array->entries.count == 0) return false;
  return variant->translation.inputs.count == 0 && variant->guards.tracked.count == 0;
}

void check_targets_disjoint(lua_State *L, Array *const *targets, uint32_t count) {
  for (uint32_t i = 1; i < count; i++)
    for (uint32_t other = 0; other < i; other++)
      if (targets[i]->storage == targets[other]->storage &&
          array_shares_elements(targets[i], targets[other]))
        raise_error(L, "two of the fields that apply assigns share memory, so one write would be "
                       "lost: give each field an array of its own, as with :copy()");
}

void invocation_commit(const Invocation *invocation) {
  invocation->search.random->next_stream += invocation->translation->draws;
}

/* Pushes the result that `node` describes, and returns the node after its subtree. */
static const ResultNode *push_tree(lua_State *L, const GuardStack *stack, const ResultNode *node,
                                   int *output) {
  check_stack(L, LUA_MINSTACK);
  if (node->kind == RESULT_OUTPUT) lua_pushvalue(L, (*output)++);
  if (node->kind == RESULT_CONSTANT) concrete_push(L, stack, &node->value);
  if (node->kind != RESULT_RECORD) return node + 1;
  const ResultNode *field = node + 1;
  lua_newtable(L);
  for (uint32_t i = 0; i < node->field_count; i++) {
    concrete_push(L, stack, &field->key);
    field = push_tree(L, stack, field, output);
    lua_rawset(L, -3);
  }
  concrete_push(L, stack, &node->value);
  lua_setmetatable(L, -2);
  return field;
}

void invocation_commit_outputs(lua_State *L, const Invocation *invocation) {
  if (invocation->translation->program->outputs.count == 0)
    raise_error(L, "the function's results hold no numbers");
  invocation_commit(invocation);
}

int invocation_arrange_results(lua_State *L, const Invocation *invocation) {
  const Translation *translation = invocation->translation;
  const ResultNode *node = translation->results.items, *end = node + translation->results.count;
  if (translation->results.count == 1 && node->kind == RESULT_OUTPUT) return 1;
  int output = lua_gettop(L) + 1 - (int)translation->program->outputs.count, count = 0;
  for (; node < end; count++) node = push_tree(L, &invocation->search.stack, node, &output);
  return count;
}

int invocation_push_results(lua_State *L, Invocation *invocation, bool now) {
  invocation_commit_outputs(L, invocation);
  (now ? run_now : run_deferred)(L, &invocation->call);
  return invocation_arrange_results(L, invocation);
}
