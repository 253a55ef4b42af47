// Times passes over TFRecord files for input_race.py. Prints the sums of a first pass's images and labels,
// and then the seconds of each further pass: PASSES without prefetching, and as many with it.

#include <octavo/images.h>
#include <octavo/tfrecord.h>

#include <chrono>
#include <iomanip>
#include <iostream>
#include <numeric>
#include <stdexcept>
#include <string>

namespace {

namespace ov = octavo;

ov::Dataset digits(const std::string& files, const ov::Feature& image) {
  return ov::example_dataset(files, {image, {"label", ov::int32}}).shuffle(10'000).batch(128);
}

ov::Dataset photos(const std::string& files) {
  const auto decode = [](const ov::Tensor& jpeg, const ov::Tensor& label) {
    return ov::Tensors{ov::decode_image(jpeg, {.size = {224, 224}}), label};
  };
  return ov::example_dataset(files, {{"image", ov::DType::string}, {"label", ov::int32}})
      .map(decode, {.num_parallel_calls = ov::autotune})
      .batch(32);
}

ov::Dataset pipeline(const std::string& workload, const std::string& files) {
  if (workload == "raw_bytes")
    return digits(files, {.name = "image", .dtype = ov::uint8, .shape = {28, 28}, .raw = true});
  if (workload == "int64_list") return digits(files, {"image", ov::int32, {28, 28}});
  if (workload == "float_list") return digits(files, {"image", ov::float32, {28, 28}});
  if (workload == "jpeg") return photos(files);
  throw std::invalid_argument("there is no workload " + workload);
}

void print_sums(const ov::Dataset& dataset) {
  double sums[2] = {};
  for (ov::DatasetIterator batches = dataset.iterator(); const auto batch = batches.next();) {
    for (const int i : {0, 1}) {
      const std::vector<float> values = (*batch)[i].to_vector();
      sums[i] = std::accumulate(values.begin(), values.end(), sums[i]);
    }
  }
  std::cout << std::setprecision(15) << sums[0] << ' ' << sums[1];
}

double seconds_of_pass(const ov::Dataset& dataset) {
  const auto start = std::chrono::steady_clock::now();
  for (ov::DatasetIterator batches = dataset.iterator(); batches.next();) {
  }
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) {
    std::cerr << "usage: input_pipeline raw_bytes|int64_list|float_list|jpeg PATTERN PASSES\n";
    return 2;
  }
  try {
    const ov::Dataset dataset = pipeline(argv[1], argv[2]);
    print_sums(dataset);
    for (const ov::Dataset& setting : {dataset, dataset.prefetch()}) {
      for (int left = std::stoi(argv[3]); left > 0; --left) std::cout << ' ' << seconds_of_pass(setting);
    }
    std::cout << '\n';
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
