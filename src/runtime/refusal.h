/* Why a call was refused. CUDA gives only a code, which many programs never read, so the reason goes to
 * standard error. That leaves the exit status alone: a program may be trying what the device takes. */
#ifndef CUDALAB_RUNTIME_REFUSAL_H
#define CUDALAB_RUNTIME_REFUSAL_H

#include "runtime/state.h"

/* Keeps the reason until the call ends, and gives the error. */
cudaError_t refusal_note(cudaError_t, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* As a call ends. It tells the reason if the call gives that error, and each kind of reason only once. */
void refusal_tell(const char *call, cudaError_t);

/* REQUIRE, with a reason. */
#define DEMAND(condition, error, ...) CHECK((condition) ? cudaSuccess : refusal_note(error, __VA_ARGS__))

#endif
