#pragma once

// The built program, run as a user runs it.

#include <gmock/gmock.h>
#include <sys/wait.h>

#include <cstdlib>

#include "support/files.h"

namespace octavo::testing {

struct Outcome {
  int status;
  std::string out, err;
};

class CommandTest : public ::testing::Test {
 protected:
  /// `before` is a shell command to run first.
  Outcome octavo(const std::string& arguments, const std::string& before = "true") const {
    const std::string line = "cd '" + (folder / "").string() + "' && " + before +
                             " && '" OCTAVO_COMMAND "' " + arguments + " >stdout 2>stderr";
    const int status = std::system(line.c_str());
    return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, contents(folder / "stdout"),
            contents(folder / "stderr")};
  }

  /// Returns stdout.
  std::string succeed(const std::string& arguments) const {
    const Outcome outcome = octavo(arguments);
    EXPECT_EQ(outcome.status, 0) << arguments << '\n' << outcome.err;
    return outcome.out;
  }

  void expect_refusal(const std::string& arguments, const std::string& words) const {
    const Outcome outcome = octavo(arguments);
    EXPECT_EQ(outcome.status, 2) << arguments;
    EXPECT_EQ(outcome.out, "") << arguments;
    EXPECT_THAT(outcome.err, ::testing::HasSubstr(words)) << arguments;
    EXPECT_THAT(outcome.err, ::testing::Not(::testing::HasSubstr("loss:"))) << arguments;
  }

  ScratchFolder folder;
};

}  // namespace octavo::testing
