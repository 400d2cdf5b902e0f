/* Prints the default map for GPUs, in which each thread computes `vector` elements.
 *
 * If a block is full and its flat operands are aligned, a thread moves consecutive elements with
 * one wide access: the packed path. Otherwise the threads' elements are interleaved, which
 * coalesces at any alignment. The choice is made at run time, so a new length or offset needs no
 * new kernel. */
#include "ops/map/schedule.h"

#include "codegen/gpu/cooperation.h"

typedef struct {
  Printer *printer;
  Text *out;
  const Kernel *kernel;
  const MapPlan *plan;
  const Walk *walk;
  uint32_t first, end; /* the range of operands to load (the leaves) or store (the results) */
} Mover;

typedef bool Predicate(const Address *address);

static bool is_packed(const Address *address) {
  return address->layout == LAYOUT_FLAT && address->buffer != NO_BUFFER;
}

static bool is_scalar(const Address *address) {
  return address->layout == LAYOUT_SCALAR;
}

static bool needs_coordinates(const Address *address) {
  return !is_packed(address) && !is_scalar(address);
}

static bool varies(const Address *address) {
  return !is_scalar(address);
}

static const Address *address_of(const Mover *mover, uint32_t operand) {
  return &mover->walk->addresses.items[operand];
}

static bool any(const Mover *mover, Predicate *predicate) {
  for (uint32_t i = mover->first; i < mover->end; i++)
    if (predicate(address_of(mover, i))) return true;
  return false;
}

static DType dtype_of(const Mover *mover, uint32_t operand) {
  return map_operand_dtype(mover->kernel, address_of(mover, operand));
}

static uint32_t pack_bytes(const Mover *mover, DType dtype) {
  return dtypes[dtype].size * mover->plan->vector;
}

static void print_pack_types(const Mover *mover) {
  uint32_t printed = 0;
  for (uint32_t i = 0; i < mover->walk->addresses.count; i++) {
    DType dtype = dtype_of(mover, i);
    if (printed >> dtype & 1) continue;
    printed |= 1U << dtype;
    text_line(mover->out, "typedef union { u32 words[%u]; %s at[%u]; } Pack_%s;",
              (dtypes[dtype].size * mover->plan->vector + 3) / 4, element_type_name(dtype),
              mover->plan->vector, dtypes[dtype].name);
  }
}

static void print_move(const Mover *mover, uint32_t operand, const char *part, const char *memory) {
  const char *name = map_operand_name(mover->printer, mover->kernel, operand);
  if (operand < mover->kernel->leaves.count)
    text_line(mover->out, "%s%s = %s;", name, part, memory);
  else
    text_line(mover->out, "%s = %s%s;", memory, name, part);
}

static const char *direction(const Mover *mover, uint32_t operand) {
  return operand < mover->kernel->leaves.count ? "read" : "write";
}

static void move_pack(const Mover *mover, uint32_t operand) {
  text_line(mover->out, "gf_%s_%u(%s, %s.words);", direction(mover, operand),
            pack_bytes(mover, dtype_of(mover, operand)),
            address_place(mover->printer, mover->walk, address_of(mover, operand)),
            map_operand_name(mover->printer, mover->kernel, operand));
}

static void move_element(const Mover *mover, uint32_t operand, const char *along) {
  print_move(mover, operand, ".at[j]",
             address_element(mover->printer, mover->walk, address_of(mover, operand), along));
}

static void move_elements(const Mover *mover, Predicate *predicate) {
  for (uint32_t i = mover->first; i < mover->end; i++)
    if (predicate(address_of(mover, i))) move_element(mover, i, NULL);
}

static void open_vector_loop(const Mover *mover) {
  text_line(mover->out, "GF_UNROLL for (int j = 0; j < %u; j++) {", mover->plan->vector);
}

static void move_within_row(const Mover *mover, uint32_t operand) {
  const Address *address = address_of(mover, operand);
  bool may_pack = address_is_packed(mover->walk, address);
  if (may_pack) {
    text_line(mover->out, "if ((u64)(%s) %% %u == 0) {",
              address_place(mover->printer, mover->walk, address),
              pack_bytes(mover, dtype_of(mover, operand)));
    move_pack(mover, operand);
    text_line(mover->out, "} else {");
  }
  open_vector_loop(mover);
  move_element(mover, operand, "j");
  text_line(mover->out, "}");
  if (may_pack) text_line(mover->out, "}");
}

/* The vector's first elements follow its first one's place, and the others lead up to its last
 * one's. */
static void move_across_rows(const Mover *mover) {
  Text *out = mover->out;
  int last = mover->walk->rank - 1;
  text_line(out, "const Index room = n%d - c%d;", last, last);
  for (int is_tail = 0; is_tail < 2; is_tail++) {
    if (is_tail) text_line(out, "{");
    if (is_tail)
      print_coordinates(mover->printer, mover->walk,
                        arena_format(out->arena, "i + %u", mover->plan->vector - 1));
    if (is_tail) text_line(out, "c%d -= %u;", last, mover->plan->vector - 1);
    for (uint32_t i = mover->first; i < mover->end; i++) {
      const Address *address = address_of(mover, i);
      if (!needs_coordinates(address)) continue;
      text_line(out,
                address->buffer == NO_BUFFER ? "const %s %s%u = %s;"
                                             : "GF_GLOBAL %s *const %s%u = %s;",
                element_type_name(dtype_of(mover, i)), is_tail ? "tail" : "head", i,
                address_place(mover->printer, mover->walk, address));
    }
  }
  open_vector_loop(mover);
  for (uint32_t i = mover->first; i < mover->end; i++) {
    const Address *address = address_of(mover, i);
    if (!needs_coordinates(address)) continue;
    const char *step =
        address->layout == LAYOUT_STRIDED
            ? arena_format(out->arena, "j * (Index)w[%u]", address_stride_word(address, last))
        : address->layout == LAYOUT_COLUMN ? "0"
                                           : "j";
    print_move(mover, i, ".at[j]",
               arena_format(out->arena, "%s((j < room ? head%u : tail%u) + %s)",
                            address->buffer == NO_BUFFER ? "" : "*", i, i, step));
  }
  text_line(out, "}");
  text_line(out, "}");
}

static void move_by_coordinates(const Mover *mover) {
  Text *out = mover->out;
  int last = mover->walk->rank - 1;
  print_coordinates(mover->printer, mover->walk, "i");
  if (last > 0) text_line(out, "if (n%d %% %u == 0) {", last, mover->plan->vector);
  for (uint32_t i = mover->first; i < mover->end; i++)
    if (needs_coordinates(address_of(mover, i))) move_within_row(mover, i);
  if (last == 0) return;
  text_line(out, "} else {");
  if (mover->plan->straddles) {
    move_across_rows(mover);
  } else {
    open_vector_loop(mover);
    text_line(out, "const Index i = neighbours + j;");
    print_coordinates(mover->printer, mover->walk, "i");
    move_elements(mover, needs_coordinates);
    text_line(out, "}");
  }
  text_line(out, "}");
}

/* This does not use the variable `interleaved`, or the compiler would compute that on the packed
 * path too. */
static const char *interleaved_place(const Mover *mover, const Address *address) {
  return arena_format(mover->out->arena, "(b%d + w[%u] + start + GF_THREAD)[j * %u]",
                      address->buffer, address->word, mover->plan->threads);
}

/* The name of the dialect's predicated load or store for the operand, or NULL if it has none. */
static const char *predicated_move(const Mover *mover, uint32_t operand) {
  const char *name = arena_format(mover->out->arena, "gf_%s_if_%u", direction(mover, operand),
                                  dtypes[dtype_of(mover, operand)].size);
  return is_packed(address_of(mover, operand)) && prelude_defines(&mover->printer->prelude, name)
             ? name
             : NULL;
}

/* Prints the predicated moves. Returns whether any operand still needs a move under a branch. */
static bool move_without_branches(const Mover *mover) {
  bool is_left = false;
  for (uint32_t i = mover->first; i < mover->end; i++) {
    const char *move = predicated_move(mover, i);
    is_left |= !move && varies(address_of(mover, i));
    if (!move) continue;
    text_line(mover->out, "%s(j * %u, remaining, &%s, %s.words + j * %u);", move,
              mover->plan->threads, interleaved_place(mover, address_of(mover, i)),
              map_operand_name(mover->printer, mover->kernel, i),
              dtypes[dtype_of(mover, i)].size / 4);
  }
  return is_left;
}

static void move_under_branch(const Mover *mover) {
  text_line(mover->out, "if (j * %u < remaining) {", mover->plan->threads);
  for (uint32_t i = mover->first; i < mover->end; i++)
    if (is_packed(address_of(mover, i)) && !predicated_move(mover, i))
      print_move(mover, i, ".at[j]", interleaved_place(mover, address_of(mover, i)));
  if (any(mover, needs_coordinates)) {
    text_line(mover->out, "const Index i = interleaved + j * %u;", mover->plan->threads);
    print_coordinates(mover->printer, mover->walk, "i");
    move_elements(mover, needs_coordinates);
  }
  text_line(mover->out, "}");
}

static void move_interleaved(const Mover *mover) {
  uint32_t per_block = mover->plan->threads * mover->plan->vector;
  text_line(
      mover->out,
      "const int remaining = (start + %u <= size ? %u : (int)(size - start)) - (int)GF_THREAD;",
      per_block, per_block);
  open_vector_loop(mover);
  if (move_without_branches(mover)) move_under_branch(mover);
  text_line(mover->out, "}");
}

static void move_operands(const Mover *mover) {
  Text *out = mover->out;
  text_line(out, "if (packed) {");
  text_line(out, "const Index i = neighbours;");
  for (uint32_t i = mover->first; i < mover->end; i++)
    if (is_packed(address_of(mover, i))) move_pack(mover, i);
  if (any(mover, needs_coordinates)) move_by_coordinates(mover);
  text_line(out, "} else {");
  move_interleaved(mover);
  text_line(out, "}");
}

/* Declares `packed`. Every instruction before the first load costs bandwidth, so the packed path's
 * addresses depend on nothing else, and the test for a full block compares 32-bit block numbers. */
static void print_choice_of_path(const Mover *mover) {
  Text *out = mover->out;
  uint32_t per_block = mover->plan->threads * mover->plan->vector;
  text_line(out, "const Index start = (Index)GF_BLOCK * %u;", per_block);
  text_line(out, "const Index neighbours = start + (Index)GF_THREAD * %u;", mover->plan->vector);
  text_line(out, "const Index interleaved = start + GF_THREAD;");
  text_print(out, "  const bool packed = (GF_BLOCK < (u32)((u64)w[%u] / %u)) & !(0",
             mover->walk->word, per_block);
  VEC_EACH (address, mover->walk->addresses) {
    if (is_packed(address))
      text_print(out, " | (u32)(u64)(b%d + w[%u]) %% %u", address->buffer, address->word,
                 pack_bytes(mover, map_operand_dtype(mover->kernel, address)));
  }
  text_print(out, ");\n");
}

static void print_vectors(Mover *mover) {
  Text *out = mover->out;
  print_choice_of_path(mover);
  for (uint32_t i = 0; i < mover->walk->addresses.count; i++)
    text_line(out, "Pack_%s %s = {0};", dtypes[dtype_of(mover, i)].name,
              map_operand_name(mover->printer, mover->kernel, i));
  if (any(mover, varies)) move_operands(mover);
  open_vector_loop(mover);
  move_elements(mover, is_scalar);
  print_element_call(
      mover->printer, mover->kernel, ".at[j]",
      arena_format(out->arena, "packed || interleaved + j * %u < size", mover->plan->threads));
  text_line(out, "}");
  mover->first = mover->end;
  mover->end = mover->walk->addresses.count;
  for (uint32_t i = mover->first; i < mover->end; i++) {
    DType dtype = dtype_of(mover, i);
    for (uint32_t word = 0; dtypes[dtype].size == 2 && word < pack_bytes(mover, dtype) / 4; word++)
      text_line(out, "GF_KEEP_PACKED(y%u.words[%u]);", i - mover->first, word);
  }
  move_operands(mover);
}

static void print_single(const Mover *mover) {
  Text *out = mover->out;
  const Program *program = mover->kernel->steps.items->program;
  print_shared_arrays(out, program);
  if (program->block.threads > 0)
    text_line(out, "const Index i = (Index)GF_BLOCK;");
  else if (mover->plan->is_elastic)
    text_line(out, "const Index i = (Index)GF_BLOCK * GF_BLOCK_SIZE + GF_THREAD;");
  else
    text_line(out, "const Index i = (Index)GF_BLOCK * %u + GF_THREAD;", mover->plan->threads);
  if (program->block.threads == 0) text_line(out, "if (i >= size) return;");
  print_coordinates(mover->printer, mover->walk, "i");
  for (uint32_t i = 0; i < mover->walk->addresses.count; i++)
    text_line(out, "%s %s;", element_type_name(dtype_of(mover, i)),
              map_operand_name(mover->printer, mover->kernel, i));
  for (uint32_t i = 0; i <= mover->walk->addresses.count; i++) {
    if (i == mover->kernel->leaves.count)
      print_element_call(mover->printer, mover->kernel, "", "1");
    if (i == mover->walk->addresses.count) break;
    print_move(mover, i, "",
               address_element(mover->printer, mover->walk, address_of(mover, i), NULL));
  }
}

void print_map_blocks(Printer *printer, const Kernel *kernel, const void *map_plan) {
  const MapPlan *plan = map_plan;
  Mover mover = {printer, &printer->text, kernel, plan, plan->walk, 0, kernel->leaves.count};
  print_element_function(printer, kernel);
  if (plan->vector > 1) print_pack_types(&mover);
  print_index_type(printer, plan->walk);
  printer->resident_blocks = plan->is_elastic;
  print_entry_start(printer, kernel, plan->threads);
  print_walk_sizes(printer, plan->walk);
  if (plan->vector > 1)
    print_vectors(&mover);
  else
    print_single(&mover);
  print_entry_end(printer, kernel);
}
