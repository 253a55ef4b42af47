#pragma once

// How records become a model's inputs and targets. It is saved with the model.

#include <string>
#include <vector>

#include "octavo/config.h"

namespace octavo {

struct InputRecipe {
  /// "numbers"; "sequence", for numbers that are padded at the front; "bytes", for a string of raw elements;
  /// "image"; "word_ids"; "bag_of_words"; or "array", for a scale that was given with array files.
  std::string kind;
  std::vector<std::string> fields{};
  Shape shape{};  // of a row as the model takes it; for "numbers" a size may be `none`
  double scale = 1;
  Shape image_shape{};  // height, width and channels
  std::vector<std::string> vocabulary{};

  bool is_numeric() const { return kind == "numbers" || kind == "sequence"; }
  bool is_text() const { return kind == "word_ids" || kind == "bag_of_words"; }
};

struct TargetRecipe {
  std::vector<std::string> fields{};
  bool classifies = false;
  std::vector<std::string> class_names{};  // empty where the labels are the classes' numbers
  double threshold = 0.5;                  // above it, a lone output means the second class
};

struct Preprocessing {
  std::vector<InputRecipe> inputs;
  std::vector<TargetRecipe> targets;
};

Config to_config(const Preprocessing& preprocessing);
/// Null gives an empty one.
Preprocessing read_preprocessing(const Config& config);

}  // namespace octavo
