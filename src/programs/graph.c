/* Facts about statements, uses and sites. */
#include "programs/graph.h"

static void add_ref(Arena *arena, RefList *list, IrRef *ref) {
  if (*ref) VEC_PUSH(arena, *list, ref);
}

RefList statement_refs(Arena *arena, Statement *statement) {
  RefList list = {0};
  for (int axis = 0; axis < statement->space.bounds.ndim; axis++)
    add_ref(arena, &list, &statement->space.extents[axis]);
  VEC_EACH (use, statement->reads) add_ref(arena, &list, &use->address);
  VEC_EACH (use, statement->writes) add_ref(arena, &list, &use->address);
  VEC_EACH (operation, statement->operations) {
    VEC_EACH (param, operation->params) add_ref(arena, &list, param);
    VEC_EACH (use, operation->captures) add_ref(arena, &list, &use->address);
  }
  for (int i = 0; i < LOG_WORDS; i++) add_ref(arena, &list, &statement->numbers[i]);
  return list;
}

int64_t statement_cost(const Statement *statement) {
  int64_t cost = 1 + statement->reads.count + statement->writes.count;
  VEC_EACH (operation, statement->operations) cost += (int64_t)operation->facts.cost - 1;
  return cost;
}

bool statement_can_fail(const Statement *statement) {
  VEC_EACH (operation, statement->operations)
    if (operation->program->failures.count > 0) return true;
  return false;
}

bool statement_writes_captures(const Statement *statement) {
  VEC_EACH (operation, statement->operations)
    if (operation->facts.writes_arrays) return true;
  return false;
}

int64_t use_size(const Use *use, const Space *space) {
  int64_t size = 1;
  for (int axis = 0; axis < space->bounds.ndim; axis++)
    if (use->strides[axis]) size *= space->bounds.extent[axis];
  return size;
}

bool use_has_shifts(const Use *use) {
  for (int axis = 0; axis < MAX_DIMENSIONS; axis++)
    if (use->shifts[axis]) return true;
  return false;
}

enum { MAX_TERMS = 16, MAX_TERM_DEPTH = 10 };

/* A constant plus multiples of values. Its numbers wrap, as the IR's do. */
typedef struct {
  uint64_t constant, factors[MAX_TERMS];
  IrRef values[MAX_TERMS];
  int count;
} Sum;

static bool add_term(const IrFunction *ir, Sum *sum, IrRef ref, uint64_t factor, int depth) {
  const IrValue *value = ir_at(ir, ref);
  const IrRef *args = value->args;
  if (value->op == IR_CONST) return sum->constant += factor * (uint64_t)value->imm.i, true;
  if (depth > 0 && (value->op == IR_ADD || value->op == IR_SUB))
    return add_term(ir, sum, args[0], factor, depth - 1) &&
           add_term(ir, sum, args[1], value->op == IR_SUB ? -factor : factor, depth - 1);
  if (depth > 0 && value->op == IR_NEG) return add_term(ir, sum, args[0], -factor, depth - 1);
  for (int i = 0; i < 2 && depth > 0 && value->op == IR_MUL; i++)
    if (ir_is_const(ir, args[i]))
      return add_term(ir, sum, args[1 - i], factor * (uint64_t)ir_at(ir, args[i])->imm.i,
                      depth - 1);
  int term = 0;
  while (term < sum->count && sum->values[term] != ref) term++;
  if (term == MAX_TERMS) return false;
  sum->count += term == sum->count;
  sum->values[term] = ref;
  sum->factors[term] += factor;
  return true;
}

Difference ir_difference(const IrFunction *ir, IrRef a, IrRef b) {
  Sum sum = {0};
  if (!add_term(ir, &sum, a, 1, MAX_TERM_DEPTH) ||
      !add_term(ir, &sum, b, UINT64_MAX, MAX_TERM_DEPTH))
    return (Difference){0, 1};
  uint64_t divisor = 0;
  for (int term = 0; term < sum.count; term++) {
    uint64_t factor = sum.factors[term] > INT64_MAX ? -sum.factors[term] : sum.factors[term];
    for (uint64_t rest; factor; divisor = factor, factor = rest) rest = divisor % factor;
  }
  return divisor > INT64_MAX ? (Difference){0, 1}
                             : (Difference){(int64_t)sum.constant, (int64_t)divisor};
}

int64_t space_bound(const Space *space, int first, int end) {
  int64_t size = 1;
  for (int axis = first; axis < end; axis++) size *= space->bounds.extent[axis];
  return size;
}

bool sites_join(Sites *sites, const Sites *more) {
  bool grew = false;
  for (size_t i = 0; i < COUNT_OF(sites->words); i++) {
    grew |= (more->words[i] & ~sites->words[i]) != 0;
    sites->words[i] |= more->words[i];
  }
  return grew;
}

bool sites_meet(const Sites *a, const Sites *b) {
  for (size_t i = 0; i < COUNT_OF(a->words); i++)
    if (a->words[i] & b->words[i]) return true;
  return false;
}
