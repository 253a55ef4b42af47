#include "data/run_files.h"

#include <fnmatch.h>
#include <sys/stat.h>

#include <algorithm>
#include <optional>
#include <regex>
#include <set>

#include "base/fail.h"
#include "base/text.h"
#include "data/records/record_source.h"
#include "io/files.h"
#include "io/standard_input.h"
#include "io/storage.h"

namespace octavo {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<std::string>;

/// What is the same under all of a file's names: its device and its inode.
using FileId = std::pair<dev_t, ino_t>;

std::optional<FileId> id_of(const fs::path& path) {
  struct stat file {};
  if (stat(path.c_str(), &file) != 0) return std::nullopt;
  return FileId{file.st_dev, file.st_ino};
}

/// Without links or dots, as far as it exists.
fs::path resolved(const fs::path& path) {
  std::error_code unreadable;
  const fs::path whole = fs::weakly_canonical(fs::absolute(path), unreadable);
  const fs::path normal = unreadable ? fs::absolute(path).lexically_normal() : whole;
  return normal.has_filename() ? normal : normal.parent_path();
}

std::string with_fields_as(const std::string& pattern, const std::string& replacement) {
  static const std::regex field(R"(\{[^{}]*\})");
  return std::regex_replace(pattern, field, replacement);
}

std::regex names_in_series(const std::string& pattern) {
  static const std::regex special(R"([.^$|()*+?\[\]\\{}])"), marker("\n");
  const std::string escaped = std::regex_replace(with_fields_as(pattern, "\n"), special, R"(\$&)");
  return std::regex(std::regex_replace(escaped, marker, R"( *[-+]?(\d+(\.\d*)?(e[-+]\d+)?|nan|inf) *)"));
}

/// Where an output goes.
class Place {
 public:
  Place(const std::string& path, bool is_series) : example(resolved(path)) {
    if (is_series && path.find('{') != std::string::npos) find_series(fs::path(example));
    if (const std::optional<FileId> id = names_ ? std::nullopt : id_of(example)) existing.insert(*id);
  }

  bool covers(const fs::path& file) const {
    return names_ ? std::regex_match(file.string(), *names_) : file == example;
  }
  /// Also where the other would need this as a folder.
  bool is_in_the_way_of(const Place& other) const {
    const auto is_own = [&](const FileId& id) { return existing.contains(id); };
    return covers(other.example) || lies_in(other.example, example) ||
           std::ranges::any_of(other.existing, is_own);
  }

  fs::path example;           // the file, or one of the series
  std::set<FileId> existing;  // the files that it would replace

 private:
  void find_series(const fs::path& pattern) {
    names_ = names_in_series(pattern);
    example = with_fields_as(pattern, "1");
    Paths candidates;
    try {
      candidates = match_files({with_fields_as(escaped_for_glob(pattern), "*")});
    } catch (const InvalidInput&) {
      return;  // there are none yet
    }
    for (const std::string& file : candidates) {
      if (const std::optional<FileId> id = covers(file) ? id_of(file) : std::nullopt) existing.insert(*id);
    }
  }

  static std::string escaped_for_glob(const std::string& path) {
    static const std::regex wildcard(R"([*?\[\\])");
    return std::regex_replace(path, wildcard, R"(\$&)");
  }

  std::optional<std::regex> names_;
};

/// A new file joins a folder's data if it is of their kind, and a new subfolder joins its classes.
bool would_join_folder(const fs::path& file, const std::string& folder, const Paths& files) {
  if (files.empty() || !lies_in(file, folder)) return false;
  const fs::path inside = file.lexically_relative(resolved(folder));
  if (is_hidden_under("", inside)) return false;
  if (lowercase(file.extension().string()) == lowercase(fs::path(files[0]).extension().string())) return true;
  const bool has_classes = fs::path(files[0]).lexically_relative(folder).has_parent_path();
  return has_classes && inside.has_parent_path() && !is_folder(fs::path(folder) / *inside.begin());
}

bool would_join_data(const fs::path& file, const std::string& data, const Paths& files) {
  if (is_folder(data)) return would_join_folder(file, data, files);
  const bool is_pattern = !id_of(data) && !files.empty();
  return is_pattern && fnmatch(resolved(data).c_str(), file.c_str(), FNM_PATHNAME | FNM_PERIOD) == 0;
}

}  // namespace

bool lies_in(const fs::path& path, const fs::path& folder) {
  const fs::path inner = resolved(path), outer = resolved(folder);
  return std::mismatch(outer.begin(), outer.end(), inner.begin(), inner.end()).first == outer.end();
}

void RunFiles::reads(const std::string& role, const std::string& file) {
  if (!file.empty()) inputs_.push_back({role, file});
}

void RunFiles::reads_data(const std::string& role, const std::string& path, const SourceOptions& options) {
  if (!path.empty() && !is_remote(path)) inputs_.push_back({role, path, true, options});
}

void RunFiles::writes(const std::string& role, const std::string& file) {
  if (file.empty()) return;
  require_writable(file);
  outputs_.push_back({role, file});
}

void RunFiles::writes_series(const std::string& role, const std::string& pattern) {
  if (!pattern.empty()) outputs_.push_back({role, pattern, true});
}

void RunFiles::require_distinct() const {
  if (outputs_.empty()) return;
  std::vector<Place> places;
  places.reserve(outputs_.size());
  for (const Output& output : outputs_) places.emplace_back(output.path, output.is_series);
  const auto refuse_output = [&](std::size_t i, const std::string& reason) {
    refuse("cannot write '{}' ({}): {}; choose another path", outputs_[i].path, outputs_[i].role, reason);
  };
  const auto refuse_as_used = [&](std::size_t i, const std::string& role, const std::string& file) {
    refuse_output(i, fmt::format("the same run uses that file for something else ({} '{}')", role, file));
  };

  for (std::size_t i = 0; i < places.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j) {
      if (places[i].is_in_the_way_of(places[j]) || places[j].is_in_the_way_of(places[i]))
        refuse_as_used(i, outputs_[j].role, outputs_[j].path);
    }
  }
  const bool replaces_files =
      std::ranges::any_of(places, [](const Place& one) { return !one.existing.empty(); });
  for (const Input& input : inputs_) {
    const Paths files = input.is_data ? data_files(input.path, input.options) : Paths{input.path};
    for (const std::string& file : replaces_files ? files : Paths()) {
      const std::optional<FileId> id = id_of(is_standard_input(file) ? "/dev/stdin" : file);
      for (std::size_t i = 0; id && i < places.size(); ++i) {
        if (places[i].existing.contains(*id)) refuse_as_used(i, input.role, file);
      }
    }
    for (std::size_t i = 0; input.is_data && i < places.size(); ++i) {
      if (would_join_data(places[i].example, input.path, files))
        refuse_output(i, fmt::format("it would become part of the data ({} '{}')", input.role, input.path));
    }
  }
}

}  // namespace octavo
