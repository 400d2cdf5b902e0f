# Each spec/fuzz/NAME.c is a libFuzzer target, and NAME_seeds.lua writes its first inputs into the
# folder that it is given. A target names the product's sources that it needs in lines
# that start with "// Links:". What a run finds is kept in $(FUZZ_BUILD).

FUZZ_CC ?= clang
FUZZ_TARGETS ?= $(basename $(notdir $(wildcard spec/fuzz/*.c)))
FUZZ_SECONDS ?= 120
# With this set, a run is that many inputs from a fixed seed, whatever time it takes.
FUZZ_RUNS ?=
FUZZ_BUILD = build/fuzz
FUZZ_FLAGS = $(SOURCE_FLAGS) -O1 -g -Wall -Wextra -fno-sanitize-recover=all -D__SANITIZE_ADDRESS__
FUZZ_LENGTH = $(if $(FUZZ_RUNS),-runs=$(FUZZ_RUNS) -seed=1,-max_total_time=$(FUZZ_SECONDS))

.PHONY: fuzz
fuzz: $(FUZZ_TARGETS:%=fuzz-%)

fuzz-%: $(FUZZ_BUILD)/%
	@$(if $(FUZZ_RUNS),rm -rf $<-corpus;) mkdir -p $<-corpus
	@$(RUN) $(LUA) spec/fuzz/$*_seeds.lua $<-corpus
	@ASAN_OPTIONS=allocator_may_return_null=1 $< $(FUZZ_LENGTH) -timeout=20 -malloc_limit_mb=1024 \
	  -artifact_prefix=$<- $<-corpus >$<.log 2>&1 || { tail -n 60 $<.log; exit 1; }
	@echo "$*: $$(tail -n 1 $<.log)"

linked_by = $(wildcard $(shell sed -n 's,^// Links:,,p' $(1)))

.PRECIOUS: $(FUZZ_BUILD)/%
.SECONDEXPANSION:
$(FUZZ_BUILD)/%: spec/fuzz/%.c $$(call linked_by,spec/fuzz/$$*.c) $(wildcard src/*/*.h src/*/*/*.h)
	@mkdir -p $(@D)
	@$(FUZZ_CC) $(FUZZ_FLAGS) -fsanitize=fuzzer,address,undefined -o $@ $(filter %.c,$^) $(LIBRARIES)
