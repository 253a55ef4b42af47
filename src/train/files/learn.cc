#include "train/files/learn.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/fail.h"
#include "base/notice.h"
#include "base/text.h"
#include "data/csv/names.h"
#include "data/images/formats.h"
#include "data/stage.h"
#include "ir/graph.h"
#include "nn/network.h"
#include "nn/outputs.h"
#include "train/files/choose_fields.h"
#include "train/files/texts.h"

namespace octavo {
namespace {

bool is_known(const Shape& shape) { return std::ranges::count(shape, none) == 0; }

Shape image_shape_for(const Shape& row, const Shape& given_size) {
  Shape shape = row;
  if (row.size() == 1 && is_known(row)) {  // a flat input takes square images
    const auto side_of = [&](std::int64_t channels) {
      return std::llround(std::sqrt(row[0] / static_cast<double>(channels)));
    };
    const std::int64_t channels = side_of(1) * side_of(1) == row[0] ? 1 : 3;
    shape = given_size.empty() ? Shape{side_of(channels), side_of(channels)} : given_size;
    shape.push_back(row[0] / std::max<std::int64_t>(element_count(shape), 1));
    if (element_count(shape) != row[0])
      refuse("no square image has {} values; give its size (--image-size)", row[0]);
  }
  if (shape.size() == 2) shape.push_back(1);
  if (shape.size() != 3 || (shape[2] != 1 && shape[2] != 3 && shape[2] != 4))
    refuse("its rows of shape {} cannot be images, which have 1, 3 or 4 channels last", to_string(row));
  for (std::size_t axis = 0; axis < given_size.size(); ++axis) {
    if (shape[axis] != none && shape[axis] != given_size[axis])
      refuse("it takes images of shape {}, not of size {}", to_string(shape), to_string(given_size));
    shape[axis] = given_size[axis];
  }
  if (!is_known(shape)) refuse("it takes images of any size; choose one (--image-size)");
  return shape;
}

bool measures_distance(const std::string& loss) {
  return loss.starts_with("Mean") || loss == "Huber" || loss == "LogCosh" || loss == "Poisson";
}

/// "0" to the greatest, if the names are all numbers below `room`; else nothing.
Names numbered_classes(const std::set<std::string>& names, std::int64_t room) {
  Names numbered;
  std::size_t found = 0;
  while (found < names.size() && std::ssize(numbered) < room)
    found += names.count(numbered.emplace_back(std::to_string(numbered.size())));
  return found == names.size() ? numbered : Names();
}

class Learner {
 public:
  Learner(const Model& model, const RecordSource& source, const DataOptions& options)
      : model_(model), source_(source), options_(options) {}

  InputRecipe input(std::size_t index, const Names& fields, const InputRecipe* saved) const {
    const Shape row = ir::part(model_.inputs()[index].shape(), 1);
    InputRecipe recipe{kind_of(index, fields, saved), fields, row};
    const bool continues = saved != nullptr && saved->kind == recipe.kind;
    recipe.scale = options_.scale.value_or(saved != nullptr ? saved->scale : 1);
    if (recipe.is_numeric() && takes_ids(index)) recipe.scale = 1;
    if (recipe.kind == "numbers") require_values_to_fit(fields, row);
    if (recipe.kind == "image") {
      const Shape earlier = continues ? ir::part(saved->image_shape, 0, 2) : Shape();
      recipe.image_shape = image_shape_for(row, options_.image_size.empty() ? earlier : options_.image_size);
      if (!is_known(row)) recipe.shape = ir::part(recipe.image_shape, 0, std::ssize(row));
    }
    if (options_.sequence_length > 0 && (recipe.kind == "word_ids" || recipe.is_numeric())) {
      if (row.size() != 1 || (row[0] != none && row[0] != options_.sequence_length))
        refuse("it takes rows of shape {}, not sequences of length {}", to_string(row),
               options_.sequence_length);
      recipe.shape = {options_.sequence_length};
    } else if (continues && !is_known(recipe.shape) && saved->shape.size() == row.size()) {
      recipe.shape = saved->shape;
    }
    if (recipe.is_text()) learn_text(recipe, index, continues ? saved->vocabulary : Names());
    if (recipe.kind == "sequence" && !is_known(recipe.shape))
      recipe.shape = {longest(records({{fields, int32, true}}))};
    return recipe;
  }

  TargetRecipe target(std::size_t index, const Names& fields, const TargetRecipe* saved) const {
    const Shape& shape = model_.outputs()[index].shape();
    const std::string loss = loss_name(model_, index);
    const RecordField& first = source_.field(fields[0]);
    const bool one_label = fields.size() == 1 && (first.shape.empty() || first.shape == Shape{1});
    const bool named =
        one_label && first.dtype == DType::string && (source_.is_folder() || !measures_distance(loss));
    const bool one_class =
        loss.find("Categorical") != std::string::npos || (one_label && loss.starts_with("Binary"));
    TargetRecipe recipe{fields,
                        shape.size() == 2 && (named || (one_class && lowercase(loss).ends_with("entropy")))};
    if (!named) require_numbers(fields, "a target must be numbers, or one class name");
    if (named && shape.size() != 2)
      refuse("its shape {} does not have one score for each class", to_string(shape));
    if (recipe.classifies && loss.starts_with("Binary") &&
        loss_of_output(model_, index).get_config()["from_logits"] == true)
      recipe.threshold = 0;
    if (saved != nullptr && recipe.classifies) recipe.class_names = saved->class_names;
    if (recipe.classifies && fields.size() > 1) recipe.class_names = fields;
    if (named && (recipe.class_names.empty() || trains()))
      recipe.class_names = settle_classes(fields, std::max<std::int64_t>(shape[1], 2), saved);
    return recipe;
  }

 private:
  bool trains() const { return options_.split == Split::train && !options_.inputs_only; }
  bool takes_ids(std::size_t input) const {
    return embedding_size(model_, input) > 0 || model_.inputs()[input].dtype() == int32;
  }

  Dataset tolerant(const Dataset& dataset) const {
    return options_.source.skip_bad_records ? quietly_skipping(dataset) : dataset;
  }
  Dataset records(const Requests& requests) const { return tolerant(source_.read(requests)); }

  static std::int64_t longest(const Dataset& sequences) {
    std::int64_t length = 1;
    for (DatasetIterator all = sequences.iterator(); const auto row = all.next();)
      length = std::max(length, (*row)[0].size());
    return length;
  }

  void require_numbers(const Names& fields, std::string_view advice) const {
    for (const std::string& name : fields) {
      if (source_.field(name).dtype != DType::string) continue;
      try {  // a table's reader says which cell is at fault
        constexpr int sample = 1000;
        if (source_.kind == SourceKind::table && source_.read({{{name}}}).stage().open(0)->skip(sample) == 0)
          refuse("the data has no rows");
      } catch (const BadRecord& error) {
        refuse_record("{}. If '{}' holds text, {}", error.what(), name, advice);
      }
      refuse("'{}' holds text; {}", name, advice);
    }
  }

  void require_values_to_fit(const Names& fields, const Shape& row) const {
    require_numbers(fields, "pick the inputs with --features or --text, and the target with --label");
    std::int64_t values = 0;
    for (const std::string& name : fields) {
      const Shape& shape = source_.field(name).shape;
      if (!is_known(shape) && fields.size() == 1) return;
      if (!is_known(shape)) refuse("'{}' varies in length, so it cannot stand beside other features", name);
      values += element_count(shape);
    }
    if (!is_known(row) || values == element_count(row)) return;
    refuse("it takes {} values a row, but gets {} from: {}; pick them with --features", element_count(row),
           values, join_first(fields));
  }

  std::string kind_of(std::size_t index, const Names& fields, const InputRecipe* saved) const {
    if (source_.kind == SourceKind::images) return "image";
    const char* text = takes_ids(index) ? "word_ids" : "bag_of_words";
    if (fields.size() > 1) return "numbers";
    const RecordField& field = source_.field(fields[0]);
    if (!options_.text.empty() && source_.find(options_.text) == &field) return text;
    if (saved != nullptr && saved->is_text() &&
        (field.dtype == DType::string || source_.kind == SourceKind::table))
      return text;
    if (field.dtype != DType::string) {
      const Shape& shape = model_.inputs()[index].shape();
      const bool varies = !is_known(field.shape) || embedding_size(model_, index) > 0 ||
                          (saved != nullptr && saved->kind == "sequence");
      return source_.kind == SourceKind::tfrecord && shape.size() == 2 && shape[1] != 1 && varies ? "sequence"
                                                                                                  : "numbers";
    }
    if (source_.kind != SourceKind::tfrecord) return text;
    if (embedding_size(model_, index) > 0) return text;
    const std::optional<Tensors> first = records({{fields, DType::string}}).iterator().next();
    const Shape row = ir::part(model_.inputs()[index].shape(), 1);
    const std::string_view bytes = first && (*first)[0].size() > 0 ? (*first)[0].strings()[0] : "";
    if (starts_as_image(bytes)) return "image";
    if (is_known(row) &&
        (std::ssize(bytes) == element_count(row) || std::ssize(bytes) == 4 * element_count(row)))
      return "bytes";
    refuse(
        "'{}' holds {} bytes, which are no image and no row of shape {}; if they are text, say so with "
        "--text",
        field.name, bytes.size(), to_string(row));
  }

  void learn_text(InputRecipe& recipe, std::size_t index, const Names& saved) const {
    if (recipe.shape.size() != 1 || (recipe.kind == "bag_of_words" && !is_known(recipe.shape)))
      refuse("its rows of shape {} can hold neither word ids nor a bag of words", to_string(recipe.shape));
    const std::int64_t room = recipe.kind == "word_ids" ? embedding_size(model_, index) : recipe.shape[0];
    if (room == 0) refuse("it leads to no Embedding layer, whose size would limit the vocabulary");
    const Dataset texts = tolerant(
        source_.read({{recipe.fields, DType::string}})
            .map([is_path = source_.is_folder()](const Tensor& field) { return text_of(field, is_path); }));
    const TextVectorization words = vectorizer_for(recipe, room);
    if (!options_.vocabulary.empty()) {
      Names tokens;
      for (DatasetIterator lines = text_line_dataset(options_.vocabulary.string()).iterator();
           const auto line = lines.next();)
        tokens.emplace_back((*line)[0].as_string());
      concerning(options_.vocabulary.string(), [&] { words.set_vocabulary(tokens); });
    } else if (!saved.empty()) {
      words.set_vocabulary(saved);
    } else if (trains()) {
      words.adapt(texts);
    } else {
      refuse(
          "the model was saved without a vocabulary; train it on text first, or give its words "
          "(--vocabulary)");
    }
    recipe.vocabulary = words.get_vocabulary();
    if (!is_known(recipe.shape))
      recipe.shape = {longest(texts.map([&](const Tensor& text) { return words(text); }))};
  }

  /// It stops once there are more than `most`.
  std::set<std::string> find_classes(const Names& field, std::int64_t most) const {
    std::set<std::string> found(source_.folder.class_names.begin(), source_.folder.class_names.end());
    if (source_.is_folder()) return found;
    DatasetIterator labels = records({{field, DType::string}}).iterator();
    for (std::optional<Tensors> row; std::ssize(found) <= most && (row = labels.next());) {
      if (const std::string_view name = trimmed((*row)[0].as_string()); !name.empty()) found.emplace(name);
    }
    return found;
  }

  Names settle_classes(const Names& field, std::int64_t room, const TargetRecipe* saved) const {
    const std::set<std::string> found = find_classes(field, room);
    Names sorted(found.begin(), found.end()), known = saved != nullptr ? saved->class_names : Names();
    if (std::ssize(sorted) > room)
      refuse("it tells {} classes apart, but the data has more: {}", room, join_first(sorted));
    if (!known.empty()) {
      Names all = known;
      std::ranges::copy_if(sorted, std::back_inserter(all),
                           [&](const auto& name) { return std::ranges::count(known, name) == 0; });
      if (std::ssize(all) <= room) return all;
      if (options_.label.items.empty()) {
        refuse("its classes are {}, but the data has {}; give --label {} to replace them", join_first(known),
               join_first(sorted), field[0]);
      }
      notice(fmt::format("the model's classes are now {}", join_first(sorted)));
    }
    // Folders called 0 to 11 hold those classes, although Keras would put 10 before 2.
    if (Names numbered = numbered_classes(found, room); !numbered.empty()) {
      if (numbered != sorted && saved == nullptr)
        notice("the classes are named by numbers, and are taken as those numbers; Keras sorts them as text");
      return numbered;
    }
    if (!trains() && std::ssize(sorted) < room) {
      refuse("the model was saved without class names, and the data has only {} of its {} classes: {}",
             sorted.size(), room, join_first(sorted));
    }
    return sorted;
  }

  const Model& model_;
  const RecordSource& source_;
  const DataOptions& options_;
};

}  // namespace

Preprocessing learn_preprocessing(const Model& model, const RecordSource& source,
                                  const DataOptions& options) {
  if (!options.image_size.empty() &&
      (options.image_size.size() != 2 || std::ranges::min(options.image_size) < 1))
    refuse("an image size is a height and a width, not {}", to_string(options.image_size));
  Preprocessing saved = read_preprocessing(Network::of(model).preprocessing), learned;
  if (saved.inputs.size() != model.inputs().size()) saved.inputs.clear();
  if (saved.targets.size() != model.outputs().size()) saved.targets.clear();
  const auto targets =
      options.inputs_only ? std::vector<Names>() : choose_targets(model, source, options, saved);
  const auto inputs = choose_inputs(model, source, options, saved, targets);
  const Learner learner(model, source, options);
  const auto about = [](const std::string& part, const auto& learn) {
    try {
      return learn();
    } catch (const BadRecord&) {
      throw;  // it says where it is
    } catch (const InvalidInput& error) {
      refuse("{}: {}", part, error.what());
    }
  };
  for (std::size_t i = 0; i < targets.size(); ++i) {
    learned.targets.push_back(about("output '" + model.output_names()[i] + "'", [&] {
      return learner.target(i, targets[i], saved.targets.empty() ? nullptr : &saved.targets[i]);
    }));
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    learned.inputs.push_back(about("input '" + model.input_names()[i] + "'", [&] {
      return learner.input(i, inputs[i], saved.inputs.empty() ? nullptr : &saved.inputs[i]);
    }));
  }
  return learned;
}

}  // namespace octavo
