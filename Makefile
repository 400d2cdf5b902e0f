# make            build $(BUILD)/gpufunc.so; installs nothing
# make demo       build, then map a function on the default device
# make test       run the specs in both tiers; SPECS picks files, TIERS picks tiers, JOBS is how many run at once, and
#                 BUSTED_FLAGS goes to busted, as in BUSTED_FLAGS=--filter=broadcast
# make test-emulated  run specs on an emulated GPU, which checks every access; SPECS picks files
# make test-gpu   run the specs on CUDA, then every schedule under memcheck and racecheck
# make test-installed  run the specs against what LuaRocks or make install put in PREFIX
# make bench      time gpufunc beside its peers; BENCH_FLAGS=--help lists the choices
# make sweep      time random workloads beside the peers, and list the worst; SWEEP_FLAGS=--help
# make faults     fail every allocation and device call in turn, with sanitizers; FAULTS picks files
# make fuzz       fuzz each parser for FUZZ_SECONDS, with clang; FUZZ_TARGETS picks them
# make soak       run SOAK_OPERATIONS mixed operations on the default device, and watch the memory
# make full-device  fill the default device's memory and recover; run it alone
# make lint       run the static checks; FILES picks files
# make install    the module, and for hosts gpufunc.h, libgpufunc.a and gpufunc.pc; honours PREFIX
#                 and DESTDIR, as make uninstall does
# make module, make install-module  the module alone, which is what LuaRocks builds and installs
#
# SANITIZE=address,undefined (or thread) builds and tests with sanitizers, in a folder of its own.

comma := ,
LUA ?= lua5.4
LUA_VERSION := $(shell $(LUA) -e 'io.write(_VERSION:sub(5))' 2>/dev/null || echo 5.4)
LUAJIT := $(shell $(LUA) -e 'io.write(jit and "jit" or "")' 2>/dev/null || \
  echo $(findstring jit,$(notdir $(LUA))))
# LuaJIT loads Lua 5.1's rocks, and a LuaRocks for those is often set up with the plain interpreter.
ifeq ($(FOR_LUAROCKS)/$(LUA_VERSION)$(LUAJIT),yes/5.1)
ifneq ($(shell command -v luajit),)
$(info gpufunc does not run on plain Lua 5.1, so this builds it for luajit.)
override LUA := luajit
override LUA_INCDIR := $(shell LUA=luajit tools/lua-include-dir)
LUAJIT := jit
endif
endif
ifndef LUA_INCDIR
LUA_INCDIR := $(shell LUA="$(LUA)" tools/lua-include-dir)
endif
BUILD ?= build$(addprefix /lua,$(or $(LUAJIT),$(filter-out 5.4,$(LUA_VERSION))))$(if $(SANITIZE),/$(subst $(comma),-,$(SANITIZE)))
PREFIX ?= /usr/local
INCLUDEDIR ?= $(PREFIX)/include
LIBDIR ?= $(PREFIX)/lib
OBJCOPY ?= objcopy
LUA_CMODDIR ?= $(PREFIX)/lib/lua/$(LUA_VERSION)
LUA_LMODDIR ?= $(PREFIX)/share/lua/$(LUA_VERSION)
JOBS ?= $(shell nproc)
SPECS ?= $(shell find spec -name '*_spec.lua' | sort)
TEST_CACHE ?= $(abspath $(BUILD))/cache

CFLAGS ?= $(if $(SANITIZE),-O1,-O2) -g
WARNINGS = -Wall -Wextra $(if $(WERROR),-Werror)
SANITIZER_FLAGS = $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all \
  -fno-omit-frame-pointer)
SOURCE_FLAGS = -std=c11 -D_GNU_SOURCE -Isrc -Iinclude $(addprefix -isystem ,$(LUA_INCDIR))
ALL_CFLAGS = $(SOURCE_FLAGS) -fPIC -fno-plt -fvisibility=hidden -ffp-contract=off -pthread \
  $(WARNINGS) $(SANITIZER_FLAGS) $(CPPFLAGS) $(CFLAGS)
LIBRARIES = -lm -ldl -pthread

SOURCES := $(filter-out src/binding/$(if $(LUAJIT),lua54,luajit)/%,$(shell find src -name '*.c' | sort))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
MODULE = $(BUILD)/gpufunc.so
ARCHIVE = $(BUILD)/libgpufunc.a
VERSION = $(word 2,$(subst -, ,$(notdir $(wildcard rockspec/*.rockspec))))

RUN = LUA_PATH="$(CURDIR)/lua/?.lua;$(CURDIR)/?.lua;$${LUA_PATH:-;}" \
  LUA_CPATH="$(abspath $(BUILD))/?.so;$${LUA_CPATH:-;}"

.PHONY: all module demo test test-gpu test-installed bench bench-host sweep lint install install-module uninstall clean
.DELETE_ON_ERROR:

all: $(MODULE) $(ARCHIVE)
module: $(MODULE)

$(MODULE): $(OBJECTS) rockspec/exports.map
	$(CC) -shared -Wl,--version-script=rockspec/exports.map,-z,nodelete $(SANITIZER_FLAGS) \
	  $(LDFLAGS) -o $@ $(OBJECTS) $(LIBRARIES)

# As one object whose inner names are local, so that none can clash with a host's. It also gets
# strong references to Lua's libraries, since weak ones would not draw them out of a static Lua.
$(ARCHIVE): $(OBJECTS)
	echo .globl $(if $(LUAJIT),luaopen_bit,luaopen_coroutine$(comma) luaopen_utf8) | \
	  $(CC) -c -x assembler -Wa,--noexecstack -o $(BUILD)/strong.o -
	$(LD) -r -o $(BUILD)/gpufunc.o $(OBJECTS) $(BUILD)/strong.o
	$(OBJCOPY) --localize-hidden $(BUILD)/gpufunc.o
	rm -f $@ && $(AR) rcs $@ $(BUILD)/gpufunc.o

# Stops with one message if the headers are for an unsupported Lua, or for another kind than LUA.
.PHONY: check-headers
$(OBJECTS): | check-headers
check-headers:
	@macros=$$($(CC) $(SOURCE_FLAGS) $(CPPFLAGS) -E -dM src/binding/lua_api.h) && \
	  case $$macros in *LUA_JITLIBNAME*) kind=jit ;; *) kind= ;; esac && { [ "$$kind" = "$(LUAJIT)" ] || \
	  { echo "gpufunc: the headers in '$(LUA_INCDIR)' are not for $(LUA): set LUA and LUA_INCDIR" >&2; exit 1; }; }

# The compiler does not report the files that a source embeds, so they are found by their paths.
$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	@echo "$(CC) $<"
	@$(CC) $(ALL_CFLAGS) -MMD -MP -c $< -o $@
	@sed -nE -e 's,.*"(src/[^"]+)".*,$@: \1\n\1:,p' \
	  -e 's|.*"(lua/[^"]+)".*|$@: $(LOWERED)\1\n\1:|p' $< >>$(@:.o=.d)

# The embedded scripts are Lua 5.4. LuaJIT gets copies that are lowered to its syntax, apart
# from the two that only its interpreter runs.
ifdef LUAJIT
LOWERED = $(BUILD)/lowered/
BINDING_OBJECTS = $(filter $(BUILD)/src/binding/%,$(OBJECTS))
$(BINDING_OBJECTS): ALL_CFLAGS += -DEMBED_ROOT='"$(LOWERED)"'
$(BINDING_OBJECTS): | $(addprefix $(LOWERED),$(shell find lua/gpufunc/internal -name '*.lua'))
$(LOWERED)%.lua: %.lua tools/lower.lua | check-headers
	@mkdir -p $(@D)
	@$(if $(filter %/lua54.lua %/cdata.lua,$<),cp,$(LUA) tools/lower.lua) $< $@
endif

# The interpreter's loops must be vectorised.
$(BUILD)/src/runtime/interpreter/kernel.o: ALL_CFLAGS += $(if $(SANITIZE),,-O3) -fno-math-errno \
  -fno-trapping-math -fno-strict-aliasing

-include $(OBJECTS:.o=.d)
-include spec/faults/rules.mk spec/fuzz/rules.mk spec/emulation/rules.mk

demo:
	@tools/require-packages build
	@$(MAKE) --no-print-directory -s -j$(JOBS) all
	@$(RUN) $(LUA) examples/demo.lua

RUN_SPECS = GPUFUNC_CACHE_DIR="$(TEST_CACHE)" LUA="$(LUA)" CC="$(CC)" LUA_INCDIR="$(LUA_INCDIR)" \
  SANITIZE="$(SANITIZE)" BUSTED_FLAGS='$(BUSTED_FLAGS)' tools/run-specs $(JOBS) $(SPECS)

test:
	@tools/require-packages build test
	@tools/require-packages libraries || echo "The specs that need those libraries will be skipped."
	@$(MAKE) --no-print-directory -s -j$(JOBS) all
	@$(RUN) $(RUN_SPECS)

test-gpu:
	@MAKE="$(MAKE)" tools/test-gpu

test-installed:
	@tools/require-packages build test
	@tools/require-packages libraries || echo "The specs that need those libraries will be skipped."
	@test -e "$(LUA_CMODDIR)/gpufunc.so" || { echo "$(LUA_CMODDIR) has no gpufunc.so" >&2; exit 1; }
	@LUA_PATH="$(LUA_LMODDIR)/?.lua;$${LUA_PATH:-;}" LUA_CPATH="$(LUA_CMODDIR)/?.so;$${LUA_CPATH:-;}" \
	  $(RUN_SPECS)

$(BUILD)/bench_native.so: bench/native.c src/device/cuda/toolkit.c src/os/files.c \
  src/os/library.c src/base/error.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -shared $(LDFLAGS) -o $@ $^ $(LIBRARIES)

bench-host: $(MODULE) $(BUILD)/bench_native.so
	@echo "$(LUA)=$(abspath $(BUILD))"

# HOSTS lists other interpreters, in which the rows are timed too.
bench: $(MODULE) $(BUILD)/bench_native.so
	@hosts=$$(for lua in $(HOSTS); do $(MAKE) --no-print-directory -s LUA=$$lua bench-host || exit; done) && \
	  $(RUN) GPUFUNC_CACHE_DIR="$(TEST_CACHE)" BENCH_HOSTS="$$hosts" $(LUA) bench/start.lua bench/run.lua $(BENCH_FLAGS)

sweep: $(MODULE) $(BUILD)/bench_native.so
	@$(RUN) GPUFUNC_CACHE_DIR="$(TEST_CACHE)" $(LUA) bench/start.lua bench/sweep.lua $(SWEEP_FLAGS)

lint:
	@SOURCE_FLAGS="$(SOURCE_FLAGS)" CC="$(CC)" JOBS=$(JOBS) tools/lint $(FILES)

install: install-module $(ARCHIVE)
	install -d "$(DESTDIR)$(INCLUDEDIR)" "$(DESTDIR)$(LIBDIR)/pkgconfig"
	install -m 644 include/gpufunc.h "$(DESTDIR)$(INCLUDEDIR)"
	install -m 644 $(ARCHIVE) "$(DESTDIR)$(LIBDIR)"
	LUA_VERSION=$(LUA_VERSION) LUAJIT=$(LUAJIT) tools/pkg-config-file \
	  "$(VERSION)" "$(PREFIX)" "$(INCLUDEDIR)" "$(LIBDIR)" "$(LUA_INCDIR)" | \
	  install -m 644 /dev/stdin "$(DESTDIR)$(LIBDIR)/pkgconfig/gpufunc.pc"

install-module: $(MODULE)
	install -d "$(DESTDIR)$(LUA_CMODDIR)" "$(DESTDIR)$(LUA_LMODDIR)/gpufunc"
	install -m 755 $(MODULE) "$(DESTDIR)$(LUA_CMODDIR)"
	install -m 644 lua/gpufunc/*.lua "$(DESTDIR)$(LUA_LMODDIR)/gpufunc"

uninstall:
	rm -rf "$(DESTDIR)$(LUA_CMODDIR)/gpufunc.so" "$(DESTDIR)$(LUA_LMODDIR)/gpufunc" \
	  "$(DESTDIR)$(INCLUDEDIR)/gpufunc.h" "$(DESTDIR)$(LIBDIR)/libgpufunc.a" \
	  "$(DESTDIR)$(LIBDIR)/pkgconfig/gpufunc.pc"

clean:
	rm -rf $(BUILD)
