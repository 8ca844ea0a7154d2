#include "seal/library.h"

#include "core/system.h"
#include "core/text.h"

#include <dlfcn.h>
#include <fcntl.h>

bool av_draw_secret(uint8_t *bytes, size_t length)
{
    long got;
    do
        got = av_system_result(syscall(SYS_getrandom, bytes, length, 0));
    while (got == -EINTR);
    return got == (long)length;
}

static bool find(void *library, const char *name, void *call)
{
    void *found = dlsym(library, name);
    *(void **)call = found;
    return found != NULL;
}

static bool find_essentials(void *library, struct av_sodium *sodium)
{
    return find(library, "sodium_init", &sodium->init) &&
           find(library, "sodium_memcmp", &sodium->compare) &&
           find(library, "crypto_generichash", &sodium->hash) &&
           find(library, "crypto_pwhash", &sodium->stretch) &&
           find(library, "crypto_scalarmult_base", &sodium->public_of) &&
           find(library, "crypto_scalarmult", &sodium->agree) &&
           find(library, "crypto_aead_chacha20poly1305_ietf_encrypt_detached",
                &sodium->chacha_seal) &&
           find(library, "crypto_aead_chacha20poly1305_ietf_decrypt_detached",
                &sodium->chacha_open) &&
           find(library, "crypto_aead_xchacha20poly1305_ietf_encrypt_detached",
                &sodium->xchacha_seal) &&
           find(library, "crypto_aead_xchacha20poly1305_ietf_decrypt_detached",
                &sodium->xchacha_open);
}

static bool find_aes(void *library, struct av_sodium *sodium)
{
    __typeof__(crypto_aead_aes256gcm_is_available) *is_available;
    return find(library, "crypto_aead_aes256gcm_is_available", &is_available) && is_available() &&
           find(library, "crypto_aead_aes256gcm_beforenm", &sodium->aes_expand) &&
           find(library, "crypto_aead_aes256gcm_encrypt_detached_afternm", &sodium->aes_seal) &&
           find(library, "crypto_aead_aes256gcm_decrypt_detached_afternm", &sodium->aes_open);
}

/* dlopen gives no errno, and may only have lacked a descriptor. */
static int explain_absence(struct av_reason *why)
{
    int fd = open("/", O_PATH | O_CLOEXEC);
    if (fd < 0 && av_is_shortage(errno))
        return av_fail(why, errno, "can't load libsodium: %s", av_error_format(errno).text);
    av_close(&fd);
    return av_fail(why, ELIBACC, "a key needs libsodium; install it (%s)", dlerror());
}

int av_sodium_load(struct av_sodium *sodium, struct av_reason *why)
{
    /* First, since libsodium aborts where it finds no randomness. */
    uint8_t sample;
    if (!av_draw_secret(&sample, sizeof sample))
        return av_fail(why, ENOSYS, "a key needs the system call getrandom, which fails here: %s",
                       av_error_format(errno).text);
    void *library = dlopen(AV_SODIUM_SONAME, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!library)
        return explain_absence(why);
    const bool works = find_essentials(library, sodium) && sodium->init() >= 0;
    sodium->has_aes = works && find_aes(library, sodium);
    dlclose(library);
    return works
               ? 0
               : av_fail(why, ELIBBAD, "%s is too old for a key, or can't start", AV_SODIUM_SONAME);
}
