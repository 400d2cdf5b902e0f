/* The IR describes the computation of one element, as typed values in SSA form, in basic blocks
 * that take parameters. This is its builder, which folds constants (fold.c), applies identities
 * (simplify.c) and infers integer ranges (range.c) as each value is added.
 *
 * Block 0 is the entry. The control-flow graph may be irreducible. In a finished program every
 * block is reachable, and a value is defined before its uses in the order of the blocks. */
#ifndef GPUFUNC_COMPILER_IR_IR_H
#define GPUFUNC_COMPILER_IR_IR_H

#include "base/arena.h"
#include "base/dtype.h"
#include "compiler/ir/ops.h"

/* TYPE_I32 appears only where a range proves that an i64 fits. */
typedef enum { TYPE_VOID, TYPE_BOOL, TYPE_I32, TYPE_I64, TYPE_F32, TYPE_F64 } IrType;

enum { IR_FLAT_INDEX = -1 }; /* the element's row-major position in the call's shape */

/* As the `imm` of a library call, this allows an absolute error of a few units in the last place of
 * 1, in place of a relative error. */
enum { IR_COARSE = 1 };

/* As the `imm` of a copy, this marks a whole number. Like an integer, it does not take on the f32
 * precision of what it was computed from. */
enum { IR_WHOLE = 2 };

typedef uint32_t IrRef; /* an index into IrFunction.values; 0 is no value */
typedef VEC(IrRef) IrRefs;

typedef struct {
  int64_t low, high;
} IrRange;

typedef struct {
  IrOp op;
  IrType type;
  IrRef args[3];
  bool uniform; /* the same for every element: see IrFunction.hoists */
  Scalar imm;
  IrRange range; /* of an integer */
} IrValue;

typedef enum {
  EXIT_OPEN,   /* still being built */
  EXIT_JUMP,   /* to targets[0], whose parameters all take `args` at once */
  EXIT_BRANCH, /* to targets[0] if `condition`, else targets[1]; neither has parameters */
  EXIT_RETURN, /* `args` are the outputs: see Program */
  EXIT_FAIL,   /* a run-time error, whose message is the program's failures[failure] */
} IrExitKind;

typedef struct {
  IrExitKind kind;
  IrRef condition;
  uint32_t targets[2];
  IrRefs args;
  uint32_t failure;
} IrExit;

typedef struct {
  IrRefs params, code;
  IrExit exit;
} IrBlock;

/* A local is an array that is private to the element. It starts uninitialised. */
typedef struct {
  IrType type;
  uint32_t length;
} IrLocal;

typedef struct {
  Arena *arena;
  VEC(IrValue) values;
  VEC(IrBlock) blocks;
  VEC(IrLocal) locals;
  uint32_t current; /* the block being filled */
  /* While this is set, a pure operation on constants and parameters is uniform: it is hoisted out
   * of the blocks, for the host to compute. A finished program has parameters in place of these. */
  bool hoists;
  IrRef *shared; /* a hash table of the values that belong to no block */
  uint32_t shared_count, shared_capacity;
} IrFunction;

/* The type that holds an element of this dtype, or each part of a complex one. */
IrType ir_type_of(DType dtype);

static inline bool ir_is_float(IrType type) {
  return type == TYPE_F32 || type == TYPE_F64;
}

static inline bool ir_is_integer(IrType type) {
  return type == TYPE_I32 || type == TYPE_I64;
}

/* The pointer is valid only until the next value is added. */
static inline IrValue *ir_at(const IrFunction *ir, IrRef ref) {
  return &ir->values.items[ref];
}

static inline bool ir_is_const(const IrFunction *ir, IrRef ref) {
  return ir_at(ir, ref)->op == IR_CONST;
}

static inline bool ir_is_pure(IrOp op) {
  IrClass class = ir_ops[op].class;
  return class != CLASS_LEAF && class != CLASS_PHI && class != CLASS_READ && class != CLASS_WRITE;
}

static inline bool ir_accesses_array(IrOp op) {
  return op >= IR_ARRAY_LOAD && op <= IR_ATOMIC_CAS;
}

static inline uint64_t ir_local_bytes(IrLocal local) {
  bool is_wide = local.type == TYPE_I64 || local.type == TYPE_F64;
  return (uint64_t)local.length * (local.type == TYPE_BOOL ? 1 : is_wide ? 8 : 4);
}

static inline bool ir_commutes(IrOp op) {
  return op == IR_ADD || op == IR_MUL || op == IR_AND || op == IR_OR || op == IR_XOR || op == IR_EQ;
}

static inline int ir_target_count(const IrExit *exit) {
  return exit->kind == EXIT_BRANCH ? 2 : exit->kind == EXIT_JUMP;
}

void ir_init(IrFunction *ir, Arena *arena); /* creates an empty entry block, and makes it current */

IrRef ir_const(IrFunction *ir, IrType type, Scalar value); /* rounds an f32 */
IrRef ir_bool(IrFunction *ir, bool value);
IrRef ir_int(IrFunction *ir, int64_t value);
IrRef ir_float(IrFunction *ir, IrType type, double value);
IrRef ir_leaf(IrFunction *ir, IrOp op, IrType type, int64_t imm);

/* These append to the current block, unless the operation folds to a value that exists. */
IrRef ir_emit(IrFunction *ir, IrValue value);
IrRef ir_unary(IrFunction *ir, IrOp op, IrRef a);
IrRef ir_binary(IrFunction *ir, IrOp op, IrRef a, IrRef b);
IrRef ir_select(IrFunction *ir, IrRef condition, IrRef if_true, IrRef if_false);
IrRef ir_convert(IrFunction *ir, IrType type, IrRef a);
IrRef ir_cast(IrFunction *ir, DType dtype, IrRef a);

IrRef ir_load_local(IrFunction *ir, uint32_t local, IrRef index);
void ir_store_local(IrFunction *ir, uint32_t local, IrRef index, IrRef value);

uint32_t ir_new_block(IrFunction *ir);
IrRef ir_new_phi(IrFunction *ir, uint32_t block, IrType type);
uint32_t ir_new_local(IrFunction *ir, IrType type, uint32_t length);

/* These end the current block. The caller must set `current` before it emits more code. */
void ir_jump(IrFunction *ir, uint32_t target, const IrRef *args, uint32_t count);
void ir_branch(IrFunction *ir, IrRef condition, uint32_t if_true, uint32_t if_false);
void ir_return(IrFunction *ir, const IrRef *outputs, uint32_t count);
void ir_fail(IrFunction *ir, uint32_t failure);

/* ir_same tells whether two values are the same operation on the same arguments. Such values have
 * the same ir_hash. */
bool ir_same(const IrValue *a, const IrValue *b);
uint64_t ir_hash(const IrValue *value);

/* Computes a pure operation on the host, given the values of its arguments. */
Scalar ir_fold(const IrFunction *ir, const IrValue *value, const Scalar args[3]);

int64_t ir_philox(uint64_t key, uint64_t low, uint64_t high); /* see IR_RANDOM */

IrRange ir_infer_range(const IrFunction *ir, const IrValue *value);
IrRange ir_range_of_dtype(DType dtype); /* the range of its elements, as i64 */
IrRange ir_range_join(IrRange a, IrRange b);

static inline bool ir_within(const IrFunction *ir, IrRef ref, int64_t low, int64_t high) {
  return ir_at(ir, ref)->range.low >= low && ir_at(ir, ref)->range.high <= high;
}

/* Returns a cheaper value with the same bits as the pure `value`, or 0 if none is known. */
IrRef ir_simplify(IrFunction *ir, const IrValue *value);

#endif
