/* gpufunc's elementwise functions on real numbers. Arrays, plain numbers and mapped functions all
 * get their meaning from this table. */
#ifndef GPUFUNC_COMPILER_IR_ELEMENTWISE_H
#define GPUFUNC_COMPILER_IR_ELEMENTWISE_H

#include "compiler/ir/ir.h"

typedef enum {
  ELEMENTWISE_FLOAT, /* integers become floats first */
  ELEMENTWISE_SAME,  /* the result has the arguments' promoted dtype */
  ELEMENTWISE_TEST,  /* the result is a bool */
} ElementwiseKind;

typedef struct Elementwise Elementwise;
struct Elementwise {
  const char *name;
  int arity;
  ElementwiseKind kind;
  IrOp op;
  /* Emits the function. The arguments share one type: a float type, or i64 if the kind allows it.
   * `is_unsigned` treats i64 arguments as u64. */
  IrRef (*emit)(IrFunction *ir, const Elementwise *self, const IrRef *args, bool is_unsigned);
};

extern const Elementwise elementwise_functions[];
extern const int elementwise_function_count;

#endif
