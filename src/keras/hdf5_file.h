#pragma once

// HDF5 files as Keras uses them: trees of dense arrays. The caller names the file in errors.

#include <cstdint>
#include <filesystem>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "octavo/tensor.h"

namespace octavo {

inline bool starts_as_hdf5(std::string_view start) { return start.starts_with("\x89HDF"); }

/// Owns one of the library's identifiers.
class Hdf5Id {
 public:
  /// Fails if `id` reports an error.
  explicit Hdf5Id(std::int64_t id);
  Hdf5Id(Hdf5Id&& other) noexcept : id_(other.release()) {}
  ~Hdf5Id();

  operator std::int64_t() const { return id_; }
  std::int64_t release() { return std::exchange(id_, -1); }

 private:
  std::int64_t id_;
};

class Hdf5Reader {
 public:
  /// Refuses a file with links, which could lead to other files.
  explicit Hdf5Reader(const std::filesystem::path& path);

  /// Of every group and array.
  const std::set<std::string>& paths() const { return paths_; }
  /// Reads no elements. Refuses an array that is not made of numbers, or whose numbers are not in this file.
  Shape shape(const std::string& path) const;
  /// As float32 or int32.
  Tensor read(const std::string& path, DType dtype) const;
  /// Refuses arrays that take more than the whole file, as they can where one is stored under many names.
  void require_stored_apart(const std::vector<std::string>& paths) const;

  // `group` is one of `paths`, or empty for the root.
  bool has_attribute(const std::string& group, const std::string& name) const;
  std::vector<std::string> texts(const std::string& group, const std::string& name) const;
  /// Empty if there is no such attribute.
  std::string text(const std::string& group, const std::string& name) const;

 private:
  std::int64_t file_size() const;

  std::unique_lock<std::recursive_mutex> lock_;
  Hdf5Id file_;
  std::set<std::string> paths_;
  mutable std::int64_t texts_read_ = 0, text_bytes_read_ = 0;  // the limits are for all attributes together
};

class Hdf5Writer {
 public:
  /// Writes straight to `path`; see `replace_file`.
  explicit Hdf5Writer(const std::filesystem::path& path);

  /// Makes the groups on the way.
  void write(const std::string& path, const Tensor& array) const;
  void add_group(const std::string& path) const;
  void write_text(const std::string& group, const std::string& name, const std::string& text) const;
  void write_texts(const std::string& group, const std::string& name,
                   const std::vector<std::string>& texts) const;
  /// The file is complete only if this returns.
  void close();

 private:
  std::unique_lock<std::recursive_mutex> lock_;
  Hdf5Id file_;
};

}  // namespace octavo
