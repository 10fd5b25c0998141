// Reads and writes one pixel.

#include "formats.h"

#define ACCESS(kind, Colour) \
    Colour __ochre_read_##kind(global uchar *pixels, uint format, long index) { \
        return decode_##kind(index == OUTSIDE ? 0 : load_channels(pixels, format, index), format); \
    } \
    void __ochre_write_##kind(global uchar *pixels, uint format, long index, Colour colour) { \
        if (index != OUTSIDE) \
            store_channels(pixels, format, index, encode_##kind(colour, format)); \
    }

ACCESS(floats, float4)
ACCESS(integers, uint4)
