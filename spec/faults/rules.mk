# The checks in spec/faults/ run in an interpreter of their own, which can make calls fail.

FAULTS ?= $(wildcard spec/faults/*_check.lua)
LUA_LIBRARY ?= -llua5.4
SOAK_OPERATIONS ?= 1000000
SOAK_KERNELS ?= 0

FAULT_HOST = $(BUILD)/faults/host
FAULT_MOCKS = $(BUILD)/faults/mocks.so
PLAIN_MOCKS = $(BUILD)/faults/plain_mocks.so
WRAPPED = $(shell sed -nE 's/^(WRAP|FILE_CALL).[^,]*, ([a-z_]+),.*/\2/p' spec/faults/injection.c)

$(FAULT_HOST): spec/faults/host.c spec/faults/injection.c spec/faults/injection.h $(OBJECTS)
	@mkdir -p $(@D)
	@$(CC) $(ALL_CFLAGS) $(LDFLAGS) -rdynamic $(WRAPPED:%=-Wl,--wrap=%) -o $@ \
	  $(filter-out %.h,$^) $(LUA_LIBRARY) $(LIBRARIES)

$(PLAIN_MOCKS): spec/faults/no_injection.c
$(FAULT_MOCKS) $(PLAIN_MOCKS): $(wildcard spec/faults/mock* spec/faults/*.h src/device/*/api.h)
	@mkdir -p $(@D)
	@$(CC) $(ALL_CFLAGS) $(LDFLAGS) -fvisibility=default -Wno-unused-parameter -shared -o $@ \
	  $(filter %.c,$^)

.PHONY: faults soak full-device
ifeq ($(SANITIZE),)
faults:
	@$(MAKE) --no-print-directory -s -j$(JOBS) faults SANITIZE=address,undefined
else
faults: $(FAULT_HOST) $(FAULT_MOCKS)
	@$(RUN) GPUFUNC_CACHE_DIR="$(TEST_CACHE)" GPUFUNC_DEVICE=cpu GPUFUNC_TEST_DEVICES=cpu SANITIZE= \
	  LUA="$(abspath $(FAULT_HOST))" FAULT_MOCKS="$(abspath $(FAULT_MOCKS))" \
	  BUSTED_FLAGS='$(BUSTED_FLAGS)' tools/run-specs $(JOBS) $(FAULTS)
endif

soak: $(MODULE)
	@$(RUN) GPUFUNC_CACHE_DIR="$(TEST_CACHE)" $(LUA) spec/faults/soak.lua $(SOAK_OPERATIONS) \
	  $(SOAK_KERNELS)

full-device: $(MODULE)
	@$(RUN) GPUFUNC_CACHE_DIR="$(TEST_CACHE)" $(LUA) spec/faults/full_device.lua
