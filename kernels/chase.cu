// Each load needs the result of the last, so a warp has one in flight at a time. Only more warps bring more.

// Every entry points `distance` vectors further on.
__global__ void lay_chain(int4 *chain, int distance) {
    int index = blockDim.x * blockIdx.x + threadIdx.x;
    chain[index] = {index + distance, 1, 0, 0};
}

// Each thread counts the links that it follows.
__global__ void follow(const int4 *__restrict__ chain, int *counts, int steps) {
    int index = blockDim.x * blockIdx.x + threadIdx.x, at = index, count = 0;
    for (int step = 0; step < steps; step++) {
        int4 entry = chain[at];
        at = entry.x + entry.z + entry.w;
        count += entry.y;
    }
    counts[index] = count;
}
