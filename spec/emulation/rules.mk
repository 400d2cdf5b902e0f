# Runs specs on the device "cuda", with a driver and an NVRTC that emulate a GPU: see emulator.h.

EMULATED_SPECS = $(wildcard spec/emulation/*_check.lua) $(patsubst %,spec/%_spec.lua,epilogue reduce \
  left_fold stencil scan rows stores vjp gather broadcast half_floats views kernel map random \
  scratch max_trips indexing order product compile compile_random profile optim \
  grad_compile tier cooperative shapes mpi)

# These need the real NVRTC, and a real GPU's memory. General code, which some grids run, sets a flag
# from many threads, and the emulator takes that for a race.
NOT_EMULATED = --filter-out=for.a.named.GPU --filter-out=every.level.of.its.totals \
  --filter-out=splits.grids

EMULATOR_BUILD = $(abspath $(BUILD))/emulation
EMULATOR = $(EMULATOR_BUILD)/emulator.so

# One library has all three names, so that they share its state. Kernels depend on its sources too.
$(EMULATOR): $(filter-out %_check.lua,$(wildcard spec/emulation/*))
	@rm -rf $(@D) && mkdir -p $(@D)/lib $(@D)/kernels
	@ln -s ../emulator.so $(@D)/lib/libcuda.so.1
	@ln -s ../emulator.so $(@D)/lib/libnvrtc.so.13
	@$(CC) $(ALL_CFLAGS) $(LDFLAGS) -fvisibility=default -fno-semantic-interposition \
	  -Wno-unused-parameter -shared -Wl,-z,nodelete -o $@ $(filter %.c,$^) $(LIBRARIES)

# Both libraries are found through the search paths, ahead of any real ones.
EMULATED = env CUDA_HOME="$(EMULATOR_BUILD)" LD_LIBRARY_PATH="$(EMULATOR_BUILD)/lib" \
  LUA_CPATH="$(EMULATOR_BUILD)/?.so;$${LUA_CPATH:-;}" GPUFUNC_DEVICE=cuda GPUFUNC_TEST_DEVICES=cuda \
  EMULATOR_BUILD="$(EMULATOR_BUILD)" EMULATOR_SOURCE="$(CURDIR)/spec/emulation" \
  GPUFUNC_BLAS=0 EMULATOR_CXX=g++ EMULATOR_LUA="$(if $(LUAJIT),lua5.4,$(LUA))"

.PHONY: test-emulated
test-emulated: $(EMULATOR)
	@$(EMULATED) $(MAKE) --no-print-directory test TEST_CACHE="$(EMULATOR_BUILD)/cache" \
	  BUSTED_FLAGS='$(NOT_EMULATED) $(BUSTED_FLAGS)' \
	  SPECS="$(if $(filter file,$(origin SPECS)),$(EMULATED_SPECS),$(SPECS))"
