// A cache is a TFRecord file: a signature with the format's version, a record for each element, and a last
// one that counts them.

#include <algorithm>
#include <cstring>

#include "data/stages/transformation.h"
#include "data/tfrecord/records.h"
#include "octavo/tfrecord.h"
#include "tensor/host.h"

namespace octavo {

using namespace detail;

namespace {

namespace fs = std::filesystem;

constexpr std::string_view signature = "Octavo dataset cache, version 1";

/// What a record starts with. A bad record is kept as its message, so that it is never dropped unasked.
enum Entry : std::int64_t { element_entry, bad_record_entry, end_entry };

void append(std::string& to, std::int64_t number) {
  to.append(reinterpret_cast<const char*>(&number), sizeof number);
}

std::string entry_of(Entry kind, std::int64_t number) {
  std::string bytes;
  append(bytes, kind);
  append(bytes, number);
  return bytes;
}

std::string framed(std::string_view record) {
  std::string bytes;
  append_record(bytes, record);
  return bytes;
}

std::string encode(const Element& element) {
  std::string bytes = entry_of(element_entry, element.batch_size);
  for (const Tensor& given : element.materialize()) {
    const Tensor tensor = given.to(Device());
    append(bytes, static_cast<std::int64_t>(tensor.dtype()));
    append(bytes, tensor.rank());
    for (const std::int64_t size : tensor.shape()) append(bytes, size);
    if (tensor.dtype() != DType::string) {
      bytes.append(static_cast<const char*>(tensor.data()), type_of(tensor).bytes());
      continue;
    }
    for (const std::string_view string : tensor.strings()) {
      append(bytes, std::ssize(string));
      bytes += string;
    }
  }
  return bytes;
}

/// Takes values from the front of a record.
struct Decoder {
  std::string_view take(std::int64_t count) {
    if (count > std::ssize(rest)) refuse("an element is cut short");
    return std::exchange(rest, rest.substr(count)).substr(0, count);
  }

  std::int64_t number(std::uint64_t most = INT64_MAX) {
    std::uint64_t value = 0;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    if (value > most) refuse("a number is out of range");
    return static_cast<std::int64_t>(value);
  }

  Tensor tensor() {
    ir::Type type{static_cast<DType>(number(static_cast<int>(DType::string)))};
    for (std::int64_t rank = number(); rank > 0; --rank) type.shape.push_back(number());
    if (type.dtype != DType::string) {
      const std::string_view bytes = take(type.bytes());
      return make_host_tensor(type.dtype, type.shape,
                              [&](std::byte* to) { std::memcpy(to, bytes.data(), bytes.size()); });
    }
    std::vector<std::string_view> strings;
    for (std::int64_t count = type.size(); count > 0; --count) strings.push_back(take(number()));
    return make_string_tensor(type.shape, strings);
  }

  std::string_view rest;
};

/// Never a BadRecord, since skipping it would lose data that the source still has.
[[noreturn]] void refuse_cache(const std::string& path, std::string_view cause) {
  refuse("{}: {}; delete the file, or cache to another path", path, cause);
}

/// Checks both ends of the file, so that most damage is found before the first element.
std::int64_t read_count(const std::string& path) {
  const std::unique_ptr<InputFile> file = open_input(path);
  const std::string start = framed(signature);
  std::string first(start.size(), '\0'), last = framed(entry_of(end_entry, 0));
  file->read_at(0, first);
  if (first != start) refuse_cache(path, "it is not a dataset cache of this version of Octavo");
  file->read_at(file->size() - std::ssize(last), last);
  std::int64_t count = 0;
  std::memcpy(&count, last.data() + last.size() - sizeof(std::uint32_t) - sizeof count, sizeof count);
  if (count < 0 || last != framed(entry_of(end_entry, count)))
    refuse_cache(path, "the cache is cut short or damaged");
  return count;
}

class Reading final : public ElementStream {
 public:
  explicit Reading(const std::string& path)
      : count_(read_count(path)), reader_(path), origin_{reader_.origin().file, "element"} {
    reader_.next();  // the signature
  }

  std::optional<Element> next() override {
    if (origin_.number == count_) return std::nullopt;
    ++origin_.number;
    Decoder record;
    try {
      record.rest = reader_.next().value_or("");
      const bool is_element = record.number(bad_record_entry) == element_entry;
      const std::int64_t batch_size = record.number();
      Tensors tensors;
      while (is_element && !record.rest.empty()) tensors.push_back(record.tensor());
      if (is_element)
        return Element{std::make_shared<const Tensors>(std::move(tensors)), {}, batch_size, origin_};
    } catch (const InvalidInput&) {
      refuse_cache(*origin_.file, fmt::format("the cache is damaged at element {}", origin_.number));
    }
    refuse_record("{} (as cached in {})", record.rest, *origin_.file);
  }

 private:
  std::int64_t count_;
  RecordReader reader_;
  Origin origin_;
};

class Writing final : public ElementStream {
 public:
  Writing(Stream input, const fs::path& path)
      : input_(std::move(input)), path_(path), writer_(std::in_place, path) {
    writer_->write(signature);
  }

  std::optional<Element> next() override {
    if (!writer_) return input_->next();
    try {
      std::optional<Element> element = input_->next();
      element ? add(encode(*element)) : finish();
      return element;
    } catch (const BadRecord& error) {
      add(entry_of(bad_record_entry, 0) + error.what());
      throw;
    } catch (...) {
      writer_.reset();  // this pass is no longer whole
      throw;
    }
  }

 private:
  void add(const std::string& entry) {
    writer_->write(entry);
    ++count_;
  }

  void finish() {
    writer_->write(entry_of(end_entry, count_));
    if (!fs::exists(path_)) writer_->close();  // another pass may have got there first
    writer_.reset();
  }

  Stream input_;
  const fs::path& path_;
  std::optional<TFRecordWriter> writer_;
  std::int64_t count_ = 0;
};

class FileCache final : public Transformation {
 public:
  FileCache(Dataset input, fs::path path) : Transformation(std::move(input)), path_(std::move(path)) {}

  std::int64_t cardinality() const override {
    return is_filled() ? read_count(path_) : Transformation::cardinality();
  }

  /// The input's first pass is the one kept, whichever pass fills the cache.
  Stream open(std::uint64_t) const override {
    if (is_filled()) return std::make_unique<Reading>(path_);
    return std::make_unique<Writing>(open_input(0), path_);
  }

 private:
  bool is_filled() const {
    std::error_code unreachable;  // writing then says why
    return fs::exists(path_, unreachable);
  }

  fs::path path_;
};

}  // namespace

Dataset Dataset::cache(const fs::path& file) const {
  return file.empty() ? cache() : Dataset(std::make_shared<FileCache>(*this, file));
}

}  // namespace octavo
