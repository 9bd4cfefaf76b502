#include "sim/decode/families.h"

#include <stdio.h>

/* The first whose prefix fits. */
static const struct {
    const char *prefix;
    Family *decode;
} families[] = {
    {"mbarrier.", decode_mbarrier},
    {"cp.async.mbarrier.", decode_mbarrier},
    {"barrier.cluster.", decode_cluster_barrier},
    {"fence.proxy.", decode_proxy_fence},
    {"fence.mbarrier_init.", decode_hint},
    {"setmaxnreg.", decode_hint},
    {"cp.async.bulk.prefetch.", decode_hint},
    {"cp.async.commit_group", decode_group},
    {"cp.async.wait_", decode_group},
    {"cp.async.bulk.commit_group", decode_group},
    {"cp.async.bulk.wait_group", decode_group},
    {"cp.async.bulk.", decode_bulk_copy},
    {"cp.reduce.async.bulk.", decode_bulk_copy},
    {"cp.async.", decode_copy},
    {"st.async.", decode_remote_store},
    {"red.async.", decode_remote_store},
    {"tensormap.replace.tile.", decode_map_change},
    {"tensormap.cp_fenceproxy.", decode_map_copy},
    {"wgmma.mma_async.sync.", decode_wgmma},
    {"wgmma.fence.", decode_wgmma_fence},
    {"wgmma.commit_group.", decode_wgmma_group},
    {"wgmma.wait_group.", decode_wgmma_group},
    {"mma.", decode_mma},
    {"wmma.", decode_wmma},
    {"ldmatrix.", decode_matrix_move},
    {"stmatrix.", decode_matrix_move},
    {"movmatrix.", decode_matrix_move},
    {"tex.", decode_texture},
    {"tld4.", decode_texture},
    {"txq.", decode_texture},
    {"suld.", decode_surface},
    {"sust.", decode_surface},
};

Family *family_of(const char *mnemonic) {
    for (size_t i = 0; i < LENGTH(families); i++)
        if (strncmp(mnemonic, families[i].prefix, strlen(families[i].prefix)) == 0)
            return families[i].decode;
    return NULL;
}

bool has_modifier(const Op *op, const char *word) {
    size_t length = strlen(word);
    for (const char *dot = op->mnemonic; (dot = strchr(dot, '.')); dot++)
        if (strncmp(dot + 1, word, length) == 0 && (dot[1 + length] == '.' || !dot[1 + length]))
            return true;
    return false;
}

unsigned types_of(const Op *op, Type *types, unsigned room) {
    unsigned count = 0;
    for (const char *dot = op->mnemonic; count < room && (dot = strchr(dot, '.')); dot++) {
        char word[16];
        snprintf(word, sizeof word, "%.*s", (int)strcspn(dot + 1, "."), dot + 1);
        if (type_named(word))
            types[count++] = type_named(word);
    }
    return count;
}
