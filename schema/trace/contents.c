#include "schema/trace/contents.h"

const char *payload_role_name(enum payload_role role)
{
    static const char *const names[PAYLOAD_ROLES] = {
        "upload",  "readback", "mapped",  "mapped after",      "at call",
        "written", "flag",     "changed", "changed in stream", "rewritten",
        "result",  "image",    "wrapped", "prelinked",
    };
    return names[role];
}

const char *range_kind_name(enum range_kind kind)
{
    static const char *const names[RANGE_KINDS] = {"pushed", "started", "mark"};
    return names[kind];
}

const char *work_kind_name(enum work_kind kind)
{
    static const char *const names[WORK_KINDS] = {
        "kernel", "host to device", "device to host", "device to device", "host to host", "memset",
    };
    return names[kind];
}

bool api_is_landmark(const struct api *api)
{
    if (api->class == CLASS_UNSUPPORTED)
        return true;
    return api->class == CLASS_REPLAYED && api->kind != KIND_LAUNCH && api->kind != KIND_POLL;
}
