#include "src/report/drawing.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "src/report/report.h"

namespace rewrite {
namespace {

constexpr size_t max_characters = 34;
constexpr int character_width = 7;
constexpr int line_height = 15;
constexpr int padding = 8;
constexpr int gap = 14;
constexpr int row_gap = 30;

struct Box {
  const char* style;
  std::vector<std::string> lines;
  std::vector<size_t> sources;
  int row = 0;
  int x = 0;
  int y = 0;
  int width = 0;
  int height = 0;
};

/// The end of a long name tells more than its start.
std::string shortened(const std::string& text, bool keep_end) {
  if (text.size() <= max_characters) return text;
  size_t cut = keep_end ? text.size() - max_characters + 1 : max_characters - 1;
  while (cut < text.size() && (text[cut] & 0xc0) == 0x80) ++cut;
  return keep_end ? "…" + text.substr(cut) : text.substr(0, cut) + "…";
}

std::vector<Box> boxes_of(const Sketch& sketch) {
  std::vector<Box> boxes;
  std::map<size_t, size_t> box_of;
  for (const Sketch::Step& step : sketch.steps) {
    for (const size_t output : step.outputs) box_of[output] = boxes.size();
    boxes.push_back({"op",
                     {step.op, step.name, step.attributes,
                      step.outputs.empty() ? "" : sketch.tensors[step.outputs[0]].type}});
  }
  const auto source = [&](size_t index) {
    const Sketch::Tensor& tensor = sketch.tensors[index];
    const auto [found, fresh] = box_of.try_emplace(index, boxes.size());
    if (fresh)
      boxes.push_back(
          {tensor.elements.empty() ? "value" : "constant",
           {"", tensor.name, tensor.elements == "{, ...}" ? "" : tensor.elements, tensor.type}});
    return found->second;
  };
  for (size_t i = 0; i < sketch.steps.size(); ++i) {
    for (const size_t input : sketch.steps[i].inputs) {
      const size_t from = source(input);
      boxes[i].sources.push_back(from);
    }
  }
  std::ranges::for_each(sketch.results, source);
  return boxes;
}

/// Rows are counted from the bottom, and each box sits just above its nearest reader.
std::pair<int, int> arrange(std::vector<Box>& boxes) {
  for (size_t round = 0; round < boxes.size(); ++round) {
    for (const Box& box : boxes) {
      for (const size_t from : box.sources)
        boxes[from].row = std::max(boxes[from].row, box.row + 1);
    }
  }
  std::map<int, std::vector<Box*>, std::greater<>> rows;
  for (Box& box : boxes) {
    for (const std::string& line : box.lines) {
      box.width = std::max(
          box.width,
          static_cast<int>(std::min(line.size(), max_characters)) * character_width + 2 * padding);
      box.height += line.empty() ? 0 : line_height;
    }
    box.height += padding + 2;
    rows[box.row].push_back(&box);
  }
  int width = 0;
  int y = 1;
  for (const auto& [number, row] : rows) {
    int x = 1;
    for (Box* box : row)
      std::tie(box->x, box->y) = std::pair(std::exchange(x, x + box->width + gap), y);
    width = std::max(width, x);
    y += std::ranges::max(row, {}, &Box::height)->height + row_gap;
  }
  for (const auto& [number, row] : rows) {
    const int shift = (width - row.back()->x - row.back()->width) / 2;
    for (Box* box : row) box->x += shift;
  }
  return {width, y - row_gap + 1};
}

std::string draw_box(const Box& box) {
  std::string title;
  std::string text;
  int y = box.y + 1;
  for (size_t i = 0; i < box.lines.size(); ++i) {
    if (box.lines[i].empty()) continue;
    title += escape_markup(box.lines[i]) + "\n";
    text += fmt::format(R"(<text class="line{}" x="{}" y="{}">{}</text>)", i, box.x + box.width / 2,
                        y += line_height, escape_markup(shortened(box.lines[i], i == 1)));
  }
  return fmt::format(
      R"(<g class="{}"><title>{}</title><rect x="{}" y="{}" width="{}" height="{}" rx="6"/>{}</g>)",
      box.style, title, box.x, box.y, box.width, box.height, text);
}

}  // namespace

std::string escape_markup(std::string_view text) {
  std::string out;
  for (const char c : printable(text)) {
    out += std::string_view("&<>\"'").find(c) == std::string_view::npos
               ? std::string(1, c)
               : fmt::format("&#{};", static_cast<int>(c));
  }
  return out;
}

std::string draw(const Sketch& sketch) {
  std::vector<Box> boxes = boxes_of(sketch);
  if (boxes.empty()) return "<p class=\"nothing\">nothing</p>";
  const auto [width, height] = arrange(boxes);
  std::string out = fmt::format(
      R"(<svg role="img" width="{0}" height="{1}" style="min-width:{2}px" viewBox="0 0 {0} {1}">)",
      width, height, width * 4 / 5);
  for (const Box& box : boxes) {
    for (int i = 0; i < std::ssize(box.sources); ++i) {
      const Box& from = boxes[box.sources[i]];
      const int x = box.x + box.width * (i + 1) / (static_cast<int>(box.sources.size()) + 1);
      out += fmt::format(R"(<path d="M{0} {1}C{0} {2} {3} {4} {3} {5}m-3 -5l3 5l3 -5"/>)",
                         from.x + from.width / 2, from.y + from.height, box.y - row_gap / 3, x,
                         box.y - row_gap / 2, box.y);
    }
  }
  for (const Box& box : boxes) out += draw_box(box);
  return out + "</svg>";
}

}  // namespace rewrite
