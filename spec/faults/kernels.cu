__device__ int calls;

__global__ void add(float *x, float amount, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        x[i] += amount;
}

// Between them, the rest use what the simulator allocates for only where it is needed.

__device__ __noinline__ int depth(int n) {
    return n > 0 ? 1 + depth(n - 1) * (calls + 1) : 0;
}

__global__ void varied(int *out, int n) {
    __shared__ int tile[64];
    int table[16];
    for (int i = 0; i < 16; i++)
        table[i] = i * n;
    tile[threadIdx.x] = table[(threadIdx.x + n) % 16] + depth(threadIdx.x % 3);
    __syncthreads();
    int sum = 0;
    for (int i = 0; i < n; i++)
        sum += threadIdx.x % 2 ? tile[i % 64] : __float2int_rn(0.5F * i + 1);
    out[blockIdx.x * 64 + threadIdx.x] = sum;
    if (sum == -1)
        printf("%f\n", 0.5);
}

__global__ void relay(volatile int *flags) {
    while (blockIdx.x > 0 && !flags[blockIdx.x - 1])
        continue;
    flags[blockIdx.x] = blockIdx.x + 1;
}

__global__ void early_exit(int *out) {
    if (threadIdx.x % 2 == 0)
        return;
    __syncthreads();
    float seven;
    asm("mov.f32 %0, 7.0;" : "=f"(seven));
    out[threadIdx.x] = seven;
    if (threadIdx.x == 1)
        printf("printed: %f here\n", seven);
}

__global__ void skipper(int *out) {
    if (threadIdx.x < 32)
        __syncthreads();
    out[threadIdx.x] = 1;
}
