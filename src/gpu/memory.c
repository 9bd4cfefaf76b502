/* Allocation, and the operations on whole arrays. */
#include <stdlib.h>

#include "gpu/gpu.h"

enum {
    PAGE_BYTES = 4096,
    THREADS_PER_SM = 8192, /* of a kernel that loops over an array: a few waves */
    FLUSH_BLOCK_BYTES = 16 * BUILTIN_THREADS,
    LINE_BYTES = 128,
    FLUSH_WORD_BYTES = 4,
    FLUSH_MULTIPLE = 3, /* of L2's size: eviction is not strictly by age */
    COPY_FLUSH_MULTIPLE = 2,
};

static Status allocate_on_device(Gpu *gpu, size_t bytes, uint64_t *address) {
    CUdeviceptr pointer;
    CUresult result = cu.MemAlloc(&pointer, bytes);
    size_t available, total;
    if (result == CUDA_ERROR_OUT_OF_MEMORY && cu.MemGetInfo(&available, &total) == CUDA_SUCCESS)
        return fail(STATUS_NO_MEMORY, "out of device memory: %zu MiB asked for, and %zu of %zu MiB are free",
                    bytes >> 20, available >> 20, total >> 20);
    TRY_CUDA(result, "allocate device memory");
    Status status = driver_check(cu.MemsetD8Async(pointer, 0, bytes, gpu->service->handle), "zero the array");
    if (status == STATUS_OK)
        status = wait_for_stream(gpu, gpu->service);
    if (status == STATUS_OK)
        *address = pointer;
    else
        cu.MemFree(pointer);
    return status;
}

Status gpu_allocate(Device *device, MemoryKind kind, size_t bytes, uint64_t *address) {
    IN_CONTEXT(gpu_of(device));
    bytes += bytes == 0;
    if (kind == MEMORY_DEVICE)
        return allocate_on_device(gpu_of(device), bytes, address);
    void *pointer;
    if (kind == MEMORY_PINNED)
        TRY_CUDA(cu.MemHostAlloc(&pointer, bytes, CU_MEMHOSTALLOC_DEVICEMAP), "allocate pinned memory");
    else if (posix_memalign(&pointer, PAGE_BYTES, bytes) != 0)
        return fail_no_memory();
    /* Touching every page now keeps the faults out of the first copy. */
    explicit_bzero(pointer, bytes);
    *address = (uintptr_t)pointer;
    return STATUS_OK;
}

void gpu_release(Device *device, MemoryKind kind, uint64_t address) {
    CLEAN_UP_IN_CONTEXT(gpu_of(device));
    cu.CtxSynchronize();
    if (kind == MEMORY_DEVICE)
        cu.MemFree(address);
    else if (kind == MEMORY_PINNED)
        cu.MemFreeHost(host_pointer(address));
    else
        free(host_pointer(address));
}

Status gpu_copy(Device *device, StreamHandle *stream, View to, View from) {
    IN_CONTEXT(gpu_of(device));
    TRY(use_stream(gpu_of(device), stream_of(stream)));
    return driver_check(cu.MemcpyAsync(to.address, from.address, view_bytes(to), stream_of(stream)->handle),
                        "copy the array");
}

static size_t looping_threads(const Gpu *gpu, size_t count) {
    size_t most = (size_t)gpu->device.info.sm_count * THREADS_PER_SM;
    size_t threads = count < most ? count : most;
    return (threads / BUILTIN_THREADS + 1) * BUILTIN_THREADS;
}

Status gpu_fill(Device *device, StreamHandle *handle, View view, uint64_t bits) {
    Gpu *gpu = gpu_of(device);
    IN_CONTEXT(gpu);
    Stream *stream = stream_of(handle);
    unsigned size = element_size(view.type);
    if (size == 8 && bits != 0)
        return launch_builtin(gpu, stream, BUILTIN_FILL, looping_threads(gpu, view.count),
                              (void *[]){&view.address, &view.count, &bits});
    TRY(use_stream(gpu, stream));
    CUresult result;
    if (size == 1)
        result = cu.MemsetD8Async(view.address, (uint8_t)bits, view.count, stream->handle);
    else if (size == 2)
        result = cu.MemsetD16Async(view.address, (uint16_t)bits, view.count, stream->handle);
    else
        result = cu.MemsetD32Async(view.address, (uint32_t)bits, view_bytes(view) / 4, stream->handle);
    return driver_check(result, "fill the array");
}

Status gpu_generate(Device *device, StreamHandle *stream, View view, const Generator *generator) {
    Gpu *gpu = gpu_of(device);
    IN_CONTEXT(gpu);
    return launch_builtin(gpu, stream_of(stream), BUILTIN_GENERATE, looping_threads(gpu, view.count),
                          (void *[]){&view.address, &view.type, &view.count, (void *)generator});
}

Status gpu_compare(Device *device, View actual, View expected, Tolerance tolerance, Comparison *result) {
    Gpu *gpu = gpu_of(device);
    IN_CONTEXT(gpu);
    TRY(gpu_synchronize(device));
    if (!gpu->comparison)
        TRY_CUDA(cu.MemAlloc(&gpu->comparison, sizeof *result), "compare the arrays");
    CUstream stream = gpu->service->handle;
    uint64_t step = expected.count == actual.count;
    *result = EMPTY_COMPARISON;
    TRY_CUDA(cu.MemcpyAsync(gpu->comparison, (uintptr_t)result, sizeof *result, stream),
             "compare the arrays");
    TRY(launch_builtin(gpu, gpu->service, BUILTIN_COMPARE, looping_threads(gpu, actual.count),
                       (void *[]){&actual.address, &actual.type, &actual.count, &expected.address,
                                  &expected.type, &step, &tolerance, &gpu->comparison}));
    TRY_CUDA(cu.MemcpyAsync((uintptr_t)result, gpu->comparison, sizeof *result, stream),
             "compare the arrays");
    return wait_for_stream(gpu, gpu->service);
}

/* Reading a word of a line gives the whole line a place in L2, so a gather evicts all and dirties little. */
static Status flush_by_copy(Gpu *gpu, Stream *stream, size_t bytes) {
    TRY(use_stream(gpu, stream));
    size_t lines = bytes / (LINE_BYTES + FLUSH_WORD_BYTES);
    CUDA_MEMCPY2D gather = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                            .srcDevice = gpu->flush_buffer,
                            .srcPitch = LINE_BYTES,
                            .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                            .dstDevice = gpu->flush_buffer + lines * LINE_BYTES,
                            .dstPitch = FLUSH_WORD_BYTES,
                            .WidthInBytes = FLUSH_WORD_BYTES,
                            .Height = lines};
    return driver_check(cu.Memcpy2DAsync(&gather, stream->handle), "flush L2");
}

Status gpu_flush_cache(Device *device, StreamHandle *stream) {
    Gpu *gpu = gpu_of(device);
    IN_CONTEXT(gpu);
    size_t blocks = (size_t)device->info.l2_bytes * FLUSH_MULTIPLE / FLUSH_BLOCK_BYTES + 1;
    if (!gpu->flush_buffer) {
        uint64_t address;
        Status status = allocate_on_device(gpu, blocks * FLUSH_BLOCK_BYTES, &address);
        if (status == STATUS_NO_MEMORY)
            return fail(status,
                        "no room for the buffer that flushes L2 (%s); free some, or use cache = \"warm\"",
                        failure_message());
        TRY(status);
        gpu->flush_buffer = address;
    }
    Status status = STATUS_OK;
    if (gpu->flush_mode == FLUSH_BY_KERNEL)
        status = launch_builtin(gpu, stream_of(stream), BUILTIN_FLUSH, blocks * BUILTIN_THREADS,
                                (void *[]){&gpu->flush_buffer});
    else if (gpu->flush_mode == FLUSH_BY_COPY)
        status = flush_by_copy(gpu, stream_of(stream), COPY_FLUSH_MULTIPLE * (size_t)device->info.l2_bytes);
    gpu->flushed = status == STATUS_OK;
    return status;
}
