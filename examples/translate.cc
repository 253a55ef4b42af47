// Translates with a GRU encoder, a GRU decoder and attention, trained by a custom loop with a masked loss.
// The data has a sentence, a tab and its translation on each line, and may be gzipped:
//
//   translate --data pairs.tsv

#include <algorithm>
#include <chrono>
#include <iomanip>
#include <iostream>
#include <map>
#include <regex>
#include <sstream>

#include "support/example.h"

namespace ov = octavo;

constexpr std::int64_t batch_size = 128, most_words = 8'000, width = 128;
constexpr int padding_id = 0, unknown_id = 1;
/// Batches are padded to one of these lengths, and each compiles once. Longer sentences are left out.
const std::vector<std::int64_t> lengths{5, 6, 7, 8, 10, 13, 20, 40};

struct Pairs {
  std::vector<std::string> sources, targets;
};

struct Corpus {
  Pairs training, held_out;
};

/// Every twentieth distinct sentence is held out, with all of its translations.
Corpus read_corpus(const example::Settings& settings) {
  if (settings.data.empty()) throw ov::InvalidInput("give --data a file of tab-separated sentence pairs");
  const std::regex punctuation("[.,;:?!\"]|¿|¡");
  const auto spaced = [&](const std::string& text) { return std::regex_replace(text, punctuation, " $& "); };
  const ov::Dataset lines = ov::text_line_dataset(settings.data);
  ov::DatasetIterator iterator = (settings.rows > 0 ? lines.take(settings.rows) : lines).iterator();
  Corpus corpus;
  std::map<std::string, std::size_t> numbers;
  while (const auto element = iterator.next()) {
    std::istringstream line{std::string(element->at(0).as_string())};
    std::string source, target;
    if (!std::getline(line, source, '\t') || !std::getline(line, target, '\t')) continue;
    const std::size_t number = numbers.try_emplace(source, numbers.size()).first->second;
    Pairs& pairs = number % 20 == 19 ? corpus.held_out : corpus.training;
    pairs.sources.push_back(spaced(source));
    pairs.targets.push_back("[start] " + spaced(target) + " [end]");
  }
  if (corpus.held_out.sources.empty())
    throw ov::InvalidInput(settings.data + " has fewer than 20 tab-separated sentence pairs");
  return corpus;
}

ov::TextVectorization learn_words(const std::vector<std::string>& sentences) {
  ov::TextVectorization words({.max_tokens = most_words, .standardize = "lower"});
  words.adapt(sentences);
  return words;
}

/// The default embeddings are so small that the first epoch would go to growing them.
ov::Layer embedding_of(const ov::TextVectorization& words) {
  return ov::Embedding(words.vocabulary_size(), width,
                       {.embeddings_initializer = ov::RandomNormal({.stddev = 0.5}), .mask_zero = true});
}

class Translator {
 public:
  explicit Translator(const Pairs& pairs)
      : source_words_(learn_words(pairs.sources)), target_words_(learn_words(pairs.targets)) {}

  /// Elements of (source ids, target ids).
  ov::Dataset ids_of(const Pairs& pairs) const {
    return ov::Dataset::from_tensor_slices(
               {ov::Tensor::from_strings(pairs.sources), ov::Tensor::from_strings(pairs.targets)})
        .map([this](const ov::Tensor& source, const ov::Tensor& target) {
          return ov::Tensors{source_words_(source), target_words_(target)};
        })
        .filter([](const ov::Tensor& source, const ov::Tensor& target) {
          return std::max(source.size(), target.size()) <= lengths.back();
        })
        .cache();
  }

  /// The logits of the word after each of `previous`.
  ov::Tensor operator()(const ov::Tensor& source, const ov::Tensor& previous, bool training) const {
    const Encoded encoded = encode(source, training);
    return decode(previous, encoded.memory, encoded.state, training).logits;
  }

  /// Feeds the likeliest word back in at each step, in one loop on the device.
  std::vector<std::string> translate(const std::vector<std::string>& sentences) const {
    const ov::Tensor start = target_words_(ov::Tensor::from_string("[start]"));
    const auto greedy = ov::function([&](const ov::Tensor& source) {
      const Encoded encoded = encode(source, false);
      const auto step = [&](const ov::Tensors& carried, const ov::Tensors&) {
        const Decoded next = decode(carried[0], encoded.memory, carried[1], false);
        const ov::Tensor word = ov::argmax(next.logits);
        return ov::ScanResult{{word, next.state}, {ov::squeeze(word, 1)}};
      };
      const ov::Tensors first{ov::broadcast_to(start, {source.dim(0), 1}), encoded.state};
      return ov::transpose(ov::scan(step, first, {}, {.length = lengths.back()}).outputs[0]);
    });
    const std::vector ids =
        greedy(source_words_(ov::Tensor::from_strings(sentences))).to_vector<std::int32_t>();
    const std::vector<std::string> vocabulary = target_words_.get_vocabulary();
    std::vector<std::string> translations;
    for (auto row = ids.begin(); row != ids.end(); row += lengths.back()) {
      std::string& text = translations.emplace_back();
      for (auto id = row; id != row + lengths.back() && vocabulary[*id] != "[end]"; ++id)
        text += vocabulary[*id] + ' ';
    }
    return translations;
  }

  ov::Variables variables() const {
    ov::Variables all;
    for (const ov::Layer& layer : {source_embedding_, encoder_, target_embedding_, decoder_, mixer_, head_})
      std::ranges::copy(layer.trainable_variables(), std::back_inserter(all));
    return all;
  }

 private:
  struct Encoded {
    ov::Tensor memory, state;  // the memory carries the source's mask, which attention heeds
  };
  struct Decoded {
    ov::Tensor logits, state;
  };

  Encoded encode(const ov::Tensor& source, bool training) const {
    const ov::Tensors results = encoder_.call(ov::Tensors{source_embedding_(source)}, {.training = training});
    return {results[0], ov::concatenate({results[1], results[2]}, -1)};
  }

  Decoded decode(const ov::Tensor& previous, const ov::Tensor& memory, const ov::Tensor& state,
                 bool training) const {
    const ov::Tensors results = decoder_.call(ov::Tensors{target_embedding_(previous)},
                                              {.training = training, .initial_state = state});
    const ov::Tensor joined = ov::concatenate({results[0], attention_({results[0], memory})}, -1);
    return {head_(mixer_(dropout_(joined, {.training = training}))), results[1]};
  }

  ov::TextVectorization source_words_, target_words_;
  ov::Layer source_embedding_ = embedding_of(source_words_);
  ov::Layer encoder_ = ov::Bidirectional(ov::GRU(width, {.return_sequences = true, .return_state = true}));
  ov::Layer target_embedding_ = embedding_of(target_words_);
  ov::Layer decoder_ = ov::GRU(2 * width, {.return_sequences = true, .return_state = true});
  ov::Layer attention_ = ov::Attention();
  ov::Layer dropout_ = ov::Dropout(0.3);
  ov::Layer mixer_ = ov::Dense(width);
  ov::Layer head_ = ov::Dense(target_words_.vocabulary_size());
};

/// The decoder reads the true words so far, and guesses each next one.
struct Guesses {
  Guesses(const Translator& translator, const ov::Tensor& source, const ov::Tensor& target, bool training)
      : words(ov::slice(target, 1, 1, target.dim(1))),
        logits(translator(source, ov::slice(target, 1, 0, -1), training)),
        weights(ov::zero_padding_rows(ov::cast(ov::not_equal(words, padding_id), ov::float32))) {}

  ov::Tensor losses() const {
    return ov::sparse_categorical_crossentropy(words, logits, {.from_logits = true});
  }
  /// A word outside the vocabulary counts as a miss.
  ov::Tensor hits() const {
    return ov::cast(ov::logical_and(ov::equal(ov::argmax(logits), words), ov::not_equal(words, unknown_id)),
                    ov::float32);
  }

  /// Adds one value for each word to a mean in which all words weigh the same.
  void add_to(const ov::Mean& mean, const ov::Tensor& values) const {
    const ov::Tensor counts = ov::sum(weights, {1});
    mean.update_state(ov::divide_no_nan(ov::sum(values * weights, {1}), counts), counts);
  }

  ov::Tensor words, logits;
  ov::Tensor weights;  // zero for the padding of sentences and of short batches
};

void train(const Translator& translator, const Corpus& corpus, const ov::Strategy& strategy,
           std::int64_t epochs) {
  const std::int64_t rows = std::ssize(corpus.training.sources);
  const std::int64_t steps = epochs * (rows / batch_size + std::ssize(lengths) / 2);
  const ov::Adam optimizer(
      {.learning_rate = ov::CosineDecay(0.005, steps, {.alpha = 0.02}), .global_clipnorm = 1});
  const ov::Mean loss, accuracy;
  const auto train_step = ov::function([&](const ov::Tensor& source, const ov::Tensor& target) {
    const Guesses guesses(translator, source, target, true);
    const ov::Tensor losses = guesses.losses();
    const ov::Tensor share = ov::sum(losses * guesses.weights) / ov::all_reduce(ov::sum(guesses.weights));
    optimizer.apply(ov::gradients(share, translator.variables()), translator.variables());
    guesses.add_to(loss, losses);
  });
  const auto test_step = ov::function([&](const ov::Tensor& source, const ov::Tensor& target) {
    const Guesses guesses(translator, source, target, false);
    guesses.add_to(accuracy, guesses.hits());
  });

  const ov::Dataset training = translator.ids_of(corpus.training).shuffle(rows),
                    held_out = translator.ids_of(corpus.held_out);
  const auto pass = [&](const ov::Function<void>& step, const ov::Dataset& ids, const ov::Mean& metric) {
    metric.reset_state();
    ov::DistributedIterator batches =
        strategy.distribute(ids.bucket_by_sequence_length(lengths, batch_size, {.sequences = {0, 1}}));
    while (batches.has_next()) strategy.run(step, batches.next());
    return metric.result().item();
  };
  const auto start = std::chrono::steady_clock::now();
  for (std::int64_t epoch = 1; epoch <= epochs; ++epoch) {
    const float mean_loss = pass(train_step, training, loss), share = pass(test_step, held_out, accuracy);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    std::cout << std::fixed << "epoch " << epoch << ": loss " << std::setprecision(3) << mean_loss
              << ", held-out token accuracy " << std::setprecision(1) << 100 * share << "%, after "
              << elapsed.count() << " s" << std::endl;
  }
}

void learn_to_translate(const example::Settings& settings) {
  ov::set_random_seed(1);
  const ov::Strategy strategy = settings.connect();
  const auto scope = strategy.scope();
  const Corpus corpus = read_corpus(settings);
  const Translator translator(corpus.training);
  train(translator, corpus, strategy, settings.epochs_or(6));

  constexpr std::size_t shown = 10;
  const std::vector<std::string>& sources = corpus.held_out.sources;
  std::vector<std::string> samples;
  for (std::size_t i = sources.size() / shown / 2; i < sources.size(); i += sources.size() / shown + 1)
    samples.push_back(sources[i]);
  const std::vector<std::string> translations = translator.translate(samples);
  for (std::size_t i = 0; i < samples.size(); ++i)
    std::cout << samples[i] << " ->  " << translations[i] << '\n';
}

int main(int argc, char** argv) { return example::run(argc, argv, learn_to_translate); }
