// A three-point average. Each thread takes ITEMS elements, a block's width apart.
extern "C" __global__ void smooth(const float *in, float *out, int n) {
    int first = blockIdx.x * blockDim.x * ITEMS + threadIdx.x;
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        int i = first + item * blockDim.x;
        if (i < n)
            out[i] = 0.25f * in[max(i - 1, 0)] + 0.5f * in[i] + 0.25f * in[min(i + 1, n - 1)];
    }
}
