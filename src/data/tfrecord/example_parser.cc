#include "data/tfrecord/example_parser.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "base/fail.h"
#include "base/text.h"
#include "data/stacking.h"
#include "octavo/ops.h"
#include "tensor/host.h"
#include "tensor/trace.h"

namespace octavo {
namespace {

/// As `concerning`, but the text is made only if it is needed.
template <class Action>
auto about(const Feature& feature, const Action& action) {
  try {
    return action();
  } catch (const InvalidInput&) {
    concerning(fmt::format("feature '{}'", feature.name), [] { throw; });
    throw;
  }
}

Tensor checked_default(const Feature& feature) {
  const Tensor given = feature.default_value.to(Device());
  if (given.rank() > 0 && given.shape() != feature.shape) {
    refuse("the default must be a scalar or have shape {}, not {}", to_string(feature.shape),
           to_string(given.shape()));
  }
  if (given.dtype() == feature.dtype) return is_borrowed(given) ? host_copy(given) : given;
  if (given.dtype() == DType::string || feature.dtype == DType::string)
    refuse("the default is {}, not {}", to_string(given.dtype()), to_string(feature.dtype));
  const OnHost untraced;
  Tensor converted = cast(given, feature.dtype);
  if (!is_floating(feature.dtype) && converted.to_vector() != given.to_vector())
    refuse("the default does not fit in {}", to_string(feature.dtype));
  return converted;
}

void require_kind(const Feature& feature, ListKind kind) {
  const bool wants_bytes = feature.raw || feature.dtype == DType::string;
  if (kind == ListKind::bytes && !wants_bytes)
    refuse_record("it holds bytes; read it as a string, or set `raw` if they are {} values",
                  to_string(feature.dtype));
  if (kind == ListKind::floats && (wants_bytes || !is_floating(feature.dtype)))
    refuse_record("it holds floats, not {}; read it as float32",
                  feature.raw ? "bytes" : to_string(feature.dtype));
  if (kind == ListKind::integers && wants_bytes)
    refuse_record("it holds integers, not bytes; read it as int32");
}

/// Flat values fill any shape, but other axes of the same rank would be scrambled.
void require_same_axes(const Shape& stored, const Shape& wanted) {
  const auto agree = [](std::int64_t size, std::int64_t needed) { return needed == none || size == needed; };
  if (stored.size() == wanted.size() && !std::ranges::equal(stored, wanted, agree))
    refuse_record("it is a tensor of shape {}, not {}", to_string(stored), to_string(wanted));
}

std::string names_of(const std::vector<StoredFeature>& features) {
  constexpr std::size_t most_named = 40, most_letters = 80;
  std::set<std::string_view> names;
  for (const StoredFeature& feature : features) names.insert(feature.name);
  std::vector<std::string> shown;
  for (auto name = names.begin(); name != names.end() && shown.size() < most_named; ++name)
    shown.emplace_back(name->substr(0, most_letters));
  if (names.size() > most_named) shown.push_back(fmt::format("and {} more", names.size() - most_named));
  return names.empty() ? "no features" : join(shown);
}

/// Strings are decoded as views into the records.
Tensor owning(Tensor tensor) {
  return tensor.dtype() == DType::string ? host_copy(tensor) : std::move(tensor);
}

Shape with_length(Shape shape, std::int64_t length) {
  std::ranges::replace(shape, none, length);
  return shape;
}

}  // namespace

ExampleParser::ExampleParser(const std::vector<Feature>& features) {
  if (features.empty()) refuse("name at least one feature; example_fields lists those of a file");
  for (const Feature& feature : features) {
    about(feature, [&] {
      const auto unknown_sizes = std::ranges::count(feature.shape, none);
      if (unknown_sizes > 1) refuse("only one size may be none, not as in {}", to_string(feature.shape));
      Wanted wanted{feature, unknown_sizes == 1, element_count(with_length(feature.shape, 1))};
      if (wanted.is_variable && wanted.fixed_count == 0)
        refuse("shape {} holds nothing", to_string(feature.shape));
      if (feature.raw && feature.dtype == DType::string) refuse("`raw` needs a numeric type");
      if (feature.default_value.defined()) {
        if (wanted.is_variable)
          refuse("with a variable length it is empty where missing, and takes no default");
        wanted.default_value = checked_default(feature);
      }
      wanted_.push_back(std::move(wanted));
    });
  }
  if (std::ranges::any_of(wanted_, &Wanted::is_variable)) return;
  ir::Types types;
  for (const Feature& feature : features) types.push_back({feature.dtype, feature.shape});
  layout_ = detail::PackedRow::Layout::of(types);
}

Tensors ExampleParser::parse(std::string_view record) {
  split(record);
  Tensors tensors;
  tensors.reserve(wanted_.size());
  for (const Wanted& wanted : wanted_) tensors.push_back(about(wanted, [&] { return tensor_of(wanted); }));
  return tensors;
}

Tensors ExampleParser::parse_batch(std::span<const std::string_view> records) {
  // Features of fixed length are decoded straight into their batch, and the others padded afterwards.
  struct Column {
    Tensor batch;
    std::byte* next = nullptr;
    Tensors rows;
  };
  std::vector<Column> columns(wanted_.size());
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const Shape shape = joined(Shape{std::ssize(records)}, with_length(wanted_[i].shape, 0));
    columns[i].batch =
        make_host_tensor(wanted_[i].dtype, shape, [&](std::byte* to) { columns[i].next = to; });
  }
  std::size_t row = 0;
  try {
    for (; row < records.size(); ++row) {
      split_example(records[row], stored_);
      for (std::size_t i = 0; i < columns.size(); ++i) {
        const Wanted& wanted = wanted_[i];
        about(wanted, [&] {
          if (wanted.is_variable) return columns[i].rows.push_back(tensor_of(wanted));
          write(wanted, find(wanted), columns[i].next);
          columns[i].next += wanted.fixed_count * size_of(wanted.dtype);
        });
      }
    }
  } catch (const BadRecord& error) {
    refuse_record("record {} of the batch: {}", row + 1, error.what());
  }
  Tensors tensors;
  for (const Column& column : columns)
    tensors.push_back(column.rows.empty() ? owning(column.batch) : host_stack_padded(column.rows, {}));
  return tensors;
}

detail::PackedRow ExampleParser::parse_packed(std::string_view record) {
  split(record);
  detail::PackedRow row(layout_);
  for (std::size_t i = 0; i < wanted_.size(); ++i)
    about(wanted_[i], [&] { write(wanted_[i], find(wanted_[i]), row.memory(i)); });
  return row;
}

void ExampleParser::split(std::string_view record) {
  split_example(record, stored_);
  if (is_wide()) std::ranges::stable_sort(stored_, {}, &StoredFeature::name);
}

ExampleParser::Found ExampleParser::find(const Wanted& wanted) const {
  std::span candidates(stored_);
  if (is_wide()) {
    // Clang 14 cannot compile the subrange that equal_range returns.
    const std::string_view name = wanted.name;
    candidates = {std::ranges::lower_bound(stored_, name, {}, &StoredFeature::name),
                  std::ranges::upper_bound(stored_, name, {}, &StoredFeature::name)};
  }
  for (auto stored = candidates.rbegin(); stored != candidates.rend(); ++stored) {
    if (stored->name == wanted.name) return measure(wanted, *stored);
  }
  if (wanted.is_variable) return {};
  if (!wanted.default_value.defined())
    refuse_record("it is missing and has no default; the record has {}", names_of(stored_));
  return {.count = wanted.fixed_count};
}

ExampleParser::Found ExampleParser::measure(const Wanted& wanted, const StoredFeature& stored) {
  Found found{&stored};
  if (stored.kind == ListKind::bytes && !wanted.raw && wanted.dtype != DType::string)
    found.tensor = SerializedTensor::in(stored);
  if (!found.tensor) require_kind(wanted, stored.kind);
  found.count = found.tensor ? element_count(found.tensor->shape()) : stored.count();
  if (wanted.raw) {
    if (found.count != 1) refuse_record("`raw` needs one string, and it has {}", found.count);
    stored.decode(DType::string, reinterpret_cast<std::byte*>(&found.raw));
    const std::size_t size = size_of(wanted.dtype);
    if (found.raw.size() % size != 0)
      refuse_record("its {} bytes are not a whole number of {} values", found.raw.size(),
                    to_string(wanted.dtype));
    found.count = static_cast<std::int64_t>(found.raw.size() / size);
  }
  if (wanted.is_variable ? found.count % wanted.fixed_count != 0 : found.count != wanted.fixed_count) {
    refuse_record("it has {} values, and shape {} needs {}{}", found.count, to_string(wanted.shape),
                  wanted.is_variable ? "a multiple of " : "", wanted.fixed_count);
  }
  if (found.tensor) require_same_axes(found.tensor->shape(), wanted.shape);
  return found;
}

void ExampleParser::write(const Wanted& wanted, const Found& found, std::byte* to) {
  if (found.stored == nullptr) {
    if (found.count == 0) return;
    const std::int64_t step = type_of(wanted.default_value).bytes();
    const auto bytes = static_cast<std::int64_t>(found.count * size_of(wanted.dtype));
    for (std::int64_t at = 0; at < bytes; at += step) std::memcpy(to + at, wanted.default_value.data(), step);
  } else if (found.tensor) {
    found.tensor->decode(wanted.dtype, to);
  } else if (!wanted.raw) {
    found.stored->decode(wanted.dtype, to);
  } else if (wanted.dtype == boolean) {
    std::ranges::transform(found.raw, reinterpret_cast<bool*>(to), [](char byte) { return byte != 0; });
  } else {
    std::memcpy(to, found.raw.data(), found.raw.size());
  }
}

Tensor ExampleParser::tensor_of(const Wanted& wanted) const {
  const Found found = find(wanted);
  const auto fill = [&](std::byte* to) { write(wanted, found, to); };
  if (!wanted.is_variable) return owning(make_host_tensor(wanted.dtype, wanted.shape, fill));
  return owning(
      make_host_tensor(wanted.dtype, with_length(wanted.shape, found.count / wanted.fixed_count), fill));
}

Tensors parse_example(const Tensor& serialized, const std::vector<Feature>& features) {
  if (serialized.dtype() != DType::string || serialized.rank() > 1)
    refuse("parse_example needs a string or a vector of strings, not {}", to_string(type_of(serialized)));
  ExampleParser parser(features);
  return serialized.rank() == 0 ? parser.parse(serialized.as_string())
                                : parser.parse_batch(serialized.strings());
}

}  // namespace octavo
