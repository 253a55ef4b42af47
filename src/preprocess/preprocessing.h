#pragma once

// How records become a model's inputs and targets. It is saved with the model.

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "octavo/config.h"
#include "octavo/data_files.h"

namespace octavo {

inline bool is_known(const Shape& shape) { return std::ranges::count(shape, none) == 0; }
inline bool holds_one_value(const Shape& shape) { return std::ranges::count(shape, 1) == std::ssize(shape); }

struct InputRecipe {
  /// "numbers"; "sequence", for numbers that are padded; "bytes", for a string of raw elements; "image";
  /// "word_ids"; "bag_of_words"; "strings", for a model that takes them; or, for a target, "mask".
  std::string kind;
  std::vector<std::string> fields{};
  Shape shape{};  // of a row as the model takes it; for "numbers" a size may be `none`
  double scale = 1;
  Shape image_shape{};  // height, width and channels
  std::vector<std::string> vocabulary{};
  std::string padding = "pre";           // the end that is padded and cut
  std::vector<double> missing_values{};  // for each field, or none; `scale` applies to them too

  bool is_numeric() const { return kind == "numbers" || kind == "sequence"; }
  bool is_image() const { return kind == "image" || kind == "mask"; }
  bool is_text() const { return kind == "word_ids" || kind == "bag_of_words"; }
};

struct TargetRecipe {
  std::vector<std::string> fields{};  // empty if it was learned from arrays
  bool classifies = false;
  std::vector<std::string> class_names{};  // empty where the labels are the classes' numbers
  double threshold = 0.5;                  // above it, a lone output means the second class
  std::optional<InputRecipe> decoding{};   // for images, masks and raw bytes
  std::int32_t first_class = 0;            // the value that a mask has for it
};

/// What training was told about array files.
struct ArrayRecipe {
  std::vector<std::string> inputs{}, targets{};  // empty for the usual names
  std::optional<double> scale{};                 // without it, each input's own applies
  std::int64_t sequence_length = 0;
};

struct Preprocessing {
  std::vector<InputRecipe> inputs{};
  std::vector<TargetRecipe> targets{};
  std::string format{};    // of the records that `inputs` name, if it is known; see `format_name`
  SourceOptions layout{};  // as training was given it; `skip_bad_records` is not kept
  ArrayRecipe arrays{};
  std::string missing{};                 // as in DataOptions; it gave the inputs' `missing_values`
  std::int64_t window = 0, horizon = 0;  // with a window, the shapes of the inputs are those of one step
};

/// Whether the model keeps what is learned from the data.
inline bool is_training(const DataOptions& options) {
  return options.split == Split::train && !options.inputs_only;
}

Config to_config(const Preprocessing& preprocessing);
/// Null gives an empty one.
Preprocessing read_preprocessing(const Config& config);

/// What the model keeps, without recipes that are not one for each of its inputs, or of its outputs.
Preprocessing saved_preprocessing(const Model& model);
/// Version 1 saved a threshold of 0.5 for hinge losses too, so there only the loss itself can tell.
bool needs_loss_for_threshold(const Model& model);
void keep_preprocessing(const Model& model, const Preprocessing& preprocessing);

}  // namespace octavo
