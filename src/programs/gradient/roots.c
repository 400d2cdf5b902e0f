/* Finds which array each address is in.
 *
 * The reverse code treats a phi as an array of its own. That is wrong if an array is written under
 * one name and read under another, so this declines code that both shares arrays through phis and
 * writes them. */
#include "programs/gradient/structure.h"

typedef struct {
  Structure *s;
  IrFunction *ir;
  bool changed, is_shared;
  VEC(Construct *) open;
} Finder;

static void set_root(Finder *f, IrRef ref, IrRef root) {
  f->changed |= root && !root_of(f->s, ref);
  if (root) origin_of(f->s, ref)->root = root;
}

static void make_root(Finder *f, IrRef ref, DType dtype, Shape shape) {
  if (root_of(f->s, ref)) return;
  set_root(f, ref, ref);
  origin_of(f->s, ref)->dtype = dtype;
  origin_of(f->s, ref)->shape = shape;
}

static void flow_to_phis(Finder *f, IrRefs phis, IrRefs args) {
  for (uint32_t i = 0; i < args.count; i++) {
    const Origin *from = origin_of(f->s, root_of(f->s, args.items[i]));
    if (from) make_root(f, phis.items[i], from->dtype, from->shape);
  }
}

static void follow_value(Finder *f, IrRef ref) {
  const IrValue *value = ir_at(f->ir, ref);
  const Statement *statement = statement_at(f->s, ref);
  if (statement && statement->kind == STATEMENT_ALLOCATE)
    make_root(f, ref, statement->dtype, statement->shape);
  for (int i = 0; i < ir_ops[value->op].arity; i++) {
    IrRef root = root_of(f->s, value->args[i]);
    if (root && value->op != IR_ADD && value->op != IR_COPY && (value->op != IR_SUB || i > 0))
      decline(f->s->ev, "a gradient through a choice between arrays");
    set_root(f, ref, root);
  }
}

static void follow(Finder *f, Items items, const Construct *home) {
  VEC_EACH (item, items) {
    Construct *construct = item->construct;
    if (item->kind <= ITEM_ALIAS) origin_of(f->s, item->ref)->home = home;
    if (item->kind == ITEM_VALUE) follow_value(f, item->ref);
    if (item->kind == ITEM_ALIAS) set_root(f, item->ref, root_of(f->s, item->from));
    if (!construct) continue;
    flow_to_phis(f, construct->phis, construct->starts);
    VEC_EACH (phi, construct->phis) origin_of(f->s, *phi)->home = construct;
    for (int i = 0; i < body_count(construct); i++) {
      follow(f, construct->bodies[i], construct);
      flow_to_phis(f, construct->phis, construct->ends[i]);
    }
  }
}

/* ---- Uses ---- */

static void add_once(Arena *arena, IrRefs *list, IrRef ref) {
  if (!is_listed(*list, ref)) VEC_PUSH(arena, *list, ref);
}

/* Once a construct has ended, what it defines belongs to the one around it. */
static bool is_inside(const Finder *f, IrRef root, uint32_t depth) {
  for (uint32_t i = depth; i < f->open.count; i++)
    if (origin_of(f->s, root)->home == f->open.items[i]) return true;
  return false;
}

/* The reverse code keeps a loop's phis in memory, where the plan could not follow an address. */
static void check_foreign(const Finder *f, IrRef address, bool is_written) {
  const IrValue *value = ir_at(f->ir, address);
  if (is_written) decline(f->s->ev, "a gradient through writes to an array that is older than it");
  if (value->op == IR_ADD || value->op == IR_SUB || value->op == IR_COPY)
    check_foreign(f, value->args[0], false);
  else if (value->op != IR_INPUT && origin_of(f->s, address))
    decline(f->s->ev, "a gradient through a choice between arrays");
}

static void note_use(Finder *f, IrRef address, bool is_written) {
  IrRef root = root_of(f->s, address);
  if (!root) return address ? check_foreign(f, address, is_written) : (void)0;
  const Origin *origin = origin_of(f->s, root);
  IrOp op = ir_at(f->ir, root)->op;
  if (is_written && op == IR_COPY) check_foreign(f, address, true);
  f->is_shared |= origin->is_moved;
  f->s->writes_through_phis |= is_written && (origin->is_moved || op == IR_PHI);
  for (uint32_t depth = f->open.count; depth-- > 0 && !is_inside(f, root, depth);) {
    add_once(f->ir->arena, &f->open.items[depth]->used, root);
    if (is_written) add_once(f->ir->arena, &f->open.items[depth]->written, root);
  }
}

static void note_statement(Finder *f, const Statement *statement) {
  if (statement->kind == STATEMENT_SEED && f->open.count > 0)
    decline(f->s->ev, "a gradient through random draws in a loop, unless gpu.seed has been called");
  VEC_EACH (read, statement->reads) note_use(f, read->address, false);
  VEC_EACH (write, statement->writes) note_use(f, write->address, true);
  VEC_EACH (operation, statement->operations)
    for (uint32_t i = 0; i < operation->captures.count; i++)
      note_use(f, operation->captures.items[i].address,
               operation->program->arrays.items[i].written);
}

/* Whether an address is the start of a buffer of at least `count` elements. */
static bool is_whole(const Finder *f, IrRef address, int64_t count) {
  const IrValue *value = ir_at(f->ir, address);
  const Origin *origin = origin_of(f->s, address);
  if (origin && origin->root == address) return shape_size(&origin->shape) == count;
  if (value->op == IR_COPY) return is_whole(f, value->args[0], count);
  if (value->op != IR_INPUT)
    return statement_at(f->s, address) && statement_at(f->s, address)->count >= count;
  const Array *layout = &f->s->ev->stage->graph.inputs.items[value->imm.i].layout;
  return array_is_contiguous(layout) && shape_size(&layout->shape) >= count;
}

/* A phi that has only one value stands for that value. */
static IrRef resolve(const Structure *s, IrRef ref) {
  return ir_at(s->ev->ir, ref)->op == IR_PHI && root_of(s, ref) ? origin_of(s, ref)->start : ref;
}

static void pass_to_phis(Finder *f, IrRefs phis, IrRefs args, bool is_back_edge) {
  for (uint32_t i = 0; i < args.count; i++) {
    IrRef arg = args.items[i], root = root_of(f->s, arg);
    if (!arg || !root_of(f->s, phis.items[i])) continue;
    if (!is_whole(f, resolve(f->s, arg), shape_size(&origin_of(f->s, phis.items[i])->shape)))
      decline(f->s->ev, "a gradient through a loop or a branch that passes on part of an array");
    note_use(f, arg, false);
    f->is_shared |= !root || ir_at(f->ir, root)->op == IR_COPY ||
                    (is_back_edge && !is_inside(f, root, f->open.count - 1));
    if (root) origin_of(f->s, root)->is_moved = true;
  }
}

static void set_moved(const Finder *f, IrRefs args, bool is_moved) {
  VEC_EACH (arg, args)
    if (root_of(f->s, *arg)) origin_of(f->s, root_of(f->s, *arg))->is_moved = is_moved;
}

static void note_items(Finder *f, Items items);

static void note_construct(Finder *f, Construct *construct) {
  Arena *arena = f->ir->arena;
  pass_to_phis(f, construct->phis, construct->starts, false);
  VEC_PUSH(arena, f->open, construct);
  VEC_COPY(arena, construct->defined, construct->phis);
  for (int i = 0; i < body_count(construct); i++) {
    note_items(f, construct->bodies[i]);
    pass_to_phis(f, construct->phis, construct->ends[i], construct->kind == CONSTRUCT_LOOP);
    set_moved(f, construct->ends[i], false);
  }
  for (int i = 0; construct->kind == CONSTRUCT_BRANCH && i < 2; i++)
    set_moved(f, construct->ends[i], true);
  f->open.count--;
  if (construct->kind != CONSTRUCT_BRANCH)
    VEC_EACH (item, construct->bodies[0]) {
      if (item->kind <= ITEM_ALIAS) VEC_PUSH(arena, construct->defined, item->ref);
      if (item->construct)
        VEC_EACH (ref, item->construct->defined) VEC_PUSH(arena, construct->defined, *ref);
    }
  VEC_EACH (ref, construct->defined)
    origin_of(f->s, *ref)->home = f->open.count ? f->open.items[f->open.count - 1] : NULL;
}

static void note_items(Finder *f, Items items) {
  VEC_EACH (item, items) {
    if (item->construct) note_construct(f, item->construct);
    if (item->kind == ITEM_ALIAS) origin_of(f->s, item->ref)->start = resolve(f->s, item->from);
    if (item->kind != ITEM_VALUE) continue;
    IrOp op = ir_at(f->ir, item->ref)->op;
    if (op == IR_STATEMENT)
      note_statement(f, statement_at(f->s, item->ref));
    else if (!ir_is_pure(op) && op != IR_ARRAY_LOAD)
      decline(f->s->ev, "recursion, or tables made as data decides");
  }
}

void find_roots(Structure *s, Seeds seeds) {
  Finder f = {s, s->ev->ir, .changed = true};
  s->origins = ARENA_NEW(s->ev->arena, Origin, s->end - s->first);
  for (IrRef ref = s->first; ref < s->end; ref++) origin_of(s, ref)->start = ref;
  VEC_EACH (seed, seeds)
    if (seed->view.dtype != DTYPE_NONE)
      make_root(&f, seed->ref, seed->view.dtype, seed->view.space.bounds);
  while (f.changed) {
    f.changed = false;
    follow(&f, s->items, NULL);
  }
  note_items(&f, s->items);
  if (f.is_shared && s->writes_through_phis)
    decline(s->ev, "a gradient through writes to an array that a loop has under two names");
}
