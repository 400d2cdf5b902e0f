/* Reads and writes zip archives, the container of .npz files, with libzip. */
#ifndef GPUFUNC_FORMATS_ARCHIVE_H
#define GPUFUNC_FORMATS_ARCHIVE_H

#include "formats/disk.h"

#include <stdio.h>

/* An open archive. It must not move, since libzip's callbacks point to it. */
typedef struct {
  struct zip *zip;
  int descriptor;
  int64_t count;       /* of members */
  uint64_t total_size; /* of the members, once they are decompressed */
  int disk_error;      /* the errno of a callback that has failed, or 0 */
  Error *stream_error; /* while writing, where a member's stream reports its failure */
  bool has_stream_failed;
} Archive;

/* Opens the archive in a seekable input, and checks that the file can hold the sizes it claims. */
bool archive_open(Archive *archive, const Input *input, Error *error);
void archive_close(Archive *archive); /* also accepts an Archive of zeros */

typedef struct {
  Stream stream;
  const char *name; /* valid until the archive is closed */
  uint64_t size;
  Archive *archive;
  struct zip_file *file;
} ArchiveMember;

/* Opens a member for reading, by its index from 0. */
bool archive_member_open(ArchiveMember *member, Archive *archive, int64_t index, Error *error);

/* If `was_read`, checks that the member ends here and matches its CRC, and returns whether so. */
bool archive_member_close(ArchiveMember *member, bool was_read, Error *error);

typedef struct {
  const char *name;
  uint64_t size;
  Stream *stream;
  Archive *archive; /* set by archive_write */
} NewMember;

/* Writes one or more members, uncompressed. Their streams are read to the end, one at a time. */
bool archive_write(Output *output, NewMember *members, size_t count, Error *error);

/* Writes a line that says which libzip was found. */
void archive_report(FILE *report);

#endif
