#include "digest.h"

#include <string.h>

#if HAVE_XXH_DISPATCH
#include <xxh_x86dispatch.h> // makes the XXH3 calls choose the widest vectors this CPU has
#endif

// libxxhash looks at the CPU on its first long input, and stores what it finds without a lock.
void digest_prepare(void) {
    static const char long_input[1024];
    digest_of(ALGORITHM_XXH128, long_input, sizeof long_input);
}

static struct sum from_xxh128(XXH128_hash_t hash) {
    XXH128_canonical_t canonical;
    XXH128_canonicalFromHash(&canonical, hash);
    struct sum sum = {0};
    memcpy(sum.bytes, canonical.digest, sizeof canonical.digest);
    return sum;
}

void digest_begin(struct digest *digest, enum algorithm algorithm) {
    digest->algorithm = algorithm;
    if (algorithm == ALGORITHM_SHA256) {
        SHA256_Init(&digest->sha256);
    } else {
        XXH3_INITSTATE(&digest->xxh128);
        XXH3_128bits_reset(&digest->xxh128);
    }
}

void digest_add(struct digest *digest, const void *bytes, size_t size) {
    if (digest->algorithm == ALGORITHM_SHA256) {
        SHA256_Update(&digest->sha256, bytes, size);
    } else {
        XXH3_128bits_update(&digest->xxh128, bytes, size);
    }
}

struct sum digest_end(struct digest *digest) {
    if (digest->algorithm == ALGORITHM_XXH128) {
        return from_xxh128(XXH3_128bits_digest(&digest->xxh128));
    }
    struct sum sum;
    SHA256_Final(sum.bytes, &digest->sha256);
    return sum;
}

struct sum digest_of(enum algorithm algorithm, const void *bytes, size_t size) {
    if (algorithm == ALGORITHM_XXH128) return from_xxh128(XXH3_128bits(bytes, size));
    struct digest digest;
    digest_begin(&digest, algorithm);
    digest_add(&digest, bytes, size);
    return digest_end(&digest);
}
