#pragma once

// Files of every kind but arrays, seen alike: as records with named fields.

#include <memory>
#include <unordered_map>

#include "data/csv/read_options.h"
#include "data/random_access/random_access.h"
#include "octavo/data_source.h"
#include "octavo/folders.h"

namespace octavo {

enum class SourceKind : std::uint8_t { arrays, table, tfrecord, fixed_length, lines, images, texts };

/// Fields to read as one tensor: a scalar, or a vector of all their values. Several must be numbers.
struct Request {
  std::vector<std::string> fields;
  DType dtype = float32;    // a wish: only tables can give whatever is asked
  bool any_length = false;  // for a lone feature, whose first records may all happen to have one length
  std::vector<double> missing_values{};  // for a table: see CsvColumns
};
using Requests = std::vector<Request>;

class RecordSource {
 public:
  virtual ~RecordSource() = default;

  /// Refuses a name that no field has, whatever the letter case.
  const RecordField& field(const std::string& name) const;
  const RecordField* find(const std::string& name) const;
  std::string field_names() const;

  /// One element for each record of the files, with its origin.
  virtual Dataset read(const Requests& requests, const std::vector<std::string>& paths) const = 0;
  Dataset read(const Requests& requests) const { return read(requests, files); }
  /// The same elements of all the files, in any order. See `indexed_records` for `keeps_bad_records`.
  /// By default they are shuffled in memory, which suits records that are only paths.
  virtual detail::RandomAccess index(const Requests& requests, bool keeps_bad_records) const;

  /// Whether each file is one record. Its "image" or "text" is then given as its path, for `read_file`.
  bool is_folder() const { return kind == SourceKind::images || kind == SourceKind::texts; }

  /// Whether the fields have names that the user gave them.
  bool has_own_names() const { return kind == SourceKind::table || kind == SourceKind::tfrecord; }

  const SourceKind kind;
  const std::vector<std::string> files;
  const std::vector<RecordField> fields;
  FolderFiles folder;

 protected:
  RecordSource(SourceKind source_kind, std::vector<std::string> paths, std::vector<RecordField> all_fields);

 private:
  std::unordered_map<std::string, std::size_t> by_name_, by_key_;
};

/// Such as "table" or "TFRecord".
std::string format_name(SourceKind kind);

inline bool is_set(const CsvOptions& csv) {
  return csv.delimiter != 0 || csv.decimal != 0 || csv.header_line;
}

/// How the caller means to use the records, which settles what the files leave open.
struct SourceUse {
  bool labelled = true;      // a folder has classes, and its files come in a fixed random order
  bool wants_lines = false;  // a .txt file is lines of text, and not a table
  bool accounts_for_rows =
      false;                      // a table's blank rows are given or reported, since results follow the rows
  bool is_series = false;         // a table's blank rows are gaps in time
  DType blank_columns = float32;  // those of a table whose first rows are all empty or NA
  /// If it is set, it gives the options for files that turn out to be tables.
  std::function<csv::ReadOptions(const std::vector<std::string>& files)> settle_table{};
};

/// Null for an array file. `path` is a file, a pattern or a folder.
std::shared_ptr<const RecordSource> open_records(const std::string& path, const SourceOptions& options,
                                                 const SourceUse& use);

/// Whether nothing shows that `path` is of a known kind, so that it may hold binary records of one size.
bool is_unrecognized(const std::string& path);

/// `open_records`, where there is no model to say how: a folder has classes if it has subfolders.
std::shared_ptr<const RecordSource> open_for_copying(const std::string& path, const SourceOptions& options);

/// The files that such a path stands for, arrays included. None of them is opened.
std::vector<std::string> data_files(const std::string& path, const SourceOptions& options);

/// Every field, with a folder's files read.
Dataset read_whole_records(const RecordSource& source);

/// As `ignore_errors`, but silent, for a pass that only counts or learns.
Dataset quietly_skipping(const Dataset& records, const SkipCounter& skipped = {});

/// Bad ones count too, if they are skipped. It may take a pass.
std::int64_t count_records(const Dataset& records, bool skips_bad_records);

}  // namespace octavo
