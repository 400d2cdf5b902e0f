/* Connects libzip to our files and streams. It does all its input and output through callbacks, so
 * that an Output still replaces the old file atomically. */
#include "formats/archive.h"

#include "formats/libzip.h"
#include "os/files.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

static ZipFunctions zip;
static SystemLibrary library = {.title = "libzip",
                                .package = "libzip4 (libzip5 from Debian 13 on)",
                                .files = "libzip.so.5\0libzip.so.4\0",
                                .symbols = ZIP_FUNCTIONS(LIBRARY_SYMBOL),
                                .functions = &zip};

void archive_report(FILE *report) {
  Error error;
  if (library_require(&library, &error))
    fprintf(report, ".npz files: libzip %s\n", zip.version());
  else
    fprintf(report, ".npz files: %s\n", error.message);
}

/* Reports a callback's failure if there was one, since libzip's `cause` then only echoes it. */
static bool refuse(Archive *archive, struct zip_error *cause, Error *error) {
  int code = ((ZipError *)cause)->code;
  if (archive->has_stream_failed) return false;
  if (archive->disk_error) return error_set(error, "%s", strerror(archive->disk_error));
  if (code == ZIP_ER_MEMORY) return error_no_memory(error);
  if (code == ZIP_ER_EXISTS) return error_set(error, "two of its members have the same name");
  if (code == ZIP_ER_NOZIP)
    return error_set(error, "it is truncated or damaged: the zip archive lacks its directory");
  return error_set(error, "the zip archive is damaged (%s)", zip.error_text(cause));
}

/* Answers the commands that every source answers alike. */
static int64_t answer(void *data, unsigned command) {
  const int codes[] = {ZIP_ER_READ, EIO};
  if (command != ZIP_SOURCE_ERROR) return 0;
  memcpy(data, codes, sizeof codes);
  return sizeof codes;
}

static int64_t file_command(int descriptor, void *data, uint64_t size, unsigned command) {
  size_t count = 0;
  switch (command) {
  case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
  case ZIP_SOURCE_READ: return read_up_to(descriptor, data, size, &count) ? (int64_t)count : -1;
  case ZIP_SOURCE_WRITE: return write_descriptor(descriptor, data, size) ? (int64_t)size : -1;
  case ZIP_SOURCE_TELL:
  case ZIP_SOURCE_TELL_WRITE: return lseek(descriptor, 0, SEEK_CUR);
  case ZIP_SOURCE_SEEK:
  case ZIP_SOURCE_SEEK_WRITE:
    return lseek(descriptor, ((ZipSeek *)data)->offset, ((ZipSeek *)data)->whence) < 0 ? -1 : 0;
  case ZIP_SOURCE_STAT: {
    off_t position = lseek(descriptor, 0, SEEK_CUR), end = lseek(descriptor, 0, SEEK_END);
    *(ZipStat *)data = (ZipStat){.valid = ZIP_STAT_SIZE, .size = (uint64_t)end};
    return lseek(descriptor, position, SEEK_SET) < 0 ? -1 : 0;
  }
  default: return answer(data, command);
  }
}

static int64_t serve_file(void *state, void *data, uint64_t size, unsigned command) {
  Archive *archive = state;
  int64_t result = file_command(archive->descriptor, data, size, command);
  /* EINVAL is a seek to an impossible offset: the archive is at fault, and not the disk. */
  if (result < 0 && errno != EINVAL) archive->disk_error = errno;
  return result;
}

static bool open_zip(Archive *archive, int descriptor, int flags, Error *error) {
  *archive = (Archive){.descriptor = descriptor};
  if (!library_require(&library, error)) return false;
  struct zip_error *cause = (struct zip_error *)&(ZipError){0};
  ZipSource *source = zip.source_create(serve_file, archive, cause);
  archive->zip = source ? zip.open(source, flags, cause) : NULL;
  if (!archive->zip) {
    refuse(archive, cause, error);
    zip.source_free(source);
  }
  zip.error_free(cause);
  return archive->zip != NULL;
}

void archive_close(Archive *archive) {
  if (archive->zip) zip.discard(archive->zip);
  archive->zip = NULL;
}

static bool describe(Archive *archive, int64_t index, ZipStat *about, Error *error) {
  return zip.stat(archive->zip, (uint64_t)index, ZIP_FL_ENC_RAW, (struct zip_stat *)about) == 0 ||
         refuse(archive, zip.error(archive->zip), error);
}

/* `room` is the part of the file that earlier members have not claimed. Counting it down refuses
 * the zip bombs whose members overlap. */
static bool check_member(const ZipStat *about, uint64_t *room, Error *error) {
  if (about->encryption) return error_set(error, "\"%.200s\" is encrypted", about->name);
  if (about->method != ZIP_CM_STORE && about->method != ZIP_CM_DEFLATE)
    return error_set(error, "\"%.200s\" is compressed by zip method %d, and only deflate is read",
                     about->name, about->method);
  uint64_t ratio = about->method == ZIP_CM_STORE ? 1 : MAX_DEFLATE_RATIO;
  if (about->compressed_size > *room || about->size / ratio > about->compressed_size)
    return error_set(error,
                     "it is damaged: \"%.200s\" claims %" PRIu64 " bytes, more than the file holds",
                     about->name, about->size);
  *room -= about->compressed_size;
  return true;
}

bool archive_open(Archive *archive, const Input *input, Error *error) {
  bool ok = open_zip(archive, input->descriptor, ZIP_RDONLY | ZIP_CHECKCONS, error);
  if (ok) archive->count = zip.count(archive->zip, 0);
  uint64_t room = input->size;
  for (int64_t i = 0; ok && i < archive->count; i++) {
    ZipStat about = {0};
    ok = describe(archive, i, &about, error) && check_member(&about, &room, error);
    archive->total_size += about.size;
  }
  if (!ok) archive_close(archive);
  return ok;
}

static bool read_member(Stream *stream, void *bytes, size_t wanted, size_t *count, Error *error) {
  ArchiveMember *member = (ArchiveMember *)stream;
  for (*count = 0; *count < wanted;) {
    int64_t got = zip.file_read(member->file, (char *)bytes + *count, wanted - *count);
    if (got < 0) return refuse(member->archive, zip.file_error(member->file), error);
    if (got == 0) break;
    *count += (size_t)got;
  }
  return true;
}

bool archive_member_open(ArchiveMember *member, Archive *archive, int64_t index, Error *error) {
  ZipStat about = {.name = ""};
  bool ok = describe(archive, index, &about, error);
  *member = (ArchiveMember){{read_member}, about.name, about.size, archive, NULL};
  if (ok) member->file = zip.file_open(archive->zip, (uint64_t)index, 0);
  return ok && (member->file || refuse(archive, zip.error(archive->zip), error));
}

bool archive_member_close(ArchiveMember *member, bool was_read, Error *error) {
  char extra;
  size_t count = 0;
  /* libzip compares the CRC only when a read meets the end. */
  bool ok = was_read && read_member(&member->stream, &extra, 1, &count, error) &&
            (count == 0 || error_set(error, "it is damaged: more bytes follow its data"));
  if (member->file) zip.file_close(member->file);
  return ok;
}

static int64_t serve_member(void *state, void *data, uint64_t size, unsigned command) {
  NewMember *member = state;
  size_t count = 0;
  switch (command) {
  case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_READABLE;
  case ZIP_SOURCE_READ:
    if (stream_read(member->stream, data, size, &count, member->archive->stream_error))
      return (int64_t)count;
    member->archive->has_stream_failed = true;
    return -1;
  case ZIP_SOURCE_STAT:
    /* The date is fixed, as NumPy's is, so that equal arrays give equal files. */
    *(ZipStat *)data =
        (ZipStat){.valid = ZIP_STAT_SIZE | ZIP_STAT_MTIME,
                  .size = member->size,
                  .time = mktime(&(struct tm){.tm_year = 80, .tm_mday = 1, .tm_isdst = -1})};
    return sizeof(ZipStat);
  default: return answer(data, command);
  }
}

static bool add_member(Archive *archive, NewMember *member, Error *error) {
  member->archive = archive;
  ZipSource *source = zip.source_create(serve_member, member, zip.error(archive->zip));
  int64_t index = source ? zip.add(archive->zip, member->name, source, 0) : -1;
  if (index < 0) zip.source_free(source);
  return (index >= 0 && zip.set_method(archive->zip, (uint64_t)index, ZIP_CM_STORE, 0) == 0) ||
         refuse(archive, zip.error(archive->zip), error);
}

static bool write_members(int descriptor, NewMember *members, size_t count, Error *error) {
  Archive archive;
  bool ok = open_zip(&archive, descriptor, ZIP_CREATE | ZIP_TRUNCATE, error);
  archive.stream_error = error;
  for (size_t i = 0; ok && i < count; i++) ok = add_member(&archive, &members[i], error);
  ok = ok && (zip.commit(archive.zip) == 0 || refuse(&archive, zip.error(archive.zip), error));
  if (!ok) archive_close(&archive);
  return ok;
}

bool archive_write(Output *output, NewMember *members, size_t count, Error *error) {
  if (output->temporary[0]) return write_members(output->descriptor, members, count, error);
  /* libzip seeks back to each member's header, which a pipe does not allow. */
  int spool = spool_open(error);
  if (spool < 0) return false;
  bool ok = write_members(spool, members, count, error) && output_write_spool(output, spool, error);
  close(spool);
  return ok;
}
