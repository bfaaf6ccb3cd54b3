// Endpoints and addresses as text.
#include "support.h"

#include <stdio.h>
#include <string.h>

static void check_reads_as(const char *endpoint, const char *expected) {
    brood_address address;
    char text[BROOD_ADDRESS_TEXT_SIZE];
    if (CHECK_OK(brood_address_parse(&address, endpoint)))
        CHECK_STR(brood_address_format(&address, text), expected);
}

static void check_refused(const char *endpoint, int code, const char *cause) {
    brood_address address;
    CHECK_EQ(brood_address_parse(&address, endpoint), code);
    CHECK_CONTAINS(brood_error_message(code), cause);
    brood_errors_clear();
}

PLAIN_TEST(every_form_parses_and_prints) {
    check_reads_as("192.0.2.1:80", "192.0.2.1:80");
    check_reads_as("0.0.0.0:65535", "0.0.0.0:65535");
    check_reads_as("[2001:DB8:0::1]:443", "[2001:db8::1]:443");
    check_reads_as("[::ffff:192.0.2.1]:0", "[::ffff:192.0.2.1]:0");
    check_reads_as("[fe80::1%7]:1", "[fe80::1%7]:1");
    check_reads_as("[fe80::1%lo]:1", "[fe80::1%1]:1");
    check_reads_as("unix:/run/a:b.sock", "unix:/run/a:b.sock");
    check_reads_as("UNIX:relative", "unix:relative");
    check_reads_as("unix:@abstract", "unix:@abstract");
}

PLAIN_TEST(no_host_means_loopback) {
    check_reads_as(":8080", "127.0.0.1:8080");
    check_reads_as("8080", "127.0.0.1:8080");
}

PLAIN_TEST(a_malformed_endpoint_is_refused_with_its_cause) {
    static const char *const cases[][2] = {
        {NULL, "no endpoint"},
        {"", "HOST:PORT"},
        {"localhost", "HOST:PORT"},
        {"::1:80", "brackets"},
        {"[::1]", "[ADDRESS]:PORT"},
        {"[::1:80", "[ADDRESS]:PORT"},
        {"[:80", "[ADDRESS]:PORT"},
        {"[]:80", "not an IPv6"},
        {"[1.2.3.4]:80", "not an IPv6"},
        {"[fe80::1%]:80", "zone"},
        {"[::1%4294967296]:1", "zone"},
        {"1.2.3.4:", "port"},
        {":65536", "port"},
        {":-1", "port"},
        {":+80", "port"},
        {":80 ", "port"},
        {":18446744073709551696", "port"},
        {"256.0.0.1:80", "IPv4"},
        {"127.1:80", "IPv4"},
        {"010.0.0.1:80", "IPv4"},
        {"0x0:80", "IPv4"},
        {"*:80", "host name"},
        {"a b:80", "host name"},
        {"http://a:80", "HOST:PORT"},
        {"unix:", "no name"},
        {"unix:@", "no name"},
        {"localhost:80", "lookup"},
        {":http", "lookup"},
    };
    for (size_t i = 0; i < TEST_LENGTH(cases); i++)
        check_refused(cases[i][0], -EINVAL, cases[i][1]);
}

PLAIN_TEST(names_are_taken_up_to_their_limits_and_never_cut) {
    char text[400];
    snprintf(text, sizeof text, "unix:%0107d", 0);
    check_reads_as(text, text);
    snprintf(text, sizeof text, "unix:@%0107d", 0);
    check_reads_as(text, text);
    snprintf(text, sizeof text, "unix:%0108d", 0);
    check_refused(text, -ENAMETOOLONG, "107 bytes");

    char host[BROOD_HOST_SIZE];
    snprintf(text, sizeof text, "h%0254d:1", 0);
    CHECK_OK(brood_endpoint_host(text, host));
    CHECK_EQ(strlen(host), 255);
    snprintf(text, sizeof text, "h%0255d:1", 0);
    check_refused(text, -ENAMETOOLONG, "255 bytes");
}

PLAIN_TEST(the_host_comes_without_brackets) {
    static const char *const cases[][2] = {
        {"example.org:https", "example.org"}, {"[::1]:1", "::1"}, {":1", ""}, {"unix:/a", ""}};
    for (size_t i = 0; i < TEST_LENGTH(cases); i++) {
        char host[BROOD_HOST_SIZE];
        if (CHECK_OK(brood_endpoint_host(cases[i][0], host))) CHECK_STR(host, cases[i][1]);
    }
}

PLAIN_TEST(only_internet_addresses_have_ports) {
    brood_address address;
    REQUIRE_OK(brood_address_parse(&address, "[::1]:443"));
    CHECK_EQ(brood_address_port(&address), 443);
    REQUIRE_OK(brood_address_parse(&address, "unix:443"));
    CHECK_EQ(brood_address_port(&address), -EAFNOSUPPORT);
}

PLAIN_TEST(any_name_that_a_peer_chooses_prints_as_one_line) {
    char text[BROOD_ADDRESS_TEXT_SIZE];
    brood_address address = {.path = {.sun_family = AF_UNIX}, .length = sizeof(sa_family_t)};
    CHECK_STR(brood_address_format(&address, text), "unix:");
    memcpy(address.path.sun_path, "\0a\nb\0c", 6);
    address.length += 6;
    CHECK_STR(brood_address_format(&address, text), "unix:@a?b?c");
    memset(address.path.sun_path, 'x', sizeof address.path.sun_path);
    address.length = sizeof address.storage;
    CHECK_EQ(strlen(brood_address_format(&address, text)), strlen("unix:") + 108);
}
