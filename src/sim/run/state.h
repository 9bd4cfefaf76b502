/* The state of a running launch. A Grid is shared by all threads; each thread has one Cluster, which it uses
 * for one cluster of the launch after another. A launch without clusters has them of one block. */
#ifndef CUDALAB_SIM_RUN_STATE_H
#define CUDALAB_SIM_RUN_STATE_H

#include <setjmp.h>

#include "base/text.h"
#include "sim/cache.h"
#include "sim/program.h"
#include "sim/textures.h"

typedef struct Block Block;
typedef struct Cluster Cluster;
typedef uint64_t Counts[COUNT_KIND_COUNT];
typedef struct Timeline Timeline;
typedef struct Watch Watch;
typedef struct Region Region;
typedef struct FrameTaints FrameTaints;
typedef struct Origin Origin;

enum { ATOMIC_BUCKETS = 1024 };

/* All that a counted launch adds up. */
typedef struct {
    uint64_t l2_sectors;
    uint64_t atomic_steps[ATOMIC_BUCKETS]; /* by a hash of the line */
    /* Over the blocks that are timed. */
    uint64_t blocks, warps, block_cycles, warp_cycles, memory_cycles, barrier_cycles;
    Counts counts[]; /* by pc */
} Tally;

typedef struct {
    const Program *program;
    const DeviceInfo *info;
    const Heap *heap;
    Dim3 size, block_size;
    uint32_t dynamic_shared_bytes;
    char *parameters;
    const Textures *textures;
    Dim3 cluster_size;       /* in blocks */
    bool names_clusters;     /* the launch or the kernel does */
    uint64_t workspace;      /* for grid.sync(); 0 unless the launch is cooperative */
    Watch *watch;            /* NULL where the detectors are off */
    bool is_alone;           /* one thread runs it */
    uint64_t watchdog_limit; /* the instructions that a block may execute without progress */
} Grid;

/* One call of a function, by some lanes of a warp. */
typedef struct Frame {
    struct Frame *next_free, *next_made;
    const Function *function;
    struct Frame *caller;
    const Op *call;
    uint32_t lanes; /* those that have not left it */
    uint32_t local_start, local_end, depth;
    FrameTaints *taints, *spare_taints; /* at most one is not NULL */
    _Alignas(64) char registers[];
} Frame;

/* One thread's. */
typedef struct {
    const Op *op;
    uint64_t block;
    unsigned thread;
} Access;

/* Nodes of a graph of releases: what a warp comes after, what a flag that it writes would pass on, and the
 * last that it read from one. */
typedef struct {
    uint32_t known, fenced, last_flag;
} Knowledge;

/* A time in cycles, and how much of the way there was spent waiting for L2 and at barriers. */
typedef struct {
    uint32_t cycles, memory, barrier;
} Moment;

/* A vector clock of a cluster; order.h has its components. Those past its end are 0. */
typedef LIST(uint32_t) Order;

/* An access, which is over for whoever has more than `count` in that component. */
typedef struct {
    uint32_t component, count; /* the first is 0 where there is none */
    uint32_t pc;
    uint16_t thread;
    uint8_t rank;
    bool refills; /* it is a copy over an earlier one */
} Use;

typedef enum { QUEUE_COPIES, QUEUE_BULK, QUEUE_PRODUCTS, QUEUE_COUNT } QueueKind;
enum { GROUPS_KEPT = 16 };

/* A warp's asynchronous operations of one kind, which it commits in groups. */
typedef struct {
    uint32_t issued, committed, awaited; /* operations */
    uint32_t reached, joined;            /* products: by this warp, and by all of its warpgroup */
    Moment landing;                      /* of the last to end */
    uint32_t group_count;
    struct {
        uint32_t end;
        Moment landing;
    } groups[GROUPS_KEPT];
} Queue;

/* A register that a wgmma writes. */
typedef struct {
    uint32_t end, pc; /* it is in flight until so many products are awaited */
} Accumulator;

typedef enum { PATH_READY, PATH_AT_COLLECTIVE, PATH_AT_BARRIER, PATH_ALIGNING, PATH_WAITING } PathState;

/* The rank of a path that seems to wait for another thread. */
#define LAST_RANK 0xFFFFFFFFU

/* Lanes that execute together. Each live lane is in one path. */
typedef struct {
    uint32_t pc, lanes, rank;
    PathState state;
    Frame *frame;
} Path;

/* Vector clocks: all that b did before the time clocks[a][b] happens before what a does now. */
typedef uint32_t Clocks[WARP_SIZE][WARP_SIZE];

struct Warp {
    char *rows[2]; /* by OPERAND_CONSTANT: the registers of the running frame, and the constants */
    Block *block;
    Frame *frame;
    uint32_t index, launched, live; /* the last two are lanes */
    Path paths[WARP_SIZE];
    unsigned path_count;
    Path running;  /* taken out of `paths`; it has no lanes where there is none */
    uint32_t stop; /* the rank at which another path should run instead */
    int barrier;   /* the one that it waits at, or -1 */
    char *local;   /* `local_stride` bytes for each lane */
    uint32_t local_stride;
    uint32_t thread_index[3][WARP_SIZE];
    uint64_t executed;
    Timeline *timeline; /* NULL unless its block is timed */
    /* To tell a wait for another thread from work. */
    bool polled, wrote;
    uint32_t spins;
    /* To tell threads that skip a barrier from those that return before it. Since the last barrier. */
    const Op *last_store, *exit_store;
    uint32_t last_store_lanes, exit_lane;
    /* For the race detector: times on the block's clock. */
    uint32_t converged, released, acquired, ticked; /* the last is the latest of any synchronisation */
    Clocks lane_clocks;
    Knowledge knowledge[2];
    uint32_t ballot;             /* the result of its last */
    LIST(uint32_t) local_causes; /* of undefined bytes, by address and then lane */
    /* For what is asynchronous. */
    bool has_parked, times_out;  /* a path has just begun to wait; a wait that may give up should do so now */
    uint32_t awaited;            /* the address of the last mbarrier that it had to wait for */
    uint32_t at_cluster_barrier; /* the lanes that have arrived */
    Queue queues[QUEUE_COUNT];
    Order order;
    Use flight;                     /* of the operation that it is issuing */
    uint64_t descriptors[2];        /* of its last wgmma, where that is watched; 0 for an A in registers */
    const Frame *accumulating;      /* NULL unless a wgmma is in flight, and watched */
    LIST(Accumulator) accumulators; /* by row */
};

typedef struct {
    uint32_t arrived, waiting; /* warps */
    uint32_t threads;          /* how many it waits for; 0 for all that are live */
    const Op *op;
} Barrier;

/* What one memory instruction touched last, and the furthest that it has gone. */
typedef struct {
    Allocation *allocation;
    uint64_t lowest, highest;
    Region *region;
} AccessSite;

typedef struct {
    LineAccess seen;
    uint64_t owner; /* one more than the index of the block that it is valid for */
} L1Line;

/* Spare lists of stamps, each of which starts with the address of the next. */
typedef struct {
    void *spare;
    unsigned count, stamp_bytes;
    size_t chunk_bytes; /* of the last that it grew by */
} StampPool;

typedef struct {
    const void *line;
    uint32_t granules;
} Crowd;

typedef struct Shadow Shadow;
typedef struct Flights Flights;
typedef struct Mbarrier Mbarrier;
typedef struct LoggedRead LoggedRead;

enum { BARRIER_COUNT = 16, L1_LINES = 4096 };
/* The watchdog's limit is meant as time, so what is slow to simulate counts as this many instructions. */
enum { MEMORY_COST = 8, SCALAR_COST = 32, ATOMIC_LANE_COST = 4, PRINT_COST = 4096 };

struct Block {
    const Grid *grid;
    Cluster *cluster;
    uint64_t index;
    uint32_t rank, position[3]; /* in its cluster, and in the grid */
    Warp *warps;
    uint32_t warp_count, live_warps;
    Barrier barriers[BARRIER_COUNT];
    LIST(Mbarrier) mbarriers;
    char *shared;
    uint32_t shared_start, shared_end;
    AccessSite *sites;        /* by pc */
    Tally *tally;             /* not its own; NULL unless counting */
    Counts *counts;           /* the tally's */
    Timeline *timelines;      /* for each warp, once a block has been timed */
    uint64_t idle;            /* instructions since the last progress */
    int32_t slice;            /* instructions until it is preempted */
    uint32_t round, outcomes; /* the warps that have yet to run in this round, and how the others stopped */
    bool watchdog_armed;
    /* Memory that is recycled from block to block. */
    Frame **free_frames, *frames; /* the first by function */

    /* The race detector's. */
    Shadow *shadows;
    Flights *flights;            /* NULL unless the kernel is watched, and has a Program.flight_granule */
    uint32_t clock, epoch, born; /* the last is 0 once the clock has wrapped */
    Clocks warp_clocks;
    LIST(LoggedRead) log;
    uint64_t written_zones, logged_zones; /* a bit for each part of shared memory, since the last barrier */
    unsigned zone_shift;
    StampPool pool;
    uint64_t habits[64]; /* for touch.c, as are the next */
    Crowd crowds[256];
    /* To follow undefined values. The first two are by address. */
    uint8_t *shared_marks;
    uint32_t *shared_causes;
    bool shared_has_gaps;
    LIST(Origin) origins;
    /* What must leave in the order of the blocks. */
    LIST(LineAccess) l2_accesses;
    L1Line *l1; /* NULL unless counting */
    Text output;
    LIST(Allocation *) used;
    /* A failure leaves its message with the thread and jumps here. All memory is reachable from above. */
    jmp_buf escape;
    Status status;
};

enum { MAX_CLUSTER_BLOCKS = 16 };

struct Cluster {
    const Grid *grid;
    uint64_t index;
    Block *blocks[MAX_CLUSTER_BLOCKS];
    uint32_t size, live;      /* the second has a bit for each block */
    uint32_t round, outcomes; /* as in a Block, but of blocks */
    uint32_t idle_rounds;     /* in which no warp could go on, since one last signalled another */
    bool is_impatient;        /* the last round was such a one */
    uint32_t component_count; /* of an Order */
    /* Its barrier. */
    bool is_gathering;
    Order arriving, arrived; /* the second as of when it last opened */
    Moment last_arrival, opened_at;
};

/* Where x counts fastest. */
static inline Dim3 dim3_position(Dim3 size, uint64_t index) {
    return (Dim3){(unsigned)(index % size.x), (unsigned)(index / size.x % size.y),
                  (unsigned)(index / size.x / size.y)};
}

static inline uint64_t dim3_volume(Dim3 size) {
    return (uint64_t)size.x * size.y * size.z;
}

#endif
