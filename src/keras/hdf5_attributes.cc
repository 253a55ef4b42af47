// Texts that are attached to groups, in which .h5 files keep their configs and their lists of weights.

#include <algorithm>
#include <cstring>

#include "base/text.h"
#include "keras/hdf5_file.h"
#include "keras/hdf5_library.h"

namespace octavo {
namespace {

constexpr std::int64_t most_text_bytes = 64 << 20, most_texts = 1'000'000;

const char* location(const std::string& group) { return group.empty() ? "." : group.c_str(); }

Hdf5Id text_type(std::size_t size) {
  Hdf5Id type(H5Tcopy(H5T_C_S1));
  H5Tset_size(type, size);
  H5Tset_strpad(type, H5T_STR_NULLPAD);
  return type;
}

/// In the file, a text of variable length is its length in four bytes, and then where to find it.
herr_t keep_lengths(hid_t from, hid_t to, H5T_cdata_t* state, std::size_t count, std::size_t /*stride*/,
                    std::size_t /*background_stride*/, void* values, void* /*background*/,
                    hid_t /*transfer*/) {
  constexpr std::size_t size = sizeof(std::uint32_t);
  if (state->command == H5T_CONV_INIT) return H5Tget_size(to) == size && H5Tget_size(from) >= size ? 0 : -1;
  auto* bytes = static_cast<std::byte*>(values);
  for (std::size_t i = 0; state->command == H5T_CONV_CONV && i < count; ++i)
    std::memmove(bytes + i * size, bytes + i * H5Tget_size(from), size);
  return 0;
}

/// The library sets aside whatever these lengths claim, and has no call that tells them beforehand.
std::int64_t claimed_bytes(hid_t attribute, hid_t type, std::int64_t count) {
  const Hdf5Id length(H5Tcreate(H5T_OPAQUE, sizeof(std::uint32_t)));
  [[maybe_unused]] static const herr_t registered =
      H5Tregister(H5T_PERS_SOFT, "text lengths", type, length, keep_lengths);
  std::vector<std::uint32_t> lengths(count);
  intact(H5Aread(attribute, length, lengths.data()));
  std::int64_t total = 0;
  for (const std::uint32_t bytes : lengths) total += bytes;
  return total;
}

std::vector<std::string> read_variable_texts(hid_t attribute, hid_t type, std::int64_t count) {
  std::vector<char*> pointers(count, nullptr);
  intact(H5Aread(attribute, type, static_cast<void*>(pointers.data())));
  std::vector<std::string> texts;
  for (char* pointer : pointers) {
    texts.emplace_back(pointer == nullptr ? "" : pointer);
    H5free_memory(pointer);
  }
  return texts;
}

std::vector<std::string> read_fixed_texts(hid_t attribute, hid_t type, std::int64_t count) {
  const std::size_t size = H5Tget_size(type);
  std::string padded(count * size, '\0');
  intact(H5Aread(attribute, type, padded.data()));
  std::vector<std::string> texts;
  for (std::size_t at = 0; at < padded.size(); at += size)
    texts.emplace_back(&padded[at], strnlen(&padded[at], size));
  return texts;
}

/// Of one fixed length, which every Keras can read.
void write_attribute(hid_t file, const std::string& group, const std::string& name, hid_t space,
                     const std::vector<std::string>& texts) {
  std::size_t size = 1;
  for (const std::string& text : texts) size = std::max(size, text.size());
  std::string padded;
  for (const std::string& text : texts) padded.append(text).append(size - text.size(), '\0');
  const Hdf5Id type = text_type(size);
  const Hdf5Id attribute(written(H5Acreate_by_name(file, location(group), name.c_str(), type, space,
                                                   H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT)));
  written(H5Awrite(attribute, type, padded.data()));
}

}  // namespace

bool Hdf5Reader::has_attribute(const std::string& group, const std::string& name) const {
  return intact(H5Aexists_by_name(file_, location(group), name.c_str(), H5P_DEFAULT)) > 0;
}

std::vector<std::string> Hdf5Reader::texts(const std::string& group, const std::string& name) const {
  return concerning("attribute '" + name + "'", [&]() -> std::vector<std::string> {
    const Hdf5Id attribute(
        intact(H5Aopen_by_name(file_, location(group), name.c_str(), H5P_DEFAULT, H5P_DEFAULT)));
    const Hdf5Id type(intact(H5Aget_type(attribute))), space(intact(H5Aget_space(attribute)));
    const std::int64_t count = intact(H5Sget_simple_extent_npoints(space));
    if (count == 0) return {};  // NumPy takes an empty list for one of floats
    if (H5Tget_class(type) != H5T_STRING) refuse("it does not hold text");
    if (count > most_texts - texts_read_)
      refuse("the file has more than {} texts, which is the limit", most_texts);
    const bool variable = intact(H5Tis_variable_str(type)) > 0;
    const std::int64_t bytes = variable ? claimed_bytes(attribute, type, count)
                                        : count * static_cast<std::int64_t>(H5Tget_size(type));
    if (bytes > std::min(file_size(), most_text_bytes - text_bytes_read_)) {
      refuse("it claims {}; a file's texts must fit in the file and in {}", readable_bytes(bytes),
             readable_bytes(most_text_bytes));
    }
    texts_read_ += count;
    text_bytes_read_ += bytes;
    return variable ? read_variable_texts(attribute, type, count) : read_fixed_texts(attribute, type, count);
  });
}

std::string Hdf5Reader::text(const std::string& group, const std::string& name) const {
  if (!has_attribute(group, name)) return "";
  std::vector<std::string> found = texts(group, name);
  if (found.size() != 1) refuse("attribute '{}' has {} texts, not one", name, found.size());
  return std::move(found[0]);
}

void Hdf5Writer::write_text(const std::string& group, const std::string& name,
                            const std::string& text) const {
  write_attribute(file_, group, name, Hdf5Id(H5Screate(H5S_SCALAR)), {text});
}

void Hdf5Writer::write_texts(const std::string& group, const std::string& name,
                             const std::vector<std::string>& texts) const {
  const hsize_t count = texts.size();
  write_attribute(file_, group, name, Hdf5Id(H5Screate_simple(1, &count, nullptr)), texts);
}

}  // namespace octavo
