#include "data/random_access/record_index.h"

#include <algorithm>
#include <cstring>
#include <mutex>

#include "base/console.h"
#include "base/fail.h"
#include "io/scattered_reader.h"
#include "io/scratch_file.h"
#include "io/standard_input.h"

namespace octavo::detail {
namespace {

/// Where one record is. A bad one has its message in place of its bytes.
struct Entry {
  enum class Place : std::uint8_t { file, copy, bad };

  std::int64_t offset;
  std::int64_t number : 56;
  Place place : 8;
  std::uint32_t size, file;
};

/// A scratch file that is written in large pieces.
class Spool {
 public:
  explicit Spool(const std::string& original) : file_(original) {}

  /// Returns their offset.
  std::int64_t add(std::string_view bytes) {
    constexpr std::size_t piece = 1 << 20;
    pending_ += bytes;
    if (pending_.size() >= piece) flush();
    const std::int64_t start = size_;
    size_ += std::ssize(bytes);
    return start;
  }
  void flush() {
    file_.append(pending_);
    pending_.clear();
  }
  std::string path() const { return file_.path(); }

 private:
  ScratchFile file_;
  std::string pending_;
  std::int64_t size_ = 0;
};

struct Index {
  Index(const std::vector<std::string>& paths, std::unique_ptr<RecordFormat> given, bool keeps_bad_records)
      : format(std::move(given)), entries("the index of " + paths.at(0)), copies(paths.at(0)) {
    for (const std::string& path : paths) scan(path, keeps_bad_records);
    entries.flush();
    copies.flush();
  }

  void scan(const std::string& path, bool keeps_bad_records) {
    const bool is_local = !is_remote(path);
    files.push_back(std::make_shared<const std::string>(path));
    versions.push_back(is_local ? file_version(path) : "");
    for (const RecordFormat::Scanner next = format->scan(path);;) {
      try {
        const std::optional<StoredRecord> record = next();
        if (!record) return;
        add(*record, is_local && record->offset != none ? Entry::Place::file : Entry::Place::copy);
      } catch (const BadRecord& error) {
        if (!keeps_bad_records) throw;
        add({error.what()}, Entry::Place::bad);
      }
    }
  }

  void add(const StoredRecord& record, Entry::Place place) {
    constexpr std::int64_t records_between_checks = 1 << 14;
    const Entry entry{place == Entry::Place::file ? record.offset : copies.add(record.bytes), record.number,
                      place, static_cast<std::uint32_t>(record.bytes.size()),
                      static_cast<std::uint32_t>(files.size() - 1)};
    entries.add({reinterpret_cast<const char*>(&entry), sizeof entry});
    bytes += entry.size;
    if (++count % records_between_checks == 0) check_interrupt();
  }

  std::unique_ptr<RecordFormat> format;
  std::vector<std::shared_ptr<const std::string>> files;
  std::vector<std::string> versions;
  Spool entries, copies;
  std::int64_t count = 0, bytes = 0;
};

class IndexWindow final : public RecordWindow {
 public:
  explicit IndexWindow(const Index& index) : index_(index), parse_(index.format->parser()) {}

  void load(std::span<const std::int64_t> records) override {
    load_entries(records);
    bytes_.clear();
    for (auto first = entries_.begin(); first != entries_.end();) {
      const auto last = std::find_if(first, entries_.end(), [&](const Entry& entry) {
        return entry.file != first->file || entry.place != first->place;
      });
      load_neighbours({first, last});
      first = last;
    }
  }

  Element element(std::size_t place) override {
    const Entry& entry = entries_[place];
    if (entry.place == Entry::Place::bad) throw BadRecord(std::string(bytes_[place]));
    return parse_(bytes_[place], entry.file, {index_.files[entry.file], index_.format->unit(), entry.number});
  }

 private:
  void load_entries(std::span<const std::int64_t> records) {
    constexpr std::int64_t size = sizeof(Entry);
    std::vector<ScatteredReader::Extent> extents;
    for (const std::int64_t record : records) extents.push_back({record * size, size});
    bytes_.clear();
    bytes_.read(index_.entries.path(), extents);
    entries_.resize(records.size());
    for (std::size_t i = 0; i < entries_.size(); ++i) std::memcpy(&entries_[i], bytes_[i].data(), size);
  }

  /// They are all in one file.
  void load_neighbours(std::span<const Entry> entries) {
    std::vector<ScatteredReader::Extent> extents;
    for (const Entry& entry : entries) extents.push_back({entry.offset, entry.size});
    if (entries[0].place != Entry::Place::file) return bytes_.read(index_.copies.path(), extents);
    const std::string& path = *index_.files[entries[0].file];
    concerning(path, [&] { bytes_.read(openable_path(path), extents); });
    if (file_version(path) != index_.versions[entries[0].file])
      refuse("{}: the file has changed while it was being read; train on a copy that stays as it is", path);
  }

  const Index& index_;
  RecordFormat::Parser parse_;
  std::vector<Entry> entries_;
  ScatteredReader bytes_;
};

}  // namespace

RandomAccess indexed_records(std::vector<std::string> paths,
                             std::function<std::unique_ptr<RecordFormat>()> make_format,
                             bool keeps_bad_records) {
  struct Lazy {
    std::mutex mutex;
    std::shared_ptr<const Index> index;
  };
  const auto made = [lazy = std::make_shared<Lazy>(), paths = std::move(paths),
                     make_format = std::move(make_format), keeps_bad_records] {
    const std::lock_guard lock(lazy->mutex);
    if (!lazy->index) lazy->index = std::make_shared<Index>(paths, make_format(), keeps_bad_records);
    return lazy->index;
  };
  const auto read = [made](const Selection& selection) {
    const std::shared_ptr<const Index> index = made();
    return read_through_windows(selection, index->count,
                                index->bytes / std::max<std::int64_t>(index->count, 1),
                                [index] { return std::make_unique<IndexWindow>(*index); });
  };
  return {[made] { return made()->count; }, read};
}

}  // namespace octavo::detail
