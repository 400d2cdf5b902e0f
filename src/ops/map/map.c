/* Chooses what a map's kernel stores, and launches it or hands it to its anchors' operation. */
#include "ops/map/map.h"

#include "ops/map/plan.h"
#include "ops/map/repeat.h"
#include "runtime/interpreter/interpret.h"
#include "runtime/launch/walk.h"

#include <stdlib.h>

/* A fused step that costs more than this is also stored, so that nothing computes it again. */
enum { KEPT_COST = 256 };

typedef struct {
  const Destination *destinations; /* NULL to store in the node's own outputs */
  bool inherits;
  Stored result;
  const Target *source_for; /* if not NULL, nothing is launched, and `source` is set */
  char *source;
  /* Outputs that have been released are still computed, into these buffers. Otherwise the choice of
   * kernel would depend on when the collector ran. */
  Buffer **unused_outputs;
  uint32_t unused_count;
} MapJob;

static void add_result(Fusion *fusion, Wire wire, DeviceMemory *memory, const Access *access) {
  int32_t buffer = fusion_add_buffer(fusion, kernel_wire_dtype(&fusion->kernel, wire), memory);
  VEC_PUSH(fusion->arena, fusion->kernel.results, wire);
  VEC_PUSH(fusion->arena, fusion->places, (Place){buffer, *access});
}

static DeviceMemory *output_memory(Fusion *fusion, MapJob *job, Node *node, uint32_t output) {
  if (job->source_for) return NULL;
  if (!node->outputs[output]) {
    Buffer **unused_outputs =
        realloc((void *)job->unused_outputs, (job->unused_count + 1) * sizeof(Buffer *));
    if (!unused_outputs) arena_raise_no_memory(fusion->arena);
    job->unused_outputs = unused_outputs;
    unused_outputs[job->unused_count] = node_add_output(node, output, &fusion->error);
    if (!unused_outputs[job->unused_count++]) fusion_raise(fusion);
  }
  if (!buffer_allocate(node->outputs[output], &fusion->error)) fusion_raise(fusion);
  return node->outputs[output]->block.memory;
}

static void add_outputs(Fusion *fusion, MapJob *job, uint32_t step) {
  const Visit *visit = &fusion->visits.items[step];
  for (uint32_t i = 0; i < visit->node->program->outputs.count; i++)
    add_result(fusion, (Wire){(int32_t)step, i}, output_memory(fusion, job, visit->node, i),
               &visit->access);
}

static void add_destinations(Fusion *fusion, const Destination *destinations) {
  uint32_t count = fusion->root->program->outputs.count;
  Access access;
  for (uint32_t i = 0; i < count && kernel_can_fail(&fusion->kernel); i++) {
    access_of_array(&access, destinations[i].view, &fusion->space);
    fusion_add_fallback(fusion, i, array_buffer(destinations[i].view), &access);
    if (fusion->blocker) return;
  }
  for (uint32_t i = 0; i < count; i++) {
    access_of_array(&access, destinations[i].view, &fusion->space);
    add_result(fusion, (Wire){(int32_t)fusion->visits.count - 1, i},
               destinations[i].buffer->block.memory, &access);
  }
}

/* A costly step is stored as an extra result if the kernel computes each of its elements exactly
 * once, and if nothing else can fail, since the step would share the launch's outcome. */
static bool is_worth_keeping(const Fusion *fusion, uint32_t step) {
  const Visit *visit = &fusion->visits.items[step];
  const Node *node = visit->node;
  if (!node->facts.loops && node->facts.cost <= KEPT_COST) return false;
  int64_t size = shape_size(&node->shape);
  if (size != shape_size(&fusion->root->shape) || fusion->causes.count > 0 ||
      !access_covers(&visit->access, &fusion->root->shape, size))
    return false;
  for (uint32_t other = 0; other < fusion->visits.count; other++)
    if (other != step && fusion->visits.items[other].node->program->failures.count > 0)
      return false;
  return true;
}

/* Returns the last step that is worth keeping, or else the root's. */
static uint32_t choose_kept_step(const Fusion *fusion, const MapJob *job) {
  uint32_t root = fusion->visits.count - 1;
  /* A write's failure is only a write error, but a stored step's would have to be fatal. */
  if (job->destinations && kernel_can_fail(&fusion->kernel)) return root;
  for (uint32_t step = root; step-- > 0;)
    if (is_worth_keeping(fusion, step)) return step;
  return root;
}

/* Whether the launch can fail only if its one destination has failed already. */
static bool fails_with_destination(const Fusion *fusion, const Destination *destinations) {
  if (kernel_can_fail(&fusion->kernel)) return false;
  if (fusion->causes.count == 0) return fusion->carried.count == 0;
  return fusion->causes.count == 1 && fusion->root->program->outputs.count == 1 &&
         !fusion->root->facts.writes_arrays &&
         fusion->causes.items[0] == array_buffer(destinations[0].view)->outcome;
}

/* Adds the destinations' outcomes to the launch's, which will replace them. Returns whether the
 * launch's failure is a write error, rather than fatal. */
static bool join_destinations(Fusion *fusion, const MapJob *job) {
  if (!job->destinations) return false;
  if (job->inherits) fusion_inherit(fusion, job->destinations[0].buffer);
  if (job->inherits || fails_with_destination(fusion, job->destinations)) return false;
  for (uint32_t i = 0; i < fusion->root->program->outputs.count; i++) {
    const Buffer *old = array_buffer(job->destinations[i].view);
    if (outcome_may_be_fatal(old->outcome) && !outcome_wait(old->outcome, &fusion->error))
      fusion_raise(fusion);
    fusion_carry(fusion, old);
  }
  return true;
}

static bool launch_compiled(Fusion *fusion, const MapJob *job, bool is_write) {
  MapPlan plan;
  Dispatch dispatch = map_plan(fusion, &plan);
  dispatch.is_write = is_write;
  bool launched = fusion_launch(fusion, &dispatch);
  if (!job->source_for && !job->destinations) repeat_remember(fusion, &dispatch);
  return launched;
}

/* Returns what fusion_launch does. */
static bool launch_elementwise(Fusion *fusion, MapJob *job, uint32_t kept) {
  bool keeps = kept + 1 < fusion->visits.count;
  if (keeps) add_outputs(fusion, job, kept);
  if (job->destinations && fusion->kernel.results.count > 0)
    walk_follow(fusion, fusion->kernel.leaves.count);
  walk_merge_axes(fusion);
  bool is_write = join_destinations(fusion, job);
  Interpretation how = {fusion->places.items + fusion->kernel.leaves.count, is_write,
                        .overwrites = job->destinations};
  Interpreted interpreted = fusion_interpret(fusion, &how);
  bool launched = interpreted == NOT_INTERPRETED ? launch_compiled(fusion, job, is_write)
                                                 : interpreted == INTERPRETED;
  if (keeps && !job->source_for) node_complete(fusion->visits.items[kept].node, fusion->outcome);
  return launched;
}

static void schedule_map(Fusion *fusion, void *context) {
  MapJob *job = context;
  uint32_t kept = choose_kept_step(fusion, job);
  if (!fusion->root->op->is_elementwise) fusion_add_anchor(fusion);
  if (job->source_for) fusion->target = job->source_for;
  fusion->wants_source = job->source_for;
  if (job->destinations)
    add_destinations(fusion, job->destinations);
  else
    add_outputs(fusion, job, fusion->visits.count - 1);
  if (fusion->blocker) return;
  bool launched =
      fusion->anchors.count > 0
          ? fusion->anchors.items[0].node->op->launch_fused(fusion, join_destinations(fusion, job))
          : launch_elementwise(fusion, job, kept);
  if (fusion->blocker) return;
  if (job->source_for)
    job->source = fusion->source;
  else if (job->destinations)
    job->result = (Stored){launched, outcome_retain(fusion->outcome)};
  else
    node_complete(fusion->root, fusion->outcome);
}

static bool run_job(Node *node, MapJob *job, Error *error) {
  bool ok = fusion_run(node, schedule_map, job, error);
  for (uint32_t i = 0; i < job->unused_count; i++) buffer_release(job->unused_outputs[i]);
  free((void *)job->unused_outputs);
  return ok;
}

bool map_evaluate(Node *node, Error *error) {
  const Runtime *runtime = node->context->runtime;
  Repeat *repeat =
      runtime->profile || runtime->tier_policy == TIER_INTERPRETED ? NULL : repeat_find(node);
  return repeat ? repeat_launch(repeat, node, error) : run_job(node, &(MapJob){0}, error);
}

bool map_store(Node *node, Error *error) {
  const Store *store = node->settings;
  MapJob job = {.destinations = store->destinations, .inherits = store->inherits};
  bool ok = run_job(node, &job, error);
  *store->result = job.result;
  return ok;
}

/* An empty shape has no kernel, so to get a source the node's extents are set to 1. */
static bool give_elements(Node *node, Error *error) {
  for (uint32_t i = 0; i < node->operand_count; i++)
    if (!buffer_evaluate(node->operands[i].buffer, error)) return false;
  for (int axis = 0; axis < node->shape.ndim; axis++) node->shape.extent[axis] = 1;
  return true;
}

char *map_source(Node *node, const Target *target, Error *error) {
  if (shape_size(&node->shape) == 0 && !give_elements(node, error)) return NULL;
  MapJob job = {.source_for = target};
  run_job(node, &job, error);
  return job.source;
}
