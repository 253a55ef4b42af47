#include <algorithm>

#include "octavo/tfrecord.h"
#include "support/files.h"
#include "support/tensors.h"

namespace octavo::testing {
namespace {

std::string tensor_records() { return fixture("records/tensors.tfrecord"); }

Tensor last_tensor(const Feature& feature) {
  return example_dataset(tensor_records(), {feature}).skip(2).iterator().next().value()[0];
}

TEST(SerializedTensors, AreFieldsOfNumbersWithTheirShapes) {
  const std::vector<RecordField> fields = example_fields(tensor_records());
  for (const RecordField& field : std::vector<RecordField>{{"float64", float32, {2, 3}},
                                                           {"int64", int32, {2, 3}},
                                                           {"uint8", uint8, {2, 3}},
                                                           {"label", int32, {}},
                                                           {"steps", float32, {none, 2}},
                                                           {"words", DType::string, {}}})
    EXPECT_EQ(std::ranges::count(fields, field), 1) << field.name;
}

TEST(SerializedTensors, OfEveryTypeGiveEveryNumericType) {
  for (const std::string name : {"bfloat16", "float16", "float32", "float64", "int8", "int16", "int32",
                                 "int64", "uint8", "uint16", "uint32", "uint64"}) {
    for (const DType dtype : {float32, int32, uint8, uint32, bfloat16, float16})
      EXPECT_EQ(last_tensor({name, dtype, {2, 3}}).to_vector(), (std::vector<float>{20, 21, 22, 23, 24, 25}))
          << name;
  }
  EXPECT_EQ(last_tensor({"bool", boolean, {6}}).to_vector(), (std::vector<float>{0, 1, 0, 1, 0, 1}));
  EXPECT_TRUE(close(last_tensor({"steps", float32, {none, 2}}), floats({0.25, 0.25, 0.25, 0.25}, {2, 2}), 0));
  EXPECT_EQ(last_tensor({"huge"}).item(), 0x1p40);
}

TEST(SerializedTensors, ThatDoNotFitAreRefused) {
  EXPECT_TRUE(refuses([] { last_tensor({"huge", int32}); }, "does not fit in int32"));
  EXPECT_TRUE(refuses([] { last_tensor({"steps", int32, {none, 2}}); }, "0.25 does not fit"));
  EXPECT_TRUE(refuses([] { last_tensor({"int8", int32, {3, 2}}); }, "shape (2, 3), not (3, 2)"));
  EXPECT_TRUE(refuses([] { last_tensor({"words"}); }, "it holds bytes"));
}

TEST(SerializedTensors, ThatAreCutOrLengthenedAreOnlyBytes) {
  const std::string whole(last_tensor({"float64", DType::string}).as_string());
  for (std::size_t size = 0; size < whole.size() + 3; ++size) {
    std::string bytes = whole;
    bytes.resize(size);
    const Tensor record = Tensor::from_string(serialize_example({{"x", Tensor::from_string(bytes)}}));
    const bool is_refused = refuses([&] { parse_example(record, {{"x", float32, {6}}}); }, "it holds bytes");
    EXPECT_EQ(is_refused, size != whole.size()) << size;
  }
}

}  // namespace
}  // namespace octavo::testing
