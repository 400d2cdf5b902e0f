/* Compares slices, and shortens them for error messages. */
#include "formats/text/slice.h"

static char lower(char c) {
  return is_letter(c) ? (char)(c | 0x20) : c;
}

bool slice_is_in_any_case(Slice slice, const char *text) {
  for (; slice.start < slice.end && *text; slice.start++, text++)
    if (lower(*slice.start) != lower(*text)) return false;
  return slice.start == slice.end && !*text;
}

SliceText slice_text(Slice slice) {
  SliceText shown = {""};
  size_t length = slice_length(slice), most = sizeof shown.text - sizeof "...";
  if (length > most) {
    length = most;
    while (length > 0 && (slice.start[length] & 0xC0) == 0x80)
      length--; /* do not cut a character */
    memcpy(shown.text + length, "...", sizeof "...");
  }
  for (size_t i = 0; i < length; i++) {
    unsigned char c = (unsigned char)slice.start[i];
    shown.text[i] = c == '\t' ? ' ' : c < ' ' || c == 0x7F ? '?' : (char)c;
  }
  return shown;
}
