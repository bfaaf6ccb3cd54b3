// One interface over libcrypto's SHA-256 and libxxhash's XXH128.
#pragma once
#include "algorithm.h"

// The EVP interface would spend milliseconds loading its providers to reach the same code.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>
#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

struct digest {
    union {
        SHA256_CTX sha256;
        XXH3_state_t xxh128;
    };
    enum algorithm algorithm;
};

// Call once, before there are threads.
void digest_prepare(void);

void digest_begin(struct digest *digest, enum algorithm algorithm);
void digest_add(struct digest *digest, const void *bytes, size_t size);
struct sum digest_end(struct digest *digest);

// The three steps in one, which is quicker for small inputs.
struct sum digest_of(enum algorithm algorithm, const void *bytes, size_t size);
