#pragma once

#include <string>
#include <string_view>

namespace octavo {

/// Without the spaces, tabs and no-break spaces at its ends.
std::string_view trimmed(std::string_view text);

/// What is left of a column's name without its letter case and surrounding spaces.
std::string column_key(std::string_view name);

/// The same for a category, which also loses a last full stop or ".0", and any wide or no-break forms.
std::string category_key(std::string_view value);

/// In Unicode's composed form, so that an accent is one character however it was typed.
std::string composed(std::string_view text);

/// Its start and "...", if it is long or has several lines.
std::string shortened(std::string_view text);

/// The same in quotes, for a message. A terminal would obey control characters, so those become "?".
std::string shown(std::string_view text);

}  // namespace octavo
