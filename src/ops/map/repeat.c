/* Remembers and replays the last launch of each program. */
#include "ops/map/repeat.h"

#include "ops/ops.h"

#include <stdlib.h>
#include <string.h>

enum { REPEATS = 32, MAX_OPERANDS = 6, MAX_BUFFERS = 12, MAX_WORDS = 96 };

struct Repeat {
  uint64_t program;
  int64_t loads; /* the runtime's at the time; any later load may have evicted `kernel` */
  DeviceKernel *kernel;
  Launch launch;
  Shape shape;
  uint32_t status_word, first_param;
  Access accesses[MAX_OPERANDS];
  DeviceMemory *memory[MAX_BUFFERS]; /* the operands', the status if any, then the outputs' */
  int64_t words[MAX_WORDS];
};

/* Fusion merges operands that are the same memory. The count of buffers detects that, since such a
 * kernel would be wrong for distinct operands. */
static bool can_repeat(const Fusion *fusion) {
  const Node *node = fusion->root;
  return fusion->visits.count == 1 && fusion->causes.count + fusion->carried.count == 0 &&
         !node->check && !fusion->kernel.spills && node->operand_count <= MAX_OPERANDS &&
         fusion->words.count <= MAX_WORDS && fusion->memory.count <= MAX_BUFFERS &&
         fusion->memory.count ==
             node->operand_count + kernel_can_fail(&fusion->kernel) + node->program->outputs.count;
}

void repeat_remember(const Fusion *fusion, const Dispatch *dispatch) {
  Context *context = fusion->context;
  const Node *node = fusion->root;
  if (!can_repeat(fusion)) return;
  void **repeats = &context->op_memory[OP_MAP];
  if (!*repeats && !(*repeats = calloc(REPEATS, sizeof(Repeat)))) return;
  Repeat *repeat = &((Repeat *)*repeats)[node->program->id % REPEATS];
  repeat->program = node->program->id;
  repeat->loads = context->runtime->loads;
  repeat->kernel = fusion->loaded;
  repeat->launch = fusion_arguments(fusion, dispatch);
  repeat->launch.buffers = repeat->memory;
  repeat->launch.parameters =
      memcpy(repeat->words, fusion->words.items, repeat->launch.parameters_size);
  repeat->shape = node->shape;
  repeat->first_param = fusion->kernel.steps.items[0].first_word;
  repeat->status_word = fusion->kernel.status_word;
  for (uint32_t i = 0; i < node->operand_count; i++) repeat->accesses[i] = node->operands[i].access;
}

static bool reads_alike(const Repeat *repeat, const Node *node, uint32_t index) {
  const Operand *operand = &node->operands[index];
  if (operand->buffer->producer || !outcome_is_clear(operand->buffer->outcome)) return false;
  return index < node->program->inputs.count
             ? access_equal(&operand->access, &repeat->accesses[index], &node->shape)
             : operand->access.offset == repeat->accesses[index].offset;
}

Repeat *repeat_find(const Node *node) {
  const Context *context = node->context;
  Repeat *repeats = context->op_memory[OP_MAP];
  if (!repeats) return NULL;
  Repeat *repeat = &repeats[node->program->id % REPEATS];
  if (repeat->program != node->program->id || !repeat->kernel ||
      repeat->loads != context->runtime->loads || !shape_equal(&repeat->shape, &node->shape))
    return NULL;
  for (uint32_t i = 0; i < node->operand_count; i++)
    if (!reads_alike(repeat, node, i)) return NULL;
  for (uint32_t i = 0; i < node->program->outputs.count; i++)
    if (!node->outputs[i]) return NULL;
  return repeat;
}

bool repeat_launch(Repeat *repeat, Node *node, Error *error) {
  const Program *program = node->program;
  Device *device = node->context->device;
  DeviceMemory **memory = repeat->memory;
  for (uint32_t i = 0; i < node->operand_count; i++)
    *memory++ = node->operands[i].buffer->block.memory;
  DeviceMemory **status = memory;
  memory += program->failures.count > 0;
  for (uint32_t i = 0; i < program->outputs.count; i++) {
    if (!buffer_allocate(node->outputs[i], error)) return false;
    *memory++ = node->outputs[i]->block.memory;
  }
  for (uint32_t i = 0; i < program->params.count; i++)
    repeat->words[repeat->first_param + i] =
        parameter_word(program->params.items[i], node->params[i]);
  Outcome *outcome = NULL;
  if (program->failures.count > 0) {
    OutcomeSources sources = {.fault_sources =
                                  &(FaultSource){.program = node->program, .shape = node->shape},
                              .fault_source_count = 1};
    outcome =
        outcome_new(node->context, &sources, status, &repeat->words[repeat->status_word], error);
    if (!outcome) return false;
  }
  bool ok = device->functions->launch(device, repeat->kernel, &repeat->launch, error);
  if (ok) runtime_count_launch(node->context->runtime, "map repeat");
  if (ok) node_complete(node, outcome);
  outcome_release(outcome);
  return ok;
}
