/* Precedes a raw kernel's source. The mangled name of describe<decltype(codes(&kernel))> spells a
 * number for each of the kernel's parameters, which signature.c reads. */
namespace gpufunc_signature {
typedef unsigned long long Code;
enum { OPAQUE, BOOL, SIGNED, UNSIGNED, FLOAT, POINTER = 8, WRITTEN = 16 };

template <class T> constexpr int kind = __is_enum(T) ? SIGNED : OPAQUE;
#define GPUFUNC_KIND(Type, KIND) template <> constexpr int kind<Type> = KIND;
#define GPUFUNC_INTEGER(Type) GPUFUNC_KIND(signed Type, SIGNED) GPUFUNC_KIND(unsigned Type, UNSIGNED)
GPUFUNC_KIND(bool, BOOL) GPUFUNC_KIND(char, SIGNED)
GPUFUNC_KIND(float, FLOAT) GPUFUNC_KIND(double, FLOAT)
GPUFUNC_INTEGER(char) GPUFUNC_INTEGER(short) GPUFUNC_INTEGER(int)
GPUFUNC_INTEGER(long) GPUFUNC_INTEGER(long long)

template <class T> constexpr Code value = kind<T> | alignof(T) << 8 | (Code)sizeof(T) << 32;

template <class T, class = void> constexpr Code element = 1 << 8; /* of an incomplete type */
template <class T> constexpr Code element<T, decltype(void(sizeof(T)))> = value<T>;
template <> constexpr Code element<void> = 1 << 8;
template <> constexpr Code element<char> = 1 << 8;

template <class T> constexpr Code code = value<T>;
template <class T> constexpr Code code<T *> = element<T> | POINTER | WRITTEN;
template <class T> constexpr Code code<volatile T *> = code<T *>;
template <class T> constexpr Code code<const T *> = element<T> | POINTER;
template <class T> constexpr Code code<const volatile T *> = code<const T *>;

template <Code...> struct List;
template <class... Parameters> __device__ List<code<Parameters>...> *codes(void (*)(Parameters...));
template <class> __global__ void describe() {}
#undef GPUFUNC_INTEGER
#undef GPUFUNC_KIND
}
#line 1
