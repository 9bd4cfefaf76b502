/* What the files of the simulated Device share. */
#ifndef CUDALAB_SIM_SIMULATOR_H
#define CUDALAB_SIM_SIMULATOR_H

#include "sim/run/machine.h"

typedef struct {
    const PtxModule *module;
    const PtxFunction *source;
    Program *program; /* NULL until a launch of it is prepared */
} SimKernel;

/* Anything that can be issued to a stream. */
typedef struct {
    enum { OPERATION_LAUNCH, OPERATION_COPY, OPERATION_FILL, OPERATION_GENERATE, OPERATION_FLUSH } kind;
    uint64_t stream;
    View to, from;
    uint64_t bits;
    Generator generator;
    Grid grid; /* it owns grid.parameters */
} Operation;

typedef struct {
    LIST(Operation) operations;
} SimGraph;

typedef struct SimCollector SimCollector;

typedef struct {
    Device device;
    Heap heap;
    Cache cache;
    uint64_t stream_count;
    SimGraph *capture;       /* or NULL */
    SimCollector *collector; /* or NULL */
} Simulator;

/* operations.c: runs the operation at once, or adds it to the graph being captured. It takes what that owns.
 */
Status operation_issue(Simulator *, Operation);
/* Tells the model of L2 that all of the view has been read or written. */
void pass_through_cache(Simulator *, View);
Status operation_run(Simulator *, const Operation *);

/* kernels.c */
Status sim_load_module(Device *, const ModuleImage *, ModuleHandle **);
void sim_unload_module(Device *, ModuleHandle *);
Status sim_find_kernel(Device *, ModuleHandle *, const char *name, KernelHandle **);
Status sim_find_symbol(Device *, ModuleHandle *, const char *name, uint64_t *address, size_t *bytes);
Status sim_prepare_launch(Device *, const Launch *);
Status sim_launch(Device *, StreamHandle *, const Launch *);

/* collector.c */
Status sim_open_collector(Device *, const CollectRequest *, Collector **);
bool collector_is_in_span(const SimCollector *); /* takes NULL */
/* `counts` is by pc, for a launch. */
Status collector_record(SimCollector *, const Operation *, Counts *counts);

static inline uint64_t stream_number(const StreamHandle *stream) {
    return stream ? *(const uint64_t *)stream : 0;
}

#endif
