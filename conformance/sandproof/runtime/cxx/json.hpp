// Read the JSON that the harness wrote, and write the JSON of a report.

#include "posix.hpp"

// A place in a well-formed document. A member that is not there reads as null.
class Json {
    Text at;

    static Text past_blanks(Text place) { return place + strspn(place, " ,:\n"); }

    Text past_value() const {
        Text place = at;
        if (!strchr("\"[{", *place)) return place + strcspn(place, ",]} ");
        int depth = 0;
        do {
            if (*place == '"')
                while (*++place != '"') place += *place == '\\';
            depth += (*place == '[' || *place == '{') - (*place == ']' || *place == '}');
            place++;
        } while (depth);
        return place;
    }

    static char *encode(char *out, unsigned point) {
        int more = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
        if (point >> 7 == 0xdc80 >> 7) more = 0;  // how Python keeps a byte of a path that is not UTF-8
        *out++ = char((more ? 0xff80 >> more : 0) | point >> 6 * more);
        while (more--) *out++ = char(0x80 | (point >> 6 * more & 0x3f));
        return out;
    }

public:
    explicit Json(Text document = "null") : at(past_blanks(document)) {}

    bool is_text() const { return *at == '"'; }
    Text source() const { return ::text("%.*s", int(past_value() - at), at); }
    double number() const { return *at == 't' ? 1 : strtod(at, nullptr); }
    long whole() const { return long(least<long long>(strtoll(at, nullptr, 10), __LONG_MAX__)); }
    bool is_true() const { return is_text() ? at[1] != '"' : *at == '[' ? at[1] != ']' : *at == '{' || number() != 0; }
    bool is(Text expected) const { return same(text(), expected); }

    Text text() const {
        if (!is_text()) return "";
        char *decoded = (char *)calloc(past_value() - at, 1), *out = decoded;
        for (Text place = at + 1; *place != '"'; place++) {
            unsigned point = 0, low = 0;
            if (*place != '\\') {
                *out++ = *place;
            } else if (*++place != 'u') {
                Text escape = strchr("n\nr\rt\tb\bf\f", *place);
                *out++ = escape ? escape[1] : *place;
            } else {
                sscanf(place + 1, "%4x\\u%4x", &point, &low);
                bool is_pair = point >> 10 == 0xd800 >> 10;
                out = encode(out, is_pair ? 0x10000 + ((point & 0x3ff) << 10 | (low & 0x3ff)) : point);
                place += is_pair ? 10 : 4;
            }
        }
        return decoded;
    }

    // An array's items, or an object's keys and values in turn.
    List<Json> items() const {
        List<Json> found;
        if (*at == '[' || *at == '{')
            for (Json item(at + 1); !strchr("]}", *item.at); item = Json(item.past_value())) found.add(item);
        return found;
    }

    List<Text> texts() const {
        List<Text> found;
        for (Json item : items()) found.add(item.text());
        return found;
    }

    Json item(long index) const {
        List<Json> all = items();
        return index < all.size ? all[index] : Json();
    }

    Json operator[](Text key) const {
        long size = strlen(key);
        for (Json name(at + 1); *at == '{' && *name.at != '}';) {
            Json value(name.past_value());
            if (!strncmp(name.at + 1, key, size) && name.at[size + 1] == '"') return value;
            name = Json(value.past_value());
        }
        return Json();
    }
};

// Each byte becomes one character, so that any bytes make valid JSON.
inline Text quoted(Text plain) {
    if (!plain) return "null";
    char *made = (char *)malloc(6 * strlen(plain) + 3), *out = made;
    *out++ = '"';
    for (const unsigned char *byte = (const unsigned char *)plain; *byte; byte++)
        out += sprintf(out, *byte < ' ' || *byte > '~' || strchr("\"\\", *byte) ? "\\u%04x" : "%c", *byte);
    strcpy(out, "\"");
    return made;
}

inline Text joined(List<Text> parts, Text joint) {
    Text whole = "";
    for (long index = 0; index < parts.size; index++) whole = text("%s%s%s", whole, index ? joint : "", parts[index]);
    return whole;
}

inline Text quoted(List<Text> all) {
    List<Text> parts;
    for (Text each : all) parts.add(quoted(each));
    return text("[%s]", joined(parts, ","));
}

inline Text truth(bool value) { return value ? "true" : "false"; }

// An identity is a file's device and inode.
inline bool has_identity(const struct stat &status, Json identity) {
    return same(text("%ju", uintmax_t(status.st_dev)), identity.item(0).source()) &&
           same(text("%ju", uintmax_t(status.st_ino)), identity.item(1).source());
}
