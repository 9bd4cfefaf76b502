/* The collectors that CUPTI provides. Each attaches it when opened and detaches it when closed. */
#ifndef CUDALAB_GPU_CUPTI_COLLECTORS_H
#define CUDALAB_GPU_CUPTI_COLLECTORS_H

#include "gpu/gpu.h"

Status open_activity_timer(Gpu *, Collector **);
Status open_range_profiler(Gpu *, const CollectRequest *, Collector **);
Status open_sass_counter(Gpu *, const CollectRequest *, Collector **);
/* As the device closes. CUPTI frees its counters at exit, and crashes if their context is gone, so they leave
 * a lent one now. */
void end_sass_counting(Gpu *);
Status open_sampler(Gpu *, const CollectRequest *, Collector **);
Status gpu_start_trace(Device *, Timeline *);
Status gpu_stop_trace(Device *);

#endif
