#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "nn/network.h"

namespace octavo {
namespace {

using Row = std::vector<std::string>;

constexpr std::size_t count_column = 2;

std::size_t display_width(const std::string& text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });  // UTF-8 code points
}

std::string draw_table(const std::vector<Row>& rows) {
  std::vector<std::size_t> widths(rows[0].size(), 0);
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], display_width(row[i]));
  }
  const auto rule = [&](const std::string& left, const std::string& middle, const std::string& right) {
    Row dashes;
    for (const std::size_t width : widths) dashes.push_back(fmt::format("{:─<{}}", "", width + 2));
    return left + join(dashes, middle) + right + "\n";
  };
  std::string text = rule("┌", "┬", "┐");
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string gap(widths[i] - display_width(row[i]), ' ');
      text += "│ " + (i == count_column ? gap + row[i] : row[i] + gap) + " ";
    }
    text += "│\n";
    if (&row == rows.data()) text += rule("├", "┼", "┤");
  }
  return text + rule("└", "┴", "┘");
}

Row describe_layer(const Layer& layer, const Network& network) {
  Row shapes, sources;
  for (const detail::LayerCall* call : network.calls) {
    if (!call->layer.is(layer)) continue;
    for (const Symbol& input : call->inputs) sources.push_back(input.call().layer.name());
    if (!shapes.empty()) continue;
    for (const Shape& shape : call->shapes) shapes.push_back(to_string(shape));
  }
  Row row{fmt::format("{} ({})", layer.name(), layer.class_name()), join(shapes),
          with_commas(layer.count_params())};
  if (!network.is_sequential) row.push_back(sources.empty() ? "-" : join(sources));
  return row;
}

std::string count_line(const std::string& label, const Variables& variables) {
  std::int64_t count = 0;
  for (const Variable& variable : variables) count += element_count(variable.shape());
  return fmt::format(" {} params: {} ({})\n", label, with_commas(count), readable_bytes(count * 4));
}

}  // namespace

std::string Model::summary() const {
  const Network& network = Network::of(*this);
  std::vector<Row> rows{{"Layer (type)", "Output Shape", "Param #"}};
  if (!network.is_sequential) rows[0].emplace_back("Connected to");
  for (const Layer& layer : network.nodes) {
    if (!network.is_sequential || !layer.is(inputs()[0].call().layer))
      rows.push_back(describe_layer(layer, network));
  }
  Variables frozen = weights();
  std::erase_if(frozen, [](const Variable& weight) { return weight.trainable(); });
  return fmt::format("Model: \"{}\"\n", name()) + draw_table(rows) + count_line("Total", weights()) +
         count_line("Trainable", trainable_variables()) + count_line("Non-trainable", frozen);
}

}  // namespace octavo
