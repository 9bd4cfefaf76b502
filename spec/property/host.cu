// What the random sequences call on the host.
#include <string.h>

// It reads through memcpy, which a sanitizer watches even in code that was built without it.
void add_on_host(int *x, int amount, int n) {
    volatile size_t size = sizeof *x;
    for (int i = 0; i < n; i++) {
        unsigned value;
        memcpy(&value, x + i, size);
        x[i] = value + (unsigned)amount;
    }
}

const void *locate(const void *any) {
    return any;
}
