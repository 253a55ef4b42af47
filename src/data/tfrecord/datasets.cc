#include "base/fail.h"
#include "data/file_stream.h"
#include "data/tfrecord/example_parser.h"
#include "data/tfrecord/records.h"

namespace octavo {

using namespace detail;

Dataset tfrecord_dataset(const Files& files) {
  return read_files_in_turn(files.items, [](const std::string& path) {
    return make_stream([reader = RecordReader(path)]() mutable -> std::optional<Element> {
      const std::optional<std::string_view> record = reader.next();
      if (!record) return std::nullopt;
      return element_of({Tensor::from_string(*record)}, reader.origin());
    });
  });
}

Dataset example_dataset(const Files& files, const std::vector<Feature>& features) {
  return read_files_in_turn(files.items, [checked = ExampleParser(features)](const std::string& path) {
    return make_stream([reader = RecordReader(path), parser = checked]() mutable -> std::optional<Element> {
      const std::optional<std::string_view> record = reader.next();
      if (!record) return std::nullopt;
      try {
        if (parser.can_pack())
          return Element{
              .tensors = nullptr, .origin = reader.origin(), .packed = parser.parse_packed(*record)};
        return element_of(parser.parse(*record), reader.origin());
      } catch (const BadRecord& error) {
        refuse_record("{}: {}", reader.place(), error.what());
      }
    });
  });
}

}  // namespace octavo
