#pragma once

// Looking into, and converting, whatever `load_data` reads.

#include <cstdint>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "octavo/csv.h"
#include "octavo/tfrecord.h"

#pragma GCC visibility push(default)
namespace octavo {

/// Which arrays to take from a file that has Keras's x_train, y_train, x_test and y_test.
enum class Split : std::uint8_t { train, test };

/// What cannot be told from the files themselves.
struct SourceOptions {
  CsvOptions csv{};  ///< its `encoding` also applies to text files
  /// If not zero, the files hold records of this size after `header_bytes`. A record starts with
  /// `label_bytes` labels of one byte each.
  std::int64_t record_bytes = 0;
  std::int64_t header_bytes = 0;
  std::int64_t label_bytes = 1;
  /// Damaged records, rows and images are dropped and counted on stderr, instead of being refused.
  bool skip_bad_records = false;
  std::string
      image_folder{};  ///< where a table's relative picture paths start; by default, the table's folder
};

/// What one column of a table holds.
struct ColumnSummary {
  static constexpr std::int64_t most_distinct = 1000;

  std::string name;
  std::string type{};        ///< "integer", "number", "text", or "empty" if no cell has a value
  std::int64_t missing = 0;  ///< cells that are empty or, among numbers, hold a mark such as NA
  /// In a column of numbers: their range, how many other cells are no numbers, and why the first is none.
  double minimum = 0, maximum = 0;
  std::int64_t invalid = 0;
  std::string first_invalid{};
  /// How many different values there are, or `none` if there are more than `most_distinct`.
  std::int64_t distinct = 0;
  /// Up to ten values with their counts, the commonest first. Empty if `distinct` is `none`.
  std::vector<std::pair<std::string, std::int64_t>> commonest{};
};

struct DataSummary {
  std::string format;
  std::vector<RecordField> fields;  ///< of one record; for array files, the whole arrays
  std::int64_t count = 0;           ///< of records
  std::int64_t files = 0;
  std::int64_t skipped = 0;                                   ///< bad records, and a folder's stray files
  std::vector<std::pair<std::string, std::int64_t>> classes;  ///< a folder's, with their counts
  std::vector<ColumnSummary> columns{};                       ///< a table's, in the order of `fields`
};

/// Reads every record, so damage anywhere is found. A table's cells are described and never refused.
DataSummary inspect_data(const std::string& path, const SourceOptions& options = {});

struct ConvertOptions {
  SourceOptions source{};
  Split split = Split::train;
  std::string targets{};  ///< a second array file, for an .npy or IDX file of inputs
  TFRecordOptions output{.shard_bytes = 100 << 20};
};

/// Writes each record as a tf.Example with one feature for each field, and returns the files.
std::vector<std::filesystem::path> convert_data(const std::string& path, const std::filesystem::path& out,
                                                const ConvertOptions& options = {});

}  // namespace octavo
#pragma GCC visibility pop
