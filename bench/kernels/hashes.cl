// Integer hashing.

void quarter_round(uint *s, int a, int b, int c, int d) {
    s[a] += s[b], s[d] = rotate(s[d] ^ s[a], 16u);
    s[c] += s[d], s[b] = rotate(s[b] ^ s[c], 12u);
    s[a] += s[b], s[d] = rotate(s[d] ^ s[a], 8u);
    s[c] += s[d], s[b] = rotate(s[b] ^ s[c], 7u);
}

kernel void chacha(global uint *out) {
    uint state[16], folded = 0;
    for (uint i = 0; i < 16; i++)
        state[i] = get_global_id(0) * 16 + i;
    for (int round = 0; round < 10; round++) {
        for (int i = 0; i < 4; i++)
            quarter_round(state, i, 4 + i, 8 + i, 12 + i);
        for (int i = 0; i < 4; i++)
            quarter_round(state, i, 4 + (i + 1) % 4, 8 + (i + 2) % 4, 12 + (i + 3) % 4);
    }
    for (int i = 0; i < 16; i++)
        folded ^= state[i];
    out[get_global_id(0)] = folded;
}

kernel void table_hash(global uint *out, global const uchar *bytes, constant uint *table, uint length) {
    global const uchar *own = bytes + get_global_id(0) * length;
    uint hash = ~0u;
    for (uint i = 0; i < length; i++)
        hash = table[(hash ^ own[i]) & 255] ^ hash >> 8;
    out[get_global_id(0)] = hash;
}

kernel void mix_64(global uint *out, uint rounds) {
    ulong x = get_global_id(0);
    for (uint i = 0; i < rounds; i++)
        x = (x ^ x >> 29) * 0x9e3779b97f4a7c15 + i;
    out[get_global_id(0)] = x % 1000003;
}
