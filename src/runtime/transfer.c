#include "runtime/transfer.h"

#include "runtime/arrays.h"
#include "runtime/blocks.h"
#include "runtime/guard.h"
#include "runtime/handles.h"
#include "runtime/idle.h"
#include "runtime/refusal.h"
#include "runtime/tracer.h"

static cudaError_t check_side(Side *side, const char *role, struct cudaExtent extent) {
    REQUIRE(extent.width <= side->pitch,
            extent.height > 1 ? cudaErrorInvalidPitchValue : cudaErrorInvalidValue);
    size_t rows, planes, span;
    DEMAND(side->start, cudaErrorInvalidValue, "its %s is a null pointer", role);
    VALID(!__builtin_mul_overflow(extent.height - 1, side->pitch, &rows) &&
          !__builtin_mul_overflow(extent.depth - 1, side->slice, &planes) &&
          !__builtin_add_overflow(rows, planes, &span) && !__builtin_add_overflow(span, extent.width, &span));
    const Block *block = block_at(side->start);
    side->memory = memory_of(block);
    DEMAND(!block || block_holds(block, side->start, span), cudaErrorInvalidValue,
           "its %s takes %zu bytes from byte %zu of an allocation of %zu bytes", role, span,
           (size_t)((uintptr_t)side->start - block->address), block->bytes);
    VALID(block || !block_over(side->start, span));
    return cudaSuccess;
}

/* The device's side of a copy may be pinned memory, and the host's side anything. */
static cudaError_t check_kind(const Transfer *copy) {
    bool to_device = copy->kind == cudaMemcpyHostToDevice || copy->kind == cudaMemcpyDeviceToDevice;
    bool from_device = copy->kind == cudaMemcpyDeviceToHost || copy->kind == cudaMemcpyDeviceToDevice;
    bool is_to_wrong = to_device && copy->to.memory == MEMORY_PAGEABLE;
    DEMAND(!is_to_wrong && !(from_device && copy->from.memory == MEMORY_PAGEABLE), cudaErrorInvalidValue,
           "its direction says that its %s is device memory, and it is not, or has been freed. The "
           "destination comes first",
           is_to_wrong ? "destination" : "source");
    return cudaSuccess;
}

cudaError_t transfer_check(Transfer *transfer) {
    REQUIRE((unsigned)transfer->kind <= cudaMemcpyDefault, cudaErrorInvalidMemcpyDirection);
    if (transfer_is_empty(transfer))
        return cudaSuccess;
    if (transfer->value_bytes) {
        VALID(check_side(&transfer->to, "destination", transfer->extent) == cudaSuccess);
        DEMAND(transfer->to.memory != MEMORY_PAGEABLE, cudaErrorInvalidValue,
               "its destination is not device memory, or has been freed");
        return cudaSuccess;
    }
    CHECK(check_side(&transfer->to, "destination", transfer->extent));
    CHECK(check_side(&transfer->from, "source", transfer->extent));
    return check_kind(transfer);
}

cudaError_t copy_plan(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind, Transfer *copy) {
    *copy = (Transfer){side_at(to, bytes), side_at(from, bytes), {bytes, 1, 1}, .kind = kind};
    return transfer_check(copy);
}

static cudaError_t side_in(struct cudaPitchedPtr memory, struct cudaPos at, struct cudaExtent extent,
                           Side *side) {
    bool has_planes = extent.depth > 1 || at.z, has_rows = has_planes || extent.height > 1 || at.y;
    VALID(memory.ptr);
    REQUIRE(!has_rows || extent.width <= memory.pitch, cudaErrorInvalidPitchValue);
    VALID((!has_rows || at.x + extent.width <= memory.pitch) &&
          (!has_planes || at.y + extent.height <= memory.ysize));
    *side = (Side){.pitch = has_rows ? memory.pitch : extent.width, .slice = memory.pitch * memory.ysize};
    side->start = (char *)memory.ptr + at.z * side->slice + at.y * memory.pitch + at.x;
    return cudaSuccess;
}

cudaError_t check_array_direction(bool to_array, bool from_array, enum cudaMemcpyKind kind) {
    REQUIRE(kind == cudaMemcpyDefault || kind == cudaMemcpyDeviceToDevice ||
                (kind == cudaMemcpyHostToDevice && !from_array) ||
                (kind == cudaMemcpyDeviceToHost && !to_array),
            cudaErrorInvalidMemcpyDirection);
    return cudaSuccess;
}

/* Where an array takes part, the width and both ends' x are in texels. */
static cudaError_t end_in(const Array *array, struct cudaPitchedPtr memory, struct cudaPos at,
                          size_t texel_bytes, struct cudaExtent extent, Side *side) {
    VALID(!__builtin_mul_overflow(at.x, texel_bytes, &at.x));
    if (!array) {
        VALID(side_in(memory, at, extent, side) == cudaSuccess);
        return cudaSuccess;
    }
    VALID(!memory.ptr && format_bytes(array->format) == texel_bytes);
    return array_side(array, at, extent, side);
}

static cudaError_t plan_with_array(const struct cudaMemcpy3DParms *given, Transfer *copy) {
    const Array *to = given->dstArray, *from = given->srcArray;
    REQUIRE((!to || handle_is(HANDLE_ARRAY, to)) && (!from || handle_is(HANDLE_ARRAY, from)),
            cudaErrorInvalidResourceHandle);
    size_t texel_bytes = format_bytes((to ? to : from)->format);
    VALID(check_array_direction(to, from, given->kind) == cudaSuccess &&
          !__builtin_mul_overflow(given->extent.width, texel_bytes, &copy->extent.width));
    if (transfer_is_empty(copy))
        return cudaSuccess;
    CHECK(end_in(to, given->dstPtr, given->dstPos, texel_bytes, copy->extent, &copy->to));
    CHECK(end_in(from, given->srcPtr, given->srcPos, texel_bytes, copy->extent, &copy->from));
    return transfer_check(copy);
}

cudaError_t copy_plan_3d(const struct cudaMemcpy3DParms *given, Transfer *copy) {
    VALID(given);
    *copy = (Transfer){.extent = given->extent, .kind = given->kind};
    if (given->srcArray || given->dstArray)
        return plan_with_array(given, copy);
    CHECK(side_in(given->dstPtr, given->dstPos, given->extent, &copy->to));
    CHECK(side_in(given->srcPtr, given->srcPos, given->extent, &copy->from));
    return transfer_check(copy);
}

cudaError_t fill_plan(const struct cudaMemsetParams *given, Transfer *fill) {
    VALID(given);
    size_t size = given->elementSize, width = given->width * size;
    VALID((size == 1 || size == 2 || size == 4) && given->width <= SIZE_MAX / size &&
          (uintptr_t)given->dst % size == 0);
    *fill = (Transfer){side_at(given->dst, given->height > 1 ? given->pitch : width),
                       .extent = {width, given->height, 1}, .value = given->value,
                       .value_bytes = given->elementSize};
    return transfer_check(fill);
}

static View row_of(const Side *side, size_t row, size_t plane, size_t bytes) {
    return (View){(uintptr_t)side->start + row * side->pitch + plane * side->slice, bytes, ELEMENT_UINT8,
                  side->memory};
}

static Status run_rows(const Transfer *transfer, StreamHandle *stream) {
    size_t width = transfer->extent.width, height = transfer->extent.height, size = transfer->value_bytes;
    if (transfer->to.pitch == width && (size || transfer->from.pitch == width))
        width *= height, height = 1;
    for (size_t plane = 0; plane < transfer->extent.depth; plane++) {
        for (size_t row = 0; row < height; row++) {
            View to = row_of(&transfer->to, row, plane, width),
                 from = row_of(&transfer->from, row, plane, width);
            if (size) {
                to.type = size == 4 ? ELEMENT_UINT32 : size == 2 ? ELEMENT_UINT16 : ELEMENT_UINT8;
                to.count /= size;
                TRY(idle_fill(stream, to, transfer->value & UINT32_MAX >> (32 - 8 * size)));
            } else if (to.address != from.address) {
                TRY(idle_copy(stream, to, from));
            }
        }
    }
    return STATUS_OK;
}

/* A graph may have outlived its memory. */
static bool is_still_valid(const Transfer *transfer) {
    Transfer now = *transfer;
    return transfer_check(&now) == cudaSuccess && now.to.memory == transfer->to.memory &&
           now.from.memory == transfer->from.memory;
}

void transfer_run(const Transfer *transfer, Queue *queue) {
    if (transfer_is_empty(transfer))
        return;
    guard_open();
    Status status = is_still_valid(transfer)
                        ? run_rows(transfer, queue->handle)
                        : fail(STATUS_FAULT, "a graph copies or sets memory that has been freed");
    guard_close();
    if (status != STATUS_OK)
        note_fault(status);
    bool is_fill = transfer->value_bytes;
    Record record = {is_fill ? RECORD_FILL : RECORD_COPY,
                     .bytes = transfer->extent.width * transfer->extent.height * transfer->extent.depth,
                     .from = transfer->from.memory, .to = transfer->to.memory};
    if (!is_fill && record.from != MEMORY_DEVICE && record.to != MEMORY_DEVICE)
        return; /* the host's own work */
    Engine engine;
    double seconds = estimate_transfer(&runtime.device->info, &record, &engine);
    int64_t start = queue_place(queue, engine, seconds);
    tracer_add_operation((StreamEvent){start, queue->free_at, record.bytes, .lane = queue->number,
                                       .kind = is_fill ? EVENT_MEMSET : EVENT_COPY},
                         is_fill ? "memset" : copy_name(record.from, record.to), NULL);
}
