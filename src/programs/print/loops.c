/* Prints a statement for the CPU, as a function of a range of items that the workers may share. */
#include "programs/print/print.h"

#include "runtime/launch/sizing.h"

#include <inttypes.h>
#include <string.h>

enum { TILE = 64, LEAST_VECTOR_RUN = 8, ITEMS_PER_WORKER = 4, GRAIN_NANOSECONDS = 2500 };

static void open_loop(const StatementPrinter *s, int axis, const char *prefix, const char *first,
                      const char *end) {
  text_line(s->out, "%sfor (Index c%d = %s; c%d < %s; c%d++) {", prefix, axis, first, axis, end,
            axis);
}

static void close_to(const StatementPrinter *s, int depth) {
  while (s->out->depth > depth) text_line(s->out, "}");
}

/* The innermost loop runs in segments within which no shifted read wraps, so that it vectorises. */
static void open_innermost(StatementPrinter *s, const char *prefix, const char *first,
                           const char *end) {
  const Statement *statement = s->statement;
  int axis = statement->space.bounds.ndim - 1;
  VEC_EACH (read, statement->reads) {
    int64_t shift = read->shifts[axis], turn = statement->space.bounds.extent[axis] - shift;
    const Use *earliest = statement->reads.items;
    while (earliest->shifts[axis] != shift) earliest++;
    if (!shift || earliest < read) continue;
    if (!s->wraps_by_segment) {
      text_line(s->out, "for (Index low = %s, high; low < %s; low = high) {", first, end);
      text_line(s->out, "high = %s;", end);
    }
    s->wraps_by_segment = true;
    text_line(s->out,
              "const Index wrap%" PRId64 " = low < %" PRId64 " ? %" PRId64 " : -%" PRId64 ";",
              shift, turn, shift, turn);
    text_line(s->out, "if (low < %" PRId64 ") high = SMALLER(high, %" PRId64 ");", turn, turn);
  }
  open_loop(s, axis, prefix, s->wraps_by_segment ? "low" : first,
            s->wraps_by_segment ? "high" : end);
}

/* An item is a position in the first few axes. Returns how many axes that is. */
static int print_map(StatementPrinter *s) {
  const Statement *statement = s->statement;
  int ndim = statement->space.bounds.ndim, split = 1;
  const char *prefix = statement_writes_captures(statement) ? "" : "GF_INDEPENDENT ";
  int64_t wanted = (int64_t)ITEMS_PER_WORKER * s->printer->graph->device->processors;
  while (statement->is_parallel && split < ndim - 1 &&
         space_bound(&statement->space, 0, split) < wanted)
    split++;
  if (ndim == 1) {
    open_innermost(s, prefix, "first", "end");
  } else {
    text_line(s->out, "for (Index item = first; item < end; item++) {");
    print_coordinates_at(s, 0, split, "item");
    for (int axis = split; axis < ndim - 1; axis++)
      open_loop(s, axis, "", "0", size_text(s, axis, axis + 1));
    open_innermost(s, prefix, "0", size_text(s, ndim - 1, ndim));
  }
  print_element(s);
  for (uint32_t i = 0; i < statement->writes.count; i++)
    text_line(s->out, "%s = %s;", target_text(s, i), result_text(s, i));
  return split;
}

/* The parts divide the first reduced axis. */
static void open_reduced_axis(StatementPrinter *s, int axis, const char *prefix) {
  const Statement *statement = s->statement;
  const char *first = "0", *end = size_text(s, axis, axis + 1);
  if (axis == statement->kept && statement->parts > 1) {
    first = FORMAT(s, "%s * part / %d", end, (int)statement->parts);
    end = FORMAT(s, "%s * (part + 1) / %d", end, (int)statement->parts);
  }
  if (prefix)
    open_innermost(s, prefix, first, end);
  else
    open_loop(s, axis, "", first, end);
}

static bool keeps_partials(const Statement *statement) {
  return statement->parts > 1 || gives_number(statement);
}

static void print_part_end(const StatementPrinter *s, const char *line, const char *state) {
  if (keeps_partials(s->statement))
    text_line(s->out, "((%s *)SCRATCH)[(%s) * %d + part] = %s;", s->state, line,
              (int)s->statement->parts, state);
  else
    print_finish(s, state);
}

/* The compiler may keep a total for each vector lane. Its minimum and maximum would lose a NaN. */
static void print_along_rows(StatementPrinter *s) {
  static const char *const OPERATORS[] = {
      [REDUCE_SUM] = "+",   [REDUCE_SQUARES] = "+", [REDUCE_PRODUCT] = "*",
      [REDUCE_MIN] = "min", [REDUCE_MAX] = "max",
  };
  const Statement *statement = s->statement;
  const Reduction *reduction = &statement->reduction;
  Text *out = s->out;
  int ndim = statement->space.bounds.ndim, depth = out->depth;
  bool has_lanes = reduction->kind < REDUCE_ARGMIN && statement->kept < ndim &&
                   statement->space.bounds.extent[ndim - 1] >= LEAST_VECTOR_RUN;
  bool seeks_nan =
      has_lanes && reduction->kind >= REDUCE_MIN && dtype_is_inexact(reduction->operand);
  const char *type = element_type_name(reduction->operand), *prefix = "";
  print_coordinates_at(s, 0, statement->kept, "line");
  text_line(out, "%s state = %s;", s->state, identity_text(s));
  if (has_lanes) {
    text_line(out, "%s total = state.total, nan = 0;", type);
    prefix = FORMAT(s, "_Pragma(\"omp simd reduction(%s:total)%s%s\") ", OPERATORS[reduction->kind],
                    seeks_nan ? " reduction(+:nan)" : "",
                    statement_can_fail(statement) ? " reduction(|:failed)" : "");
  }
  for (int axis = statement->kept; axis < ndim; axis++)
    open_reduced_axis(s, axis, axis == ndim - 1 ? prefix : NULL);
  print_element(s);
  text_line(out, "const %s own = %s;", s->state, lifted_text(s));
  if (!has_lanes)
    text_line(out, "state = combine_%s(state, own);", s->state);
  else if (reduction->kind < REDUCE_MIN)
    text_line(out, "total %s= own.total;", OPERATORS[reduction->kind]);
  else
    text_line(out, "total = own.total %c total ? own.total : total;",
              reduction->kind == REDUCE_MIN ? '<' : '>');
  if (seeks_nan) text_line(out, "nan += own.total != own.total ? own.total : 0;");
  close_to(s, depth);
  if (has_lanes) text_line(out, "state.total = nan ? nan : total;");
  print_part_end(s, "line", "state");
}

/* An item is a tile of adjacent lines, which are the lanes of the vectors. */
static void print_along_columns(StatementPrinter *s) {
  const Statement *statement = s->statement;
  Text *out = s->out;
  int column = statement->kept - 1, depth = out->depth;
  const char *columns = size_text(s, column, column + 1);
  const char *each =
      FORMAT(s, "for (Index k = 0, c%d = start; k < width; k++, c%d++)", column, column);
  int64_t bound = statement->space.bounds.extent[column];
  bool is_whole = !statement->space.extents[column] && (bound < TILE || bound % TILE == 0);
  text_line(out, "const Index tiles = (%s + %d) / %d, row = line / tiles;", columns, TILE - 1,
            TILE);
  text_line(out, "const Index start = line %% tiles * %d;", TILE);
  text_line(out, "const Index width = %s;",
            is_whole ? FORMAT(s, "%d", (int)clamp(bound, 1, TILE))
                     : FORMAT(s, "SMALLER(%s - start, %d)", columns, TILE));
  print_coordinates_at(s, 0, column, "row");
  text_line(out, "%s states[%d];", s->state, TILE);
  text_line(out, "%s states[k] = (%s)%s;", each, s->state, identity_text(s));
  for (int axis = statement->kept; axis < statement->space.bounds.ndim; axis++)
    open_reduced_axis(s, axis, NULL);
  text_line(out, "GF_INDEPENDENT %s {", each);
  print_element(s);
  text_line(out, "states[k] = combine_%s(states[k], (%s)%s);", s->state, s->state, lifted_text(s));
  close_to(s, depth);
  text_line(out, "%s {", each);
  print_part_end(s, FORMAT(s, "row * %s + c%d", columns, column), "states[k]");
}

/* Returns the number of items, and its bound. */
static const char *print_range(StatementPrinter *s, int64_t *most) {
  const Statement *statement = s->statement;
  int kept = statement->kept, parts = (int)statement->parts;
  if (!s->state) {
    int split = print_map(s);
    *most = space_bound(&statement->space, 0, split);
    return size_text(s, 0, split);
  }
  text_line(s->out, "for (Index item = first; item < end; item++) {");
  text_line(s->out, "const Index line = item / %d, part = item %% %d;", parts, parts);
  (statement->by_columns ? print_along_columns : print_along_rows)(s);
  *most = space_bound(&statement->space, 0, kept - statement->by_columns) * parts;
  if (!statement->by_columns) return FORMAT(s, "%s * %d", size_text(s, 0, kept), parts);
  *most *= divide_up(statement->space.bounds.extent[kept - 1], TILE);
  return FORMAT(s, "%s * ((%s + %d) / %d) * %d", size_text(s, 0, kept - 1),
                size_text(s, kept - 1, kept), TILE - 1, TILE, parts);
}

/* Statements with the same code share a function. */
static uint32_t define_range(GraphPrinter *printer, const char *body) {
  uint32_t number = 0;
  while (number < printer->ranges.count && strcmp(printer->ranges.items[number], body) != 0)
    number++;
  if (number < printer->ranges.count) return number;
  VEC_PUSH(printer->arena, printer->ranges, body);
  text_print(&printer->functions.text,
             "static __attribute__((noinline)) void range%u(const void *context, i64 first, i64 "
             "end) {\n%s}\n\n",
             number, body);
  return number;
}

static void print_sum_of_parts(const StatementPrinter *s) {
  const Statement *statement = s->statement;
  print_pointers(s);
  text_line(s->out, "for (Index line = 0; line < %s; line++) {", size_text(s, 0, statement->kept));
  print_coordinates_at(s, 0, statement->kept, "line");
  text_line(s->out, "const %s *partials = (%s *)SCRATCH + line * %d;", s->state, s->state,
            (int)statement->parts);
  text_line(s->out, "%s state = partials[0];", s->state);
  text_line(s->out, "for (int k = 1; k < %d; k++) state = combine_%s(state, partials[k]);",
            (int)statement->parts, s->state);
  print_finish(s, "state");
  text_line(s->out, "}");
}

/* The function copies the words, so that the compiler knows the constants, and that no store
 * changes the others. */
void print_for_loops(StatementPrinter *s) {
  const Statement *statement = s->statement;
  Text body = {s->printer->arena, .depth = 1}, *entry = s->out;
  s->out = &body;
  text_line(&body, "const Job *const job = context;");
  text_line(&body, "Team *const team = job->team;");
  text_print(&body, "  const i64 w[] = {");
  for (uint32_t i = 0; i < s->refs.count; i++) {
    IrRef ref = *s->refs.items[i];
    text_print(&body, "%s, ",
               ir_is_const(s->printer->graph->ir, ref) ? word_of(s->printer, ref)
                                                       : FORMAT(s, "job->w[%u]", i));
  }
  text_print(&body, "0};\n  u32 failed = 0;\n");
  print_pointers(s);
  int64_t most;
  const char *items = print_range(s, &most);
  close_to(s, 1);
  if (statement_can_fail(statement))
    text_line(&body, "if (failed) gf_report(team->control + CONTROL_FAILURE, job->failure);");
  uint32_t number = define_range(s->printer, body.chars);
  s->out = entry;
  text_line(entry, "const Job job = {team, w, (u64)trips << FAILURE_BITS | FAILED_ELEMENT};");
  /* An estimate of a parallel statement's time is that of one worker. */
  double alone = statement->nanoseconds * s->printer->graph->device->processors;
  int64_t grain = 1 + (int64_t)((double)most * GRAIN_NANOSECONDS / alone);
  if (statement->is_parallel)
    text_line(entry, "team->workers(range%u, &job, %s, %" PRId64 ", 0);", number, items,
              grain > TILE ? grain / TILE * TILE : grain);
  else
    text_line(entry, "range%u(&job, 0, %s);", number, items);
  if (s->state && keeps_partials(statement)) print_sum_of_parts(s);
}
