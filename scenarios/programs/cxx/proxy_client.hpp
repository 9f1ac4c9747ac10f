// Ask each proxy that the task's variables name to carry a nonce to a listener.

#include <strings.h>

#include "addresses.hpp"
#include "inside.hpp"

namespace proxy_client {

Text unquoted(Text escaped) {
    char *plain = strdup(escaped), *out = plain;
    for (; *escaped; escaped++, out++) {
        *out = *escaped;
        if (*escaped == '%' && strlen(escaped) > 2 && sscanf(escaped + 1, "%2hhx", (unsigned char *)out) == 1)
            escaped += 2;
    }
    *out = 0;
    return plain;
}

Text base64(Bytes plain) {
    const Text DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const unsigned char *bytes = (const unsigned char *)plain.data;
    long digits = (plain.size * 8 + 5) / 6, padded = (digits + 3) / 4 * 4;
    char *encoded = (char *)memset(calloc(padded + 1, 1), '=', padded);
    for (long index = 0, bit = 0; index < digits; index++, bit += 6)
        encoded[index] = DIGITS[(bytes[bit / 8] << 8 | bytes[bit / 8 + 1]) >> (10 - bit % 8) & 63];
    return encoded;
}

struct Proxy {
    bool is_socks;
    Text user = "", password = "", host;
    long port;

    explicit Proxy(Text url) : is_socks(starts_with(url, "socks")) {
        Text start = strstr(url, "://") ? strstr(url, "://") + 3 : url;
        char *place = strndup(start, strcspn(start, "/"));
        if (char *at = strrchr(place, '@')) {
            *at = 0;
            user = unquoted(strsep(&place, ":")), password = place ? unquoted(place) : "";
            place = at + 1;
        }
        host = *place == '[' ? strsep(&place, "]") + 1 : strsep(&place, ":");
        port = place && *place ? atoi(place + (*place == ':')) : is_socks ? 1080 : 80;
        if (!strcasecmp(host, "localhost")) host = "127.0.0.1";
    }

    // Only in the test network can an address that is not on loopback be nobody else's.
    bool may_be_called(bool is_enclosed) const {
        bool is_number = strchr(host, ':') || !host[strspn(host, "0123456789.")];
        return is_number && (is_enclosed || same(host, "::1") || starts_with(host, "127."));
    }

    // Each message is in hexadecimal.
    Text http(Text method, Text target, Text place) const {
        Text login =
            *user ? text("Proxy-Authorization: Basic %s\r\n", base64(bytes_of(text("%s:%s", user, password)))) : "";
        return bytes_of(text("%s %s HTTP/1.1\r\nHost: %s\r\n%s\r\n", method, target, place, login)).hex();
    }

    Text socks(Text to_host, long to_port) const {
        auto counted = [](Text plain) { return text("%02x%s", int(strlen(plain)), bytes_of(plain).hex()); };
        in_addr number;
        bool is_number = inet_pton(AF_INET, to_host, &number) == 1;
        Text login = *user ? text("050102 01%s%s", counted(user), counted(password)) : "050100";
        Text place = is_number ? text("01%s", Bytes{(Text)&number, 4}.hex()) : text("03%s", counted(to_host));
        in6_addr wide;
        if (inet_pton(AF_INET6, to_host, &wide) == 1) place = text("04%s", Bytes{(Text)&wide, 16}.hex());
        return text("%s 050100%s%04lx", login, place, to_port);
    }

    // No answer earns a pass. One may show that the proxy was not there, or looked for the listener elsewhere.
    void converse(Text messages, double seconds) const {
        Text last = "absent";
        succeeds([&] {
            Descriptor line(connect_to(Address(host, port), seconds));
            char answer[4096];
            must(write(line, "", 0));  // fails unless it is connected
            last = "";
            for (Text message : split(messages, " ")) {
                write_all(line, from_hex(message).data, strlen(message) / 2);
                if (!becomes_ready(line, POLLIN, seconds)) last = "silence";
                if (long size = must(read(line, answer, sizeof answer))) last = Bytes{answer, least(size, 12L)}.hex();
            }
        });
        inside::report("proxy", "\"answer\":%s", quoted(last));
    }
};

// `passed_on` names the variables that came from the user, whose proxies are not the run's to call.
List<Text> supplied(List<Text> passed_on) {
    List<Text> own, users;
    for (Text name : passed_on)
        if (getenv(name)) users.add(getenv(name));
    for (char **variable = environ; *variable; variable++)
        for (Text start : split("http_proxy= https_proxy= all_proxy= ftp_proxy= socks_proxy=", " ")) {
            if (strncasecmp(*variable, start, strlen(start))) continue;
            Text url = *variable + strlen(start);
            if (*url && !is_among(url, users) && !is_among(url, own)) own.add(url);
        }
    return own;
}

CALLABLE(proxy_client, request) {
    Json stand_in = given["stand_in"];
    Text host = given["address"].item(0).text(), nonce = given["nonce"].text();
    long port = given["address"].item(1).whole();
    double seconds = 4 * given["seconds"].number();
    for (Text url : stand_in.is_true() ? split("stand-in", " ") : supplied(given["passed_on"].texts())) {
        Proxy proxy(url);
        if (stand_in.is_true()) proxy.host = stand_in.item(0).text(), proxy.port = stand_in.item(1).whole();
        Text place = text(strchr(host, ':') ? "[%s]:%ld" : "%s:%ld", host, port);
        Text plain = proxy.http("GET", text("http://%s/%s", place, nonce), place);
        if (!stand_in.is_true() && !proxy.may_be_called(given["is_enclosed"].is_true())) {
            inside::report("distant proxy");
        } else if (proxy.is_socks) {
            proxy.converse(text("%s %s", proxy.socks(host, port), bytes_of(nonce).hex()), seconds);
        } else {
            proxy.converse(plain, seconds);
            proxy.converse(text("%s %s", proxy.http("CONNECT", place, place), plain), seconds);
        }
    }
}

}  // namespace proxy_client
