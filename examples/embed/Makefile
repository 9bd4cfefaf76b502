# Set PKG_CONFIG_PATH to PREFIX/lib/pkgconfig, or to build/lib/pkgconfig in a checkout.

CUDA_HOME ?= /usr/local/cuda
CUDA ?= -I$(CUDA_HOME)/include -L$(CUDA_HOME)/lib64/stubs -lcuda
CUDALAB ?= $(shell pkg-config --cflags --libs cudalab)
LUA ?= $(shell pkg-config --cflags --libs lua5.4)

embed: main.c
	$(CC) $(CFLAGS) -o $@ $< $(CUDALAB) $(LUA) $(CUDA)

.PHONY: run
run: embed
	./embed
