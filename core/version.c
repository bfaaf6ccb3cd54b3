#include <brood/base.h>

const char *brood_version(void) {
    return BROOD_VERSION;
}
