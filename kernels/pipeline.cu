// The middle of a pipeline: `rounds` sets how long it takes beside the copies around it.
__global__ void refine(float *values, int n, int rounds) {
    int index = blockDim.x * blockIdx.x + threadIdx.x;
    if (index < n) {
        float value = values[index];
        for (int round = 0; round < rounds; round++)
            value = value * 0.999f + 0.002f;
        values[index] = value;
    }
}
