/* Resolves a call's device and shape, and copies the call into a node. */
#include "runtime/graph/node.h"

#include "compiler/passes/serial.h"
#include "runtime/launch/polling.h"
#include "runtime/profile.h"

#include <stdlib.h>
#include <string.h>

static bool join_device(Device **device, const Array *array, Error *error) {
  if (!*device) *device = array->device;
  return array_check_on(array, *device, error);
}

static bool join_shape(const Call *call, Shape *space, const Shape *shape, Error *error) {
  if (shape_equal(space, shape)) return true;
  if (call->shape)
    return shape_broadcasts_to(shape, space) ||
           error_set(error, "shape %s does not broadcast to %s", shape_text(shape).text,
                     shape_text(space).text);
  if (!shape_broadcast(space, shape))
    return error_set(error, "shapes %s and %s do not broadcast", shape_text(space).text,
                     shape_text(shape).text);
  return shape_fits(space) || error_set(error, "shape %s is too large", shape_text(space).text);
}

bool call_resolve(Runtime *runtime, const Call *call, Context **context, Shape *space,
                  Error *error) {
  const Program *program = call->program;
  Device *device = NULL;
  if (call->shape || program->inputs.count > 0)
    *space = call->shape ? *call->shape : call->inputs[0]->shape;
  else
    *space = (Shape){0};
  for (uint32_t i = 0; i < program->inputs.count; i++)
    if (!join_device(&device, call->inputs[i], error) ||
        !join_shape(call, space, &call->inputs[i]->shape, error))
      return false;
  for (uint32_t i = 0; i < program->arrays.count; i++)
    if (!join_device(&device, call->arrays[i], error)) return false;
  if (!device) device = call->device;
  *context = device ? runtime_context_of(runtime, device) : runtime_default_context(runtime, error);
  return *context != NULL;
}

static void add_operand(Node *node, const Array *array, bool is_captured) {
  Operand *operand = &node->operands[node->operand_count++];
  operand->node = node;
  if (is_captured)
    operand->capture.offset = array->offset;
  else
    access_of_array(&operand->access, array, &node->shape);
  if (is_captured && node->program->outputs.count > 0) operand->capture.span = array_span(array);
  array_buffer(array)->references++;
  operand_link(operand, array_buffer(array));
}

Node *node_new(Context *context, const Call *call, const Shape *space, Error *error) {
  Program *program = call->program;
  if (program->block.threads > 0 &&
      !(call->target ? call->target : &context->device->target)->has_blocks) {
    Call serial = *call;
    serial.program = program_serial(program, error);
    return serial.program ? node_new(context, &serial, space, error) : NULL;
  }
  for (uint32_t i = 0; i < program->arrays.count; i++)
    if (!buffer_evaluate(array_buffer(call->arrays[i]), error)) return NULL;
  ProgramFacts facts = runtime_facts(context->runtime, program);
  if (facts.loops && !(program = polling_choose(context, call, space, error))) return NULL;
  size_t operands = (size_t)program->inputs.count + program->arrays.count;
  size_t check_size = call->check ? sizeof(IndexCheck) : 0;
  Node *node =
      malloc(sizeof *node + operands * sizeof(Operand) + program->params.count * sizeof(Scalar) +
             program->outputs.count * sizeof(Buffer *) + check_size + call->settings_size);
  if (!node) return error_no_memory(error), NULL;
  *node = (Node){.references = 1,
                 .context = context,
                 .op = call->op,
                 .program = program_retain(program),
                 .facts = facts,
                 .shape = *space,
                 .serial = ++context->runtime->visits,
                 .params = (Scalar *)(node->operands + operands)};
  if (context->runtime->profile) node->where = profile_here(context->runtime->profile);
  node->outputs = (Buffer **)(node->params + program->params.count);
  char *rest = (char *)(node->outputs + program->outputs.count);
  if (call->settings)
    node->settings = memcpy(rest + check_size, call->settings, call->settings_size);
  if (call->check) {
    node->check = memcpy(rest, call->check, check_size);
    node->facts.writes_arrays = false; /* it writes only to the status buffer; see IndexCheck */
  }
  for (uint32_t i = 0; i < call->program->params.count; i++) node->params[i] = call->params[i];
  if (program != call->program)
    polling_set_params(context, node->params + call->program->params.count);
  for (uint32_t i = 0; i < program->outputs.count; i++) node->outputs[i] = NULL;
  for (uint32_t i = 0; i < program->inputs.count; i++) add_operand(node, call->inputs[i], false);
  for (uint32_t i = 0; i < program->arrays.count; i++) add_operand(node, call->arrays[i], true);
  return node;
}

Node *node_of_call(Runtime *runtime, const Call *call, Error *error) {
  Context *context;
  Shape space;
  if (!call_resolve(runtime, call, &context, &space, error)) return NULL;
  return node_new(context, call, &space, error);
}
