// Checks cooperative launches, clusters and tensor maps, on sm_90. An argument chooses one of the three.
#include <cooperative_groups.h>
#include <cuda.h>
#include <cudaTypedefs.h>

#include "checks.cuh"

namespace groups = cooperative_groups;

__global__ void rotate(int *data, int amount) {
    int value = data[(blockIdx.x + 1) % gridDim.x];
    groups::this_grid().sync();
    if (threadIdx.x == 0)
        data[blockIdx.x] = value + amount;
}

__global__ void count_blocks(int *sizes, int factor) {
    sizes[blockIdx.x] = factor * groups::this_cluster().num_blocks();
}

__global__ void __cluster_dims__(2, 1, 1) count_pairs(int *sizes) {
    sizes[blockIdx.x] = groups::this_cluster().num_blocks();
}

// Copies the box at (4, 1).
__global__ void fetch(const __grid_constant__ CUtensorMap map, float *out) {
    __shared__ alignas(128) float tile[8];
    __shared__ uint64_t barrier;
    unsigned to = __cvta_generic_to_shared(tile), at = __cvta_generic_to_shared(&barrier), is_done = 0;
    asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;" ::"r"(at) : "memory");
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 32;" ::"r"(at) : "memory");
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%2, %3}], [%4];" ::"r"(to),
                 "l"(&map), "r"(4), "r"(1), "r"(at)
                 : "memory");
    while (!is_done)
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
                     : "=r"(is_done)
                     : "r"(at)
                     : "memory");
    for (int i = 0; i < 8; i++)
        out[i] = tile[i];
}

// Captures the launch, gives its node another second argument, and runs that.
static void run_amended(cudaLaunchConfig_t config, void (*kernel)(int *, int), int *data, int second) {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaGraphNode_t node;
    cudaKernelNodeParams parameters;
    size_t count = 1;
    void *arguments[] = {&data, &second};
    cudaStreamCreate(&config.stream);
    WORKS(cudaStreamBeginCapture(config.stream, cudaStreamCaptureModeGlobal));
    WORKS(cudaLaunchKernelEx(&config, kernel, data, 0));
    WORKS(cudaStreamEndCapture(config.stream, &graph));
    WORKS(cudaGraphGetNodes(graph, &node, &count));
    WORKS(cudaGraphInstantiate(&executable, graph));
    WORKS(cudaGraphKernelNodeGetParams(node, &parameters));
    parameters.kernelParams = arguments;
    WORKS(cudaGraphExecKernelNodeSetParams(executable, node, &parameters));
    WORKS(cudaGraphLaunch(executable, config.stream));
}

static void cooperative() {
    int *data = upload(std::vector<int>{0, 1, 2}), amount = 10, resident, sms;
    void *arguments[] = {&data, &amount};
    WORKS(cudaLaunchCooperativeKernel((void *)rotate, 3, 64, arguments, 0, 0));
    HOLDS(download(data, 3) == Values{11, 12, 10});
    cudaLaunchAttribute attribute = {cudaLaunchAttributeCooperative};
    attribute.val.cooperative = 1;
    cudaLaunchConfig_t config = {3, 64, 0, 0, &attribute, 1};
    run_amended(config, rotate, data, 100);
    HOLDS(download(data, 3) == Values{112, 110, 111});
    WORKS(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, rotate, 64, 0));
    WORKS(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0));
    config.gridDim = resident * sms + 1;
    GIVES(cudaErrorCooperativeLaunchTooLarge, cudaLaunchKernelEx(&config, rotate, data, 0));
}

static void clusters() {
    int *sizes = upload(std::vector<int>(16)), found;
    cudaLaunchAttribute attribute = {cudaLaunchAttributeClusterDimension};
    attribute.val.clusterDim = {4, 1, 1};
    cudaLaunchConfig_t config = {16, 1, 0, 0, &attribute, 1};
    WORKS(cudaLaunchKernelEx(&config, count_blocks, sizes, 1));
    HOLDS(download(sizes, 16) == Values(16, 4));
    run_amended(config, count_blocks, sizes, 10);
    HOLDS(download(sizes, 16) == Values(16, 40));
    GIVES(cudaErrorInvalidClusterSize, cudaLaunchKernelEx(&config, count_pairs, sizes));
    count_pairs<<<16, 1>>>(sizes);
    HOLDS(download(sizes, 16) == Values(16, 2));
    GIVES(cudaErrorInvalidValue, cudaFuncSetAttribute(count_pairs, cudaFuncAttributeRequiredClusterWidth, 4));

    // How the SMs are grouped differs from card to card.
    config.blockDim = 1024;
    WORKS(cudaOccupancyMaxActiveClusters(&found, count_blocks, &config));
    HOLDS(found >= 50 && found <= 66);
    WORKS(cudaOccupancyMaxPotentialClusterSize(&found, count_blocks, &config));
    GIVES(8, found);
    WORKS(cudaFuncSetAttribute(count_blocks, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
    WORKS(cudaOccupancyMaxPotentialClusterSize(&found, count_blocks, &config));
    GIVES(16, found);
    config.numAttrs = 0;
    WORKS(cudaOccupancyMaxPotentialClusterSize(&found, count_pairs, &config));
    GIVES(8, found);
    WORKS(cudaOccupancyMaxActiveClusters(&found, count_blocks, &config));
    GIVES(0, found);
    config.numAttrs = 1, attribute.val.clusterDim = {2, 0, 0};
    HOLDS(cudaLaunchKernelEx(&config, count_blocks, sizes, 1) != cudaSuccess);

    WORKS(cudaFuncSetAttribute(count_blocks, cudaFuncAttributeRequiredClusterWidth, 8));
    WORKS(cudaFuncSetAttribute(count_blocks, cudaFuncAttributeRequiredClusterHeight, 1));
    WORKS(cudaFuncSetAttribute(count_blocks, cudaFuncAttributeRequiredClusterDepth, 1));
    count_blocks<<<16, 1>>>(sizes, 1);
    HOLDS(download(sizes, 16) == Values(16, 8));
}

static void tensor_maps() {
    Values values;
    for (int i = 0; i < 24; i++)
        values.push_back(i);
    float *matrix = upload_as<float>(values), *out;
    void *found;
    cudaDriverEntryPointQueryResult outcome;
    WORKS(cudaGetDriverEntryPointByVersion("cuNothing", &found, 12000, cudaEnableDefault, &outcome));
    HOLDS(!found && outcome == cudaDriverEntryPointSymbolNotFound);
    WORKS(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &found, 11000, cudaEnableDefault,
                                           &outcome));
    HOLDS(!found && outcome == cudaDriverEntryPointVersionNotSufficent);
    WORKS(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &found, 12000, cudaEnableDefault,
                                           &outcome));
    for (auto function : {(PFN_cuTensorMapEncodeTiled_v12000)found, cuTensorMapEncodeTiled}) {
        alignas(64) CUtensorMap map;
        auto encode = [&](float *address, cuuint64_t stride, cuuint32_t width, CUtensorMapSwizzle swizzle) {
            cuuint64_t shape[] = {8, 3};
            cuuint32_t box[] = {width, 2}, steps[] = {1, 1};
            return function(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, address, shape, &stride, box, steps,
                            CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle, CU_TENSOR_MAP_L2_PROMOTION_NONE,
                            CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
        };
        GIVES(CUDA_ERROR_INVALID_VALUE, encode(matrix + 1, 32, 4, CU_TENSOR_MAP_SWIZZLE_NONE));
        GIVES(CUDA_ERROR_INVALID_VALUE, encode(matrix, 8, 4, CU_TENSOR_MAP_SWIZZLE_NONE));
        GIVES(CUDA_ERROR_INVALID_VALUE, encode(matrix, 32, 3, CU_TENSOR_MAP_SWIZZLE_NONE));
        GIVES(CUDA_ERROR_INVALID_VALUE, encode(matrix, 32, 260, CU_TENSOR_MAP_SWIZZLE_NONE));
        GIVES(CUDA_ERROR_INVALID_VALUE, encode(matrix, 32, 12, CU_TENSOR_MAP_SWIZZLE_32B));
        WORKS(encode(matrix, 32, 4, CU_TENSOR_MAP_SWIZZLE_NONE));
        fetch<<<1, 1>>>(map, out = upload(std::vector<float>(8)));
        HOLDS(download(out, 8) == Values{12, 13, 14, 15, 20, 21, 22, 23});
    }
    const char *name = "";
    WORKS(cuGetErrorName(CUDA_ERROR_INVALID_VALUE, &name));
    HOLDS(strcmp(name, "CUDA_ERROR_INVALID_VALUE") == 0);
}

int main(int count, char **words) {
    auto is = [&](const char *name) { return count == 1 || strcmp(words[1], name) == 0; };
    if (is("cooperative"))
        cooperative();
    if (is("clusters"))
        clusters();
    if (is("maps"))
        tensor_maps();
    return conclude();
}
