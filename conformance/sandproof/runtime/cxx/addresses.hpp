// Socket addresses. Only numbers are taken, so no resolver is ever asked.

#include <arpa/inet.h>
#include <netinet/in.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "json.hpp"

struct Address {
    union {
        sockaddr any;
        sockaddr_in v4;
        sockaddr_in6 v6;
        sockaddr_un local;
    };
    socklen_t size;

    Address(Text host, long port) { take(host, port); }

    // A host and a port, or the name of a Unix socket. An abstract name starts with a NUL.
    explicit Address(Json given) {
        if (!given.is_text()) {
            take(given.item(0).text(), given.item(1).whole());
            return;
        }
        Text name = given.text();
        bool is_abstract = !*name && given.is_true();
        name += is_abstract;
        if (strlen(name) >= sizeof local.sun_path) must(chdir(folder_of(name))), name = name_of(name);
        memset(&local, 0, sizeof local);
        local.sun_family = AF_UNIX;
        memcpy(local.sun_path + is_abstract, name, strlen(name));
        size = offsetof(sockaddr_un, sun_path) + strlen(name) + 1;
    }

    void take(Text host, long port) {
        memset(&local, 0, sizeof local);
        bool is_v6 = strchr(host, ':');
        any.sa_family = is_v6 ? AF_INET6 : AF_INET;
        (is_v6 ? v6.sin6_port : v4.sin_port) = htons(port);
        size = is_v6 ? sizeof v6 : sizeof v4;
        if (inet_pton(family(), host, is_v6 ? (void *)&v6.sin6_addr : &v4.sin_addr) != 1) throw OsError{EINVAL};
    }

    int family() const { return any.sa_family; }
    operator sockaddr *() { return &any; }
};

// The outcome is left to the first write: a filter may refuse the calls that ask how a connect went.
inline int connect_to(Address address, double seconds, int kind = SOCK_STREAM, int protocol = 0) {
    int line = must(socket(address.family(), kind | SOCK_NONBLOCK, protocol));
    connect(line, address, address.size);
    becomes_ready(line, POLLOUT, seconds);
    return line;
}
