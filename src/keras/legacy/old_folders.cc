#include <map>
#include <set>

#include "keras/legacy/weights.h"
#include "nn/network.h"

namespace octavo::legacy {
namespace {

/// Keras 2 named folders after private attributes, and on Windows joined them with backslashes.
std::string respelled(std::string path) {
  std::ranges::replace(path, '\\', '/');
  path.insert(0, "/");
  for (const auto& [from, to] :
       {std::pair<std::string_view, std::string_view>{"/_layer_checkpoint_dependencies", "/layers"},
        {"/_", "/"}}) {
    for (std::size_t at = path.find(from); at != std::string::npos; at = path.find(from, at))
      path.replace(at, from.size(), to);
  }
  return path.substr(1);
}

class FolderMatcher {
 public:
  explicit FolderMatcher(const Hdf5Reader& file) {
    for (const std::string& path : file.paths()) {
      if (std::string usual = respelled(path); is_layer_weight(usual)) unused.emplace(std::move(usual), path);
    }
  }

  void match(const Layer& layer, const std::string& folder) {
    if (!seen_.insert(&layer.definition()).second) return;
    if (const std::optional<Model> model = Model::from_layer(layer))
      return match_layers(*model, folder + "layers/");
    for (const SavedWeight& weight : LayerInternals::own_weights(layer)) {
      const auto found = unused.extract(respelled(folder + weight.path));
      sources.push_back(
          {found ? found.mapped() : folder + weight.path, weight.variable, weight.variable.shape()});
    }
    for (const auto& [path, inner] : LayerInternals::nested_layers(layer))
      match(inner, respelled(folder + path + "/"));
  }

  std::vector<WeightSource> sources;
  std::map<std::string, std::string> unused;  // from Keras 3's spelling to the file's

 private:
  using Numbered = std::map<std::int64_t, std::string>;

  /// Some releases skip numbers, as in dense, dense_2, dense_4. So only the folders' order counts.
  void match_layers(const Model& model, const std::string& parent) {
    std::map<std::string, Numbered> by_class = folders_in(parent);
    for (const Layer& layer : layers_in_file_order(model)) {
      if (seen_.contains(&layer.definition()) || layer.weights().empty()) continue;
      Numbered& folders = by_class[folder_stem(layer)];
      match(layer,
            parent + (folders.empty() ? layer.name() : folders.extract(folders.begin()).mapped()) + "/");
    }
  }

  std::map<std::string, Numbered> folders_in(const std::string& parent) const {
    std::map<std::string, Numbered> by_class;
    for (auto at = unused.lower_bound(parent); at != unused.end() && at->first.starts_with(parent); ++at) {
      const std::string name =
          at->first.substr(parent.size(), at->first.find('/', parent.size()) - parent.size());
      const std::size_t last = name.find_last_not_of("0123456789");
      const bool numbered = last != std::string::npos && name[last] == '_';
      by_class[numbered ? name.substr(0, last) : name].emplace(
          numbered ? std::strtoll(name.c_str() + last + 1, nullptr, 10) : 0, name);
    }
    return by_class;
  }

  std::set<const void*> seen_;
};

}  // namespace

bool has_old_folders(const Hdf5Reader& file) {
  return std::ranges::any_of(file.paths(), [](const std::string& path) {
    return path.starts_with("_layer_checkpoint_dependencies") || path.starts_with("layers\\") ||
           (path.ends_with("/_query_dense") && path.find("grouped_query_attention") == std::string::npos);
  });
}

std::vector<WeightSource> find_in_old_folders(const Hdf5Reader& file, const Model& model,
                                              Problems& problems) {
  FolderMatcher matcher(file);
  matcher.match(model, "");
  for (const auto& [usual, path] : matcher.unused)
    problems.add(fmt::format("the model has no place for the weight '{}'", path));
  return matcher.sources;
}

}  // namespace octavo::legacy
