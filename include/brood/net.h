/// @file
/// Addresses, name lookup, listening and dialling, for TCP, UDP and Unix sockets.
///
/// An endpoint is text in one of these forms:
///
///     example.org:443   example.org:https   192.0.2.1:80   [2001:db8::1]:80   [fe80::1%eth0]:80
///     :8080   8080      loopback
///     0.0.0.0:80        every IPv4 interface
///     [::]:80           every interface, IPv4 included
///     unix:/run/app.sock   unix:@abstract
///
/// When a call here fails, brood_error_message() names the endpoint and the cause.
#pragma once
#include <brood/clock.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

BROOD_BEGIN_DECLS

/// A socket address. Pass `&address.any` and `address.length` to the socket calls.
typedef struct {
    union {
        struct sockaddr any;             ///< `any.sa_family` says which member is in use.
        struct sockaddr_in ipv4;         ///< For AF_INET.
        struct sockaddr_in6 ipv6;        ///< For AF_INET6.
        struct sockaddr_un path;         ///< For AF_UNIX.
        struct sockaddr_storage storage; ///< Room for any family.
    };
    socklen_t length; ///< How many bytes of the address are in use.
} brood_address;

/// Room for the text of any address, with its terminator.
#define BROOD_ADDRESS_TEXT_SIZE 128

/// Parses an endpoint that needs no lookup. No host means 127.0.0.1. Returns 0, -ENAMETOOLONG, or
/// -EINVAL if the text is malformed or holds a name. Any thread.
BROOD_API BROOD_MUST_USE int brood_address_parse(brood_address *address, const char *endpoint);

/// Writes the address as an endpoint, and returns `text`. Control characters in a Unix socket's
/// name become '?'. Any thread.
BROOD_API const char *brood_address_format(const brood_address *address,
                                           char text[BROOD_ADDRESS_TEXT_SIZE]);

/// Returns the port of an IPv4 or IPv6 address, or -EAFNOSUPPORT. Any thread.
BROOD_API int brood_address_port(const brood_address *address);

/// Gets the address that a socket is bound to. Returns 0 or an error of getsockname(2). Any thread.
BROOD_API BROOD_MUST_USE int brood_address_local(brood_address *address, int fd);

/// Gets the address that a socket is connected to. Returns 0 or an error of getpeername(2).
/// Any thread.
BROOD_API BROOD_MUST_USE int brood_address_peer(brood_address *address, int fd);

/// Options for brood_lookup().
typedef struct {
    int type;   ///< What a service name is looked up for. Default: SOCK_STREAM.
    int family; ///< AF_INET or AF_INET6 to get only that kind. Default: both.
    uint64_t reserved[4];
} brood_lookup_options;

/// Finds an endpoint's addresses, best first, as the system is configured to. Stores at most
/// `capacity`, from both families if it has both. No host means 127.0.0.1 and ::1.
///
/// Returns how many it stored, at least 1; -ENOENT if the host or service is unknown; -EAGAIN if
/// the resolver failed for now; -EINVAL; -ENAMETOOLONG; -ENOMEM; or -ECANCELED, which comes
/// promptly even if the resolver hangs. Lookups run on threads that file calls do not need.
/// Tasks only.
BROOD_API BROOD_MUST_USE int brood_lookup(const char *endpoint, brood_address *addresses,
                                          size_t capacity, const brood_lookup_options *options);

/// Options for brood_listen().
typedef struct {
    int type;        ///< SOCK_STREAM, SOCK_DGRAM or SOCK_SEQPACKET. Default: SOCK_STREAM.
    int family;      ///< AF_INET or AF_INET6 to use only that. Default: either, IPv4 first.
    int backlog;     ///< The most connections waiting to be accepted. Default: the system's limit.
    bool reuse_port; ///< Share the port with other sockets that ask to (SO_REUSEPORT).
    bool nagle;      ///< Let connections delay small writes. Default: TCP_NODELAY is set.
    uint64_t reserved[4];
} brood_listen_options;

/// Opens a socket that is bound to the endpoint and, unless it is for datagrams, listening. Port 0
/// picks a free port, which brood_address_local() tells. A Unix socket file that nothing is bound
/// to any more is replaced.
///
/// Returns the descriptor, to be closed with brood_close(); an error of brood_lookup(), socket(2)
/// or bind(2); or -ECANCELED. Tasks only.
BROOD_API BROOD_MUST_USE int brood_listen(const char *endpoint,
                                          const brood_listen_options *options);

/// Finds a socket passed by a service manager (socket activation, as in sd_listen_fds(3)): the
/// first one called `name`, or the first of all if that is NULL. It is made close-on-exec.
/// Returns the descriptor, -ENOENT if this process was passed no such socket, or -EINVAL, -EBADF or
/// -ENOTSOCK if the environment is wrong. Any thread.
BROOD_API BROOD_MUST_USE int brood_listen_inherited(const char *name);

/// Options for brood_dial().
typedef struct {
    int type;           ///< SOCK_STREAM, SOCK_DGRAM or SOCK_SEQPACKET. Default: SOCK_STREAM.
    int family;         ///< AF_INET or AF_INET6 to use only that. Default: both.
    brood_time stagger; ///< How long one address has before the next is tried too. Default: 250 ms.
    bool nagle;         ///< Let the connection delay small writes. Default: TCP_NODELAY is set.
    uint64_t reserved[4];
} brood_dial_options;

/// Connects to an endpoint, racing its addresses as RFC 8305 describes: the families take turns,
/// and each attempt starts when the one before has failed or had its `stagger`.
///
/// Returns the descriptor, to be closed with brood_close(); an error of brood_lookup(); the first
/// attempt's error if all failed; or -ECANCELED, with nothing left open. Tasks only.
BROOD_API BROOD_MUST_USE int brood_dial(const char *endpoint, const brood_dial_options *options);

/// The most addresses in one race.
#define BROOD_DIAL_MAX 16

/// Is brood_dial() for addresses that are already known, best first. It also returns -EINVAL if
/// `count` is 0 or above BROOD_DIAL_MAX.
BROOD_API BROOD_MUST_USE int brood_dial_addresses(const brood_address *addresses, size_t count,
                                                  const brood_dial_options *options);

/// Room for any host name, with its terminator.
#define BROOD_HOST_SIZE 256

/// Copies out an endpoint's host, without brackets, as TLS needs it. It is "" for a Unix socket or
/// if none is given. Returns 0, -EINVAL or -ENAMETOOLONG. Any thread.
BROOD_API BROOD_MUST_USE int brood_endpoint_host(const char *endpoint, char host[BROOD_HOST_SIZE]);

BROOD_END_DECLS
