/* The baseline for overlap: pipeline CUBIN SYMBOL ROUNDS prints the median seconds of 8 chunks of 4M floats,
 * copied in, computed and copied out, on one stream and then on eight. */
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"

enum { CHUNKS = 8, COUNT = 1 << 22, BYTES = COUNT * sizeof(float), RUNS = 21 };

static CUfunction function;
static CUstream streams[CHUNKS];
static CUdeviceptr buffer;
static void *input, *output;
static int rounds;

static void check(CUresult result) {
    if (result != CUDA_SUCCESS) {
        fprintf(stderr, "the driver failed with %d\n", (int)result);
        exit(1);
    }
}

static double run(int stream_count) {
    double start = clock_now();
    for (size_t chunk = 0; chunk < CHUNKS; chunk++) {
        CUstream stream = streams[chunk % stream_count];
        CUdeviceptr part = buffer + chunk * BYTES;
        int count = COUNT;
        void *arguments[] = {&part, &count, &rounds};
        check(cuMemcpyHtoDAsync(part, (char *)input + chunk * BYTES, BYTES, stream));
        check(cuLaunchKernel(function, COUNT / 256, 1, 1, 256, 1, 1, 0, stream, arguments, NULL));
        check(cuMemcpyDtoHAsync((char *)output + chunk * BYTES, part, BYTES, stream));
    }
    check(cuCtxSynchronize());
    return clock_now() - start;
}

static int ascending(const void *left, const void *right) {
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

static double median(int stream_count) {
    double seconds[RUNS];
    for (int i = 0; i < RUNS; i++)
        seconds[i] = run(stream_count);
    qsort(seconds, RUNS, sizeof *seconds, ascending);
    return seconds[RUNS / 2];
}

int main(int argc, char **argv) {
    CUcontext context;
    CUmodule module;
    if (argc != 4)
        return 2;
    rounds = (int)strtol(argv[3], NULL, 10);
    check(cuInit(0));
    check(cuDevicePrimaryCtxRetain(&context, 0));
    check(cuCtxSetCurrent(context));
    check(cuModuleLoad(&module, argv[1]));
    check(cuModuleGetFunction(&function, module, argv[2]));
    check(cuMemAlloc(&buffer, (size_t)CHUNKS * BYTES));
    check(cuMemAllocHost(&input, (size_t)CHUNKS * BYTES));
    check(cuMemAllocHost(&output, (size_t)CHUNKS * BYTES));
    for (int i = 0; i < CHUNKS; i++)
        check(cuStreamCreate(&streams[i], CU_STREAM_NON_BLOCKING));
    double serial = median(1);
    printf("%.9f %.9f\n", serial, median(CHUNKS));
    return 0;
}
