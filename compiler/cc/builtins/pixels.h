// How the built-in library reaches one pixel, whatever its format. `pixels.cl` defines these.
//
// `format` is the `order` and `data_type` bytes of an `ochre_abi::ImageArgument`, and `index` counts pixels
// from `pixels`. At an index of `OUTSIDE`, a read gives the border colour and a write does nothing.

#define OUTSIDE (-1L)
#define PURE __attribute__((pure))

#define ORDER(format) (CLK_R + ((format) & 0xff))
#define DATA_TYPE(format) (CLK_SNORM_INT8 + ((format) >> 8))

#define INLINE static inline __attribute__((always_inline))

// Each property is a set of orders or of data types, with a bit for each.
#define O(name) (1u << (CLK_##name - CLK_R))
#define T(name) (1u << (CLK_##name - CLK_SNORM_INT8))

INLINE bool order_in(uint format, uint orders) { return orders >> (format & 0xff) & 1; }
INLINE bool type_in(uint format, uint types) { return types >> (format >> 8) & 1; }

// In binary, `byte / 255` is the byte's bits repeated for ever after the point. The product with this unit
// has three repetitions, which a float holds exactly, and finishing adds three more.
#define BYTE_UNIT 0x1.0101p-8f
#define FINISH_BYTES(product) ({ __auto_type rough = product; rough * 0x1p-24f + rough; })

PURE float4 __ochre_read_floats(global uchar *pixels, uint format, long index);
PURE uint4 __ochre_read_integers(global uchar *pixels, uint format, long index);
void __ochre_write_floats(global uchar *pixels, uint format, long index, float4 colour);
void __ochre_write_integers(global uchar *pixels, uint format, long index, uint4 colour);
