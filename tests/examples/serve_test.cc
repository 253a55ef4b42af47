#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cstdlib>
#include <iterator>
#include <map>
#include <sstream>

#include "octavo/octavo.h"
#include "support/files.h"
#include "support/tensors.h"

namespace octavo::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

class Serve : public ::testing::Test {
 protected:
  /// By the requests' numbers.
  std::map<int, std::string> answers_to(const std::string& requests,
                                        const std::string& environment = "") const {
    const std::string line = fmt::format(
        "{} '{}' '{}' 4 <'{}' >'{}' 2>'{}'", environment, OCTAVO_SERVE, fixture("sentiment.keras").string(),
        folder.put("in", requests).string(), (folder / "out").string(), (folder / "err").string());
    EXPECT_EQ(std::system(line.c_str()), 0) << contents(folder / "err");
    std::map<int, std::string> answers;
    std::istringstream lines(contents(folder / "out"));
    for (int number = 0; lines >> number;) std::getline(lines >> std::ws, answers[number]);
    return answers;
  }

  ScratchFolder folder;
};

TEST_F(Serve, AnswersEachRequestAsKerasDoes) {
  const Tensor x = load_array(fixture("sentiment.npz"), "x");
  std::string requests;
  for (std::int64_t row = 0; row < x.dim(0); ++row)
    requests += fmt::format("{}\n", fmt::join(slice(x, 0, row, row + 1).to_vector<float>(), " "));
  std::vector<float> outputs;
  for (const auto& [number, answer] : answers_to(requests)) {
    std::istringstream words(answer);
    outputs.insert(outputs.end(), std::istream_iterator<float>(words), {});
  }
  EXPECT_TRUE(
      close(floats(outputs), reshape(load_array(fixture("sentiment.npz"), "predicted/0"), {-1}), 1e-4));
}

TEST_F(Serve, GoesOnAfterABadRequest) {
  const auto answers = answers_to("1 2\none\n\n1 2 3 4 99999\n1 2 3 4 1\n");
  ASSERT_EQ(answers.size(), 5U);
  for (const int bad : {1, 2, 3, 4}) EXPECT_THAT(answers.at(bad), StartsWith("error "));
  EXPECT_THAT(answers.at(4), HasSubstr("99999"));
  EXPECT_THAT(answers.at(5), StartsWith("0."));
}

TEST_F(Serve, LoadsNoLibraryForNetworks) {
  ASSERT_EQ(answers_to("1 2 3 4 1\n", "LD_DEBUG=files").size(), 1U);
  const std::string loaded = contents(folder / "err");
  EXPECT_THAT(loaded, HasSubstr("file=liboctavo"));
  EXPECT_THAT(loaded, Not(HasSubstr("file=libgrpc")));
  EXPECT_THAT(loaded, Not(HasSubstr("file=libmpi")));
  if (loaded.find("file=libhdf5") != std::string::npos)
    GTEST_SKIP() << "this build has the shared HDF5, which may need libcurl";
  EXPECT_THAT(loaded, Not(HasSubstr("file=libcurl")));
}

}  // namespace
}  // namespace octavo::testing
