// CUB and cooperative groups.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

#include "common.cuh"
namespace cg = cooperative_groups;

KERNEL(cub_sum) {
    __shared__ cub::BlockReduce<unsigned, 256>::TempStorage storage;
    unsigned sum = cub::BlockReduce<unsigned, 256>(storage).Sum(in[THREAD]);
    if (threadIdx.x == 0)
        out[blockIdx.x] = sum;
}
KERNEL(cub_scan) {
    __shared__ cub::BlockScan<unsigned, 256>::TempStorage storage;
    cub::BlockScan<unsigned, 256>(storage).InclusiveSum(in[THREAD], out[THREAD]);
}
KERNEL(cub_sort) {
    __shared__ cub::BlockRadixSort<unsigned, 256, 1>::TempStorage storage;
    unsigned keys[1] = {in[THREAD]};
    cub::BlockRadixSort<unsigned, 256, 1>(storage).Sort(keys);
    out[THREAD] = keys[0];
}
KERNEL(tile_groups) {
    Columns put(out);
    cg::thread_block block = cg::this_thread_block();
    auto tile = cg::tiled_partition<8>(block);
    unsigned v = in[THREAD];
    put(cg::reduce(tile, v, cg::plus<unsigned>()), cg::inclusive_scan(tile, v), tile.shfl(v, 2),
        tile.ballot(v & 1));
    block.sync();
    put(cg::reduce(cg::labeled_partition(cg::tiled_partition<32>(block), v % 3), v, cg::greater<unsigned>()));
}
