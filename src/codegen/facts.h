/* Summarises the properties of a program that fusion and the schedules decide by. */
#ifndef GPUFUNC_CODEGEN_FACTS_H
#define GPUFUNC_CODEGEN_FACTS_H

#include "compiler/ir/program.h"

enum { FLAT_INDEX_BIT = MAX_DIMENSIONS };

typedef struct {
  uint32_t cost;    /* of running each instruction once; see cost.h */
  uint16_t indices; /* a bit for each axis whose index it reads, and FLAT_INDEX_BIT */
  bool loops, writes_arrays, has_locals;
  bool vectorises;  /* see codegen/cpu/vectorise.h */
  bool suits_lanes; /* see codegen/cpu/lanes.h */
  bool has_strips;  /* see codegen/gpu/strip.h */
} ProgramFacts;

ProgramFacts program_facts(const Program *program);

static inline int index_bit(const IrValue *index) {
  return index->imm.i == IR_FLAT_INDEX ? FLAT_INDEX_BIT : (int)index->imm.i;
}

#endif
