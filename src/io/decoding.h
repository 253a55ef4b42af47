#pragma once

#include "io/input_stream.h"

namespace octavo {

/// The rest of `text` as UTF-8, to be read from first to last. `encoding` is a name that iconv knows.
/// What is no character in it becomes a byte that is not UTF-8, so that a reader refuses that record alone.
std::unique_ptr<InputFile> decoding(InputStream text, const std::string& encoding);

}  // namespace octavo
