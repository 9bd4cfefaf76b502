/* One library stands in for libcuda.so.1, CUPTI, NVML and cuBLAS where there is no GPU. Kernels run on the
 * simulator, from the PTX that -lineinfo leaves in a CUBIN. Counts are the simulator's, and an operation
 * takes a microsecond, and a nanosecond for each thread or byte.
 *
 * spec/faults/stand_in.lua gives the environment that selects it. STAND_IN_GPUS says how many GPUs there are
 * (1, at most 4), and STAND_IN_CHIP names a chip that is newer than CUPTI. With STAND_IN_STRICT=1, misuse
 * aborts the process, and so does a handle left at its end. cuInit loads CUDA_INJECTION64_PATH. With
 * STAND_IN_IN_FLIGHT=1, the last kernel is in flight until cuCtxSynchronize: only a forced flush delivers any
 * record meanwhile, and that kernel's has no times. With STAND_IN_RIVAL=early, another program holds the
 * counters, and with STAND_IN_RIVAL=late it takes them as a pass begins. */
#ifndef CUDALAB_SPEC_STAND_IN_CONTROL_H
#define CUDALAB_SPEC_STAND_IN_CONTROL_H

#include <stdbool.h>
#include <stddef.h>

/* What is held, as in "context 1, stream 2", or "". It lasts until this thread's next call. */
const char *stand_in_ledger(void);
/* The first misuse since the last call, such as a stale handle or the wrong context, or "". */
const char *stand_in_take_complaint(void);
/* How many contexts the calling thread has on its stack. */
int stand_in_context_depth(void);
/* How much each GPU has: 256 MiB at first. */
void stand_in_set_memory(size_t bytes);
/* Kernels that are skipped take their time and do nothing. */
void stand_in_skip_kernels(bool skip);

#endif
