// What the random sequences call on the host.

void add_on_host(int *x, int amount, int n) {
    for (int i = 0; i < n; i++)
        x[i] = (unsigned)x[i] + (unsigned)amount;
}

const void *locate(const void *any) {
    return any;
}
