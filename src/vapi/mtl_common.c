/* libmtl_common. libvapi has these too, for the programs that link nothing else. */
#include <vapi/mtl_common.h>

struct result_text {
    call_result_t result;
    const char *name;
    const char *description;
};

#define RESULT(constant, description)    \
    {                                    \
        constant, #constant, description \
    }

static const struct result_text texts[] = {
    RESULT(MT_OK, "Success"),
    RESULT(MT_ERROR, "General error"),
    RESULT(MT_ENOINIT, "Not initialised"),
    RESULT(MT_EINVAL, "Invalid parameter"),
    RESULT(MT_ENORSC, "No such resource"),
    RESULT(MT_EPERM, "Not permitted"),
    RESULT(MT_ENOSYS, "Not supported"),
    RESULT(MT_EAGAIN, "Out of resources for now"),
    RESULT(MT_EINTR, "Interrupted by a signal"),
};

static const struct result_text *text_of(call_result_t result)
{
    static const struct result_text unknown = {MT_ERROR, "MT_UNKNOWN_ERROR", "Unknown error"};

    for (size_t i = 0; i < sizeof texts / sizeof texts[0]; i++)
        if (texts[i].result == result)
            return &texts[i];
    return &unknown;
}

const char *mtl_strerror(call_result_t result)
{
    return text_of(result)->description;
}

const char *mtl_strerror_sym(call_result_t result)
{
    return text_of(result)->name;
}

const char *mtl_basename(const char *path)
{
    const char *slash = path ? strrchr(path, '/') : NULL;

    return slash ? slash + 1 : path;
}
