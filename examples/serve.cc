// Serves predictions from several threads, which share one model.
//
//   serve MODEL.keras [THREADS] < REQUESTS
//
// A request is a line with one row's numbers, separated by spaces. Its answer is a line with the request's
// number and then the outputs, or the word "error" and the reason. Answers come as they are ready.

#include <octavo/octavo.h>

#include <algorithm>
#include <iostream>
#include <iterator>
#include <mutex>
#include <optional>
#include <sstream>
#include <thread>

namespace ov = octavo;

namespace {

struct Request {
  int number;
  std::string line;
};

/// Stands for a server's connections.
class Clients {
 public:
  std::optional<Request> next_request() {
    const std::lock_guard lock(reading_);
    std::string line;
    if (!std::getline(std::cin, line)) return std::nullopt;
    return Request{++requests_, line};
  }

  void answer(const Request& request, const std::string& text) {
    const std::lock_guard lock(writing_);
    std::cout << request.number << text << std::endl;
  }

 private:
  std::mutex reading_, writing_;
  int requests_ = 0;
};

/// A batch of one row. A length that the model leaves open follows from the count of numbers.
ov::Tensor read_row(const std::string& line, ov::Shape shape) {
  std::istringstream words(line);
  std::vector<float> numbers{std::istream_iterator<float>(words), {}};
  if (!words.eof() || numbers.empty()) throw ov::InvalidInput("a request must be a row of numbers");
  shape[0] = 1;
  if (const auto open = std::ranges::find(shape, ov::none); open != shape.end()) {
    *open = 1;
    *open = std::ssize(numbers) / ov::element_count(shape);
  }
  return {std::move(numbers), shape};
}

void serve(const ov::Model& model, Clients& clients) {
  while (const std::optional<Request> request = clients.next_request()) {
    std::ostringstream answer;
    try {
      // This needs no lock.
      const ov::Tensor outputs = model.predict(read_row(request->line, model.inputs()[0].shape()));
      for (const float output : outputs.to_vector()) answer << ' ' << output;
    } catch (const ov::Error& error) {
      answer << " error " << error.what();
    }
    clients.answer(*request, answer.str());
  }
}

}  // namespace

int main(int argc, char** argv) {
  const int threads = argc > 2 ? std::atoi(argv[2]) : 2;
  if (argc < 2 || argc > 3 || threads < 1) {
    std::cerr << "usage: serve MODEL.keras [THREADS] < REQUESTS\n";
    return 2;
  }
  try {
    ov::set_thread_count(1);  // for each prediction, since the requests keep the cores busy
    const ov::Model model = ov::load_model(argv[1], {.compile = false});
    std::cin.tie(nullptr);  // or reading would flush the answers, without their lock
    Clients clients;
    std::vector<std::jthread> servers;
    for (int i = 0; i < threads; ++i) servers.emplace_back([&] { serve(model, clients); });
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
