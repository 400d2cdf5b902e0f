/* Finds the columns that were asked for. Names may be in any row above the data that has one for
 * each column, or in such a comment, which is where NumPy writes them. */
#include "formats/text_layout.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct {
  const TextLayout *layout;
  const TextOptions *options;
  size_t *positions;
  bool found;
  bool has_header; /* if so, and nothing is found, the error says what that lacks */
} Search;

/* A quote inside a quoted cell is doubled. */
static bool is_name(Slice cell, const char *name) {
  for (; cell.start < cell.end && *name && *name == *cell.start; name++)
    if (!slice_take(&cell, "\"\"")) cell.start++;
  return cell.start == cell.end && !*name;
}

static size_t count_matches(const Row *row, const char *name, bool (*matches)(Slice, const char *),
                            size_t *position) {
  size_t count = 0;
  for (size_t i = 0; i < row->extent; i++)
    if (matches(row->cells[i], name) && count++ == 0) *position = i;
  return count;
}

static void describe_lack(const Row *row, const char *name, Error *error) {
  char names[1024] = "";
  for (size_t i = 0, length = 0; i < row->extent && length < sizeof names; i++)
    length += (size_t)snprintf(names + length, sizeof names - length, "%s\"%s\"", i ? ", " : "",
                               slice_text(row->cells[i]).text);
  error_set(error, "no column is called \"%.100s\": line %" PRId64 " has %s", name, row->line,
            names);
}

/* Fails only if the search cannot go on. */
static bool search_row(Search *search, const Row *row, Error *error) {
  const TextLayout *layout = search->layout;
  if (row->extent == 0 || row->extent > layout->columns || row->count < layout->columns)
    return true;
  for (size_t i = 0; i < search->options->column_count; i++) {
    const char *name = search->options->columns[i].name;
    if (!name) continue;
    size_t count = count_matches(row, name, is_name, &search->positions[i]);
    if (count == 0) count = count_matches(row, name, slice_is_in_any_case, &search->positions[i]);
    if (count > 1)
      return error_set(error,
                       "the name \"%.100s\" is ambiguous: %zu columns have it in line %" PRId64
                       "; give its number in columns",
                       name, count, row->line);
    if (count == 1) continue;
    if (!search->has_header) describe_lack(row, name, error);
    search->has_header = true;
    return true;
  }
  return search->found = true;
}

static bool search_comment(Search *search, Slice comment, int64_t line, char separator, Row *row,
                           Error *error) {
  Rows rows = {.rest = comment, .lines = line - 1, .separator = separator};
  return search->found || (rows_next(&rows, row, error) && search_row(search, row, error));
}

static bool search_above_data(Search *search, bool in_comments, Row *row, Error *error) {
  for (Rows rows = search->layout->top;
       !search->found && rows.lines < search->layout->data.lines;) {
    if (!rows_next(&rows, row, error)) return false;
    if (!in_comments && !search_row(search, row, error)) return false;
    if (!in_comments || row->extent > 0 || !row->comment.start) continue;
    Slice comment = row->comment;
    if (!search_comment(search, comment, rows.lines, rows.separator, row, error) ||
        !search_comment(search, comment, rows.lines, ' ', row, error))
      return false;
  }
  return true;
}

bool text_find_columns(const TextLayout *layout, const TextOptions *options, size_t *positions,
                       Row *row, Error *error) {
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
  Search search = {.layout = layout, .options = options, .positions = positions};
  if (!search_above_data(&search, false, row, error) ||
      !search_above_data(&search, true, row, error))
    return false;
  if (search.found || search.has_header) return search.found;
  return error_set(error,
                   "no column is called \"%.100s\": no header has one name for each of its %zu "
                   "columns; give numbers in columns, or header = true if the first row is one",
                   name, layout->columns);
}
