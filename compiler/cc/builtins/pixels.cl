// Reads and writes one pixel.

#include "formats.h"

// A pixel of one channel has code of its own, which converts only that channel.
INLINE void store_single(global uchar *pixels, uint format, long index, uint channel) {
    if (channel_log(format) == 0)
        pixels[index] = channel;
    else if (channel_log(format) == 1)
        ((global ushort *)pixels)[index] = channel;
    else
        ((global uint *)pixels)[index] = channel;
}

#define ACCESS(kind, Colour) \
    Colour __ochre_read_##kind(global uchar *pixels, uint format, long index) { \
        return decode_##kind(index == OUTSIDE ? 0 : load_channels(pixels, format, index), format); \
    } \
    void __ochre_write_##kind(global uchar *pixels, uint format, long index, Colour colour) { \
        if (index == OUTSIDE) \
            return; \
        if (count_log(format) != 0) \
            store_channels(pixels, format, index, encode_##kind(colour, format)); \
        else \
            store_single(pixels, format, index, encode_##kind((Colour)(ORDER(format) == CLK_A ? colour.w : colour.x), format).x); \
    }

ACCESS(floats, float4)
ACCESS(integers, uint4)
