/* Stands for a user's host code that marks ranges with NVTX. Its one function runs a Lua function inside
 * them. */
#include <lauxlib.h>
#include <nvtx3/nvToolsExt.h>

int annotated(lua_State *L) {
    nvtxDomainHandle_t domain = nvtxDomainCreateA("library");
    nvtxEventAttributes_t attributes = {
        .version = NVTX_VERSION,
        .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
        .messageType = NVTX_MESSAGE_TYPE_REGISTERED,
        .message.registered = nvtxDomainRegisterStringA(domain, "registered"),
    };
    nvtxRangeId_t started = nvtxRangeStartA("started");
    nvtxRangePushA("pushed");
    nvtxDomainRangePushEx(domain, &attributes);
    lua_call(L, 0, 0);
    nvtxRangePop();
    nvtxRangeEnd(started);
    nvtxDomainRangePop(domain);
    nvtxRangePushA("never popped");
    return 0;
}
