/* What the parts of the stand-in for CUPTI share. */
#ifndef CUDALAB_SPEC_STAND_IN_TOOL_H
#define CUDALAB_SPEC_STAND_IN_TOOL_H

#include "cupti/api.h"
#include "stand_in.h"

/* Until cuptiFinalize, the ledger shows that CUPTI is slowing the process. */
__attribute__((visibility("hidden"))) void attach(void);

static inline bool rival_is(const char *when) {
    const char *setting = getenv("STAND_IN_RIVAL");
    return setting && strcmp(setting, when) == 0;
}

static inline CUptiResult release_tool(const void *handle, Kind kind) {
    Entry *entry = find_handle(handle, kind);
    if (entry)
        strike(entry);
    return entry ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

#endif
