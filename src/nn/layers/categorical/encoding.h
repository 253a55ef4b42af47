#pragma once

// What the layers for categories share: the forms of their output, and their options.

#include <initializer_list>

#include "octavo/layer.h"

namespace octavo {

/// By Keras's `output_mode`. An id outside [0, depth) counts for nothing. "tf_idf" gives the counts.
Tensor encode_categories(const Tensor& ids, const std::string& output_mode, std::int64_t depth);

void require_output_mode(const std::string& output_mode, std::initializer_list<const char*> allowed);
/// For a number of bins or tokens, whose ids are int32.
void require_category_count(const char* option, std::int64_t count);

/// These layers' "dtype" may be an integer type, which is no policy. It is written back as it was read.
struct CategoricalOptions {
  void describe(Fields& field);

  Config dtype;
};

}  // namespace octavo
