/* In the printed code, `stop` is 1 plus the number of the barrier that a thread is at, or 0 at the
 * end. The shared `rounds` has thread 0's stop and a count of failures, twice over, so that one
 * round can be read while the next is written. */
#include "codegen/gpu/cooperation.h"

#include "codegen/polls.h"

bool runs_in_rounds(const Program *program) {
  return program->block.may_diverge || (program->block.barriers > 0 && program_polls(program));
}

void print_shared_arrays(Text *out, const Program *program) {
  const ThreadBlock *block = &program->block;
  bool has_zeroed = runs_in_rounds(program);
  if (has_zeroed) {
    text_line(out, "GF_SHARED u32 rounds[4];");
    text_line(out, "if (GF_THREAD == 0) rounds[2] = rounds[3] = 0;");
  }
  for (uint32_t i = 0; i < block->shared.count; i++) {
    const SharedArray *array = &block->shared.items[i];
    uint32_t number = program->arrays.count + i;
    text_line(out, "GF_SHARED GF_ALIGNED(%d) %s array%u[%u];", SHARED_ALIGNMENT,
              element_type_name(array->dtype), number, array->length);
    if (array->is_scratch) continue;
    text_line(
        out, "for (u32 i = 0; i < %u; i += %u) if (i + GF_THREAD < %u) array%u[i + GF_THREAD] = 0;",
        array->length, block->threads, array->length, number);
    has_zeroed = true;
  }
  if (has_zeroed) text_line(out, "GF_BARRIER;");
}

void print_shared_list(Text *out, const Program *program, bool with_types) {
  for (uint32_t i = 0; i < program->block.shared.count; i++) {
    text_print(out, ", ");
    if (with_types)
      text_print(out, "GF_LOCAL %s *", element_type_name(program->block.shared.items[i].dtype));
    text_print(out, "array%u", program->arrays.count + i);
  }
  if (runs_in_rounds(program)) text_print(out, ", %srounds", with_types ? "GF_LOCAL u32 *" : "");
}

void rounds_open(Text *out, const Program *program) {
  text_line(out, "u32 stop = ~0u, failure = 0, parity = 0, agreed;");
  text_print(out, "resume:\n");
  text_line(out, "GF_OPAQUE(stop);");
  for (uint32_t n = 1; n <= program->block.barriers; n++)
    text_line(out, "if (stop == %u) goto resume%u;", n, n);
  text_line(out, "if (stop == 0) goto arrive;");
}

void print_round_barrier(Text *out, const IrValue *barrier) {
  text_line(out, "stop = %d;", (int)barrier->imm.i + 1);
  text_line(out, "goto arrive;");
  text_print(out, "resume%d:\n", (int)barrier->imm.i + 1);
}

void print_round_return(Text *out, uint32_t failure) {
  text_line(out, "stop = 0, failure = %u;", failure);
  text_line(out, "goto arrive;");
}

/* A thread that finds itself out of step sits out one more round, in which it tells the others. */
void rounds_close(Text *out, const Program *program, bool polls) {
  if (polls) {
    text_print(out, "done:\n");
    print_round_return(out, program->failures.count);
  }
  text_print(out, "arrive:\n");
  text_line(out, "if (GF_THREAD == 0) rounds[parity] = stop;");
  text_line(out, "if (failure) gf_shared_atomic_add_u32(rounds + 2 + parity, 1);");
  text_line(out, "GF_GLOBAL_BARRIER;");
  text_line(out, "if (rounds[2 + parity]) return failure;");
  text_line(out, "agreed = rounds[parity];");
  if (program->block.may_diverge)
    text_line(out, "if (stop != agreed) failure = %u + (stop ? stop : agreed), stop = 0;",
              program->block.first_failure);
  text_line(out, "if (agreed == 0) return failure;");
  text_line(out, "parity ^= 1;");
  text_line(out, "goto resume;");
}
