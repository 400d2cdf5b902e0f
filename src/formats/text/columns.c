/* Matches the requested column names against headers, in time linear in their number. */
#include "formats/text/columns.h"

#include "base/hash.h"
#include "formats/text/formula.h"

#include <errno.h>
#include <iconv.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* How well a cell matches a name, from worst to best. MATCH_ESCAPED ignores an apostrophe before a
 * formula, and MATCH_AS_SAVED does so in a quoted cell, which is how savetxt writes it. */
typedef enum { MATCH_NONE, MATCH_LOOSE, MATCH_ESCAPED, MATCH_EXACT, MATCH_AS_SAVED } Match;

/* An entry in the hash table of requested names. `count` cells of the current record have its best
 * `match`, and the first of them is at `position`. */
typedef struct {
  const char *name;
  Match match;
  size_t count, position;
} Wanted;

typedef struct {
  const TextLayout *layout;
  const TextOptions *options;
  size_t *positions;
  Wanted *table;
  size_t mask;
  bool found;
  int error_rank; /* how informative the error set so far is; 0 while there is none */
} Search;

/* The hash ignores all that a match may ignore: case, blanks, quotes and apostrophes. */
static size_t hash_name(Slice name) {
  uint64_t hash = 0;
  for (const char *at = name.start; at < name.end; at++)
    if (*at != ' ' && *at != '\t' && *at != '"' && *at != '\'')
      hash = hash_mix(hash, (uint8_t)(is_letter(*at) ? *at | 0x20 : *at));
  return (size_t)hash;
}

static Wanted *entry_for(const Search *search, const char *name) {
  size_t i = hash_name(slice_of(name)) & search->mask;
  while (search->table[i].name && strcmp(search->table[i].name, name) != 0)
    i = (i + 1) & search->mask;
  return &search->table[i];
}

static Slice without_blanks(Slice text) {
  while (text.start < text.end && strchr(" \t", *text.start)) text.start++;
  while (text.start < text.end && strchr(" \t", text.end[-1])) text.end--;
  return text;
}

/* A quote inside a quoted cell is doubled, and a formula may have gained an apostrophe. */
static Match match_name(Slice cell, bool is_quoted, Slice name) {
  bool is_escaped = false, is_loose = false, may_skip = true;
  while (cell.start < cell.end) {
    char c = *cell.start++;
    bool is_escape = c == '\'' && may_skip && formula_starts(cell);
    Slice rest = cell, wanted = name;
    while (is_escape && slice_take(&wanted, "'") && slice_take(&rest, "'")) continue;
    may_skip = c != '\'';
    if (is_escape && wanted.start - name.start == rest.start - cell.start) {
      is_escaped = true;
      continue;
    }
    if (name.start == name.end) return MATCH_NONE;
    if (c == '"') slice_take(&cell, "\"");
    if (c != *name.start && !(is_letter(c) && (c ^ 0x20) == *name.start)) return MATCH_NONE;
    is_loose |= c != *name.start++;
  }
  if (slice_length(without_blanks(name)) > 0) return MATCH_NONE;
  if (is_loose || name.start < name.end) return MATCH_LOOSE;
  return !is_escaped ? MATCH_EXACT : is_quoted ? MATCH_AS_SAVED : MATCH_ESCAPED;
}

static void match_cell(const Search *search, const Record *record, size_t position) {
  Slice cell = record->cells[position];
  for (size_t i = hash_name(cell) & search->mask; search->table[i].name;
       i = (i + 1) & search->mask) {
    Wanted *wanted = &search->table[i];
    Slice name = slice_of(wanted->name);
    Match match = match_name(cell, record_is_quoted(record, position), name);
    if (!match && match_name(cell, false, without_blanks(name))) match = MATCH_LOOSE;
    if (match > wanted->match) *wanted = (Wanted){wanted->name, match, 0, position};
    wanted->count += match && match == wanted->match;
  }
}

static bool is_utf8(Slice text) {
  iconv_t converter = iconv_open("WCHAR_T", "UTF-8");
  if ((intptr_t)converter == -1) return true;
  char *from = (char *)text.start;
  size_t left = slice_length(text);
  for (bool has_more = true; has_more;) {
    wchar_t decoded[256];
    char *to = (char *)decoded;
    size_t room = sizeof decoded;
    has_more = iconv(converter, &from, &left, &to, &room) == (size_t)-1 && errno == E2BIG;
  }
  iconv_close(converter);
  return left == 0;
}

/* Whether an error of this rank should replace the current one. The most informative error is kept,
 * since the first record with enough cells may be a title. */
static bool outranks_error(Search *search, int error_rank) {
  if (error_rank <= search->error_rank) return false;
  search->error_rank = error_rank;
  return true;
}

static void describe_missing_name(Search *search, const Record *record, const char *name,
                                  Error *error) {
  bool is_readable = is_utf8(record->text);
  if (!outranks_error(search, is_readable ? 2 : 3)) return;
  char names[1024] = "";
  for (size_t i = 0, length = 0; i < record->extent && length < sizeof names - 80; i++)
    length += (size_t)snprintf(names + length, sizeof names - length, "%s\"%s\"", i ? ", " : "",
                               slice_text(record->cells[i]).text);
  for (char *at = names; *at && !is_readable; at++)
    if (*at & 0x80) *at = '?';
  error_set(error, "no column is called \"%.100s\": line %" PRId64 " %s %s", name, record->line,
            is_readable
                ? "has"
                : "is not UTF-8, so save the file as UTF-8 or give numbers in columns; it has",
            names);
}

/* Looks for all the names in one record, and sets `found` if they are there. It returns false only
 * for an error that ends the search. */
static bool search_record(Search *search, const Record *record, Error *error) {
  size_t first = search->layout->has_row_names, names = search->layout->columns - first;
  bool lacks_one = record->count + 1 == names;
  if (record->extent == 0 || record->extent > names || record->count + lacks_one < names)
    return true;
  for (size_t i = 0; i <= search->mask; i++)
    search->table[i] = (Wanted){.name = search->table[i].name};
  for (size_t i = 0; i < record->count && i < names; i++) match_cell(search, record, i);
  for (size_t i = 0; i < search->options->column_count; i++) {
    const char *name = search->options->columns[i].name;
    if (!name) continue;
    const Wanted *wanted = entry_for(search, name);
    if (lacks_one) {
      if (wanted->count > 0 && outranks_error(search, 1))
        error_set(error,
                  "the name \"%.100s\" is ambiguous: no header has a name for each of its %zu "
                  "columns, and line %" PRId64 " has one fewer; give its number in columns, which "
                  "is %zu if the first column holds row names, as from R's write.table",
                  name, names, record->line, wanted->position + 2);
      return true;
    }
    if (wanted->count > 1)
      return error_set(error,
                       "the name \"%.100s\" is ambiguous: %zu columns have it in line %" PRId64
                       "; give its number in columns",
                       name, wanted->count, record->line);
    if (wanted->count == 0) return describe_missing_name(search, record, name, error), true;
    search->positions[i] = first + wanted->position;
  }
  return search->found = true;
}

static bool search_comment(Search *search, Slice comment, int64_t line, char separator,
                           Record *record, Error *error) {
  Cursor cursor = {.rest = comment, .lines = line - 1, .separator = separator};
  return search->found ||
         (cursor_next_record(&cursor, record, error) && search_record(search, record, error));
}

static bool search_above_data(Search *search, bool in_comments, Record *record, Error *error) {
  Cursor cursor = search->layout->top;
  /* Above a single column, blanks are part of its name. */
  if (search->layout->columns == 1 && cursor.separator == ' ' && !in_comments)
    cursor.separator = '\t';
  while (!search->found && cursor.lines < search->layout->data.lines) {
    if (!cursor_next_record(&cursor, record, error)) return false;
    if (!in_comments && !search_record(search, record, error)) return false;
    if (!in_comments || record->extent > 0 || !record->comment.start) continue;
    Slice comment = record->comment;
    if (!search_comment(search, comment, cursor.lines, cursor.separator, record, error) ||
        !search_comment(search, comment, cursor.lines, ' ', record, error))
      return false;
  }
  return true;
}

static bool find_names(Search *search, const char *name, Record *record, Error *error) {
  const TextOptions *options = search->options;
  const TextLayout *layout = search->layout;
  for (size_t i = 0; i < options->column_count; i++)
    if (options->columns[i].name)
      entry_for(search, options->columns[i].name)->name = options->columns[i].name;
  if (!search_above_data(search, false, record, error) ||
      !search_above_data(search, true, record, error))
    return false;
  if (search->found || search->error_rank) return search->found;
  bool is_readable = is_utf8((Slice){layout->top.rest.start, layout->data.rest.start});
  return error_set(error,
                   "no column is called \"%.100s\": no header has one name for each of its %zu "
                   "columns%s; give numbers in columns, or header = true if the first row is one",
                   name, layout->columns,
                   is_readable ? "" : ", and the text above them is not UTF-8");
}

bool text_find_columns(const TextLayout *layout, const TextOptions *options, size_t *positions,
                       Record *record, Error *error) {
  const char *name = NULL;
  int64_t columns = (int64_t)layout->columns;
  for (size_t i = 0; i < options->column_count; i++) {
    int64_t number = options->columns[i].number;
    if (options->columns[i].name)
      name = name ? name : options->columns[i].name;
    else if (number == 0 || number > columns || number < -columns)
      return error_set(error, "column %" PRId64 " is out of range: it has columns 1 to %" PRId64,
                       number, columns);
    else
      positions[i] = (size_t)(number > 0 ? number - 1 : number + columns);
  }
  if (!name) return true;
  size_t size = 2;
  while (size < 2 * options->column_count) size *= 2;
  Search search = {.layout = layout, .options = options, .positions = positions, .mask = size - 1};
  search.table = calloc(size, sizeof *search.table);
  bool ok = search.table ? find_names(&search, name, record, error) : error_no_memory(error);
  free(search.table);
  return ok;
}
