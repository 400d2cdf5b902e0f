/* The steps that all derived programs share: copy the original with changes, then optimise. */
#ifndef GPUFUNC_COMPILER_GRADIENT_DERIVATION_H
#define GPUFUNC_COMPILER_GRADIENT_DERIVATION_H

#include "compiler/gradient/derived.h"
#include "compiler/gradient/modes.h"

/* The variables that hold the latest store of one instruction. */
typedef struct {
  IrRef ref; /* in the original */
  uint32_t has_run, offset, value;
} StoreSite;

typedef struct Derivation Derivation;
struct Derivation {
  Arena arena;
  const Program *original;
  const Wish *wishes;
  IrFunction *ir;
  IrRef *copies; /* by value of the original. The builder may set those of leaves in advance */
  /* The builder adds to these. At first they are the original's, except for the outputs. */
  VEC(DType) inputs, arrays, outputs;
  VEC(const char *) failures;
  VEC(Share) shares;
  VEC(StoreSite) sites;
  void *context;
};

typedef void Builder(Derivation *d); /* it ends the code with a return */

const Derived *derive(Program *original, Builder *build, const Wish *wishes, Error *error);

/* Copies the original's code from the current block on, and calls `emit` for each access to an
 * array. Returns the outputs, and leaves the block that has them open. */
IrRefs derivation_copy(Derivation *d, IrRef (*emit)(Derivation *d, IrRef ref, IrValue access));

/* A copy that writes nothing has to forward what the original stores to its later loads. These
 * three do that. `*is_forwarded` is whether the loaded value came from a store. */
void forwarding_open(Derivation *d);
void forward_store(const Derivation *d, IrRef ref, IrValue store);
IrRef forward_load(const Derivation *d, IrRef ref, IrRef loaded, IrRef *is_forwarded);

static inline const Wish *array_wish(const Derivation *d, int64_t array) {
  return &d->wishes[d->original->inputs.count + d->original->params.count + array];
}

static inline IrRef emit_access(IrFunction *ir, IrOp op, IrType type, int64_t array, IrRef offset,
                                IrRef value) {
  return ir_emit(ir, (IrValue){op, type, {offset, value}, .imm.i = array});
}

#endif
