/* Proves that elements are independent. They do not see each other's writes to captured cells,
 * whereas in the interpreter they would. So a function that reads such a cell and also writes it is
 * evaluated again, from any state that earlier elements may have left. It is accepted only if that
 * gives exactly the same IR. */
#include "compiler/eval/interface/interface.h"

#include "compiler/eval/operators/operator.h"
#include "compiler/eval/paths/path.h"
#include "compiler/passes/passes.h"

enum { MOST_PASSES = 6 };

const Cell *find_carried_cell(const Evaluator *ev) {
  VEC_EACH (cell, ev->cells)
    if (cell->write && object_at(ev, cell->owner)->is_captured &&
        (cell->was_observed || (object_at(ev, cell->owner)->was_measured &&
                                (cell->key.kind != KEY_HIDDEN || cell->key.bits >= HIDDEN_PAIRS))))
      return cell;
  return NULL;
}

const char *describe_cell(Evaluator *ev, const Cell *cell) {
  const Object *owner = object_at(ev, cell->owner);
  if (owner->kind == V_VARIABLE) {
    const Proto *proto = object_at(ev, ev->objects_by_handle.items[owner->concrete->handle])->proto;
    const char *name = proto->upvalues.items[owner->concrete->word].name;
    return arena_format(ev->arena, "the upvalue '%.100s'", name ? name : "?");
  }
  if (cell->key.kind != KEY_HIDDEN)
    return arena_format(ev->arena, "%s '%.100s'",
                        owner->is_operand ? "an operand's field" : "the global or captured field",
                        key_text(ev, cell->key));
  if (cell->key.bits >= HIDDEN_PAIRS) return "a captured table, with a table as the key";
  return cell->key.bits == HIDDEN_HEADER ? "a captured table's metatable" : "a Lua table";
}

static _Noreturn void refuse_carried(Evaluator *ev, const Cell *cell) {
  arena_raise(ev->arena,
              "%scannot translate a write to %s, which may be read before an element has written "
              "it: one element's answer would depend on the others'%s",
              cell->write->at, describe_cell(ev, cell), cell->write->from);
}

/* Resets what each element starts afresh: its counters, and its tables in memory, whose reads are
 * checked at run time. */
static void forget_element(Evaluator *ev) {
  state_set(ev->arena, &ev->state, ev->draw_cell, ABSENT);
  state_set(ev->arena, &ev->state, ev->generator_cell, ABSENT);
  state_set(ev->arena, &ev->state, ev->trip_cell, ABSENT);
  for (uint32_t id = 1; id < ev->objects.count; id++) {
    if (!object_at(ev, id)->is_captured || !object_at(ev, id)->memory.capacity) continue;
    VEC_EACH (cell, object_at(ev, id)->cells)
      if (cell_at(ev, *cell)->key.kind == KEY_HIDDEN && *cell != object_at(ev, id)->header)
        state_set(ev->arena, &ev->state, *cell, ABSENT);
  }
}

/* Enters the header with opaque values for all its parameters. Returns the new entry block. */
static uint32_t enter_unknown(Evaluator *ev, Header *header) {
  IrFunction *ir = ev->ir;
  uint32_t entry = ir->current = ir_new_block(ir);
  header_open(ev, header, (State){0});
  IrRefs unknowns = {0};
  VEC_EACH (phi, ir->blocks.items[header->block].params)
    VEC_PUSH(ev->arena, unknowns,
             ir_load_local(ir, ir_new_local(ir, ir_at(ir, *phi)->type, 1), ir_int(ir, 0)));
  ir_jump(ir, header->block, unknowns.items, unknowns.count);
  header_enter(ev, header);
  return entry;
}

/* A write with a run-time key may be lowered to selects, which read every candidate entry and so
 * defeat the proof. In memory it reads none, and real reads are checked at run time. So this
 * restarts with such tables in memory, if there are any. */
static void check_reads_at_run_time(Evaluator *ev) {
  bool advised = false;
  for (uint32_t id = 1; id < ev->objects.count; id++) {
    const Object *table = object_at(ev, id);
    if (!table->is_captured || !table->was_written_by_data || table->memory.capacity) continue;
    advise(ev, ADVICE_MEMORY, table->site, TABLE_GROWTH);
    advised = true;
  }
  if (advised) start_again(ev);
}

void prove_elements_independent(Evaluator *ev, Path end, uint32_t first_entry) {
  Compact first = ir_compact(ev->ir, first_entry);
  Cell carried = *find_carried_cell(ev);
  Header header = {.scope = {.first_object = 1}};
  for (int pass = 0; pass < MOST_PASSES; pass++) {
    end.block = ir_new_block(ev->ir); /* its own block already has an exit */
    path_resume(ev, end);
    forget_element(ev);
    header_meet(ev, &header);
    if (pass > 0 && !header.grew) return;
    uint32_t entry = enter_unknown(ev, &header);
    Interface interface;
    end = run_element(ev, &interface);
    if (!end.alive) break;
    ir_clean_up(ev->ir, entry);
    Compact later = ir_compact(ev->ir, entry);
    if (!compact_equal(&first, &later)) break;
  }
  if (ev->strategy->is_aggressive) check_reads_at_run_time(ev);
  refuse_carried(ev, &carried);
}
