#include "in_library.h"

#include <chrono>

namespace octavo::python {
namespace {

namespace nb = nanobind;
using Clock = std::chrono::steady_clock;

nb::module_ streams() { return nb::module_::import_("octavo._streams"); }

/// As bytes, since a message may quote a file that is not UTF-8.
void write(const char* stream, std::string_view text) {
  const nb::gil_scoped_acquire held;
  streams().attr("write")(stream, nb::bytes(text.data(), text.size()));
}

Console python_console() {
  // A busy thread keeps the GIL for 5 ms, which is more than many steps take.
  const auto check_interrupt = [due = Clock::time_point()]() mutable {
    if (Clock::now() < due) return;
    const nb::gil_scoped_acquire held;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    nb::module_::import_("octavo._turns").attr("leave_if_exiting")();
    due = Clock::now() + std::chrono::milliseconds(50);
  };
  return {.write_progress = [](std::string_view text) { write("stdout", text); },
          .display = nb::cast<Display>(streams().attr("display")()),
          .write_notice = [](std::string_view line) { write("stderr", line); },
          .check_interrupt = check_interrupt};
}

}  // namespace

InLibrary::InLibrary() : console_(python_console()) {}

}  // namespace octavo::python
