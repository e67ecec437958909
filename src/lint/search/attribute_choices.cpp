#include "src/lint/search/attribute_choices.h"

#include <absl/strings/str_split.h>

#include <algorithm>

#include "interpreter/facts/operators.h"

namespace rewrite {
namespace {

struct Words {
  /// Empty for every operator.
  std::string_view op;
  std::string_view attribute;
  std::string_view choices;
};

constexpr Words words[]{
    {"BitShift", "direction", "LEFT RIGHT"},
    {"DepthToSpace", "mode", "DCR CRD"},
    {"GridSample", "mode", "linear nearest cubic bilinear bicubic"},
    {"Pad", "mode", "constant reflect edge wrap"},
    {"RoiAlign", "coordinate_transformation_mode", "half_pixel output_half_pixel"},
    {"RoiAlign", "mode", "avg max"},
    {"", "approximate", "none tanh"},
    {"", "auto_pad", "NOTSET VALID SAME_UPPER SAME_LOWER"},
    {"", "coordinate_transformation_mode",
     "half_pixel asymmetric align_corners pytorch_half_pixel half_pixel_symmetric "
     "tf_crop_and_resize"},
    {"", "direction", "forward reverse bidirectional"},
    {"", "keep_aspect_ratio_policy", "stretch not_larger not_smaller"},
    {"", "mode", "nearest linear cubic"},
    {"", "nearest_mode", "round_prefer_floor round_prefer_ceil floor ceil"},
    {"", "padding_mode", "zeros border reflection"},
    {"", "reduction", "none add mul max min sum mean"},
};

}  // namespace

std::vector<Attribute> attribute_choices(const Operator* op, const AttributeSpec& spec) {
  std::vector<Attribute> all;
  const auto listed = std::ranges::find_if(words, [&](const Words& each) {
    return each.attribute == spec.name && (each.op.empty() || op->is(each.op));
  });
  if (spec.kind == AttributeKind::string && listed != std::end(words)) {
    for (const std::string_view word : absl::StrSplit(listed->choices, ' '))
      all.push_back(Attribute::of(spec.name, std::string(word)));
  }
  const int64_t* usual = spec.fallback ? spec.fallback->get<int64_t>() : nullptr;
  if (usual && (*usual == 0 || *usual == 1) && spec.name != "axis" && spec.name != "group" &&
      !names_element_type(spec.name))
    all.push_back(Attribute::of(spec.name, 1 - *usual)),
        all.push_back(Attribute::of(spec.name, *usual));
  return all;
}

}  // namespace rewrite
