// The blit kernels. Each work-item owns one aligned 16-byte cell of the destination. Only the cells
// at the ends of a row are partial, so any alignment costs two slow work-items for each row.

// Where this work-item's cell starts in a row at `to`. The first cell may start before the row.
static long cell_start(global uchar *to) { return (long)get_global_id(0) * 16 - (long)((ulong)to & 15); }

static uint4 load_cell(global const uchar *from) {
    if (((ulong)from & 15) == 0) return *(global const uint4 *)from;
    if (((ulong)from & 3) == 0) return vload4(0, (global const uint *)from);
    return as_uint4(vload16(0, from));
}

kernel void copy(global uchar *to, global const uchar *from, long len, ulong rows, ulong to_row_pitch,
                 ulong to_slice_pitch, ulong from_row_pitch, ulong from_slice_pitch) {
    ulong row = get_global_id(1), slice = get_global_id(2);
    if (row >= rows) return;
    to += row * to_row_pitch + slice * to_slice_pitch;
    from += row * from_row_pitch + slice * from_slice_pitch;
    long start = cell_start(to);
    if (start >= 0 && start + 16 <= len) {
        *(global uint4 *)(to + start) = load_cell(from + start);
        return;
    }
    for (long i = max(start, 0L); i < min(start + 16, len); i++) to[i] = from[i];
}

// The byte at address `a` gets byte `a % 128` of the pattern, which is `p0` to `p7`.
kernel void fill(global uchar *to, long len, ulong rows, ulong row_pitch, ulong slice_pitch, uint4 p0,
                 uint4 p1, uint4 p2, uint4 p3, uint4 p4, uint4 p5, uint4 p6, uint4 p7) {
    ulong row = get_global_id(1), slice = get_global_id(2);
    if (row >= rows) return;
    to += row * row_pitch + slice * slice_pitch;
    long start = cell_start(to);
    uint address = (uint)((ulong)to + start);
    uint4 low = address & 32 ? (address & 16 ? p3 : p2) : (address & 16 ? p1 : p0);
    uint4 high = address & 32 ? (address & 16 ? p7 : p6) : (address & 16 ? p5 : p4);
    uint4 cell = address & 64 ? high : low;
    if (start >= 0 && start + 16 <= len) {
        *(global uint4 *)(to + start) = cell;
        return;
    }
    for (long i = max(start, 0L); i < min(start + 16, len); i++) {
        uint byte = (uint)(i - start);
        uint word = byte & 8 ? (byte & 4 ? cell.w : cell.z) : (byte & 4 ? cell.y : cell.x);
        to[i] = (uchar)(word >> (byte & 3) * 8);
    }
}
