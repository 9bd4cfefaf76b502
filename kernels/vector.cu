// One element for each thread.

__global__ void saxpy(float a, const float *__restrict__ x, float *__restrict__ y, int n) {
    int index = blockDim.x * blockIdx.x + threadIdx.x;
    if (index < n)
        y[index] += a * x[index];
}

__global__ void increment(float *values, int n) {
    int index = blockDim.x * blockIdx.x + threadIdx.x;
    if (index < n)
        values[index] += 1;
}
