#include <algorithm>
#include <cstring>
#include <list>

#include "base/fail.h"
#include "data/fingerprint.h"
#include "data/npy.h"
#include "data/npy_rows.h"
#include "io/files.h"
#include "io/input_stream.h"
#include "io/mapped_file.h"
#include "io/scattered_reader.h"
#include "io/scratch_file.h"
#include "io/standard_input.h"
#include "octavo/file_datasets.h"

namespace octavo {

using namespace detail;

namespace {

/// Where a file's rows are.
struct Layout {
  std::string path() const { return copy ? copy->path().string() : column.path; }

  NpyColumn column;
  std::shared_ptr<const ScratchFile> copy;  // if it is there, it is read in place of the file
  StoredArray row;
  std::int64_t rows = 0, row_bytes = 0, first_byte = 0;
};

Layout read_layout(const NpyColumn& column, const std::shared_ptr<const ScratchFile>& copy = nullptr) {
  const std::string path = copy ? copy->path().string() : column.path;
  return concerning(column.path, [&] {
    if (is_remote(path)) refuse("only a file on this machine can be mapped; download it first");
    if (starts_as_gzip(read_file_start(path, 2))) refuse("a gzipped file cannot be mapped; unpack it first");
    const std::unique_ptr<ByteReader> reader = open_maybe_gzipped(path);
    const std::int64_t size = reader->most_left();
    StoredArray array = read_npy_header(*reader);
    if (stored_bytes(array, reader->most_left()) < reader->most_left())
      refuse("it holds more bytes than its header says");
    if (array.shape.empty()) refuse("it holds a scalar where an array of rows is needed");
    const std::int64_t rows = array.shape[0];
    array.shape.erase(array.shape.begin());
    array.wide_as_floats = column.wide_as_floats;
    return Layout{
        column, copy, array, rows, element_count(array.shape) * array.item_size, size - reader->most_left()};
  });
}

void require_unchanged(const Layout& layout) {
  if (layout.copy) return;
  const Layout now = read_layout(layout.column);
  if (now.row != layout.row || now.rows != layout.rows || now.first_byte != layout.first_byte)
    refuse("{}: its shape or type has changed since the dataset was made", layout.column.path);
}

Tensor converted_row(const Layout& layout, const std::byte* bytes, std::int64_t index) {
  try {
    return convert_elements(bytes, layout.row);
  } catch (const InvalidInput& error) {
    refuse_record("{}: row {}: {}", layout.column.path, index + 1, error.what());
  }
}

/// One file's rows, in ascending order.
class RowReader {
 public:
  explicit RowReader(const Layout& layout) : layout_(layout), file_(layout.path()) {}

  const std::byte* bytes(std::int64_t index) {
    return concerning(layout_.column.path, [&] {
      if (layout_.row.column_major && layout_.row_bytes > 0) return from_band(index);
      return file_.view(layout_.first_byte + index * layout_.row_bytes, layout_.row_bytes);
    });
  }
  Tensor read(std::int64_t index) { return converted_row(layout_, bytes(index), index); }

 private:
  /// In Fortran's order a row is spread over the whole file, so many are gathered at once.
  const std::byte* from_band(std::int64_t index) {
    constexpr std::int64_t band_bytes = 16 << 20;
    const std::int64_t row_bytes = layout_.row_bytes, item = layout_.row.item_size;
    if (index >= band_end_) {
      const std::int64_t count = std::clamp<std::int64_t>(band_bytes / row_bytes, 1, layout_.rows - index);
      band_.resize(count * row_bytes);
      for (std::int64_t at = 0; at < row_bytes; at += item) {
        const std::byte* const column =
            file_.view(layout_.first_byte + at * layout_.rows + index * item, count * item);
        for (std::int64_t row = 0; row < count; ++row)
          std::memcpy(&band_[row * row_bytes + at], column + row * item, item);
      }
      band_begin_ = index;
      band_end_ = index + count;
    }
    return &band_[(index - band_begin_) * row_bytes];
  }

  const Layout& layout_;
  MappedFile file_;
  std::vector<std::byte> band_;
  std::int64_t band_begin_ = 0, band_end_ = 0;
};

class Rows final : public ElementStream {
 public:
  explicit Rows(const std::vector<Layout>& layouts)
      : count_(layouts[0].rows), origin_{std::make_shared<const std::string>(layouts[0].column.path), "row"} {
    for (const Layout& layout : layouts) {
      require_unchanged(layout);
      concerning(layout.column.path, [&] { readers_.emplace_back(layout); });
    }
  }

  std::optional<Element> next() override {
    if (origin_.number == count_) return std::nullopt;
    const std::int64_t index = origin_.number++;
    Tensors row;
    for (RowReader& reader : readers_) row.push_back(reader.read(index));
    return element_of(std::move(row), origin_);
  }

  std::int64_t skip(std::int64_t count) override {
    const std::int64_t skipped = std::clamp<std::int64_t>(count, 0, count_ - origin_.number);
    origin_.number += skipped;
    return skipped;
  }

 private:
  std::int64_t count_;
  Origin origin_;
  std::list<RowReader> readers_;
};

/// The layouts' rows must each lie in one piece.
class RowWindow final : public RecordWindow {
 public:
  explicit RowWindow(const std::vector<Layout>& layouts)
      : layouts_(layouts), file_(std::make_shared<const std::string>(layouts[0].column.path)) {
    for (const Layout& layout : layouts) require_unchanged(layout);
  }

  void load(std::span<const std::int64_t> records) override {
    records_.assign(records.begin(), records.end());
    bytes_.clear();
    for (const Layout& layout : layouts_) {
      std::vector<ScatteredReader::Extent> extents;
      for (const std::int64_t row : records)
        extents.push_back({layout.first_byte + row * layout.row_bytes, layout.row_bytes});
      concerning(layout.column.path, [&] { bytes_.read(layout.path(), extents); });
    }
  }

  Element element(std::size_t place) override {
    Tensors row;
    for (const Layout& layout : layouts_) {
      const std::string_view bytes = bytes_[row.size() * records_.size() + place];
      row.push_back(converted_row(layout, reinterpret_cast<const std::byte*>(bytes.data()), records_[place]));
    }
    return element_of(std::move(row), {file_, "row", records_[place] + 1});
  }

 private:
  const std::vector<Layout>& layouts_;
  std::shared_ptr<const std::string> file_;
  std::vector<std::int64_t> records_;
  ScatteredReader bytes_;
};

/// Null for a plain file on this machine.
std::shared_ptr<const ScratchFile> unpacked(const std::string& path) {
  InputStream input = InputStream::maybe_gzipped(path);
  if (input.is_as_stored() && !is_remote(path) && !is_standard_input(path)) return nullptr;
  const auto copy = std::make_shared<ScratchFile>(path);
  for (std::string_view bytes = input.peek(1); !bytes.empty(); bytes = input.peek(1)) {
    copy->append(bytes);
    input.consume(std::ssize(bytes));
  }
  return copy;
}

Layout with_whole_rows(const Layout& layout) {
  constexpr std::size_t piece = 1 << 20;
  if (!layout.row.column_major) return layout;
  const auto copy = std::make_shared<ScratchFile>(layout.column.path);
  RowReader reader(layout);
  std::string pending;
  for (std::int64_t row = 0; row < layout.rows; ++row) {
    pending.append(reinterpret_cast<const char*>(reader.bytes(row)), layout.row_bytes);
    if (pending.size() >= piece || row + 1 == layout.rows) copy->append(std::exchange(pending, {}));
  }
  return {layout.column, copy, layout.row, layout.rows, layout.row_bytes, 0};
}

Dataset rows_in_order(const std::vector<Layout>& layouts) {
  if (layouts.empty()) refuse("no files were named");
  std::vector<std::string> paths;
  for (const Layout& layout : layouts) {
    paths.push_back(layout.column.path);
    if (layout.rows != layouts[0].rows)
      refuse("{} has {} rows, but {} has {}", paths[0], layouts[0].rows, paths.back(), layout.rows);
  }
  return make_source([layouts] { return std::make_unique<Rows>(layouts); }, layouts[0].rows,
                     [paths] { return fingerprint_of_files(paths); });
}

Dataset shuffled_rows(const std::vector<Layout>& given, const Selection& selection) {
  std::vector<Layout> layouts;
  std::int64_t row_bytes = 0;
  for (const Layout& layout : given) row_bytes += layouts.emplace_back(with_whole_rows(layout)).row_bytes;
  return read_through_windows(selection, layouts[0].rows, row_bytes,
                              [layouts] { return std::make_unique<RowWindow>(layouts); });
}

}  // namespace

Dataset npy_dataset(const OneOrMore<std::filesystem::path>& paths) {
  std::vector<Layout> layouts;
  for (const std::filesystem::path& path : paths.items) layouts.push_back(read_layout({path}));
  return rows_in_order(layouts);
}

NpyRows detail::npy_rows(const std::vector<NpyColumn>& columns) {
  std::vector<Layout> layouts;
  for (const NpyColumn& column : columns) layouts.push_back(read_layout(column, unpacked(column.path)));
  const Dataset in_order = rows_in_order(layouts);
  const auto read = [layouts, in_order](const Selection& selection) {
    return selection.seed ? shuffled_rows(layouts, selection) : select_in_order(in_order, selection);
  };
  return {in_order, {[count = layouts[0].rows] { return count; }, read}};
}

}  // namespace octavo
