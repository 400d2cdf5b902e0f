/* Reading and making strings. */

/* In an interleaved heap, `gap` bytes lie between one cell of a text and the next. */
typedef struct {
  GF_GLOBAL u8 *bytes;
  u32 length, gap;
} Text;

#ifdef GF_NATIVE
#define BYTE(text, i) (text).bytes[i]
#else
#define BYTE(text, i) (text).bytes[(i) + (u64)((i) >> 4) * (text).gap]
#endif

GF_INLINE u32 length_of_string(Value string) {
  return kind_of(string) == TAG_LONG ? (u32)(string.tag >> 8) : kind_of(string) - TAG_SHORT;
}

/* The text of the string in a cell. A short one is valid only while the cell holds it. */
GF_INLINE Text text_in(Vm vm, Place cell) {
  const Value string = get(cell);
  const bool is_long = kind_of(string) == TAG_LONG;
  Text text;
  text.bytes = is_long ? at(vm, ref_of(string) + 1)->bytes : cell->bytes + 1;
  text.length = length_of_string(string);
  text.gap = is_long && ref_of(string) >= vm.image_end ? (16U << SHIFT(vm)) - 16 : 0;
  return text;
}

GF_INLINE Text text_at(Vm vm, Ref cell) {
  return text_in(vm, at(vm, cell));
}

/* Starts a string, for the caller to fill. Returns no bytes for lack of room. */
GF_INLINE Text start_string(Vm vm, u64 length) {
  Ref last = HOME_REF(vm) + HOME_SCRATCH;
  Text text;
  text.bytes = heap_at(vm, last)->bytes + 1, text.length = (u32)length, text.gap = 0;
  if (length > SHORT_LENGTH) {
    if (!has_room(vm, 1 + (length + 15) / 16)) return text.bytes = 0, text;
    last = HOME(HOME_FREE) + (text.length + 15) / 16;
    text.bytes = heap_at(vm, HOME(HOME_FREE) + 1)->bytes, text.gap = (16U << SHIFT(vm)) - 16;
  }
  store(vm, last, nil());
  return text;
}

GF_OUTLINE Value finish_long_string(Vm vm, u32 length) {
  const u32 cells = (length + 15) / 16;
  const Ref string = take(vm, 1 + cells);
  u64 hash = 0;
  set_words(vm, string, TAG_LONG, cells, 0, 0);
  for (u32 i = 1; i <= cells; i++) hash = hash_more(hash, load(vm, string + i));
  return value_of(long_tag(length, hash), string);
}

GF_INLINE Value finish_string(Vm vm, Text text) {
  if (text.length > SHORT_LENGTH) return finish_long_string(vm, text.length);
  const Value made = load(vm, HOME_REF(vm) + HOME_SCRATCH);
  return value_of(made.tag | (TAG_SHORT + text.length), made.bits);
}

GF_INLINE void copy_text(Text to, u32 place, Text from, u32 first, u32 count) {
#ifdef GF_NATIVE
  if (count > 8) {
    memcpy(to.bytes + place, from.bytes + first, count);
    return;
  }
#endif
  for (u32 i = 0; i < count; i++) BYTE(to, place + i) = BYTE(from, first + i);
}

/* Returns nil for lack of room. */
GF_OUTLINE Value substring(Vm vm, Text text, u32 first, u32 count) {
  if (count <= SHORT_LENGTH) {
    u64 low = 0, high = 0;
    for (u32 i = count; i-- > 0;)
      high = high << 8 | low >> 56, low = low << 8 | BYTE(text, first + i);
    return value_of(low << 8 | (TAG_SHORT + count), (i64)(high << 8 | low >> 56));
  }
  const Text part = start_string(vm, count);
  if (!part.bytes) return nil();
  copy_text(part, 0, text, first, count);
  return finish_string(vm, part);
}

/* Negative, zero or positive, in the order of the C locale. */
GF_OUTLINE i32 compare_texts(Text a, Text b) {
  const u32 common = a.length < b.length ? a.length : b.length;
  for (u32 i = 0; i < common; i++)
    if (BYTE(a, i) != BYTE(b, i)) return BYTE(a, i) - BYTE(b, i);
  return a.length < b.length ? -1 : a.length > b.length;
}

/* A piece is a string or an integer. Lua turns floats into text, and also the integers to which
 * LuaJIT might give an exponent. */
GF_INLINE bool is_piece(Vm vm, Value value) {
  return is_string(value) ||
         (is_integer(value) && (((u64)value.bits + ((u64)1 << 46)) >> 47 == 0 || !is_luajit(vm)));
}

GF_INLINE u32 length_of_piece(Value piece) {
  if (!is_integer(piece)) return length_of_string(piece);
  const u64 size = piece.bits < 0 ? 0 - (u64)piece.bits : (u64)piece.bits;
  u32 digits = 1;
  for (u64 power = 10; digits < 19 && size >= power; power *= 10) digits++;
  return digits + (piece.bits < 0);
}

/* Writes the piece in a cell at `place`, and returns the place after it. */
GF_OUTLINE u32 put_piece(Vm vm, Text to, u32 place, Ref cell) {
  const Value piece = load(vm, cell);
  const u32 end = place + length_of_piece(piece);
  if (!is_integer(piece)) return copy_text(to, place, text_at(vm, cell), 0, end - place), end;
  u64 size = piece.bits < 0 ? 0 - (u64)piece.bits : (u64)piece.bits;
  for (u32 i = end; i-- > place; size /= 10) BYTE(to, i) = (u8)('0' + size % 10);
  if (piece.bits < 0) BYTE(to, place) = '-';
  return end;
}

/* Joins `count` cells, with the piece in the cell `separator` between them if that is not 0.
 * Returns nil for lack of room, and false if something is no piece. */
GF_OUTLINE Value join(Vm vm, Ref first, u32 count, Ref separator) {
  u64 length = separator && count ? (u64)(count - 1) * length_of_piece(load(vm, separator)) : 0;
  for (u32 i = 0; i < count; i++) {
    if (!is_piece(vm, load(vm, first + i))) return truth(false);
    length += length_of_piece(load(vm, first + i));
  }
  const Text text = start_string(vm, length);
  if (!text.bytes) return nil();
  for (u32 i = 0, place = 0; i < count; i++) {
    if (separator && i > 0) place = put_piece(vm, text, place, separator);
    place = put_piece(vm, text, place, first + i);
  }
  return finish_string(vm, text);
}

/* string.format, for a plain %d or %s of pieces. It returns what `join` does. */
GF_INLINE Value format_pieces(Vm vm, Ref first, u32 count) {
  const Text format = text_at(vm, first);
  u64 length = format.length;
  for (u32 i = 0, next = 1; i < format.length; i++) {
    if (BYTE(format, i) != '%') continue;
    const u32 letter = ++i < format.length && next < count ? BYTE(format, i) : 0;
    const Value piece = load(vm, first + next++);
    if (letter == 's' ? !is_piece(vm, piece) : letter != 'd' || !is_integer(piece)) return truth(false);
    length += (u64)length_of_piece(piece) - 2;
  }
  const Text text = start_string(vm, length);
  if (!text.bytes) return nil();
  for (u32 i = 0, place = 0; i < format.length; i++) {
    if (BYTE(format, i) == '%')
      place = put_piece(vm, text, place, ++first), i++;
    else
      BYTE(text, place) = BYTE(format, i), place++;
  }
  return finish_string(vm, text);
}

/* Reads a plain decimal numeral, if one exact operation gives its value. Otherwise it returns nil.
 */
GF_INLINE Value read_short_numeral(Text text) {
  const bool is_negative = text.length > 0 && BYTE(text, 0) == '-';
  i64 digits = 0, count = 0;
  f64 scale = 0;
  for (u32 i = is_negative; i < text.length; i++) {
    const u32 digit = BYTE(text, i) - (u32)'0';
    if (digit < 10 && ++count <= 18)
      digits = 10 * digits + digit, scale *= 10;
    else if (BYTE(text, i) == '.' && scale == 0)
      scale = 1;
    else
      return nil();
  }
  if (count == 0 || (scale != 0 && digits >> 53)) return nil();
  if (scale == 0) return integer(is_negative ? -digits : digits);
  return real((f64)digits / (is_negative ? -scale : scale));
}
