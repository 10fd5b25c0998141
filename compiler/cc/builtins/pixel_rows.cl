// Reads and writes a pixel for each of 16 vector lanes on the CPU.
//
// Formats are converted only on pixels that are contiguous: in the image if they happen to be, and
// otherwise in a copy. `src/host/vectorize/pixels.rs` calls the `_row` functions, and turns each
// `each_` function into a vectorised one.

#include "formats.h"

#define LANES 16

#define ROLLED _Pragma("clang loop unroll(disable) vectorize(disable)")
#define SIZES(define) \
    define(case 0, uchar) define(case 1, ushort) define(case 2, uint) define(case 3, ulong) \
    define(default, uint4)

#define GATHER(label, T) \
    label: ROLLED for (int lane = 0; lane < LANES; lane++) \
        ((T *)row)[lane] = indices[lane] == OUTSIDE ? 0 : ((global T *)pixels)[indices[lane]]; \
    break;

#define SCATTER(label, T) \
    label: ROLLED for (int lane = 0; lane < LANES; lane++) \
        if (indices[lane] != OUTSIDE) \
            ((global T *)pixels)[indices[lane]] = ((T *)row)[lane]; \
    break;

static void gather(global uchar *pixels, uint format, const long *indices, uint4 *row) {
    switch (pixel_log(format)) { SIZES(GATHER) }
}

static void scatter(global uchar *pixels, uint format, const long *indices, uint4 *row) {
    switch (pixel_log(format)) { SIZES(SCATTER) }
}

INLINE bool in_a_row(const long *indices) {
    long16 steps = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return indices[0] != OUTSIDE && !__builtin_reduce_or((*(long16 *)indices - steps) ^ indices[0]);
}

INLINE global uchar *place(global uchar *pixels, uint format, const long *indices, bool direct, uint4 *row) {
    return direct ? pixels + (indices[0] << pixel_log(format)) : (global uchar *)row;
}

// The vectoriser takes the third and the fourth parameter for IDs, as in a work-item function. So an `each_`
// function has its lane as the third, and an unused fourth.
#define ACCESS(kind, Colour) \
    INLINE void each_read_##kind(global uchar *row, Colour *colours, long lane, int again, uint format) { \
        colours[lane] = decode_##kind(load_channels(row, format, lane), format); \
    } \
    INLINE void each_write_##kind(global uchar *row, Colour *colours, long lane, int again, uint format) { \
        store_channels(row, format, lane, encode_##kind(colours[lane], format)); \
    } \
    void __ochre_read_##kind##_row(global uchar *pixels, uint format, const long *indices, Colour *colours) { \
        uint4 row[LANES]; \
        bool direct = in_a_row(indices); \
        if (!direct) \
            gather(pixels, format, indices, row); \
        each_read_##kind(place(pixels, format, indices, direct, row), colours, 0, 0, format); \
    } \
    void __ochre_write_##kind##_row(global uchar *pixels, uint format, const long *indices, Colour *colours) { \
        uint4 row[LANES]; \
        bool direct = in_a_row(indices); \
        each_write_##kind(place(pixels, format, indices, direct, row), colours, 0, 0, format); \
        if (!direct) \
            scatter(pixels, format, indices, row); \
    }

ACCESS(floats, float4)
ACCESS(integers, uint4)
