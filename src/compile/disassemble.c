#include "compile/disassemble.h"

#include "compile/tools.h"

static Status run_in(const Text *folder, const char *tool, const void *cubin, size_t bytes,
                     Interrupt interrupt, Text *listing) {
    bool succeeded;
    TRY(scratch_write(folder, "code.cubin", cubin, bytes));
    TRY(run_tool((const char *[]){tool, "-c", "-gi", "-hex", "code.cubin", NULL}, folder, interrupt, listing,
                 &succeeded));
    return succeeded ? STATUS_OK : fail(STATUS_FORBIDDEN, "nvdisasm failed: %.300s", text_string(listing));
}

Status disassemble(const void *cubin, size_t bytes, Interrupt interrupt, Text *listing) {
    Text tool = {0}, folder = {0};
    Status status = find_tool("nvdisasm", &tool);
    if (status == STATUS_OK && (status = scratch_open(&folder)) == STATUS_OK) {
        status = run_in(&folder, text_string(&tool), cubin, bytes, interrupt, listing);
        scratch_close(&folder);
    }
    text_free(&tool);
    return status;
}
