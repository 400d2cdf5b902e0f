/* The general tier's machine as a fixed kernel: its text for devices, and its code for the CPU. */
#include "ops/general/machine.h"

#include "base/embed.h"

/* GCC would merge the two halves of a value's move, which values.inc keeps apart. */
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC optimize("no-tree-vectorize", "no-crossjumping")
#endif

/* clang-format off */
#include "runtime/launch/native.h"
#include "ops/general/device/layout.h"
#include "ops/general/device/values.inc"
#include "ops/general/device/tables.inc"
#include "ops/general/device/collector.inc"
#include "ops/general/device/strings.inc"
#include "ops/general/device/patterns.inc"
#include "ops/general/device/natives.inc"
#include "ops/general/device/calls.inc"
#include "ops/general/device/instructions.inc"
#include "ops/general/device/machine.inc"
/* clang-format on */

EMBED_TEXT(general_layout, "src/ops/general/device/layout.h");
EMBED_TEXT(general_values, "src/ops/general/device/values.inc");
EMBED_TEXT(general_tables, "src/ops/general/device/tables.inc");
EMBED_TEXT(general_collector, "src/ops/general/device/collector.inc");
EMBED_TEXT(general_strings, "src/ops/general/device/strings.inc");
EMBED_TEXT(general_patterns, "src/ops/general/device/patterns.inc");
EMBED_TEXT(general_natives, "src/ops/general/device/natives.inc");
EMBED_TEXT(general_calls, "src/ops/general/device/calls.inc");
EMBED_TEXT(general_instructions, "src/ops/general/device/instructions.inc");
EMBED_TEXT(general_main, "src/ops/general/device/machine.inc");

static void run_threads(void *const *buffers, const void *words, int64_t first, int64_t end) {
  for (int64_t thread = first; thread < end; thread++) work((Buffers)buffers, words, thread);
}

const FixedKernel general_machine = {
    "general",
    {general_layout, general_values, general_tables, general_collector, general_strings,
     general_patterns, general_natives, general_calls, general_instructions, general_main},
    run_threads,
    MACHINE_BLOCK_THREADS,
    MACHINE_RESIDENT_BLOCKS};
