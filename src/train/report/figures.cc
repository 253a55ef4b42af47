#include "train/report/figures.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace octavo {
namespace {

constexpr double left = 58, right = 408, top = 10, bottom = 196;

/// 1, 2 or 5 times a power of ten, which cuts the span into about five parts.
double tick_step(double span) {
  const double unit = std::pow(10, std::floor(std::log10(span / 5))), ratio = span / 5 / unit;
  return unit * (ratio <= 1 ? 1 : ratio <= 2 ? 2 : ratio <= 5 ? 5 : 10);
}

std::string short_number(double value) {
  const double size = std::abs(value);
  return size >= 1000 && size < 1e7 ? with_commas(std::llround(value)) : fmt::format("{:.4g}", value);
}

struct Scale {
  Scale(const std::vector<Curve>& curves, bool from_zero) : low(from_zero ? 0 : INFINITY) {
    for (const Curve& curve : curves) {
      for (const double value : curve.values) {
        if (!std::isfinite(value)) continue;
        low = std::min(low, value);
        high = std::max(high, value);
      }
    }
    if (!(low <= high)) low = high = 0;
    step = tick_step(std::max({high - low, std::abs(high) * 5e-3, 1e-30}));
    if (low == 0 && high == 0) step = 1;
    low = std::floor(low / step) * step;
    ticks = std::max(1, static_cast<int>(std::ceil((high - low) / step)));
  }
  double place(double value) const { return bottom - (value - low) / (ticks * step) * (bottom - top); }

  double low, high = -INFINITY, step;
  int ticks;
};

std::vector<std::int64_t> shown_classes(const Confusion& confusion, std::size_t most, std::size_t& all) {
  std::map<std::int64_t, std::int64_t> mistakes;
  for (const auto& [cell, count] : confusion.counts) {
    for (const std::int64_t label : {cell.first, cell.second})
      mistakes[label] += cell.first == cell.second ? 0 : count;
  }
  std::vector<std::int64_t> classes;
  for (const auto& [label, count] : mistakes) classes.push_back(label);
  all = classes.size();
  std::ranges::stable_sort(classes, std::greater{}, [&](std::int64_t label) { return mistakes[label]; });
  classes.resize(std::min(all, most));
  std::ranges::sort(classes);
  return classes;
}

}  // namespace

std::string escaped_html(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    const bool is_markup = std::string_view("<>&\"'").find(letter) != std::string_view::npos;
    escaped += is_markup ? fmt::format("&#{};", static_cast<int>(letter)) : std::string(1, letter);
  }
  return escaped;
}

std::string chart(const std::string& title, const std::vector<Curve>& curves, std::int64_t first_epoch,
                  bool from_zero) {
  const Scale scale(curves, from_zero);
  const std::int64_t epochs = std::ssize(curves[0].values);
  const auto place = [&](std::int64_t i) {
    return left +
           (right - left) * (epochs == 1 ? 0.5 : static_cast<double>(i) / static_cast<double>(epochs - 1));
  };
  std::string legend, drawing;
  for (int tick = 0; tick <= scale.ticks; ++tick) {
    const double value = std::round(scale.low / scale.step + tick) * scale.step;
    drawing += fmt::format(
        R"(<path class="grid" d="M{0} {1:.1f}H{2}"/><text x="{3}" y="{4:.1f}" text-anchor="end">{5}</text>)",
        left, scale.place(value), right, left - 6, scale.place(value) + 4, short_number(value + 0.0));
  }
  const std::int64_t every = epochs <= 10 ? 1 : std::llround(tick_step(static_cast<double>(epochs)));
  for (std::int64_t i = 0; i < epochs; ++i) {
    if ((first_epoch + i) % every != 0) continue;
    drawing += fmt::format(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{}</text>)", place(i), bottom + 16,
                           first_epoch + i);
  }
  for (std::size_t c = 0; c < curves.size(); ++c) {
    std::string line, dots;
    for (std::int64_t i = 0; i < epochs; ++i) {
      const double value = curves[c].values[i];
      if (!std::isfinite(value)) continue;
      line += fmt::format("{:.1f},{:.1f} ", place(i), scale.place(value));
      if (epochs > 60) continue;
      dots += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3"><title>epoch {}: {}</title></circle>)",
                          place(i), scale.place(value), first_epoch + i, short_number(value));
    }
    drawing += fmt::format(R"(<g class="c{}"><polyline points="{}"/>{}</g>)", c, line, dots);
    legend += fmt::format(R"( <span class="c{}">{} {}</span>)", c, curves[c].name,
                          short_number(curves[c].values.back()));
  }
  return fmt::format(
      R"(<figure><figcaption><b>{0}</b>{1}</figcaption><svg viewBox="0 0 420 230" role="img" aria-label="{0} by epoch">)"
      R"({2}<text x="{3}" y="227" text-anchor="middle">epoch</text></svg></figure>)"
      "\n",
      escaped_html(title), legend, drawing, (left + right) / 2);
}

std::string confusion_table(const Confusion& confusion) {
  std::size_t all = 0;
  const std::vector<std::int64_t> classes = shown_classes(confusion, 30, all);
  std::map<std::int64_t, double> totals;
  for (const auto& [cell, count] : confusion.counts) totals[cell.first] += static_cast<double>(count);
  const auto name = [&](std::int64_t label) {
    return label < std::ssize(confusion.class_names) ? escaped_html(confusion.class_names[label])
                                                     : std::to_string(label);
  };
  const auto count_of = [&](std::int64_t truth, std::int64_t predicted) {
    const auto found = confusion.counts.find({truth, predicted});
    return found == confusion.counts.end() ? 0 : found->second;
  };
  const auto share_of = [&](std::int64_t truth, std::int64_t predicted) {
    return static_cast<double>(count_of(truth, predicted)) / std::max(totals[truth], 1.0);
  };
  std::string html = all > classes.size() ? fmt::format("<p>The {} of {} classes that are mistaken most.</p>",
                                                        classes.size(), all)
                                          : "";
  html += R"(<div class="wide"><table><tr><th>true \ predicted</th>)";
  for (const std::int64_t label : classes) html += "<th>" + name(label) + "</th>";
  html += "<th>recall</th></tr>\n";
  for (const std::int64_t truth : classes) {
    html += "<tr><th>" + name(truth) + "</th>";
    for (const std::int64_t predicted : classes) {
      html +=
          fmt::format(R"html(<td style="background:rgba({},{:.2f})">{}</td>)html",
                      truth == predicted ? "37,99,235" : "234,88,12",
                      0.55 * std::sqrt(share_of(truth, predicted)), with_commas(count_of(truth, predicted)));
    }
    html += totals[truth] > 0 ? fmt::format("<td>{:.1f}%</td></tr>\n", 100 * share_of(truth, truth))
                              : "<td></td></tr>\n";
  }
  return html + "</table></div>\n";
}

}  // namespace octavo
