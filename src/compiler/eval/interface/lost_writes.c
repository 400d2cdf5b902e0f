/* Finds writes that would be lost. An element's writes to upvalues, globals, captured tables and
 * operands never reach the Lua state. That is harmless for a temporary, which the element reads
 * back itself. Any other write is meant for the caller to see, so it is refused.
 *
 * The exception is a library that is called for its result, which may update private state. */
#include "compiler/eval/interface/interface.h"

#include "base/hash.h"
#include "compiler/eval/control/frame.h"

#include <string.h>

enum { DEEPEST_UPDATE = 6 };

static bool is_running(Evaluator *ev, const Proto *proto) {
  return ev->inspector->is_running(ev->inspector, proto->chunk);
}

/* Returns the outermost frame of the library code that `frame` is in, or NULL. A library is any
 * chunk other than that of the mapped function and those on the Lua call stack. */
static const Frame *entry_to_library(Evaluator *ev, const Frame *frame) {
  const Frame *outermost = frame, *entry = NULL;
  while (users_frame(outermost->caller)) outermost = users_frame(outermost->caller);
  for (; strcmp(frame->proto->chunk, outermost->proto->chunk) != 0 && !is_running(ev, frame->proto);
       frame = users_frame(frame->caller))
    entry = frame;
  return entry;
}

/* Whether the write is to `_`, or to a global that a module probably meant to declare local. The
 * running program's own globals do not count, since it may read them after the call. */
static bool lacks_local(Evaluator *ev, const Frame *frame, Value value) {
  const Instruction *instruction = &frame->proto->code[frame->pc];
  if (instruction->action != DO_SET || instruction->x.from != FROM_UPVALUE) return false;
  const char *table = frame->proto->upvalues.items[instruction->x.index].name;
  if (table && strcmp(table, "_ENV") != 0) return false;
  const Constant *name = &frame->proto->constants.items[instruction->y.index];
  if (name->string.length == 1 && name->string.bytes[0] == '_') return true;
  return value.kind != V_BOOL && frame->proto->chunk[0] != '[' && !is_running(ev, frame->proto);
}

static CellWrite *new_write(Evaluator *ev, const Cell *cell, Value value) {
  CellWrite *write = ARENA_NEW(ev->arena, CellWrite, 1);
  *write = (CellWrite){.at = position(ev, 1), .from = chain_of_calls(ev), .facts = ev->state.facts};
  const Frame *frame = users_frame(ev->frame);
  if (!frame) return write;
  const Frame *entry = object_at(ev, cell->owner)->is_operand ? NULL : entry_to_library(ev, frame);
  write->is_private = entry && entry->wanted != 0;
  write->is_missing_local = !entry && lacks_local(ev, frame, value);
  write->statement =
      entry ? entry->site : hash_bytes((uintptr_t)write->facts, write->at, strlen(write->at));
  return write;
}

static bool is_computed_from(const IrFunction *ir, IrRef ref, IrRef source, int depth) {
  if (!ref || ref == source || depth == 0) return ref == source;
  for (int i = 0; i < 3; i++)
    if (is_computed_from(ir, ir_at(ir, ref)->args[i], source, depth - 1)) return true;
  return false;
}

/* Whether the cell holds the top, the border or the like of a table in memory. */
static bool is_bookkeeping(const Cell *cell) {
  return cell->key.kind == KEY_HIDDEN && cell->key.bits != HIDDEN_HEADER;
}

void note_write(Evaluator *ev, uint32_t id, Value value) {
  if (!cell_at(ev, id)->write) {
    CellWrite *first = new_write(ev, cell_at(ev, id), value);
    cell_at(ev, id)->write = first;
  }
  const Cell *cell = cell_at(ev, id);
  if (!cell->was_read_first || is_bookkeeping(cell) ||
      value_kinds(ev, value) & ~(NUMBERS | KIND(V_BOOL) | KIND(V_NIL)))
    return;
  IrRef old = cell->initial.parts[INTEGER_PART] | cell->initial.parts[FLOAT_PART];
  cell->write->accumulates_data |= !values_are_uniform(ev, &value, 1);
  for (int part = INTEGER_PART; value_is(cell->initial, NUMBERS) && part < PART_COUNT; part++)
    cell->write->counts |= is_computed_from(ev->ir, value.parts[part], old, DEEPEST_UPDATE);
}

typedef struct {
  Evaluator *ev;
  HashIndex temporaries;      /* the cells that are read back, by statement and by group_in_table */
  VEC(const Fact *) branches; /* under which each of them is written */
  bool has_lazy_fill;
} Survey;

static bool is_flag(const Cell *cell) {
  return cell->was_read_first && cell->initial.kind == V_BOOL;
}

static bool was_read_back(const Evaluator *ev, const Cell *cell) {
  return is_bookkeeping(cell) ? object_at(ev, cell->owner)->was_read_in_memory
                              : cell->was_read_back;
}

/* If one cell of a group is read back, all count as temporaries. The entries of a list are a group,
 * and so are a table's fields that are written under the same branches. */
static uint64_t group_in_table(const Cell *cell) {
  bool is_field = cell->key.kind == KEY_VALUE;
  return hash_mix(hash_mix(cell->owner, is_field), is_field ? (uintptr_t)cell->write->facts : 0);
}

static bool has_group(const Survey *survey, uint64_t group) {
  uint32_t probe = 0;
  for (uint32_t id; (id = hash_index_next(&survey->temporaries, group, &probe));) {
    const Cell *cell = cell_at(survey->ev, id);
    if (cell->write->statement == group || group_in_table(cell) == group) return true;
  }
  return false;
}

static void add_group(Survey *survey, uint64_t group, uint32_t id) {
  if (!has_group(survey, group)) hash_index_add(survey->ev->arena, &survey->temporaries, group, id);
}

static Survey find_temporaries(Evaluator *ev) {
  Survey survey = {.ev = ev};
  for (uint32_t id = 1; id < ev->cells.count; id++) {
    const Cell *cell = cell_at(ev, id);
    if (!cell->write || cell->write->counts || cell->write->accumulates_data) continue;
    survey.has_lazy_fill |= cell->was_read_first && !is_bookkeeping(cell);
    if (is_flag(cell) || !was_read_back(ev, cell)) continue;
    VEC_PUSH(ev->arena, survey.branches, cell->write->facts);
    add_group(&survey, cell->write->statement, id);
    add_group(&survey, group_in_table(cell), id);
  }
  return survey;
}

/* A flag may mark a temporary as filled, if every path that fills one also leads to the flag. */
static bool marks_temporary(const Survey *survey, const CellWrite *flag) {
  VEC_EACH (branch, survey->branches) {
    const Fact *fact = *branch;
    while (fact && fact != flag->facts) fact = fact->earlier;
    if (fact == flag->facts) return true;
  }
  return false;
}

static bool is_lost(const Survey *survey, const Cell *cell) {
  const Evaluator *ev = survey->ev;
  const CellWrite *write = cell->write;
  const Object *owner = object_at(ev, cell->owner);
  if (write->is_private) return false;
  if (write->accumulates_data) return true;
  if (write->counts) return !(survey->has_lazy_fill && cell->was_read_back);
  if (is_flag(cell)) return !marks_temporary(survey, write);
  if (was_read_back(ev, cell) || write->is_missing_local) return false;
  if (owner->is_operand && ev->request->purpose == PURPOSE_APPLY) return true;
  return !has_group(survey, write->statement) && !has_group(survey, group_in_table(cell));
}

static bool is_visible(const Evaluator *ev, const Cell *cell) {
  const Object *owner = object_at(ev, cell->owner);
  return cell->key.kind != KEY_HIDDEN || owner->kind == V_VARIABLE ||
         (owner->is_captured && cell->key.bits == HIDDEN_TOP);
}

const Cell *find_lost_write(Evaluator *ev, const Interface *interface, const State *end) {
  Survey survey = find_temporaries(ev);
  for (uint32_t id = 1; id < ev->cells.count; id++) {
    const Cell *cell = cell_at(ev, id);
    if (!cell->write || !is_visible(ev, cell)) continue;
    bool is_operand = object_at(ev, cell->owner)->is_operand;
    Value before = is_operand ? state_get(&interface->start, id) : cell->initial;
    Value after = state_get(end, id);
    if (after.kind == V_ABSENT || (is_operand && before.kind == V_ABSENT)) continue;
    if (!value_identical(before, after) && is_lost(&survey, cell))
      return arena_copy(ev->arena, cell, sizeof *cell);
  }
  return NULL;
}

void refuse_lost_write(Evaluator *ev, const Cell *cell) {
  const char *cure = object_at(ev, cell->owner)->is_operand
                         ? "Return the new value, or update that record in an apply of its own"
                     : ev->request->purpose == PURPOSE_KERNEL
                         ? "Write to an array instead, with gpu.atomic_add or the like for a total"
                         : "Return the value and reduce the result, as in x:map(fn):max(), or make "
                           "the variable local";
  arena_raise(ev->arena,
              "%scannot translate a write to %s, which would be lost: an element's writes to Lua "
              "values never reach the host. %s%s",
              cell->write->at, describe_cell(ev, cell), cure, cell->write->from);
}
