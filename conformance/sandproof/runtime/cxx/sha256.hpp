// SHA-256, as in FIPS 180-4. A judge links no library that has it.

#include "posix.hpp"

namespace sha256 {

// The first 32 bits of the fraction of a square or cube root: the standard's constants.
inline uint32_t fraction_of_root(int prime, int degree) {
    double root = 2;
    for (int step = 0; step < 40; step++)
        root = ((degree - 1) * root + prime / (degree == 2 ? root : root * root)) / degree;
    return uint32_t((root - int(root)) * 4294967296.0);
}

inline uint32_t turned(uint32_t word, int bits) { return word >> bits | word << (32 - bits); }

inline void absorb(uint32_t *state, const uint32_t *constants, const unsigned char *block) {
    uint32_t w[64], v[8];
    for (int i = 0; i < 16; i++, block += 4)
        w[i] = uint32_t(block[0]) << 24 | block[1] << 16 | block[2] << 8 | block[3];
    for (int i = 16; i < 64; i++)
        w[i] = w[i - 16] + (turned(w[i - 15], 7) ^ turned(w[i - 15], 18) ^ w[i - 15] >> 3) + w[i - 7] +
               (turned(w[i - 2], 17) ^ turned(w[i - 2], 19) ^ w[i - 2] >> 10);
    memcpy(v, state, sizeof v);
    for (int i = 0; i < 64; i++) {
        uint32_t a = v[0], e = v[4];
        uint32_t first =
            v[7] + (turned(e, 6) ^ turned(e, 11) ^ turned(e, 25)) + ((e & v[5]) ^ (~e & v[6])) + constants[i] + w[i];
        uint32_t second = (turned(a, 2) ^ turned(a, 13) ^ turned(a, 22)) + ((a & v[1]) ^ (a & v[2]) ^ (v[1] & v[2]));
        memmove(v + 1, v, 7 * sizeof *v);
        v[4] += first;
        v[0] = first + second;
    }
    for (int i = 0; i < 8; i++) state[i] += v[i];
}

inline Text of(Bytes message) {
    uint32_t state[8], constants[64];
    for (int found = 0, number = 2; found < 64; number++) {
        int divisor = 2;
        while (number % divisor) divisor++;
        if (divisor < number) continue;
        if (found < 8) state[found] = fraction_of_root(number, 2);
        constants[found++] = fraction_of_root(number, 3);
    }
    long whole = message.size / 64 * 64, rest = message.size - whole, padded = rest < 56 ? 64 : 128;
    unsigned char last[128] = {0};
    memcpy(last, message.data + whole, rest);
    last[rest] = 0x80;
    for (int byte = 0; byte < 8; byte++)
        last[padded - 1 - byte] = (unsigned char)(uint64_t(message.size) * 8 >> 8 * byte);
    for (long at = 0; at < whole + padded; at += 64)
        absorb(state, constants, at < whole ? (const unsigned char *)message.data + at : last + (at - whole));
    Text digest = "";
    for (uint32_t word : state) digest = text("%s%08x", digest, word);
    return digest;
}

}  // namespace sha256
