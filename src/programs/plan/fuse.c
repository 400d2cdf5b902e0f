/* Fuses a map into the statements that read its result, through any slices, transposes and rolls.
 * It goes from the last map to the first, so a map has only its own operation when it is fused. */
#include "programs/plan/plan.h"

#include <string.h>

enum { MAX_READS = 64, MAX_OPERATIONS = 160 };
enum { TRIVIAL_COST = 5, MAX_TRIVIAL_REPEATS = 8, SMALL_COST = 8, SMALL_SHARE = 4096 };

/* The producer's coordinates for a reader's: `start`, plus `step` along `axis` for each of the
 * reader's axes. */
typedef struct {
  int64_t start[MAX_DIMENSIONS], step[MAX_DIMENSIONS];
  int axis[MAX_DIMENSIONS];
} AxisMap;

static bool find_map(const Statement *producer, const Use *read, const Shape *space, AxisMap *map) {
  const Use *write = producer->writes.items;
  const Shape *own = &producer->space.bounds;
  int64_t rest = read->offset / use_element_size(read), low[MAX_DIMENSIONS], high[MAX_DIMENSIONS];
  if (read->dtype != write->dtype || rest < 0) return false;
  *map = (AxisMap){0};
  for (int k = 0; k < own->ndim; k++) {
    low[k] = high[k] = map->start[k] = write->strides[k] ? rest / write->strides[k] : 0;
    rest -= map->start[k] * write->strides[k];
  }
  for (int axis = 0; axis < space->ndim; axis++) {
    int k = 0;
    if (!read->strides[axis]) continue;
    while (k < own->ndim && (!write->strides[k] || read->strides[axis] % write->strides[k])) k++;
    if (k >= own->ndim) return false;
    map->axis[axis] = k;
    map->step[axis] = read->strides[axis] / write->strides[k];
    (map->step[axis] < 0 ? low : high)[k] += map->step[axis] * (space->extent[axis] - 1);
  }
  for (int k = 0; k < own->ndim; k++)
    if (low[k] < 0 || high[k] >= own->extent[k]) return false;
  return rest == 0;
}

/* Restates one of the producer's reads in the reader's coordinates. A rolled axis must be read
 * whole, or at one place. */
static bool compose(const Statement *producer, const Use *leaf, const Use *read, const Shape *space,
                    const AxisMap *map, Use *result) {
  const Shape *own = &producer->space.bounds;
  bool is_walked[MAX_DIMENSIONS] = {0};
  *result = (Use){.dtype = leaf->dtype, .address = leaf->address, .offset = leaf->offset};
  for (int axis = 0; axis < space->ndim; axis++) {
    int k = map->axis[axis];
    if (!map->step[axis] || !leaf->strides[k]) continue;
    if (leaf->shifts[k] && (map->step[axis] != 1 || space->extent[axis] != own->extent[k]))
      return false;
    is_walked[k] = true;
    result->strides[axis] = map->step[axis] * leaf->strides[k];
    result->shifts[axis] = (read->shifts[axis] + leaf->shifts[k]) % space->extent[axis];
  }
  for (int k = 0; k < own->ndim; k++)
    result->offset += (map->start[k] + (is_walked[k] ? 0 : leaf->shifts[k])) % own->extent[k] *
                      leaf->strides[k] * use_element_size(leaf);
  return true;
}

/* With no arena, this only tests whether it can be done. */
static bool substitute(Arena *arena, const Statement *producer, Statement *reader,
                       uint32_t number) {
  Use read = reader->reads.items[number], leaf;
  Operation operation = *producer->operations.items;
  AxisMap map;
  if (!find_map(producer, &read, &reader->space.bounds, &map)) return false;
  if (arena) {
    VEC_COPY(arena, operation.wires, operation.wires);
    VEC_EACH (wire, operation.wires) wire->index += reader->reads.count;
    VEC_PUSH(arena, reader->operations, operation);
  }
  VEC_EACH (own, producer->reads) {
    if (!compose(producer, own, &read, &reader->space.bounds, &map, &leaf)) return false;
    if (arena) VEC_PUSH(arena, reader->reads, leaf);
  }
  if (arena) replace_read(reader, number, (Wire){(int32_t)reader->operations.count - 1, 0});
  return true;
}

/* Whether a write to `written` may change what the producer reads. It may have no space. */
static bool changes_operand(const ArrayGraph *graph, const Statement *producer, Region written) {
  VEC_EACH (read, producer->reads)
    if (may_alias(graph, read->address, written.use->address) &&
        (!written.space || may_overlap(graph, (Region){read, &producer->space}, written)))
      return true;
  VEC_EACH (capture, producer->operations.items->captures)
    if (may_alias(graph, capture->address, written.use->address)) return true;
  return false;
}

static bool interferes(const ArrayGraph *graph, const Statement *producer, const Statement *later) {
  VEC_EACH (write, later->writes)
    if (!later->defines && changes_operand(graph, producer, (Region){write, &later->space}))
      return true;
  VEC_EACH (operation, later->operations)
    for (uint32_t i = 0; i < operation->captures.count; i++)
      if (operation->program->arrays.items[i].written &&
          changes_operand(graph, producer, (Region){&operation->captures.items[i], NULL}))
        return true;
  return false;
}

/* On a GPU, such a map costs mostly its barrier and the latency of its loads. */
static bool is_small(const Device *device, const Statement *map) {
  return device->target.dialect == DIALECT_CUDA &&
         shape_size(&map->space.bounds) <= (int64_t)SMALL_SHARE * device->processors;
}

static bool is_worth_repeating(const Statement *producer, int64_t evaluations, bool is_small) {
  int64_t size = shape_size(&producer->space.bounds), arrays = 0;
  VEC_EACH (read, producer->reads) arrays += read->dtype != DTYPE_NONE;
  if (evaluations <= size + size / 4) return true;
  return statement_cost(producer) <= (is_small ? SMALL_COST : TRIVIAL_COST) &&
         (arrays == 0 || (arrays <= 1 + is_small && evaluations <= MAX_TRIVIAL_REPEATS * size));
}

/* A map that can fail must still be computed for each of its elements. */
static bool can_fuse(const ArrayGraph *graph, const Statement *producer, uint32_t place) {
  Region whole = {producer->writes.items, &producer->space};
  int64_t evaluations = 0;
  bool is_stale = false, only_maps = true, is_covered = !statement_can_fail(producer);
  for (uint32_t i = place + 1; i < graph->order.count; i++) {
    Statement *reader = graph->order.items[i];
    for (uint32_t read = 0; read < reader->reads.count; read++) {
      const Use *use = &reader->reads.items[read];
      if (use->address != whole.use->address) continue;
      if (is_stale || graph->chains[reader->block] != graph->chains[producer->block] ||
          reader->reads.count > MAX_READS || reader->operations.count > MAX_OPERATIONS ||
          statement_writes_captures(reader) || !substitute(NULL, producer, reader, read))
        return false;
      evaluations += shape_size(&reader->space.bounds);
      only_maps &= reader->kind == STATEMENT_MAP;
      is_covered |= have_same_walk(whole, (Region){use, &reader->space});
    }
    is_stale = is_stale || (graph->chains[reader->block] == graph->chains[producer->block] &&
                            interferes(graph, producer, reader));
  }
  return is_covered &&
         is_worth_repeating(producer, evaluations, only_maps && is_small(graph->device, producer));
}

static void fuse_into_readers(ArrayGraph *graph, const Statement *producer, uint32_t place) {
  for (uint32_t i = place + 1; i < graph->order.count; i++) {
    Statement *reader = graph->order.items[i];
    uint32_t before = reader->operations.count;
    for (uint32_t read = reader->reads.count; read-- > 0;)
      if (reader->reads.items[read].address == producer->writes.items->address)
        substitute(graph->arena, producer, reader, read);
    if (reader->operations.count > before) share_reads(reader);
  }
}

void fuse(ArrayGraph *graph) {
  const uint32_t *other_uses = count_uses(graph, false);
  for (uint32_t place = graph->order.count; place-- > 0;) {
    Statement *statement = graph->order.items[place];
    share_reads(statement);
    if (statement->kind != STATEMENT_MAP || !statement->defines || statement->writes.count != 1 ||
        other_uses[statement->writes.items->address] > 1 || statement_writes_captures(statement))
      continue;
    /* Merged axes suit a reader of any shape, but would not suit the statement's own producers. */
    Statement merged = *statement;
    VEC_COPY(graph->arena, merged.reads, merged.reads);
    VEC_COPY(graph->arena, merged.writes, merged.writes);
    merge_axes(&merged);
    if (!can_fuse(graph, &merged, place)) continue;
    fuse_into_readers(graph, &merged, place);
    statement->operations.count = statement->reads.count = 0; /* so that it is dead */
  }
}
