// What the random sequences launch. effects/init.lua says what each kernel does.
#include <cuda_fp16.h>

__device__ int tally[4];

__global__ void add(int *x, int amount, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        x[i] = (unsigned)x[i] + (unsigned)amount;
}

__global__ void negate(const float *in, float *out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        out[i] = -in[i];
}

enum Mode { clamp, wrap };

struct Node {
    const float *data;
    short size[2];
    Mode mode;
    unsigned flag : 1;
    const Node *next;
};

// One parameter of each kind, all harmless.
__global__ void ignore(Node, const float *const *, const char *, float2, __half, bool, cudaTextureObject_t) {}
