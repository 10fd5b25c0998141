// Image formats: between the bytes of a pixel and its colour.

#include "pixels.h"

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#define CONVERT(x, T) __builtin_convertvector(x, T)

INLINE bool is_signed(uint format) {
    return type_in(format, T(SNORM_INT8) | T(SNORM_INT16) | T(SIGNED_INT8) | T(SIGNED_INT16));
}

// The logarithms of the bytes in a channel, of the channels in a pixel, and of the bytes in a pixel.
INLINE uint channel_log(uint format) {
    uint two = T(SNORM_INT16) | T(UNORM_INT16) | T(SIGNED_INT16) | T(UNSIGNED_INT16) | T(HALF_FLOAT);
    return type_in(format, two) + 2 * type_in(format, T(SIGNED_INT32) | T(UNSIGNED_INT32) | T(FLOAT));
}

INLINE uint count_log(uint format) {
    return order_in(format, O(RG)) + 2 * order_in(format, O(RGBA) | O(BGRA) | O(ARGB) | O(sRGBA));
}

INLINE uint pixel_log(uint format) { return channel_log(format) + count_log(format); }

// The largest value of a channel of 8 or 16 bits.
INLINE uint largest(uint format) { return (channel_log(format) ? 0xffff : 0xff) >> is_signed(format); }

// Expands `define(case, channel type, channel count)` for each layout of a pixel.
#define LAYOUT(format) (channel_log(format) * 3 + count_log(format))
#define LAYOUTS(define) \
    define(case 0, uchar, ) define(case 1, uchar, 2) define(case 2, uchar, 4) \
    define(case 3, ushort, ) define(case 4, ushort, 2) define(case 5, ushort, 4) \
    define(case 6, uint, ) define(case 7, uint, 2) define(default, uint, 4)

// Reading.

#define SPREAD(x) (uint4)(x)
#define SPREAD2(x) CONVERT((x).xyxy, uint4)
#define SPREAD4(x) CONVERT(x, uint4)
#define LOAD(label, T, n) \
    label: channels = SPREAD##n(((global T##n *)pixels)[index]); \
    break;

// A pixel's channels as red, green, blue and alpha. Those that it lacks repeat the others.
INLINE uint4 load_channels(global uchar *pixels, uint format, long index) {
    uint4 channels;
    switch (LAYOUT(format)) { LAYOUTS(LOAD) }
    if (order_in(format, O(BGRA) | O(ARGB)))
        channels = ORDER(format) == CLK_BGRA ? channels.zyxw : channels.yzwx;
    return channels;
}

INLINE int4 extend_sign(uint4 channels, uint format) {
    uint sign = is_signed(format) ? largest(format) + 1 : 0;
    return as_int4((channels ^ sign) - sign);
}

// Puts 0 for each colour that the order lacks, and `one` if it lacks alpha.
INLINE uint4 fill_missing(uint4 colour, uint format, uint one) {
    uint no_blue = O(R) | O(RG) | O(A), no_alpha = O(R) | O(RG) | O(LUMINANCE) | O(DEPTH);
    uint4 lacks = (uint4)(O(A), O(R) | O(A), no_blue, no_alpha) >> (format & 0xff) & 1;
    return (colour & (lacks - 1)) | (-lacks & (uint4)(0, 0, 0, one));
}

// The curve's `t^2.4` is `t^2 * sqrt(t)^0.8`, and the polynomial is that last power near 1.
INLINE float4 from_srgb(float4 c) {
    float4 t = 1 + (c - 1) * (1 / 1.055f), d = __builtin_elementwise_sqrt(t) - 1;
    float4 sum = ((0.0843250368f * d + 0.104239298f) * d + 0.0760471944f) * d + 9.79379242e-05f;
    sum = ((sum * d + 0.0341993661f) * d - 0.0799006667f) * d + 0.800000714f;
    float4 linear = c <= 0.04045f ? c * (1 / 12.92f) : t * t * (sum * d + 1);
    return (float4)(linear.xyz, c.w);
}

INLINE float4 from_normalized(uint4 channels, uint format) {
    bool wide = channel_log(format);
    float unit = is_signed(format) ? (wide ? 1 / 32767.f : 1 / 127.f) : (wide ? 1 / 65535.f : 1 / 255.f);
    float4 whole = CONVERT(extend_sign(channels, format), float4), unscaled = whole * unit;
    // With fused operations, this step gives the quotient that a division would.
    float4 colour = unscaled + (whole - unscaled * (float)largest(format)) * unit;
    return ORDER(format) == CLK_sRGBA ? from_srgb(colour) : colour < -1 ? -1 : colour;
}

INLINE float4 decode_floats(uint4 channels, uint format) {
    float4 colour = as_float4(channels);
    if (DATA_TYPE(format) == CLK_HALF_FLOAT)
        colour = CONVERT(as_half4(CONVERT(channels, ushort4)), float4);
    else if (DATA_TYPE(format) != CLK_FLOAT)
        colour = from_normalized(channels, format);
    return as_float4(fill_missing(as_uint4(colour), format, as_uint(1.f)));
}

INLINE uint4 decode_integers(uint4 channels, uint format) {
    return fill_missing(as_uint4(extend_sign(channels, format)), format, 1);
}

// Writing.

#define NARROW(T, x) (T)(x).s0
#define NARROW2(T, x) CONVERT((x).lo, T##2)
#define NARROW4(T, x) CONVERT(x, T##4)
#define STORE(label, T, n) \
    label: ((global T##n *)pixels)[index] = NARROW##n(T, channels); \
    break;

INLINE void store_channels(global uchar *pixels, uint format, long index, uint4 channels) {
    if (order_in(format, O(BGRA) | O(ARGB) | O(A)))
        channels = ORDER(format) == CLK_BGRA ? channels.zyxw : channels.wxyz;
    switch (LAYOUT(format)) { LAYOUTS(STORE) }
}

INLINE uint4 encode_floats(float4 colour, uint format) {
    if (DATA_TYPE(format) == CLK_FLOAT)
        return as_uint4(colour);
    if (DATA_TYPE(format) == CLK_HALF_FLOAT)
        return CONVERT(as_ushort4(CONVERT(colour, half4)), uint4);
    float high = largest(format), low = is_signed(format) ? -high - 1 : 0;
    float4 scaled = colour == colour ? colour * high : 0;
    scaled = scaled > low ? scaled : low;
    return as_uint4(CONVERT(__builtin_elementwise_roundeven(scaled < high ? scaled : high), int4));
}

INLINE uint4 encode_integers(uint4 colour, uint format) {
    if (channel_log(format) == 2)
        return colour;
    uint4 high = largest(format);
    if (!is_signed(format))
        return __builtin_elementwise_min(colour, high);
    int4 capped = __builtin_elementwise_min(as_int4(colour), as_int4(high));
    return as_uint4(__builtin_elementwise_max(capped, as_int4(~high)));
}
