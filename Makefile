BUILD ?= build
CUDA_HOME ?= /usr/local/cuda
LUA_INCDIR ?= /usr/include/lua5.4
CFLAGS ?= -O2 -g
ALL_CFLAGS = -std=c11 -D_GNU_SOURCE -Wall -Wextra -fPIC -fvisibility=hidden -pthread -Isrc \
	-isystem $(CUDA_HOME)/include -isystem $(LUA_INCDIR) -idirafter $(BUILD)/include \
	-DCUDALAB_BUILD_TOOLKIT='"$(CUDA_HOME)"' $(CFLAGS)
SOURCES := $(shell find src/base src/binding src/compile src/gpu $(wildcard src/sim) -name '*.c')
OBJECTS := $(SOURCES:src/%.c=$(BUILD)/obj/%.o)
MODULE := $(BUILD)/lib/lua/5.4/cudalab/core.so
LUA_FILES := $(patsubst lua/%,$(BUILD)/share/lua/5.4/%,$(shell find lua -name '*.lua'))

all: $(MODULE) $(LUA_FILES)

$(MODULE): $(OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -shared -pthread -Wl,-z,nodelete -o $@ $^ -ldl -lm

$(BUILD)/obj/%.o: src/%.c | $(BUILD)/include/string
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

# The assembler embeds these two.
$(BUILD)/obj/gpu/builtin.o: src/base/element_math.h kernels/builtin/device.cu

# CUPTI's host header includes <string> without using it; an empty one makes it C.
$(BUILD)/include/string:
	@mkdir -p $(@D)
	touch $@

$(BUILD)/share/lua/5.4/%.lua: lua/%.lua
	@mkdir -p $(@D)
	cp $< $@

-include $(OBJECTS:.o=.d)
