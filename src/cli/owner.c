/* Tells the module, which looks for this name, that the process is cudalab's own: see base/process.h. */
#include <stdbool.h>

__attribute__((visibility("default"))) const bool cudalab_owns_process = true;
