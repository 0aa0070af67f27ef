#include "schema/model.h"

const char *payload_role_name(enum payload_role role)
{
    static const char *const names[PAYLOAD_ROLES] = {
        "upload", "readback", "mapped", "mapped after", "image", "wrapped", "prelinked",
    };
    return names[role];
}

bool api_is_landmark(const struct api *api)
{
    if (api->class == CLASS_UNSUPPORTED)
        return true;
    return api->class == CLASS_REPLAYED && api->kind != KIND_LAUNCH && api->kind != KIND_POLL;
}
