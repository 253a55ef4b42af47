#pragma once

#include "io/input_stream.h"

namespace octavo {

/// The rest of `text` as UTF-8, to be read from first to last. `encoding` is a name that iconv knows.
std::unique_ptr<InputFile> decoding(InputStream text, const std::string& encoding);

}  // namespace octavo
