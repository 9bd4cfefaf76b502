/* The simulated device: it executes a kernel's PTX on the CPU. doc/simulator.md states its models. */
#ifndef CUDALAB_SIM_SIM_H
#define CUDALAB_SIM_SIM_H

#include "device.h"

extern const Backend sim_backend;

#endif
