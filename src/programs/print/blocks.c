/* Prints a statement for a team of blocks. In a map, and in a reduction to a number, the element at
 * position i belongs to thread i modulo the number that share it; plan/barriers.c relies on that.
 */
#include "programs/print/print.h"

#include "runtime/launch/sizing.h"

#include <inttypes.h>

enum { WARP = 32 };

/* A thread computes several elements before it stores any, so that their loads overlap. Past the
 * end, it computes its first element again. */
static void print_map(const StatementPrinter *s) {
  const Statement *statement = s->statement;
  Text *out = s->out;
  int ndim = statement->space.bounds.ndim, unroll = statement->unroll;
  const char *size = size_text(s, 0, ndim);
  const char *threads = statement->is_in_first_block ? "THREADS" : "BLOCKS * THREADS";
  if (statement->is_in_first_block) text_line(out, "if (BLOCK == 0)");
  text_line(out, "GF_ROLL for (Index first = ME; first < %s; first += %d * %s) {", size, unroll,
            threads);
  for (uint32_t i = 0; i < statement->writes.count; i++)
    text_line(out, "%s y%u[%d];", element_type_name(statement->writes.items[i].dtype), i, unroll);
  for (int pass = 0; pass < 2; pass++) {
    text_line(out, "GF_UNROLL for (int k = 0; k < %d; k++) {", unroll);
    text_line(out, "const bool is_inside = k == 0 || first + k * %s < %s;", threads, size);
    text_line(out, "const Index i = is_inside ? first + k * %s : first;", threads);
    print_coordinates_at(s, 0, ndim, "i");
    if (pass == 0) print_element(s);
    for (uint32_t i = 0; i < statement->writes.count; i++) {
      if (pass == 0)
        text_line(out, "y%u[k] = %s;", i, result_text(s, i));
      else
        text_line(out, "if (is_inside) %s = y%u[k];", target_text(s, i), i);
    }
    text_line(out, "}");
  }
  text_line(out, "}");
}

/* Opens a loop in which a block takes a group of lines, each with `lanes` threads. Returns the
 * distance between the lanes of a line. */
static int open_groups(const StatementPrinter *s, int64_t lanes, int64_t parts, bool by_columns) {
  int group = (int)(s->printer->graph->team.threads / lanes);
  const char *lines = size_text(s, 0, s->statement->kept);
  bool is_alone = s->statement->is_in_first_block;
  if (is_alone) text_line(s->out, "if (BLOCK == 0)");
  text_line(s->out, "GF_ROLL for (Index item = BLOCK; item < (%s + %d) / %d * %d; item += %s) {",
            lines, group - 1, group, (int)parts, is_alone ? "1" : "BLOCKS");
  text_line(s->out, "const Index lane = THREAD %c %d, part = item %% %d;", by_columns ? '/' : '%',
            by_columns ? group : (int)lanes, (int)parts);
  text_line(s->out, "const Index line = item / %d * %d + THREAD %c %d;", (int)parts, group,
            by_columns ? '%' : '/', by_columns ? group : (int)lanes);
  text_line(s->out, "const bool is_inside = line < %s;", lines);
  print_coordinates_at(s, 0, s->statement->kept, "line");
  text_line(s->out, "%s state = %s;", s->state, identity_text(s));
  return by_columns ? group : 1;
}

static void print_across(const StatementPrinter *s, int gap, int64_t lanes) {
  text_line(s->out, "state = across_%s(team, state, %d, %d);", s->state, gap, (int)lanes);
}

static void print_result(const StatementPrinter *s) {
  text_line(s->out, gives_number(s->statement) ? "{" : "if (is_inside && lane == 0) {");
  print_finish(s, "state");
  text_line(s->out, "}");
}

/* Every warp computes a number for itself, so that no further barrier is needed. */
static void print_sum_of_parts(const StatementPrinter *s) {
  Text *out = s->out;
  int64_t parts = s->statement->parts, lanes = clamp(INT64_C(1) << bits_for(parts), 1, WARP);
  text_line(out, "team_barrier(team);");
  if (gives_number(s->statement)) {
    text_line(out, "{");
    text_line(out, "const Index line = 0, lane = THREAD %% %d, is_inside = 1;", (int)lanes);
    text_line(out, "%s state = %s;", s->state, identity_text(s));
  } else {
    open_groups(s, lanes, 1, false);
  }
  text_line(out, "GF_UNROLL for (Index k = 0; k < %d; k += %d)", (int)parts, (int)lanes);
  text_line(out,
            "  if (is_inside && k + lane < %d) state = combine_%s(state, partials[line * %d + k + "
            "lane]);",
            (int)parts, s->state, (int)parts);
  print_across(s, 1, lanes);
  print_result(s);
  text_line(out, "}");
}

static void print_reduction(const StatementPrinter *s) {
  const Statement *statement = s->statement;
  Text *out = s->out;
  int kept = statement->kept, ndim = statement->space.bounds.ndim;
  int64_t lanes = statement->lanes, parts = statement->parts;
  if (parts > 1) {
    text_line(out, "team->scratch_half ^= SCRATCH_WORDS / 2;");
    text_line(out, "GF_GLOBAL %s *const partials = (GF_GLOBAL %s *)SCRATCH;", s->state, s->state);
  }
  int gap = open_groups(s, lanes, parts, statement->by_columns);
  const char *length = size_text(s, kept, ndim);
  text_line(
      out,
      "GF_ROLL for (Index first = part * %d + lane; is_inside && first < %s; first += %" PRId64
      ") {",
      (int)lanes, length, statement->unroll * lanes * parts);
  text_line(out, "GF_UNROLL for (int k = 0; k < %d; k++) {", statement->unroll);
  text_line(out, "const bool counts = k == 0 || first + k * %" PRId64 " < %s;", lanes * parts,
            length);
  text_line(out, "const Index i = counts ? first + k * %" PRId64 " : first;", lanes * parts);
  print_coordinates_at(s, kept, ndim, "i");
  print_element(s);
  text_line(out, "const %s own = %s, none = %s;", s->state, lifted_text(s), identity_text(s));
  text_line(out, "state = combine_%s(state, counts ? own : none);", s->state);
  text_line(out, "}");
  text_line(out, "}");
  print_across(s, gap, lanes);
  if (parts > 1)
    text_line(out, "if (is_inside && lane == 0) partials[line * %d + part] = state;", (int)parts);
  else
    print_result(s);
  text_line(out, "}");
  if (parts > 1) print_sum_of_parts(s);
}

void print_for_blocks(StatementPrinter *s) {
  print_pointers(s);
  (!s->state ? print_map : tile_size(s->statement) > 1 ? print_tiles : print_reduction)(s);
}
