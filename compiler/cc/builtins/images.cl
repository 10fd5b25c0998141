// The image functions: from coordinates and a sampler to the pixels that `pixels.h` reaches.

#include "pixels.h"
#include "target.h"

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#define HELPER static inline BUILTIN

// `ochre_abi::ImageArgument`. An image is the address of one.
typedef struct {
    global uchar *pixels;
    uint width, row_pixels;
    ushort height, depth, slice_rows, format;
    uint texture, filtering_texture;
} Image;

#define IMAGE(image) ((const Image *)__builtin_astype(image, global Image *))

// A sampler is its flags, in the bits of a pointer. Clang calls this for one that is a constant.
constant void *__translate_sampler_initializer(uint flags) { return (constant void *)(ulong)flags; }

#define FLAGS(sampler) ((uint)(ulong)__builtin_astype(sampler, constant void *))
#define ADDRESSING(flags) ((flags) & (CLK_ADDRESS_REPEAT | CLK_ADDRESS_MIRRORED_REPEAT))

// A pixel's index, or `OUTSIDE`. Every access goes through this bounds check. `limited` says that the
// coordinates are already clamped.
INLINE long locate(const Image *image, uint x, uint y, uint z, uint axes, bool limited) {
    bool inside = (x < image->width) & (axes < 2 | y < image->height) & (axes < 3 | z < image->depth);
    long index = (ulong)(z * image->slice_rows + y) * image->row_pixels + x;
    return (limited | inside) ? index : OUTSIDE;
}

// Reads of one pixel. The code for all formats is long, so it is in functions of its own.

INLINE bool has_texture(const Image *image) { return __ochre_has_textures() && image->texture != 0; }

// Makes a colour of a texture's channels. An image that is `CL_A`, `CL_ARGB` or `CL_sRGBA` has no texture.
INLINE uint4 arrange(uint4 channels, uint format, uint one) {
    uint first = order_in(format, O(BGRA) | O(INTENSITY) | O(LUMINANCE)) ? channels.x : 0;
    return (uint4)(ORDER(format) == CLK_BGRA ? channels.z : channels.x,
                   order_in(format, O(RG) | O(RGBA) | O(BGRA)) ? channels.y : first,
                   ORDER(format) == CLK_RGBA ? channels.z : first,
                   order_in(format, O(RGBA) | O(BGRA)) ? channels.w
                   : ORDER(format) == CLK_INTENSITY    ? first
                                                       : one);
}

INLINE float4 arrange_floats(const Image *image, float4 channels) {
    return as_float4(arrange(as_uint4(channels), image->format, as_uint(1.0f)));
}

// Where there are textures, few read-only images lack one, so those can afford a call.
#define READS(kind, Colour) \
    static __attribute__((noinline)) PURE Colour call_for_##kind(global uchar *pixels, uint format, long index) { \
        return __ochre_read_##kind(pixels, format, index); \
    } \
    INLINE Colour load_##kind(const Image *image, long index) { \
        return __ochre_read_##kind(image->pixels, image->format, index); \
    } \
    INLINE Colour load_read_only_##kind(const Image *image, long index) { \
        return __ochre_has_textures() ? call_for_##kind(image->pixels, image->format, index) : load_##kind(image, index); \
    }

READS(floats, float4)
READS(integers, uint4)

INLINE float4 fetch_floats(const Image *image, long index) {
    if (has_texture(image))
        return arrange_floats(image, __ochre_fetch_floats(image->texture, index));
    return load_read_only_floats(image, index);
}

INLINE uint4 fetch_integers(const Image *image, long index) {
    if (has_texture(image))
        return arrange(__ochre_fetch_integers(image->texture, index), image->format, 1);
    return load_read_only_integers(image, index);
}

// Writes of one pixel. A GPU converts the common formats inline.

static __attribute__((noinline)) void call_to_write(global uchar *pixels, uint format, long index,
                                                    float4 colour) {
    __ochre_write_floats(pixels, format, index, colour);
}

INLINE uchar4 to_bytes(float4 colour) {
    // Adding 2^23 rounds to the nearest integer, and leaves that in the low bits. A NaN becomes 0.
    float4 scaled =
        __builtin_elementwise_minimumnum(__builtin_elementwise_maximumnum(colour, (float4)0), (float4)1) *
        255;
    return __builtin_convertvector(as_uint4(scaled + 0x1p23f), uchar4);
}

#define FORMAT(order, type) (CLK_##order - CLK_R | (CLK_##type - CLK_SNORM_INT8) << 8)
#define PIXEL(T) ((global T *)image->pixels)[index]

INLINE void store_floats(const Image *image, long index, float4 colour) {
    uint format = image->format;
    if (!IS_GPU)
        __ochre_write_floats(image->pixels, format, index, colour);
    else if (index == OUTSIDE)
        return;
    else if (format == FORMAT(RGBA, UNORM_INT8) || format == FORMAT(BGRA, UNORM_INT8))
        PIXEL(uchar4) = to_bytes(format == FORMAT(RGBA, UNORM_INT8) ? colour : colour.zyxw);
    else if (format == FORMAT(R, UNORM_INT8))
        PIXEL(uchar) = to_bytes(colour).x;
    else if (format == FORMAT(R, HALF_FLOAT))
        PIXEL(half) = colour.x;
    else if (format == FORMAT(R, FLOAT))
        PIXEL(float) = colour.x;
    else if (format == FORMAT(RGBA, HALF_FLOAT))
        PIXEL(half4) = __builtin_convertvector(colour, half4);
    else if (format == FORMAT(RGBA, FLOAT))
        PIXEL(float4) = colour;
    else
        call_to_write(image->pixels, format, index, colour);
}

INLINE void store_integers(const Image *image, long index, uint4 colour) {
    __ochre_write_integers(image->pixels, image->format, index, colour);
}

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
INLINE float unclamped_position(float s, int size, uint flags) {
    if (ADDRESSING(flags) == CLK_ADDRESS_REPEAT && flags & CLK_NORMALIZED_COORDS_TRUE)
        s -= __builtin_floorf(s);
    if (ADDRESSING(flags) == CLK_ADDRESS_MIRRORED_REPEAT && flags & CLK_NORMALIZED_COORDS_TRUE)
        s = __builtin_fabsf(s - 2 * __builtin_roundevenf(0.5f * s));
    return flags & CLK_NORMALIZED_COORDS_TRUE ? s * size : s;
}

INLINE float position(float s, int size, uint flags) {
    return clamp_position(unclamped_position(s, size, flags));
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
    if (limits(flags)) {
        // Limiting the coordinate itself saves limiting its integer again.
        float u = unclamped_position(s, size, flags), positive = u > 0 ? u : 0;
        return positive < size - 1 ? positive : size - 1;
    }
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
    HELPER long locate_nearest(const Image *image, uint flags, T x, T y, T z, uint filtered, uint axes) { \
        return locate(image, nearest(x, image->width, flags), \
                      ALONG(1, y, image->height, nearest(y, image->height, flags)), \
                      ALONG(2, z, image->depth, nearest(z, image->depth, flags)), axes, limits(flags)); \
    }

NEAREST(int)
NEAREST(float)

// Where a filter gets its pixels.
typedef enum { FROM_TEXTURE, FROM_BYTES, FROM_ANY_FORMAT } Source;

INLINE float4 corner_pixel(const Image *image, Source source, long index, bool limited) {
    if (source != FROM_BYTES)
        return source == FROM_TEXTURE ? __ochre_fetch_floats(image->texture, index)
                                      : load_read_only_floats(image, index);
    uint word = (limited || index != OUTSIDE) ? PIXEL(uint) : 0;
    return __builtin_convertvector(as_uchar4(word), float4) * BYTE_UNIT;
}

// The weighted sum of the pixels around a point. Only that of any format is a finished colour.
INLINE float4 mix_corners(const Image *image, Source source, uint flags, float x, float y, float z,
                          uint filtered, uint axes) {
    Span i = span(x, image->width, flags), j = span(y, image->height, flags);
    Span k = span(z, image->depth, flags);
    float4 sum = -0.0f;
#pragma unroll
    for (uint corner = 0; corner < 1 << filtered; corner++) {
        float weight = corner & 1 ? i.share : 1 - i.share;
        weight *= filtered < 2 ? 1 : corner & 2 ? j.share : 1 - j.share;
        weight *= filtered < 3 ? 1 : corner & 4 ? k.share : 1 - k.share;
        long index = locate(image, corner & 1 ? i.second : i.first,
                            ALONG(1, y, image->height, corner & 2 ? j.second : j.first),
                            ALONG(2, z, image->depth, corner & 4 ? k.second : k.first), axes, limits(flags));
        sum += weight * corner_pixel(image, source, index, limits(flags));
    }
    return sum;
}

INLINE float4 filter(const Image *image, uint flags, float x, float y, float z, uint filtered, uint axes) {
    // On the CPU, four calls would double the time of the commonest format.
    if (!IS_GPU && image->format == FORMAT(RGBA, UNORM_INT8))
        return FINISH_BYTES(mix_corners(image, FROM_BYTES, flags, x, y, z, filtered, axes));
    if (!has_texture(image))
        return mix_corners(image, FROM_ANY_FORMAT, flags, x, y, z, filtered, axes);
    // A mirror image at an edge gives the same pixels as clamping there does.
    if (filtered == 2 && axes == 2 && limits(flags) && image->filtering_texture != 0) {
        float u = unclamped_position(x, image->width, flags), v = unclamped_position(y, image->height, flags);
        return arrange_floats(image, __ochre_filter(image->filtering_texture, u, v));
    }
    return arrange_floats(image, mix_corners(image, FROM_TEXTURE, flags, x, y, z, filtered, axes));
}

HELPER float4 sample(const Image *image, uint flags, int x, int y, int z, uint filtered, uint axes) {
    return fetch_floats(image, locate_nearest(image, flags, x, y, z, filtered, axes));
}

HELPER float4 sample(const Image *image, uint flags, float x, float y, float z, uint filtered, uint axes) {
    if (flags & CLK_FILTER_LINEAR)
        return filter(image, flags, x, y, z, filtered, axes);
    return fetch_floats(image, locate_nearest(image, flags, x, y, z, filtered, axes));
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

#define READ(suffix, Colour, kind, from, to, read, Type, n, axes) \
    BUILTIN Colour read_image##suffix(Type handle, int##n where) { \
        const Image *image = IMAGE(handle); \
        return from(read##_##kind(image, locate(image, XYZ##axes(int, where), axes, false))); \
    }

#define WRITE(suffix, Colour, kind, from, to, Type, n, axes) \
    BUILTIN void write_image##suffix(Type handle, int##n where, Colour colour) { \
        const Image *image = IMAGE(handle); \
        store_##kind(image, locate(image, XYZ##axes(int, where), axes, false), to(colour)); \
    }

// Integers are never filtered.
#define SAMPLE_floats(image, ...) sample(image, __VA_ARGS__)
#define SAMPLE_integers(image, ...) fetch_integers(image, locate_nearest(image, __VA_ARGS__))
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
    PIXELS(READ, fetch, read_only type, n, axes) PIXELS(READ, load, read_write type, n, axes) \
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
