/* Computes the uniforms at each call, and copies a translation out of the compiler's arenas. */
#include "compiler/translate.h"

#include "compiler/passes/passes.h"

const Assumption *uniforms_compute(const Uniforms *uniforms, const Scalar *words, Scalar *values) {
  const IrFunction *ir = &uniforms->ir;
  values[0].i = 0;
  for (IrRef ref = 1; ref < ir->values.count; ref++) {
    const IrValue *value = ir_at(ir, ref);
    if (value->op == IR_CONST) {
      values[ref] = value->imm;
    } else if (value->op == IR_PARAM) {
      values[ref] = words[value->imm.i];
    } else {
      Scalar args[] = {values[value->args[0]], values[value->args[1]], values[value->args[2]]};
      values[ref] = ir_fold(ir, value, args);
    }
  }
  VEC_EACH (assumption, uniforms->assumptions)
    if (!assumption_holds(assumption, values)) return assumption;
  return NULL;
}

static void copy_text(Arena *arena, Concrete *value) {
  value->bytes.bytes = arena_copy(arena, value->bytes.bytes, value->bytes.length);
}

Translation translation_copy(Arena *arena, const Translation *translation) {
  Translation copy = *translation;
  Uniforms *uniforms = &copy.uniforms;
  uniforms->ir = ir_copy(arena, &uniforms->ir);
  VEC_COPY(arena, uniforms->params, uniforms->params);
  VEC_COPY(arena, uniforms->assumptions, uniforms->assumptions);
  VEC_COPY(arena, uniforms->hazards.numbers, uniforms->hazards.numbers);
  VEC_COPY(arena, uniforms->arrays, uniforms->arrays);
  VEC_EACH (array, uniforms->arrays) VEC_COPY(arena, array->entries, array->entries);
  VEC_COPY(arena, copy.inputs, copy.inputs);
  VEC_COPY(arena, copy.targets, copy.targets);
  VEC_COPY(arena, copy.taps, copy.taps);
  VEC_COPY(arena, copy.pullback.owners, copy.pullback.owners);
  VEC_COPY(arena, copy.results, copy.results);
  VEC_EACH (node, copy.results) {
    copy_text(arena, &node->key);
    copy_text(arena, &node->value);
  }
  return copy;
}
