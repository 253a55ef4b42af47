// --help, its examples, and --version.

#include "base/optional_parts.h"
#include "cli/background.h"
#include "cli/command.h"
#include "octavo/octavo.h"

namespace octavo::testing {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::StartsWith;
using Strings = std::vector<std::string>;

/// The indented lines under a heading. A line that ends in a backslash goes on in the next.
Strings section(const std::string& help, const std::string& heading) {
  Strings found;
  std::istringstream lines(help.substr(std::min(help.find('\n' + heading), help.size() - 1) + 1));
  std::string line;
  std::getline(lines, line);
  while (std::getline(lines, line) && !line.empty()) {
    if (!found.empty() && found.back().ends_with('\\')) {
      found.back() += '\n' + line;
    } else if (line[2] != '#' && line[2] != ' ') {
      found.push_back(line.substr(2));
    }
  }
  return found;
}

class Help : public CommandTest {
 protected:
  /// Such as "data inspect ", each before those below it.
  Strings commands(const std::string& path = "") const {
    Strings all{path};
    for (const std::string& line : section(succeed(path + "--help"), "Commands")) {
      for (const std::string& inner : commands(path + line.substr(0, line.find(' ') + 1)))
        all.push_back(inner);
    }
    return all;
  }

  void put_what_examples_name() const {
    for (const auto& [name, source] : {std::pair{"model.keras", "regression.keras"},
                                       {"model.json", "regression.json"},
                                       {"model.weights.h5", "regression.weights.h5"},
                                       {"old.h5", "legacy/convnet.h5"}})
      folder.put(name, contents(fixture(source)));
    for (const char* name : {"data.npz", "test.npz"})
      save_arrays(folder / name, {{"x", ones({10, 3})}, {"y", ones({10, 2})}});
    const Sequential lstm{Input({4}), Embedding(8, 4), LSTM(4), Dense(1, {.activation = "sigmoid"})};
    lstm.compile({.loss = "binary_crossentropy"});
    lstm.save(folder / "lstm.keras");
    folder.put("reviews.csv", "review,sentiment\nso good,glad\nso bad,sad\n");
    folder.put("new_reviews.txt", "good\n");
    std::filesystem::create_symlink(OCTAVO_COMMAND, folder / "octavo");
  }

  void run_example(std::string line) const {
    const bool serves = line.starts_with("octavo worker");
    // The default port may be taken.
    if (serves && line.find("--listen") == std::string::npos) line += " --listen 127.0.0.1:0";
    folder.put("example.sh", "PATH=$PWD:$PATH HOME=$PWD\n" + std::string(serves ? "exec " : "") + line);
    Background example(folder, "output", "bash example.sh");
    if (serves) {
      eventually(
          [&] { return example.has_ended() || example.output().find("grpc://") != std::string::npos; });
      example.send(SIGTERM);
    }
    if (example.status() == 0) return;
    // All that may stop an example is a part that this machine lacks.
    EXPECT_TRUE((serves && !has_grpc()) || line.find("--target") != std::string::npos) << line << '\n'
                                                                                       << example.output();
    EXPECT_THAT(example.output(), HasSubstr(serves ? "built without gRPC" : "pip install libtpu")) << line;
  }
};

TEST_F(Help, EveryCommandHasExamplesThatRun) {
  put_what_examples_name();
  const Strings all = commands();
  ASSERT_THAT(all, Contains("data convert "));
  for (const std::string& command : all) {
    const Strings examples = section(succeed(command + "--help"), "Examples");
    const std::string path = "octavo " + command;
    EXPECT_THAT(examples, Contains(HasSubstr(path.substr(0, path.size() - 1))));
    for (const std::string& line : examples) run_example(line);
  }
}

TEST_F(Help, SaysWhatIsRequiredAndWhatGoesTogether) {
  const std::string help = succeed("train -h");
  EXPECT_THAT(help, HasSubstr("Usage: octavo train MODEL --data FILE --out FILE [FLAGS]\n"));
  EXPECT_THAT(section(help, "Callbacks"), Contains(HasSubstr("needs --reduce-lr")));
  EXPECT_THAT(section(help, "Device"), Contains(StartsWith("--precision float32|mixed_bfloat16")));
}

TEST_F(Help, FitsInAHundredColumns) {
  for (const std::string& command : commands()) {
    std::istringstream lines(succeed(command + "--help"));
    for (std::string line; std::getline(lines, line);) EXPECT_LE(line.size(), 100U) << line;
  }
}

TEST_F(Help, TheVersionNamesTheOptionalParts) {
  const std::string with_grpc = has_grpc() ? "yes" : "no", with_mpi = has_mpi() ? "yes" : "no";
  EXPECT_EQ(succeed("--version"),
            "octavo " OCTAVO_VERSION "\ngRPC: " + with_grpc + ", MPI: " + with_mpi + "\n");
}

}  // namespace
}  // namespace octavo::testing
