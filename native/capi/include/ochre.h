// Ochre's C API. `./build.sh format` generates this file from native/capi/src.
//
// Text is UTF-8 and ends with NUL. A call that can fail returns NULL, or an error to free.
// A pointer argument is valid for its type, or NULL, which is an error unless stated otherwise.

#ifndef OCHRE_H
#define OCHRE_H

#include <stddef.h>
#include <stdint.h>

// In place of a version: the newest.
#define OCHRE_LATEST -1

// What the caller can do about an error.
typedef enum OchreErrorKind {
  // The request or its data is wrong. Change it.
  OCHRE_ERROR_KIND_INVALID = 1,
  // The table needs something that Ochre does not implement.
  OCHRE_ERROR_KIND_UNSUPPORTED,
  // Another writer got there first and nothing was committed. Start again from a new snapshot.
  OCHRE_ERROR_KIND_CONFLICT,
  // A file is absent.
  OCHRE_ERROR_KIND_MISSING,
  // A file is damaged.
  OCHRE_ERROR_KIND_CORRUPT,
  // The store failed and nothing was committed. Try again when it works.
  OCHRE_ERROR_KIND_STORAGE,
  // A commit may or may not have landed. Read the history before trying again.
  OCHRE_ERROR_KIND_UNKNOWN_OUTCOME,
  // A bug in Ochre.
  OCHRE_ERROR_KIND_INTERNAL,
} OchreErrorKind;

// A cursor over files, for one thread at a time.
typedef struct OchreScan OchreScan;

// A table at one version. Threads may share it.
typedef struct OchreSnapshot OchreSnapshot;

typedef struct OchreError {
  enum OchreErrorKind kind;
  // A stable name, such as `DELTA_VERSION_NOT_FOUND`.
  char *code;
  char *message;
} OchreError;

// Text that the caller owns. It is read only during the call.
typedef const char *OchreText;

// A finished Parquet file below the table's root.
typedef struct OchreNewFile {
  // Relative to the root, with nothing escaped.
  OchreText path;
  // The text of each partition column, in the table's order. A NULL entry is a null value.
  const OchreText *partition_values;
  size_t partition_count;
  // The file's statistics, in the JSON of the Delta protocol. NULL records only the row count.
  OchreText statistics;
} OchreNewFile;

// A change to a table. Zero it, then set what applies.
typedef struct OchreChange {
  const struct OchreNewFile *added;
  size_t added_count;
  // The `location` of each file to remove, as a scan gave it.
  const OchreText *removed;
  size_t removed_count;
  // The rows that the change depends on, as a SQL predicate: a concurrent change to them is a
  // conflict. NULL means none for an append, and all for a change that removes files.
  OchreText read_predicate;
  // If not NULL, the change is skipped when the table has `app_version` or a later one of it.
  OchreText app_id;
  int64_t app_version;
} OchreChange;

// A Parquet file of the table.
typedef struct OchreFile {
  // A local path or a URL, with nothing escaped.
  const char *location;
  int64_t size;
  // The rows in the file, deleted ones included, or -1 if the log does not say.
  int64_t rows;
  // The text of each partition column, in the table's order. A NULL entry is a null value.
  const char *const *partition_values;
  size_t partition_count;
  // The positions of the rows that a reader must leave out: ascending, counted from 0.
  const uint64_t *deleted_rows;
  size_t deleted_count;
} OchreFile;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Commits a change on top of `snapshot`, after any commits since that do not conflict with it.
// Sets `version` to the new one, or to -1 if the change was empty or skipped.
struct OchreError *ochre_commit(const struct OchreSnapshot *snapshot,
                                const struct OchreChange *change,
                                int64_t *version);

// Frees an error and its text. NULL is ignored.
void ochre_error_free(struct OchreError *error);

// Starts on the files that may hold a row for which the SQL `predicate` is true; NULL keeps all.
struct OchreError *ochre_scan_open(const struct OchreSnapshot *snapshot,
                                   OchreText predicate,
                                   struct OchreScan **scan);

// Gives the next file, or NULL at the end. It lives until the next call on this scan.
struct OchreError *ochre_scan_next(struct OchreScan *scan, const struct OchreFile **file);

// Frees a scan. NULL is ignored.
void ochre_scan_free(struct OchreScan *scan);

// Opens the table at `location` as of `version`, which may be `OCHRE_LATEST`.
struct OchreError *ochre_snapshot_open(OchreText location,
                                       int64_t version,
                                       struct OchreSnapshot **snapshot);

// The snapshot's version, or -1 for NULL.
int64_t ochre_snapshot_version(const struct OchreSnapshot *snapshot);

// The schema, in the JSON of the Delta protocol. It lives as long as the snapshot.
const char *ochre_snapshot_schema(const struct OchreSnapshot *snapshot);

// The name of a partition column, or NULL past the last. It lives as long as the snapshot.
const char *ochre_snapshot_partition_column(const struct OchreSnapshot *snapshot, size_t index);

// Takes the oldest failure that a call on this snapshot or its scans went on from, such as that of a
// checkpoint after a commit. Returns NULL if there is none. Free it like any error.
struct OchreError *ochre_snapshot_take_warning(const struct OchreSnapshot *snapshot);

// Frees a snapshot. Its scans stay valid. NULL is ignored.
void ochre_snapshot_free(struct OchreSnapshot *snapshot);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* OCHRE_H */
