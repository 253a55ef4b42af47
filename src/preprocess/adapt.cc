#include "preprocess/adapt.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "base/vectors.h"
#include "data/stage.h"
#include "nn/outputs.h"
#include "octavo/interop.h"
#include "preprocess/adapt_classes.h"
#include "preprocess/adapt_images.h"
#include "preprocess/choose_fields.h"
#include "preprocess/image_files.h"
#include "preprocess/missing_values.h"
#include "preprocess/series.h"
#include "preprocess/texts.h"
#include "preprocess/trained.h"

namespace octavo {
namespace {

Names read_vocabulary(const std::string& path) {
  Names tokens;
  for (DatasetIterator lines = text_line_dataset(path).iterator(); const auto line = lines.next();)
    tokens.emplace_back((*line)[0].as_string());
  return tokens;
}

bool is_from_text_vectorization(const Names& tokens) {
  return tokens.size() >= 2 && tokens[0].empty() && tokens[1] == "[UNK]";
}

class Learner {
 public:
  Learner(const Model& model, const RecordSource& source, const DataOptions& options,
          const ArrayRecipe& arrays, const Preprocessing& so_far)
      : model_(model),
        source_(source),
        options_(options),
        arrays_(arrays),
        window_(so_far.window),
        horizon_(so_far.horizon) {}

  std::int64_t records_studied() const { return records_studied_; }

  InputRecipe input(std::size_t index, const Names& fields, const InputRecipe* saved) {
    const Shape row = step_shape(subvector(model_.inputs()[index].shape(), 1), window_);
    InputRecipe recipe{kind_of(index, fields, row, saved), fields, row};
    if (recipe.kind == "strings") {
      require_strings_to_fit(fields, row);
      return recipe;
    }
    const bool continues = saved != nullptr && saved->kind == recipe.kind;
    recipe.scale = options_.scale.value_or(saved != nullptr ? saved->scale : arrays_.scale.value_or(1));
    if (recipe.is_text() || (recipe.is_numeric() && takes_ids(model_, index))) recipe.scale = 1;
    if (recipe.kind == "numbers") require_values_to_fit(fields, row);
    if (recipe.kind == "image") {
      const Shape earlier = continues ? subvector(saved->image_shape, 0, 2) : Shape();
      recipe.image_shape = image_shape_for(row, options_.image_size.empty() ? earlier : options_.image_size);
      if (!is_known(row)) recipe.shape = subvector(recipe.image_shape, 0, std::ssize(row));
    }
    if (options_.sequence_length > 0 && (recipe.kind == "word_ids" || recipe.is_numeric())) {
      if (row.size() != 1 || (row[0] != none && row[0] != options_.sequence_length))
        refuse("it takes rows of shape {}, not sequences of length {}", to_string(row),
               options_.sequence_length);
      recipe.shape = {options_.sequence_length};
    } else if (continues && !is_known(recipe.shape) && saved->shape.size() == row.size()) {
      recipe.shape = saved->shape;
    }
    if (saved != nullptr) {  // also while it trains on ids, which the same words stand for
      recipe.vocabulary = saved->vocabulary;
      recipe.padding = saved->padding;
    }
    if (recipe.is_text()) learn_text(recipe, index);
    if (!options_.padding.empty()) recipe.padding = options_.padding;
    if (recipe.kind == "sequence" && !is_known(recipe.shape))
      recipe.shape = {longest(tolerant(studied({{fields, int32, true}})))};
    return recipe;
  }

  /// Nothing unless the target is decoded, as images are. Its size and scale depend on the `inputs`.
  std::optional<TargetRecipe> decoded_target(std::size_t index, const Names& fields,
                                             const TargetRecipe* saved,
                                             const std::vector<InputRecipe>& inputs) {
    const Shape row = subvector(model_.outputs()[index].shape(), 1);
    const auto same = std::ranges::find(inputs, fields, &InputRecipe::fields);
    const bool is_an_input = same != inputs.end();
    // An autoencoder's other kinds of pixels are scaled as its inputs are.
    if (is_an_input && (same->kind == "bytes" || source_.field(fields[0]).shape.size() > 1))
      return TargetRecipe{.fields = fields, .decoding = InputRecipe{same->kind, fields, row, same->scale}};
    if (!gives_image_targets(source_, fields, row)) return std::nullopt;
    const ImageQuestion question{index, fields[0], kept({{fields, DType::string}}), inputs, saved};
    return adapt_image_target(model_, source_, question, options_);
  }

  TargetRecipe target(std::size_t index, const Names& fields, const TargetRecipe* saved) {
    using enum LossTargets::Kind;
    const Shape& shape = model_.outputs()[index].shape();
    const LossTargets loss = loss_targets(model_, index);
    const RecordField& first = source_.field(fields[0]);
    const bool one_label = fields.size() == 1 && (first.shape.empty() || first.shape == Shape{1});
    const bool named =
        one_label && first.dtype == DType::string && (source_.is_folder() || loss.kind != quantities);
    const bool one_class = loss.kind == one_hot || loss.kind == sparse || (one_label && loss.kind == binary);
    TargetRecipe recipe{.fields = fields,
                        .classifies = shape.size() == 2 && (named || one_class) && horizon_ <= 1,
                        .threshold = loss.threshold};
    if (named && horizon_ > 1)
      refuse("'{}' holds the names of classes, so a window has one label; leave out --horizon", fields[0]);
    if (!named) require_numbers(fields, "a target must be numbers, or one class name");
    if (named && shape.size() != 2)
      refuse("its shape {} does not have one score for each class", to_string(shape));
    if (!recipe.classifies) return recipe;
    if (saved != nullptr) recipe.class_names = saved->class_names;
    if (fields.size() > 1) recipe.class_names = fields;
    if (!one_label) return recipe;

    // A table's cells are read as text, since a float would merge large numbers.
    const Requests labels{{fields, source_.kind == SourceKind::table ? DType::string : first.dtype}};
    const auto held_out = [&] { return quietly_skipping(source_.read(labels).skip(records_kept(labels))); };
    recipe.class_names =
        adapt_classes({.training_labels = [&] { return quietly_skipping(kept(labels)); },
                       .held_out_labels = holds_out() ? held_out : std::function<Dataset()>(),
                       .field = fields[0],
                       .are_numbers = !named,
                       .is_trained = has_taken_steps(model_),
                       .room = std::max<std::int64_t>(shape[1], 2),
                       .loss = loss,
                       .saved = saved,
                       .folder_classes = source_.folder.class_names},
                      options_);
    return recipe;
  }

  void fill_missing_values(const Preprocessing& saved, Preprocessing& learned) {
    const auto training_records = [&](const Requests& requests) { return tolerant(studied(requests)); };
    adapt_missing_values(model_, options_, saved, training_records, learned);
  }

 private:
  bool holds_out() const { return is_training(options_) && options_.validation_split != 0; }

  /// Any of the fields serve to count the records.
  std::int64_t records_kept(const Requests& requests) {
    if (!holds_out()) return none;
    if (records_kept_ != none) return records_kept_;
    const std::int64_t all = count_records(source_.read(requests), options_.source.skip_bad_records);
    records_kept_ = training_rows(all, options_.validation_split);
    if (records_kept_ == 0)
      refuse("{} rows are too few to hold out a share of {} for validation", all, options_.validation_split);
    return records_kept_;
  }
  /// The records that are not held out.
  Dataset kept(const Requests& requests) {
    return detail::select_in_order(source_.read(requests), {.count = records_kept(requests)});
  }
  /// The same, for learning what the model's inputs will depend on.
  Dataset studied(const Requests& requests) {
    records_studied_ = records_kept(requests);
    return kept(requests);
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
    if (source_.kind == SourceKind::table && window_ == 0 && row.size() == 2 && is_known(row) && row[0] > 1 &&
        std::ssize(fields) < element_count(row)) {
      refuse(
          "it takes {} values a row, but gets {} from: {}; if the rows are the steps of a time series, give "
          "--window {}",
          element_count(row), fields.size(), join_first(fields), row[0]);
    }
    require_numbers(fields,
                    "pick the inputs with --features or --text, and the target with --label; a category "
                    "needs an input of dtype string and a StringLookup layer");
    std::int64_t values = 0;
    for (const std::string& name : fields) {
      const Shape& shape = source_.field(name).shape;
      if (!is_known(shape) && fields.size() == 1) return;
      if (!is_known(shape)) refuse("'{}' varies in length, so it cannot stand beside other features", name);
      values += element_count(shape);
    }
    if (!is_known(row) || values == element_count(row)) return;
    refuse("it takes {} values a {}, but gets {} from: {}; pick them with --features", element_count(row),
           window_ > 0 ? "step" : "row", values, join_first(fields));
  }

  void require_strings_to_fit(const Names& fields, const Shape& row) const {
    if (source_.kind != SourceKind::table || !is_known(row) || std::ssize(fields) == element_count(row))
      return;
    refuse("it takes {} text(s) a row, but gets {} from: {}; pick them with --text or --features",
           element_count(row), fields.size(), join_first(fields));
  }

  std::string kind_of(std::size_t index, const Names& fields, const Shape& row,
                      const InputRecipe* saved) const {
    if (model_.inputs()[index].dtype() == DType::string) return "strings";
    if (source_.kind == SourceKind::table && takes_wide_integers(model_, index)) return "strings";
    if (source_.kind == SourceKind::images) return "image";
    const char* text = takes_ids(model_, index) ? "word_ids" : "bag_of_words";
    if (fields.size() > 1) return "numbers";
    const RecordField& field = source_.field(fields[0]);
    if (!options_.text.empty() && source_.find(options_.text) == &field) return text;
    if (saved != nullptr && saved->is_text() &&
        (field.dtype == DType::string || source_.kind == SourceKind::table))
      return text;
    // A word there is a mistake, which is then reported with its line.
    const bool takes_one_number = (saved != nullptr && saved->kind == "numbers") ||
                                  (holds_one_value(row) && embedding_size(model_, index) == 0);
    if (source_.kind == SourceKind::table && takes_one_number) return "numbers";
    if (embedding_size(model_, index) == 0 && gives_images(source_, fields, row)) return "image";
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
    const std::string_view bytes = first && (*first)[0].size() > 0 ? (*first)[0].strings()[0] : "";
    if (is_known(row) &&
        (std::ssize(bytes) == element_count(row) || std::ssize(bytes) == 4 * element_count(row)))
      return "bytes";
    refuse(
        "'{}' holds {} bytes, which are no image and no row of shape {}; if they are text, say so with "
        "--text",
        field.name, bytes.size(), to_string(row));
  }

  void learn_text(InputRecipe& recipe, std::size_t index) {
    if (recipe.shape.size() != 1 || (recipe.kind == "bag_of_words" && !is_known(recipe.shape)))
      refuse("its rows of shape {} can hold neither word ids nor a bag of words", to_string(recipe.shape));
    const std::int64_t room = recipe.kind == "word_ids" ? embedding_size(model_, index) : recipe.shape[0];
    if (room == 0) refuse("it leads to no Embedding layer, whose size would limit the vocabulary");
    const auto texts = [&] {
      const auto read = [this](const Tensor& field) {
        return text_of(source_.is_folder() ? read_text_file(field, options_.source.csv.encoding) : field);
      };
      return tolerant(studied({{recipe.fields, DType::string}}).map(read));
    };
    const TextVectorization words = vectorizer_for(recipe, room);
    if (!options_.vocabulary.empty()) {
      concerning(options_.vocabulary.string(), [&] { take_given_vocabulary(recipe, index, words); });
    } else if (recipe.vocabulary.empty()) {
      require_leave_to_learn_words(index);
      words.adapt(texts());
    }
    recipe.vocabulary = words.get_vocabulary();
    if (!is_known(recipe.shape))
      recipe.shape = {longest(texts().map([&](const Tensor& text) { return words(text); }))};
  }

  void take_given_vocabulary(InputRecipe& recipe, std::size_t index, const TextVectorization& words) const {
    const Names tokens = read_vocabulary(options_.vocabulary), &saved = recipe.vocabulary;
    words.set_vocabulary(tokens);
    const Names given = words.get_vocabulary();
    const auto changed = std::ranges::mismatch(saved, given).in1;
    if (!saved.empty() && changed == saved.end()) return;  // any further words take unused ids
    if (!saved.empty() && has_learned_from(model_, index)) {
      refuse(
          "the model was trained with '{}' as id {}, and other words would scramble what it has learned; "
          "leave out --vocabulary, or start from a model that is not trained",
          *changed, changed - saved.begin());
    }
    recipe.padding = is_from_text_vectorization(tokens) ? "post" : "pre";
  }

  void require_leave_to_learn_words(std::size_t index) const {
    if (!is_training(options_))
      refuse(
          "the model was saved without a vocabulary; train it on text first, or give its words "
          "(--vocabulary)");
    if (has_learned_from(model_, index)) {
      refuse(
          "the model is already trained, but was saved without its vocabulary, and a new one would scramble "
          "what it has learned; give its words (--vocabulary), or start from a model that is not trained");
    }
  }

  const Model& model_;
  const RecordSource& source_;
  const DataOptions& options_;
  const ArrayRecipe& arrays_;
  std::int64_t window_, horizon_;
  std::int64_t records_kept_ = none, records_studied_ = 0;
};

}  // namespace

Learned adapt_preprocessing(const Model& model, const RecordSource& source, const DataOptions& options) {
  if (!options.image_size.empty() &&
      (options.image_size.size() != 2 || std::ranges::min(options.image_size) < 1))
    refuse("an image size is a height and a width, not {}", to_string(options.image_size));
  if (!options.padding.empty() && options.padding != "pre" && options.padding != "post")
    refuse(R"(the padding must be "pre" or "post", not "{}")", options.padding);
  const Preprocessing saved = saved_preprocessing(model);
  Preprocessing learned{.format = format_name(source.kind), .arrays = saved.arrays};
  if (options.scale) learned.arrays.scale.reset();
  adapt_windows(options, saved, learned);
  const auto targets =
      options.inputs_only ? std::vector<Names>() : choose_targets(model, source, options, saved);
  const auto inputs = choose_inputs(model, source, options, saved, targets, learned.window);
  Learner learner(model, source, options, saved.arrays, learned);
  const auto about = [](const std::string& part, const auto& learn) {
    try {
      return learn();
    } catch (const BadRecord&) {
      throw;  // it says where it is
    } catch (const InvalidInput& error) {
      refuse("{}: {}", part, error.what());
    }
  };
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    learned.inputs.push_back(about("input '" + model.input_names()[i] + "'", [&] {
      return learner.input(i, inputs[i], saved.inputs.empty() ? nullptr : &saved.inputs[i]);
    }));
  }
  learner.fill_missing_values(saved, learned);
  for (std::size_t i = 0; i < targets.size(); ++i) {
    learned.targets.push_back(about("output '" + model.output_names()[i] + "'", [&] {
      const TargetRecipe* earlier = saved.targets.empty() ? nullptr : &saved.targets[i];
      const auto decoded = learner.decoded_target(i, targets[i], earlier, learned.inputs);
      return decoded ? *decoded : learner.target(i, targets[i], earlier);
    }));
  }
  return {learned, learner.records_studied()};
}

}  // namespace octavo
