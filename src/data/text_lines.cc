#include "base/fail.h"
#include "base/input_stream.h"
#include "base/text.h"
#include "data/file_stream.h"
#include "octavo/file_datasets.h"

namespace octavo {

using namespace detail;

namespace {

constexpr std::size_t most_line_bytes = 64 << 20;
constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";

class Lines final : public ElementStream {
 public:
  explicit Lines(const std::string& path)
      : input_(InputStream::maybe_gzipped(path)),
        origin_{std::make_shared<const std::string>(path), "line"} {}

  std::optional<Element> next() override {
    if (std::exchange(is_in_long_line_, false)) drop_rest_of_line();
    if (++origin_.number == 1 && input_.peek(byte_order_mark.size()).starts_with(byte_order_mark))
      input_.consume(byte_order_mark.size());

    std::string_view bytes;
    std::size_t end = std::string_view::npos;
    for (std::size_t searched = 0; end == std::string_view::npos && searched <= most_line_bytes + 1;
         searched = bytes.size()) {
      bytes = input_.peek(static_cast<std::int64_t>(searched) + 1);
      if (bytes.size() == searched) break;
      end = bytes.find('\n', searched);
    }
    if (bytes.empty()) return std::nullopt;

    std::string_view line = bytes.substr(0, end);
    is_in_long_line_ = end == std::string_view::npos && line.size() > most_line_bytes;
    input_.consume(std::ssize(line) + (end != std::string_view::npos));
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (line.size() > most_line_bytes)
      refuse_record("{}: it is longer than the limit of {}", origin_.text(), readable_bytes(most_line_bytes));
    return element_of({Tensor::from_string(line)}, origin_);
  }

 private:
  void drop_rest_of_line() {
    for (std::string_view bytes = input_.peek(1); !bytes.empty(); bytes = input_.peek(1)) {
      const std::size_t end = bytes.find('\n');
      if (end != std::string_view::npos) return input_.consume(static_cast<std::int64_t>(end) + 1);
      input_.consume(std::ssize(bytes));
    }
  }

  InputStream input_;
  Origin origin_;
  bool is_in_long_line_ = false;
};

}  // namespace

Dataset text_line_dataset(const Files& files) {
  return read_files_in_turn(files.items,
                            [](const std::string& path) { return std::make_unique<Lines>(path); });
}

}  // namespace octavo
