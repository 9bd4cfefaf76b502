// A program for the simulator, whose first argument says what it does.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <nvtx3/nvToolsExt.h>
#include <sys/mman.h>
#include <thread>
#include <vector>

// Not every toolkit has their header.
extern "C" cudaError_t cudaProfilerStart();
extern "C" cudaError_t cudaProfilerStop();

__managed__ int total = 1;
__constant__ int factor;

__global__ void add(int *data, int amount) {
    data[blockIdx.x * blockDim.x + threadIdx.x] += amount;
}

__global__ void scale(int *const *rows) {
    rows[blockIdx.x][threadIdx.x] *= factor;
}

__global__ void gather(const int *data) {
    atomicAdd(&total, data[threadIdx.x]);
}

__global__ void stage(int *data) {
    extern __shared__ int tile[];
    tile[threadIdx.x] = 1;
    __syncthreads();
    *data = tile[0];
}

__global__ void grow(void **out) {
    *out = malloc(8);
}

static int *zeros(int count = 64) {
    int *data;
    cudaMalloc(&data, count * sizeof(int));
    cudaMemset(data, 0, count * sizeof(int));
    cudaDeviceSynchronize();
    return data;
}

static void print_first(const int *data) {
    int value = -1;
    cudaError_t error = cudaMemcpy(&value, data, sizeof value, cudaMemcpyDeviceToHost);
    printf("%d %s\n", value, cudaGetErrorName(error));
}

static void managed() {
    int *data;
    cudaMallocManaged(&data, 32 * sizeof(int));
    for (int i = 0; i < 32; i++)
        data[i] = i;
    total += 1000;
    add<<<1, 32>>>(data, 1);
    gather<<<1, 32>>>(data);
    cudaDeviceSynchronize();
    printf("%d %d\n", data[31], total);
}

static void threads() {
    int *data = zeros(8 * 32);
    std::vector<std::thread> all;
    for (int i = 0; i < 8; i++) {
        all.emplace_back([=] {
            for (int round = 0; round < 50; round++)
                add<<<1, 32, 0, cudaStreamPerThread>>>(data + 32 * i, i + 1);
        });
    }
    for (std::thread &thread : all)
        thread.join();
    print_first(data + 7 * 32);
}

// The second launch comes after the first only where the null stream is the legacy one.
static void unordered(unsigned flags) {
    int *data = zeros();
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, flags);
    add<<<1, 32, 0, stream>>>(data, 1);
    add<<<1, 32>>>(data, 2);
    cudaDeviceSynchronize();
    print_first(data);
}

static void branches(bool are_joined) {
    int *data = zeros(), amount = 1;
    void *arguments[] = {&data, &amount};
    cudaKernelNodeParams launch = {(void *)add, dim3(1), dim3(32), 0, arguments, nullptr};
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaGraphNode_t root, first, second;
    cudaGraphCreate(&graph, 0);
    cudaGraphAddEmptyNode(&root, graph, nullptr, 0);
    cudaGraphAddKernelNode(&first, graph, &root, 1, &launch);
    cudaGraphNode_t both[] = {root, first};
    cudaGraphAddKernelNode(&second, graph, both, are_joined ? 2 : 1, &launch);
    cudaGraphInstantiate(&executable, graph, 0);
    cudaGraphLaunch(executable, 0);
    print_first(data);
}

// A node that is made by hand joins a capture.
static void spliced() {
    int *data = zeros(), amount = 10;
    void *arguments[] = {&data, &amount};
    cudaKernelNodeParams launch = {(void *)add, dim3(1), dim3(32), 0, arguments, nullptr};
    cudaStreamCaptureStatus status;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaGraphNode_t first, node;
    size_t count = 1;
    cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal);
    add<<<1, 32, 0, cudaStreamPerThread>>>(data, 1);
    cudaStreamGetCaptureInfo(cudaStreamPerThread, &status, nullptr, &graph);
    cudaGraphGetNodes(graph, &first, &count);
    cudaGraphAddKernelNode(&node, graph, &first, 1, &launch);
#if CUDART_VERSION >= 13000
    cudaStreamUpdateCaptureDependencies(cudaStreamPerThread, &node, nullptr, 1,
                                        cudaStreamSetCaptureDependencies);
#else
    cudaStreamUpdateCaptureDependencies(cudaStreamPerThread, &node, 1, cudaStreamSetCaptureDependencies);
#endif
    add<<<1, 32, 0, cudaStreamPerThread>>>(data, 100);
    cudaStreamEndCapture(cudaStreamPerThread, &graph);
    cudaGraphDebugDotPrint(graph, "/dev/stderr", 0);
    cudaGraphInstantiate(&executable, graph, 0);
    cudaGraphLaunch(executable, 0);
    print_first(data);
}

static void timed(bool waits) {
    int *data = zeros(1 << 22);
    cudaEvent_t start, stop;
    cudaEventCreate(&start), cudaEventCreate(&stop);
    for (int blocks : {16384, 1}) {
        float milliseconds = 0;
        cudaEventRecord(start);
        add<<<blocks, 256>>>(data, 1);
        cudaEventRecord(stop);
        if (waits)
            cudaEventSynchronize(stop);
        cudaError_t error = cudaEventElapsedTime(&milliseconds, start, stop);
        printf("%.6f %s\n", milliseconds, cudaGetErrorName(error));
    }
}

// Each is wrong, and nothing reads the errors.
static void careless() {
    int *data = zeros(), host[128] = {};
    for (int round = 0; round < 2; round++)
        add<<<1, dim3(64, 32)>>>(data, 1);
    add<<<32 / 256, 256>>>(data, 1);
    add<<<1, 32, 100000>>>(data, 1);
    cudaMemcpy(data, host, sizeof host, cudaMemcpyHostToDevice);
    cudaMemcpy(host, data, 4, cudaMemcpyHostToDevice);
    cudaMemcpyToSymbol("factor", host, 4);
    print_first(data);
}

static void phases() {
    int *rows[] = {zeros(), zeros()}, **table, three = 3;
    cudaMalloc(&table, sizeof rows);
    cudaMemcpy(table, rows, sizeof rows, cudaMemcpyHostToDevice);
    cudaMemcpyToSymbol(factor, &three, sizeof three);
    for (int i = 0; i < 5; i++)
        add<<<1, 64>>>(rows[1], 1);
    cudaProfilerStart();
    add<<<2, 32>>>(rows[1], 2);
    cudaProfilerStop();
    nvtxRangePushA("scaling");
    scale<<<2, 64>>>(table);
    nvtxRangePop();
    add<<<1, 64>>>(rows[1], 1);
    print_first(rows[1]);
}

int main(int count, char **words) {
    auto is = [&](const char *name) { return count > 1 && strcmp(words[1], name) == 0; };
    if (count > 2) // it leaves the runtime no protection key
        while (pkey_alloc(0, 0) >= 0)
            continue;
    if (is("managed"))
        managed();
    if (is("threads"))
        threads();
    if (is("blocking") || is("non-blocking"))
        unordered(is("blocking") ? cudaStreamDefault : cudaStreamNonBlocking);
    if (is("joined") || is("branches"))
        branches(is("joined"));
    if (is("spliced"))
        spliced();
    if (is("timed") || is("hasty"))
        timed(is("timed"));
    if (is("phases"))
        phases();
    if (is("careless"))
        careless();
    if (is("host"))
        add<<<1, 1>>>(&count, 1);
    if (is("unsized"))
        stage<<<1, 1>>>(zeros());
    if (is("free"))
        free(zeros());
    if (is("quiet"))
        add<<<64, 256>>>(zeros(1 << 14), 1);
    if (is("overrun"))
        add<<<1, 65>>>(zeros(), 1);
    if (is("unsupported"))
        grow<<<1, 1>>>((void **)zeros());
    if (is("unwritten")) {
        int *data;
        cudaMalloc(&data, 128);
        gather<<<1, 32>>>(data);
    }
    if (is("read") || is("write")) {
        volatile int *data = zeros(is("read") ? 64 : 1 << 20);
        add<<<1, 32>>>((int *)data, 1);
        print_first((int *)data);
        return is("read") ? data[3] : (data[100000] = 0);
    }
    if (is("null"))
        return zeros() && *(volatile int *)words[count];
    if (is("name")) {
        cudaDeviceProp properties;
        cudaGetDeviceProperties(&properties, 0);
        printf("%s sm_%d%d\n", properties.name, properties.major, properties.minor);
        return 7;
    }
}
