/* Estimates the cost of code. The unit, throughout code generation, is one addition. */
#ifndef GPUFUNC_CODEGEN_COST_H
#define GPUFUNC_CODEGEN_COST_H

#include "compiler/ir/ir.h"

uint32_t block_cost(const IrFunction *ir, const IrBlock *block);

#endif
