#include <algorithm>
#include <cstdlib>

#include "base/environment.h"
#include "base/fail.h"
#include "base/processes.h"

namespace octavo::processes {

Place launched() {
  const auto number = [](const char* name) { return std::max(std::atoi(environment(name).c_str()), 0); };
  if (const int count = number("OMPI_COMM_WORLD_SIZE"); count > 0) {
    return {number("OMPI_COMM_WORLD_RANK"), count, number("OMPI_COMM_WORLD_LOCAL_RANK"),
            std::max(number("OMPI_COMM_WORLD_LOCAL_SIZE"), 1)};
  }
  if (const int count = number("PMI_SIZE"); count > 0)
    return {number("PMI_RANK"), count, number("MPI_LOCALRANKID"), std::max(number("MPI_LOCALNRANKS"), 1)};
  return {};
}

std::vector<std::int64_t> all_gather(const std::vector<std::int64_t>& numbers) {
  static const Place place = launched();
  std::vector<std::int64_t> all(numbers.size() * place.count);
  std::ranges::copy(numbers, all.begin() + place.index * std::ssize(numbers));
  all_gather(reinterpret_cast<std::byte*>(all.data()),
             static_cast<std::int64_t>(numbers.size() * sizeof all[0]));
  return all;
}

std::string from_first(const std::function<std::string()>& action) {
  enum Outcome : std::uint8_t { done, refused, failed };
  std::string text;
  Outcome outcome = done;
  try {
    if (launched().index == 0) text = action();
  } catch (const std::exception& error) {
    outcome = dynamic_cast<const InvalidInput*>(&error) != nullptr ? refused : failed;
    text = error.what();
  }
  const std::vector<std::int64_t> told = all_gather({outcome, std::ssize(text)});
  text.resize(told[1]);
  broadcast(reinterpret_cast<std::byte*>(text.data()), told[1]);
  if (told[0] == refused) refuse("{}", text);
  if (told[0] == failed) fail("{}", text);
  return text;
}

}  // namespace octavo::processes
