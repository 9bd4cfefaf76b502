/* The GPUs that can be simulated. */
#ifndef CUDALAB_SIM_MODELS_H
#define CUDALAB_SIM_MODELS_H

#include "device.h"

Status models_count(int *count);
Status models_describe(int index, DeviceInfo *);

#endif
