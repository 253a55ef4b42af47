#pragma once

#include <chrono>
#include <optional>
#include <string>

namespace octavo::mpi {

// As in comm/processes.h.
void open_table();
void put(const std::string& key, const std::string& value);
std::optional<std::string> get(const std::string& key, std::chrono::milliseconds timeout);

}  // namespace octavo::mpi
