// The image functions: from coordinates and a sampler to the pixels that `pixels.h` reaches.

#include "pixels.h"
#include "target.h"

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#define INLINE static inline __attribute__((always_inline))
#define HELPER static inline BUILTIN

// `ochre_abi::ImageArgument`. An image is the address of one.
typedef struct {
    global uchar *pixels;
    uint width, row_pixels;
    ushort height, depth, slice_rows, format;
} Image;

#define IMAGE(image) ((const Image *)__builtin_astype(image, global Image *))

// A sampler is its flags, in the bits of a pointer. Clang calls this for one that is a constant.
constant void *__translate_sampler_initializer(uint flags) { return (constant void *)(ulong)flags; }

#define FLAGS(sampler) ((uint)(ulong)__builtin_astype(sampler, constant void *))
#define ADDRESSING(flags) ((flags) & (CLK_ADDRESS_REPEAT | CLK_ADDRESS_MIRRORED_REPEAT))

// A pixel's index, which is valid only if the pixel is inside the image.
typedef struct {
    long index;
    bool inside;
} Location;

// Every access goes through this bounds check. `limited` says that the coordinates are already clamped.
INLINE Location locate(const Image *image, uint x, uint y, uint z, uint axes, bool limited) {
    bool inside = (x < image->width) & (axes < 2 | y < image->height) & (axes < 3 | z < image->depth);
    return (Location){(ulong)(z * image->slice_rows + y) * image->row_pixels + x, limited | inside};
}

// Access to one pixel. The two commonest formats are converted inline, and the rest through a call.

#define FORMAT(order, type) (CLK_##order - CLK_R | (CLK_##type - CLK_SNORM_INT8) << 8)
#define BYTES FORMAT(RGBA, UNORM_INT8)
#define FLOATS FORMAT(RGBA, FLOAT)
#define ANY_FORMAT (-1)
#define BY_FORMAT(function, image, ...) \
    (image->format == BYTES    ? function(image, BYTES, __VA_ARGS__) \
     : image->format == FLOATS ? function(image, FLOATS, __VA_ARGS__) \
                               : function(image, ANY_FORMAT, __VA_ARGS__))

#define PIXEL(T) ((global T *)image->pixels)[at.index]
#define ELSEWHERE image->pixels, image->format, at.inside ? at.index : OUTSIDE

// In binary, `byte / 255` is the byte's bits repeated for ever after the point. This gives three repetitions,
// which a float holds exactly, and `finish_scaling` adds three more.
INLINE float4 repeat_bytes(uchar4 bytes) {
    if (!__ochre_has_approximations())
        return __builtin_convertvector(bytes, float4) * 0x1.0101p-8f;
    // A GPU converts slowly, but it can put a byte into the low bits of 2^23.
#define LOW_BITS(at) as_float(__builtin_shufflevector(bytes, as_uchar4(0x1p23f), at, 5, 6, 7))
    float4 raised = {LOW_BITS(0), LOW_BITS(1), LOW_BITS(2), LOW_BITS(3)};
    return __builtin_elementwise_fma(raised, (float4)0x1.0101p-8f, (float4)-0x1.0101p15f);
}

// Loads a pixel that may still be interpolated with others. `finish_scaling` must be applied afterwards.
INLINE float4 load_unscaled(const Image *image, int format, Location at) {
    if (format == BYTES)
        return repeat_bytes(as_uchar4(at.inside ? PIXEL(uint) : 0));
    return format == ANY_FORMAT ? __ochre_read_floats(ELSEWHERE) : at.inside ? PIXEL(float4) : 0;
}

INLINE float4 finish_scaling(float4 unscaled, int format) {
    return format == BYTES ? unscaled * 0x1p-24f + unscaled : unscaled;
}

INLINE float4 load_floats(const Image *image, int format, Location at) {
    return finish_scaling(load_unscaled(image, format, at), format);
}

INLINE void store_floats(const Image *image, int format, Location at, float4 colour) {
    if (format == ANY_FORMAT) {
        __ochre_write_floats(ELSEWHERE, colour);
    } else if (format == FLOATS && at.inside) {
        PIXEL(float4) = colour;
    } else if (at.inside) {
        float4 positive = colour > 0 ? colour : 0, scaled = (positive < 1 ? positive : 1) * 255;
        // Adding 2^23 rounds to the nearest integer, and leaves that in the low bits.
        PIXEL(uint) = as_uint(__builtin_convertvector(as_uint4(scaled + 0x1p23f), uchar4));
    }
}

#define READ_floats(image, at) BY_FORMAT(load_floats, image, at)
#define WRITE_floats(image, at, colour) BY_FORMAT(store_floats, image, at, colour)
#define READ_integers(image, at) __ochre_read_integers(ELSEWHERE)
#define WRITE_integers(image, at, colour) __ochre_write_integers(ELSEWHERE, colour)

// Addressing along one axis.

INLINE int limit(int i, int size) {
    return __builtin_elementwise_min(__builtin_elementwise_max(i, 0), size - 1);
}

// Clamps a position so that it can be converted to an integer. A NaN becomes -1, which is outside the image.
INLINE float clamp_position(float u) {
    u = u > -1 ? u : -1;
    return u < 0x1p20f ? u : 0x1p20f;
}

// A coordinate in pixels.
INLINE float position(float s, int size, uint flags) {
    if (ADDRESSING(flags) == CLK_ADDRESS_REPEAT && flags & CLK_NORMALIZED_COORDS_TRUE)
        s -= __builtin_floorf(s);
    if (ADDRESSING(flags) == CLK_ADDRESS_MIRRORED_REPEAT && flags & CLK_NORMALIZED_COORDS_TRUE)
        s = __builtin_fabsf(s - 2 * __builtin_roundevenf(0.5f * s));
    return clamp_position(flags & CLK_NORMALIZED_COORDS_TRUE ? s * size : s);
}

// Applies the addressing mode to `i`. The result is outside the image where the border colour is wanted.
INLINE int address(int i, int size, uint flags) {
    if (ADDRESSING(flags) == CLK_ADDRESS_REPEAT)
        return i < 0 ? i + size : i < size ? i : i - size;
    return ADDRESSING(flags) == CLK_ADDRESS_CLAMP ? i : limit(i, size);
}

INLINE bool limits(uint flags) {
    return ADDRESSING(flags) != CLK_ADDRESS_REPEAT && ADDRESSING(flags) != CLK_ADDRESS_CLAMP;
}

HELPER int nearest(int i, int size, uint flags) { return address(i, size, flags); }

HELPER int nearest(float s, int size, uint flags) {
    return address(__builtin_floorf(position(s, size, flags)), size, flags);
}

HELPER int layer(int i, int count) { return limit(i, count); }
HELPER int layer(float s, int count) { return limit(__builtin_roundevenf(clamp_position(s)), count); }

// The two pixels that a linear filter interpolates, and the weight of the second.
typedef struct {
    int first, second;
    float share;
} Span;

INLINE Span span(float s, int size, uint flags) {
    float u = position(s, size, flags) - 0.5f, first = __builtin_floorf(u);
    return (Span){address(first, size, flags), address((int)first + 1, size, flags), u - first};
}

// All axes. The first `filtered` of the image's `axes` follow the sampler, and another is the layer.

#define ALONG(axis, s, size, sampled) (axis < filtered ? (sampled) : axis < axes ? layer(s, size) : 0)
#define NEAREST(T) \
    HELPER Location locate_nearest(const Image *image, uint flags, T x, T y, T z, uint filtered, uint axes) { \
        return locate(image, nearest(x, image->width, flags), \
                      ALONG(1, y, image->height, nearest(y, image->height, flags)), \
                      ALONG(2, z, image->depth, nearest(z, image->depth, flags)), axes, limits(flags)); \
    }

NEAREST(int)
NEAREST(float)

INLINE float4 mix_corners(const Image *image, int format, uint flags, float x, float y, float z,
                          uint filtered, uint axes) {
    Span i = span(x, image->width, flags), j = span(y, image->height, flags);
    Span k = span(z, image->depth, flags);
    float4 sum = 0;
#pragma unroll
    for (uint corner = 0; corner < 1 << filtered; corner++) {
        float weight = corner & 1 ? i.share : 1 - i.share;
        weight *= filtered < 2 ? 1 : corner & 2 ? j.share : 1 - j.share;
        weight *= filtered < 3 ? 1 : corner & 4 ? k.share : 1 - k.share;
        Location at = locate(image, corner & 1 ? i.second : i.first,
                             ALONG(1, y, image->height, corner & 2 ? j.second : j.first),
                             ALONG(2, z, image->depth, corner & 4 ? k.second : k.first), axes, limits(flags));
        sum += weight * load_unscaled(image, format, at);
    }
    return finish_scaling(sum, format);
}

HELPER float4 sample(const Image *image, uint flags, int x, int y, int z, uint filtered, uint axes) {
    Location at = locate_nearest(image, flags, x, y, z, filtered, axes);
    return READ_floats(image, at);
}

HELPER float4 sample(const Image *image, uint flags, float x, float y, float z, uint filtered, uint axes) {
    if (flags & CLK_FILTER_LINEAR)
        return BY_FORMAT(mix_corners, image, flags, x, y, z, filtered, axes);
    Location at = locate_nearest(image, flags, x, y, z, filtered, axes);
    return READ_floats(image, at);
}

// The functions. `n` is the length of a coordinate, which is left out if it is a scalar.

#define XYZ1(T, at) at, (T)0, (T)0
#define XYZ2(T, at) at.x, at.y, (T)0
#define XYZ3(T, at) at.x, at.y, at.z

// These give each suffix, the type of its colours, their kind, and how they come from and go to that kind.
#define TO_HALVES(x) __builtin_convertvector(x, half4)
#define FROM_HALVES(x) __builtin_convertvector(x, float4)
#define RED(x) (x).s0
#define COLOURS(define, ...) \
    define(f, float4, floats, , , __VA_ARGS__) define(h, half4, floats, TO_HALVES, FROM_HALVES, __VA_ARGS__) \
    define(i, int4, integers, as_int4, as_uint4, __VA_ARGS__) define(ui, uint4, integers, , , __VA_ARGS__)
#define DEPTHS(define, ...) define(f, float, floats, RED, (float4), __VA_ARGS__)

#define READ(suffix, Colour, kind, from, to, Type, n, axes) \
    BUILTIN Colour read_image##suffix(Type handle, int##n where) { \
        const Image *image = IMAGE(handle); \
        Location at = locate(image, XYZ##axes(int, where), axes, false); \
        return from(READ_##kind(image, at)); \
    }

#define WRITE(suffix, Colour, kind, from, to, Type, n, axes) \
    BUILTIN void write_image##suffix(Type handle, int##n where, Colour colour) { \
        const Image *image = IMAGE(handle); \
        Location at = locate(image, XYZ##axes(int, where), axes, false); \
        WRITE_##kind(image, at, to(colour)); \
    }

// Integers are never filtered.
#define SAMPLE_floats(image, ...) sample(image, __VA_ARGS__)
#define SAMPLE_integers(handle, ...) \
    ({ const Image *image = handle; Location at = locate_nearest(image, __VA_ARGS__); READ_integers(image, at); })
#define SAMPLE(suffix, Colour, kind, from, to, Type, T, n, axes, filtered) \
    BUILTIN Colour read_image##suffix(Type handle, sampler_t sampler, T##n where) { \
        return from(SAMPLE_##kind(IMAGE(handle), FLAGS(sampler), XYZ##axes(T, where), filtered, axes)); \
    }

#define QUERY(Result, name, type, ...) \
    BUILTIN Result get_image_##name(read_only type handle) { return ANSWER(__VA_ARGS__); } \
    BUILTIN Result get_image_##name(write_only type handle) { return ANSWER(__VA_ARGS__); } \
    BUILTIN Result get_image_##name(read_write type handle) { return ANSWER(__VA_ARGS__); }
#define ANSWER(...) ({ const Image *image = IMAGE(handle); __VA_ARGS__; })

#define UNSAMPLED(type, PIXELS, n, axes) \
    PIXELS(READ, read_only type, n, axes) PIXELS(READ, read_write type, n, axes) \
    PIXELS(WRITE, write_only type, n, axes) PIXELS(WRITE, read_write type, n, axes) \
    QUERY(int, width, type, image->width) \
    QUERY(int, channel_order, type, ORDER(image->format)) \
    QUERY(int, channel_data_type, type, DATA_TYPE(image->format))

#define SAMPLED(type, PIXELS, n, axes, filtered) \
    UNSAMPLED(type, PIXELS, n, axes) \
    PIXELS(SAMPLE, read_only type, int, n, axes, filtered) PIXELS(SAMPLE, read_only type, float, n, axes, filtered)

#define FLAT(type, PIXELS, n, axes) \
    SAMPLED(type, PIXELS, n, axes, 2) \
    QUERY(int, height, type, image->height) QUERY(int2, dim, type, (int2)(image->width, image->height))

UNSAMPLED(image1d_buffer_t, COLOURS, , 1)
SAMPLED(image1d_t, COLOURS, , 1, 1)
SAMPLED(image1d_array_t, COLOURS, 2, 2, 1)
FLAT(image2d_t, COLOURS, 2, 2)
FLAT(image2d_depth_t, DEPTHS, 2, 2)
FLAT(image2d_array_t, COLOURS, 4, 3)
FLAT(image2d_array_depth_t, DEPTHS, 4, 3)
SAMPLED(image3d_t, COLOURS, 4, 3, 3)

QUERY(size_t, array_size, image1d_array_t, image->height)
QUERY(size_t, array_size, image2d_array_t, image->depth)
QUERY(size_t, array_size, image2d_array_depth_t, image->depth)
QUERY(int, height, image3d_t, image->height)
QUERY(int, depth, image3d_t, image->depth)
QUERY(int4, dim, image3d_t, (int4)(image->width, image->height, image->depth, 0))
