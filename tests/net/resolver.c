#include "resolver.h"

#include <dlfcn.h>
#include <netdb.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

atomic_int resolver_calls;
atomic_int resolver_hanging;
static atomic_bool released;
static atomic_int answers_held;

static int ask_system(const char *host, const char *service, const struct addrinfo *hints,
                      struct addrinfo **answer) {
    __typeof__(getaddrinfo) *const real = dlsym(RTLD_NEXT, "getaddrinfo");
    return real(host, service, hints, answer);
}

// Chains the system's answers for numeric hosts, which freeaddrinfo() takes as one list.
static int invent(const char *name, const char *service, const struct addrinfo *hints,
                  struct addrinfo **answer) {
    struct addrinfo numeric = *hints;
    numeric.ai_flags |= AI_NUMERICHOST;
    struct addrinfo **end = answer;
    for (; *name != '.'; name++) {
        char host[32] = "::1";
        if (*name != '6') snprintf(host, sizeof host, "127.0.0.%d", *name - 'a' + 1);
        if (ask_system(host, service, &numeric, end) == 0) end = &(*end)->ai_next;
    }
    return end == answer ? EAI_NONAME : 0;
}

static int answer_for(const char *host, const char *service, const struct addrinfo *hints,
                      struct addrinfo **answer) {
    if (host == NULL || strcmp(host, "localhost") == 0) {
        // The hosts file is sure to have only this family, and a miss could go on to DNS.
        struct addrinfo ipv4 = *hints;
        ipv4.ai_family = AF_INET;
        return ask_system(host, service, &ipv4, answer);
    }
    if (strcmp(host, "later.test") == 0) return EAI_AGAIN;
    if (strstr(host, ".test") == NULL) return EAI_NONAME;
    if (strcmp(host, "hang.test") != 0) return invent(host, service, hints, answer);
    resolver_hanging++;
    while (!released) usleep(1000);
    resolver_hanging--;
    return invent("a.test", service, hints, answer);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved
int getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
                struct addrinfo **answer) {
    resolver_calls++;
    answers_held++;
    const int failure = answer_for(host, service, hints, answer);
    if (failure != 0) answers_held--;
    return failure;
}

void freeaddrinfo(struct addrinfo *answer) {
    __typeof__(freeaddrinfo) *const real = dlsym(RTLD_NEXT, "freeaddrinfo");
    real(answer);
    answers_held--;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

void resolver_release(void) {
    released = true;
    while (answers_held > 0) usleep(1000);
    released = false;
}
