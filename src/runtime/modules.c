#include "runtime/modules.h"

#include <search.h>
#include <string.h>

#include "base/files.h"
#include "base/toolkit.h"
#include "compile/occupancy.h"
#include "runtime/blocks.h"
#include "runtime/refusal.h"

static LIST(Module *) modules;
static void *symbols;

static int by_host(const void *left, const void *right) {
    uintptr_t a = (uintptr_t)((const Symbol *)left)->host, b = (uintptr_t)((const Symbol *)right)->host;
    return (a > b) - (a < b);
}

Status module_register(const void *fatbin, Module **result) {
    Module *module = calloc(1, sizeof *module);
    if (!module || LIST_PUSH(&modules, module) != STATUS_OK) {
        free(module);
        return fail_no_memory();
    }
    module->fatbin = fatbin;
    *result = module;
    return STATUS_OK;
}

/* A template that several files instantiate has one address, and the first of them serves. */
Status module_add(Module *module, SymbolKind kind, const void *host, const char *name) {
    Symbol *symbol = malloc(sizeof *symbol);
    if (!symbol || LIST_PUSH(&module->symbols, symbol) != STATUS_OK) {
        free(symbol);
        return fail_no_memory();
    }
    *symbol = (Symbol){.host = host, .name = name, .kind = kind, .module = module};
    return tsearch(symbol, &symbols, by_host) ? STATUS_OK : fail_no_memory();
}

/* The first of the user's files that the PTX names, whose text sharpens the simulator's reports. */
static bool read_source(const char *ptx, char path[static PATH_MAX], Text *source) {
    for (const char *at = strstr(ptx, ".file"); at; at = strstr(at + 1, ".file")) {
        const char *name = at + strcspn(at, "\"\n");
        if (*name != '"')
            continue;
        format_path(path, "%.*s", (int)strcspn(name + 1, "\""), name + 1);
        if (!is_toolkit_header(path) && is_file(path))
            return read_file(path, source) == STATUS_OK;
    }
    return false;
}

static cudaError_t place_variable(Symbol *variable) {
    if (ON_DEVICE(find_symbol, variable->module->handle, variable->name, &variable->address,
                  &variable->bytes) ||
        !variable->bytes || block_at(host_pointer(variable->address)))
        return cudaSuccess; /* the compiler has removed it, or two files declare it */
    return block_adopt((Block){variable->address, variable->bytes,
                               variable->kind == SYMBOL_MANAGED ? BLOCK_MANAGED : BLOCK_DEVICE,
                               .is_variable = true});
}

cudaError_t module_load(Module *module) {
    if (module->handle)
        return cudaSuccess;
    const DeviceInfo *info = &runtime.device->info;
    if (fatbin_read(module->fatbin, 10 * info->major + info->minor, &module->code) != STATUS_OK) {
        condemn(cudaErrorNoKernelImageForDevice);
        return cudaErrorNoKernelImageForDevice;
    }
    char path[PATH_MAX];
    Text source = {0};
    ModuleImage image = {.ptx = text_string(&module->code.ptx)};
    if (read_source(image.ptx, path, &source))
        image.path = path, image.source = text_string(&source);
    Status status = ON_DEVICE(load_module, &image, &module->handle);
    text_free(&source);
    CHECK(error_of(status));
    runtime.era++;
    for (size_t i = 0; i < module->symbols.count; i++) {
        Symbol *symbol = module->symbols.items[i];
        if (symbol->kind != SYMBOL_KERNEL)
            CHECK(place_variable(symbol));
        if (symbol->kind == SYMBOL_MANAGED)
            *(void **)symbol->host = host_pointer(symbol->address);
    }
    return cudaSuccess;
}

cudaError_t modules_reset(void) {
    for (size_t i = 0; i < modules.count; i++) {
        Module *module = modules.items[i];
        if (!module->handle)
            continue;
        ON_DEVICE(unload_module, module->handle);
        module->handle = NULL;
        bool is_reached_unasked = false;
        for (size_t j = 0; j < module->symbols.count; j++) {
            Symbol *symbol = module->symbols.items[j];
            symbol->handle = NULL;
            is_reached_unasked |= symbol->kind == SYMBOL_MANAGED;
        }
        if (is_reached_unasked)
            CHECK(module_load(module));
    }
    return cudaSuccess;
}

static Symbol *find(const void *host) {
    Symbol **found = tfind(&(Symbol){.host = host}, &symbols, by_host);
    return found ? *found : NULL;
}

int resident_blocks(const Kernel *kernel, int threads, size_t dynamic_shared) {
    const Resources *own = &kernel->resources;
    Occupancy occupancy = {0};
    compute_occupancy(&runtime.device->info,
                      (BlockNeeds){threads, own->registers, own->barriers, own->shared_bytes, dynamic_shared,
                                   kernel->carveout},
                      &occupancy);
    return occupancy.blocks;
}

static Status load_kernel(Kernel *kernel) {
    const DeviceInfo *info = &runtime.device->info;
    Resources *resources = &kernel->resources;
    if (!resources->offsets)
        TRY(resources_read(&kernel->module->code, kernel->name, resources));
    kernel->carveout = -1;
    kernel->cluster = resources->cluster;
    kernel->cluster_policy = cudaClusterSchedulingPolicyDefault;
    kernel->allows_large_clusters = false;
    kernel->max_dynamic_shared = info->shared_per_block - (int)resources->shared_bytes;
    kernel->max_threads = resources->max_threads ? resources->max_threads : info->max_threads_per_block;
    while (kernel->max_threads > 32 && resident_blocks(kernel, kernel->max_threads, 0) == 0)
        kernel->max_threads -= 32;
    return ON_DEVICE(find_kernel, kernel->module->handle, kernel->name, &kernel->handle);
}

cudaError_t find_kernel(const void *function, Kernel **result) {
    REQUIRE(function, cudaErrorInvalidDeviceFunction);
    Kernel *kernel = *result = find(function);
    REQUIRE(kernel && kernel->kind == SYMBOL_KERNEL, cudaErrorInvalidResourceHandle);
    CHECK(module_load(kernel->module));
    return kernel->handle ? cudaSuccess : error_of(load_kernel(kernel));
}

cudaError_t locate_variable(const void *symbol, size_t offset, size_t bytes, void **pointer, size_t *whole) {
    const Symbol *variable = find(symbol);
    const Block *managed = block_at(symbol); /* the host knows such a variable by its true address */
    Extent extent = {0};
    if (variable && variable->kind != SYMBOL_KERNEL) {
        CHECK(module_load(variable->module));
        extent = (Extent){variable->address, variable->bytes};
    } else if (managed && managed->is_variable && managed->kind == BLOCK_MANAGED) {
        extent = (Extent){managed->address, managed->bytes};
    }
    DEMAND(extent.address, cudaErrorInvalidSymbol,
           "its symbol must be a __device__ or __constant__ variable itself, without & or quotes");
    DEMAND(!bytes || (offset <= extent.bytes && bytes <= extent.bytes - offset), cudaErrorInvalidValue,
           "it takes %zu bytes from byte %zu of a variable of %zu bytes", bytes, offset,
           (size_t)extent.bytes);
    *pointer = host_pointer(extent.address + offset);
    if (whole)
        *whole = extent.bytes;
    return cudaSuccess;
}
