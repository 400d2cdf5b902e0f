/* Keeps the counts of work. */
#include "runtime/launch/tier.h"

#include "base/hash.h"
#include "codegen/polls.h"
#include "runtime/programs.h"

#include <stdlib.h>

/* In additions. These are below the cost of a compile, since a function that has come this far will
 * probably go on. An element's loads and stores count as ELEMENT_WORK, and a launch as 1 /
 * MOST_LAUNCHES of the whole. */
static const int64_t WORK_FOR_CPU = (int64_t)1 << 28, WORK_FOR_GPU = (int64_t)1 << 30;
enum { ELEMENT_WORK = 32, MOST_LAUNCHES = 2048 };

/* A GPU spends instructions on fetching a parameter, so a launch of more work keeps its literals.
 */
static const double LONG_LAUNCH = 0x1p29;

/* Each table has one place for a hash. A fusion that is compiled is remembered apart, so that a
 * stream of new ones does not displace it. */
enum { PLACES = 4096 };

struct Tiers {
  struct {
    uint64_t hash;
    int64_t work;
  } counts[PLACES];
  uint64_t compiled[PLACES];
};

static Tiers *tiers_of(Fusion *fusion) {
  Runtime *runtime = fusion->context->runtime;
  if (!runtime->tiers && !(runtime->tiers = calloc(1, sizeof(Tiers))))
    arena_raise_no_memory(fusion->arena);
  return runtime->tiers;
}

static int64_t work_for_compile(const Fusion *fusion) {
  return fusion->target->has_blocks ? WORK_FOR_GPU : WORK_FOR_CPU;
}

void tier_count(const Fusion *fusion, const Tier *tier, int64_t work) {
  Tiers *tiers = fusion->context->runtime->tiers;
  if (!tier->hash) return;
  size_t place = tier->hash % PLACES;
  if (tiers->counts[place].hash != tier->hash) tiers->counts[place].work = 0;
  tiers->counts[place].hash = tier->hash;
  if ((tiers->counts[place].work += work) >= work_for_compile(fusion))
    tiers->compiled[place] = tier->hash;
}

/* Fast math has approximations that only compiled code makes. How long a loop runs is known only
 * afterwards, so it is interpreted only where it can be given up: on the CPU, and before anything
 * is overwritten. */
static bool suits_interpreter(const Fusion *fusion, ProgramFacts facts, bool overwrites) {
  VEC_EACH (step, fusion->kernel.steps)
    if (step->program->math == MATH_FAST) return false;
  return !facts.loops || !(fusion->target->has_blocks || overwrites || facts.writes_arrays);
}

Tier tier_choose(Fusion *fusion, bool overwrites) {
  const Target *target = fusion->target;
  TierPolicy policy = fusion->context->runtime->tier_policy;
  if (fusion->root->program->block.threads > 0) return (Tier){0};
  if (fusion->wants_source || !target->has_f64 || !target->has_atomics64) return (Tier){0};
  if (policy == TIER_INTERPRETED || !context_can_compile(fusion->context))
    return (Tier){true, INT64_MAX, 0};
  if (policy == TIER_COMPILED) return (Tier){0};
  Tier tier = {.hash = (uintptr_t)target->dialect, .budget = INT64_MAX};
  VEC_EACH (step, fusion->kernel.steps)
    tier.hash = hash_mix(tier.hash, step->program->form ? step->program->form
                                                        : step->program->id & ~POLLING_ID);
  const Tiers *tiers = tiers_of(fusion);
  if (tiers->compiled[tier.hash % PLACES] == tier.hash) return tier;
  ProgramFacts facts = kernel_facts(&fusion->kernel);
  int64_t most = work_for_compile(fusion), size = shape_size(&fusion->space);
  if (!suits_interpreter(fusion, facts, overwrites)) return tier;
  tier_count(fusion, &tier,
             most / MOST_LAUNCHES + (size < most ? size : most) * (facts.cost + ELEMENT_WORK));
  tier.interprets = tiers->compiled[tier.hash % PLACES] != tier.hash;
  if (facts.loops) tier.budget = most;
  return tier;
}

void fusion_share_literals(Fusion *fusion) {
  if (fusion->target->has_blocks &&
      (double)shape_size(&fusion->space) * kernel_facts(&fusion->kernel).cost > LONG_LAUNCH)
    return;
  VEC_EACH (step, fusion->kernel.steps) {
    Program *program = step->program;
    if (program->literals.count == 0) continue;
    uint32_t first = step->first_word;
    if (!(step->program = programs_twin(fusion->context->runtime, program, &fusion->error)))
      fusion_raise(fusion);
    step->first_word = fusion->words.count;
    for (uint32_t i = 0; i < program->params.count; i++)
      fusion_add_word(fusion, fusion->words.items[first++]);
    VEC_EACH (literal, program->literals)
      fusion_add_word(fusion, parameter_word(ir_at(&program->ir, *literal)->type,
                                             ir_at(&program->ir, *literal)->imm));
    for (uint32_t i = 0; i < program->arrays.count; i++)
      fusion_add_word(fusion, fusion->words.items[first++]);
  }
}
