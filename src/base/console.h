#pragma once

// This thread's Console, or else stderr.

#include <string_view>

#include "octavo/console.h"

namespace octavo {

void write_progress(std::string_view text);
/// For a destructor, which must not pass on what a console throws.
void end_progress_line() noexcept;
Display progress_display();
void write_notice(std::string_view line);
void check_interrupt();

}  // namespace octavo
