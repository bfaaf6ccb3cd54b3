// A libFuzzer target for endpoints: any text is refused with a message, or gives an address whose
// text parses back to the same address.
#include <brood/brood.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition) {
    if (!condition) abort();
}

static void check_round_trip(const brood_address *address) {
    char text[BROOD_ADDRESS_TEXT_SIZE];
    brood_address again;
    require(brood_address_parse(&again, brood_address_format(address, text)) == 0);
    require(again.length == address->length);
    // Control characters in a Unix socket's name have become '?'.
    require(strchr(text, '?') != NULL ||
            memcmp(&again.storage, &address->storage, again.length) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *const endpoint = strndup((const char *)data, size);
    require(endpoint != NULL);
    brood_address address;
    char host[BROOD_HOST_SIZE];
    const bool well_formed = brood_endpoint_host(endpoint, host) == 0;
    require(!well_formed || strstr(endpoint, host) != NULL);

    const int result = brood_address_parse(&address, endpoint);
    if (result == 0) check_round_trip(&address);
    require(result == 0 ? well_formed : brood_errors()->code == result);
    brood_errors_clear();
    free(endpoint);
    return 0;
}
