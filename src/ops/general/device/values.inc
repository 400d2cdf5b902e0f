/* Addresses, values and allocation. */

#define LIKELY(x) __builtin_expect(!!(x), 1)
#define UNLIKELY(x) __builtin_expect(!!(x), 0)

typedef GF_GLOBAL Cell *Place;

#ifdef GF_NATIVE
/* On the CPU a Ref is an address in the memory, and `home` is the Ref of the thread's heap. */
typedef struct {
  Place memory;
  Ref image_end, home;
} Vm;
#define SHIFT(vm) ((void)(vm), 0)
#define HOME_REF(vm) (vm).home
GF_INLINE Place at(Vm vm, Ref ref) {
  return vm.memory + ref;
}
#define heap_at at
#else
/* Elsewhere every heap starts at the Ref `image_end`, and `home` is the address, modulo 2^32, of
 * its Ref 0. */
typedef struct {
  Place memory;
  Ref image_end, home;
  u32 shift;
} Vm;
#define SHIFT(vm) (vm).shift
#define HOME_REF(vm) (vm).image_end
GF_INLINE Place in_memory(Vm vm, u32 cell) {
#ifdef __CUDACC_RTC__
  __builtin_assume(__isGlobal(vm.memory));
#endif
  return vm.memory + cell;
}
GF_INLINE Place heap_at(Vm vm, Ref ref) {
  return in_memory(vm, vm.home + (ref << vm.shift));
}
GF_INLINE Place at(Vm vm, Ref ref) {
  return in_memory(vm, ref < vm.image_end ? ref : vm.home + (ref << vm.shift));
}
/* The loops are short, and unrolling them would double the time to compile. */
#define for _Pragma("unroll 1") for
#endif

#define WORD(ref, word) at(vm, (ref) + (u32)(word) / 4)->words[(u32)(word) % 4]
#define HOME(word) heap_at(vm, HOME_REF(vm) + (u32)(word) / 4)->words[(u32)(word) % 4]

/* The halves move separately, since a CPU cannot forward two narrow stores to one wide load. */
GF_INLINE Value value_of(u64 tag, i64 bits) {
  Value value;
  value.tag = tag, value.bits = bits;
  return value;
}

GF_INLINE Value get(Place cell) {
  return value_of(cell->value.tag, cell->value.bits);
}

GF_INLINE void set(Place cell, Value value) {
  cell->value.tag = value.tag, cell->value.bits = value.bits;
}

GF_INLINE Value load(Vm vm, Ref ref) {
  return get(at(vm, ref));
}

GF_INLINE void store(Vm vm, Ref ref, Value value) {
  set(heap_at(vm, ref), value);
}

GF_INLINE Value root(Vm vm, Ref number) {
  return get(vm.memory + number);
}

GF_INLINE Value nil(void) {
  return value_of(TAG_NIL, 0);
}

GF_INLINE Value truth(bool holds) {
  return value_of(holds ? TAG_TRUE : TAG_FALSE, 0);
}

GF_INLINE Value integer(i64 x) {
  return value_of(TAG_INTEGER, x);
}

GF_INLINE Value real(f64 x) {
  return value_of(TAG_FLOAT, bits_of(x));
}

GF_INLINE Value object(Vm vm, Ref ref) {
  return ref ? value_of(WORD(ref, 0), ref) : nil();
}

GF_INLINE u32 kind_of(Value value) {
  return (u8)value.tag;
}

GF_INLINE Ref ref_of(Value value) {
  return (Ref)value.bits;
}

GF_INLINE bool is_nil(Value value) {
  return value.tag == TAG_NIL;
}

GF_INLINE bool is_true(Value value) {
  return value.tag > TAG_FALSE;
}

GF_INLINE bool is_integer(Value value) {
  return value.tag == TAG_INTEGER;
}

GF_INLINE bool is_number(Value value) {
  return value.tag - TAG_INTEGER < 2;
}

GF_INLINE bool is_string(Value value) {
  return kind_of(value) >= TAG_LONG;
}

GF_INLINE bool is_table(Value value) {
  return kind_of(value) == TAG_TABLE;
}

GF_INLINE bool is_function(Value value) {
  return kind_of(value) == TAG_CLOSURE || value.tag == TAG_NATIVE;
}

GF_INLINE f64 to_float(Value number) {
  return is_integer(number) ? (f64)number.bits : float_of(number.bits);
}

/* A float with an integer's value becomes that integer. */
GF_INLINE Value normalised(Value value) {
  if (value.tag != TAG_FLOAT) return value;
  const f64 x = float_of(value.bits);
  return x >= -0x1p63 && x < 0x1p63 && (f64)(i64)x == x ? integer((i64)x) : value;
}

/* On LuaJIT a user's number may be an integer, if it is exactly a double. */
GF_INLINE bool is_luajit(Vm vm) {
  return is_true(root(vm, ROOT_IS_LUAJIT));
}

/* As `normalised`, but -0 stays a float. */
GF_INLINE Value narrowed(f64 x) {
  return (u64)bits_of(x) == (u64)1 << 63 ? real(x) : normalised(real(x));
}

/* The sum, the difference and the remainder of two such integers are the same in doubles. */
GF_INLINE bool is_small_integer(Value value) {
  return is_integer(value) && ((u64)value.bits + ((u64)1 << 52)) >> 53 == 0;
}

GF_INLINE bool is_identical(Value a, Value b) {
  return a.tag == b.tag && a.bits == b.bits;
}

GF_OUTLINE bool have_one_text(Vm vm, Ref a, Ref b) {
  for (u32 i = WORD(a, STRING_CELLS); i > 0; i--)
    if (!is_identical(load(vm, a + i), load(vm, b + i))) return false;
  return true;
}

/* Equality of keys, which are normalised and never NaN. */
GF_INLINE bool is_same(Vm vm, Value a, Value b) {
  return a.tag == b.tag &&
         (a.bits == b.bits || (kind_of(a) == TAG_LONG && have_one_text(vm, ref_of(a), ref_of(b))));
}

GF_INLINE bool is_raw_equal(Vm vm, Value a, Value b) {
  if (a.tag != TAG_FLOAT && b.tag != TAG_FLOAT) return is_same(vm, a, b);
  return a.tag == b.tag ? float_of(a.bits) == float_of(b.bits)
                        : is_identical(normalised(a), normalised(b));
}

/* Allocation never collects, so Refs stay valid throughout an instruction. If there is no room, the
 * instruction must give up before it has any effect, and it runs again after a collection. */
GF_INLINE bool has_room(Vm vm, u64 cells) {
  if (LIKELY(cells <= HOME(HOME_LIMIT) - HOME(HOME_FREE))) return true;
  HOME(HOME_NEED) = cells >> 31 ? 1U << 31 : (u32)cells;
  return false;
}

GF_INLINE Ref take(Vm vm, u32 cells) {
  const Ref ref = HOME(HOME_FREE);
  HOME(HOME_FREE) = ref + cells;
  return ref;
}

GF_INLINE void set_words(Vm vm, Ref ref, u32 first, u32 second, u32 third, u32 fourth) {
  store(vm, ref, value_of(first | (u64)second << 32, (i64)(third | (u64)fourth << 32)));
}

GF_INLINE u32 new_tag(Vm vm, u32 kind) {
  return kind | (HOME(HOME_SERIAL) += 1 << 8);
}

GF_INLINE void clear_cells(Vm vm, Ref first, u32 count) {
  for (u32 i = 0; i < count; i++) store(vm, first + i, nil());
}

/* The ranges may overlap if `to` is the lower. */
GF_INLINE void copy_cells(Vm vm, Ref to, Ref from, u32 count) {
  for (u32 i = 0; i < count; i++) store(vm, to + i, load(vm, from + i));
}
