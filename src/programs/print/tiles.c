/* Prints a product for a team of blocks. A thread computes a tile of lines. These share their
 * loads, which the device's compiler finds once the tile is unrolled. */
#include "programs/print/print.h"

#include "ops/product/product.h"

/* Declares the kept coordinates of line `t` in the thread's tile. Its lines lie far apart, so that
 * adjacent threads read adjacent elements. */
static void print_tile_coordinates(const StatementPrinter *s) {
  const Statement *statement = s->statement;
  int first = statement->kept - 2, rows = (int)tile_count(statement, 0),
      columns = (int)tile_count(statement, 1);
  print_coordinates_at(s, 0, first, FORMAT(s, "tile / %d", rows * columns));
  text_line(s->out, "const Index row = tile / %d %% %d + t / %d * %d;", columns, rows,
            statement->tile[1], rows);
  text_line(s->out, "const Index column = tile %% %d + t %% %d * %d;", columns, statement->tile[1],
            columns);
  for (int i = 0; i < 2; i++) {
    const char *name = i ? "column" : "row";
    bool overhangs = statement->space.bounds.extent[first + i] % statement->tile[i] != 0;
    text_line(s->out, "const Index c%d = %s < %s ? %s : 0;", first + i, overhangs ? name : "0",
              size_text(s, first + i, first + i + 1), name);
  }
}

/* A product of matrices fuses each multiply with its add, as the device's library does. */
static void print_step(const StatementPrinter *s) {
  const Statement *statement = s->statement;
  DType dtype = statement->reduction.operand;
  Error error;
  if (dtypes[dtype].kind == KIND_FLOAT && statement->operations.count == 1 &&
      statement->reads.count == 2 &&
      statement->operations.items->program ==
          product_program(s->printer->executable->runtime, dtype, &error))
    text_line(s->out, "const %s next = {gf_fma_%s(x0, x1, states[t].total)};", s->state,
              element_type_name(dtype));
  else
    text_line(s->out, "const %s own = %s, next = combine_%s(states[t], own);", s->state,
              lifted_text(s), s->state);
  text_line(s->out, "states[t] = counts ? next : states[t];");
}

void print_tiles(const StatementPrinter *s) {
  const Statement *statement = s->statement;
  Text *out = s->out;
  int kept = statement->kept, ndim = statement->space.bounds.ndim, size = tile_size(statement);
  int lanes = (int)statement->lanes, group = (int)s->printer->graph->team.threads / lanes;
  int tiles = (int)tile_total(statement);
  int gap = statement->by_columns ? group : 1;
  const char *length = size_text(s, kept, ndim);
  text_line(out, "GF_LOCAL %s *const shares = (GF_LOCAL %s *)team->shared;", s->state, s->state);
  text_line(out, "GF_ROLL for (Index start = BLOCK * %d; start < %d; start += BLOCKS * %d) {",
            group, tiles, group);
  text_line(out, "const Index lane = THREAD / %d %% %d, tile = start + THREAD / %d %% %d;", gap,
            lanes, statement->by_columns ? 1 : lanes, group);
  text_line(out, "const %s none = %s;", s->state, identity_text(s));
  text_line(out, "%s states[%d];", s->state, size);
  text_line(out, "GF_UNROLL for (int t = 0; t < %d; t++) states[t] = none;", size);
  text_line(out, "GF_ROLL for (Index first = lane; tile < %d && first < %s; first += %d) {", tiles,
            length, statement->unroll * lanes);
  text_line(out, "GF_UNROLL for (int k = 0; k < %d; k++) {", statement->unroll);
  text_line(out, "const bool counts = k == 0 || first + k * %d < %s;", lanes, length);
  text_line(out, "const Index i = counts ? first + k * %d : first;", lanes);
  print_coordinates_at(s, kept, ndim, "i");
  text_line(out, "GF_UNROLL for (int t = 0; t < %d; t++) {", size);
  print_tile_coordinates(s);
  print_element(s);
  print_step(s);
  for (int i = 0; i < 3; i++) text_line(out, "}");
  text_line(out, "BLOCK_BARRIER;");
  text_line(
      out, "GF_UNROLL for (int t = 0; t < %d; t++) shares[t * (THREADS + 1) + THREAD] = states[t];",
      size);
  text_line(out, "BLOCK_BARRIER;");
  text_line(out, "GF_ROLL for (int t = lane; tile < %d && t < %d; t += %d) {", tiles, size, lanes);
  text_line(out, "%s state = none;", s->state);
  text_line(out, "for (int k = 0; k < %d; k++)", lanes);
  text_line(out,
            "  state = combine_%s(state, shares[t * (THREADS + 1) + THREAD + (k - lane) * %d]);",
            s->state, gap);
  print_tile_coordinates(s);
  text_line(out, "if (c%d == row && c%d == column) {", kept - 2, kept - 1);
  print_finish(s, "state");
  for (int i = 0; i < 3; i++) text_line(out, "}");
  text_line(out, "BLOCK_BARRIER;");
}
