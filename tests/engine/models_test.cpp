// The built-in packs on whole models: the traps in tests/cases, and seeded random graphs.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <set>
#include <sstream>
#include <utility>

#include "src/measure/random.h"
#include "src/pipeline/option_table.h"
#include "tests/harness.h"

namespace rewrite::testing {
namespace {

/// Holds a result to the `# max-nodes: N` and `# keeps: Op xN` lines of its case.
void check_claims(const std::string& text, const Rewritten& result) {
  INFO(nodes_of(result.model));
  Counts counts = operator_counts(result.model);
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    std::string hash, key, first, second;
    std::istringstream(line) >> hash >> key >> first >> second;
    INFO(line);
    if (key == "max-nodes:") CHECK(result.report.nodes_after() <= std::stoi(first));
    if (key == "keeps:") CHECK(counts[first] == std::stoi(second.substr(1)));
  }
}

/// From the `# flags:` line of a case.
Options options_of(const std::string& text) {
  Options options;
  const size_t start = text.find("# flags:");
  if (start == std::string::npos) return options;
  std::istringstream words(text.substr(start + 8, text.find('\n', start) - start - 8));
  for (std::string flag, value; words >> flag;) {
    const auto spec = std::ranges::find(option_table(), flag.substr(2), &OptionSpec::name);
    REQUIRE(spec != option_table().end());
    if (!spec->value.empty()) words >> value;
    spec->apply(options, value);
  }
  return options;
}

/// Writes a valid graph that is dense in what the built-in rules look for.
class GraphWriter {
 public:
  explicit GraphWriter(uint64_t seed) : random_(seed) {}

  std::string write() {
    std::vector<std::string> inputs{"bool flag"};
    for (const char* name : {"a", "b"}) {
      Item input{name, random_.pick({"float", "float", "double", "int32"})};
      for (int64_t rank = random_.between(1, 4); rank > 0; --rank)
        input.dims.emplace_back(random_.pick({"1", "2", "3", "4", "n", "m"}));
      inputs.push_back(declaration(input));
      items_.push_back(input);
    }
    for (int64_t steps = random_.between(4, 14); steps > 0; --steps)
      items_.push_back(step(random_.chance(0.8) ? items_.back() : random_.pick(items_)));
    std::vector<std::string> outputs;
    for (const Item& item : items_) {
      if (item.name.starts_with('v') && (&item == &items_.back() || random_.chance(0.15)))
        outputs.push_back(declaration(item));
    }
    return fmt::format("g ({}) => ({}) {{\n{}}}\n", fmt::join(inputs, ", "),
                       fmt::join(outputs, ", "), nodes_);
  }

 private:
  /// A dimension is a number, a symbol, or "?" where the writer has lost track of it.
  struct Item {
    std::string name;
    std::string type;
    std::vector<std::string> dims;

    int64_t rank() const { return std::ssize(dims); }
  };
  using Integers = std::vector<int64_t>;

  static std::string declaration(const Item& item) {
    return fmt::format("{}[{}] {}", item.type, fmt::join(item.dims, ","), item.name);
  }

  std::string node(const std::string& call) {
    std::string name = fmt::format("v{}", count_++);
    nodes_ += fmt::format("  {} = {}\n", name, call);
    return name;
  }

  /// Applies `op` to `item` and to `more`, which starts with a comma.
  Item apply(Item item, const std::string& op, const std::string& more = "") {
    item.name = node(fmt::format("{}({}{})", op, item.name, more));
    return item;
  }

  std::string integers(const Integers& numbers) {
    return node(fmt::format("Constant<value = int64[{}] {{{}}}>()", numbers.size(),
                            fmt::join(numbers, ",")));
  }

  int64_t any_axis(const Item& item) { return random_.between(0, item.rank() - 1); }
  int64_t spelt(int64_t axis, int64_t rank) { return random_.chance(0.3) ? axis - rank : axis; }

  Integers permutation(const Item& item) {
    Integers perm(item.dims.size());
    std::iota(perm.begin(), perm.end(), 0);
    random_.shuffle(perm);
    return perm;
  }

  Item transpose(const Item& item, const Integers& perm) {
    Item result = apply(item, fmt::format("Transpose<perm = [{}]>", fmt::join(perm, ",")));
    for (size_t i = 0; i < perm.size(); ++i) result.dims[i] = item.dims[perm[i]];
    return result;
  }

  Item cast(Item item, const std::string& type) {
    static const Counts codes{{"float", 1}, {"int32", 6}, {"int64", 7}, {"double", 11}};
    item.type = type;
    return apply(item, fmt::format("Cast<to = {}>", codes.at(type)));
  }
  Item any_cast(const Item& item) {
    return cast(item, random_.pick({"float", "double", "int32", "int64"}));
  }

  Item unsqueeze(Item item, int64_t axis) {
    item.dims.insert(item.dims.begin() + axis, "1");
    return apply(item, "Unsqueeze", ", " + integers({spelt(axis, item.rank())}));
  }

  Item squeeze(Item item, int64_t axis) {
    const std::string axes = integers({spelt(axis, item.rank())});
    item.dims.erase(item.dims.begin() + axis);
    return apply(item, "Squeeze", ", " + axes);
  }

  Item change_rank(const Item& item) {
    const int64_t one = std::ranges::find(item.dims, "1") - item.dims.begin();
    if (one < item.rank() && item.rank() > 1 && random_.chance(0.7)) return squeeze(item, one);
    return unsqueeze(item, random_.between(0, item.rank()));
  }

  /// Never empty, so that every later node can run.
  Item slice(Item item) {
    constexpr int64_t far = INT64_MAX;
    const int64_t axis = any_axis(item);
    const Integers bounds = random_.pick<Integers>({{0, far, 1},
                                                    {0, 1, 1},
                                                    {0, 2, 1},
                                                    {-1, far, 1},
                                                    {-2, 3000, 1},
                                                    {0, far, 2},
                                                    {-1, -far, -1}});
    std::string operands;
    for (const int64_t number : {bounds[0], bounds[1], spelt(axis, item.rank()), bounds[2]})
      operands += ", " + integers({number});
    item.dims[axis] = bounds[1] == 1 ? "1" : "?";
    return apply(item, "Slice", operands);
  }

  /// Merges the last axes, with a constant shape in which 0 copies a dimension.
  Item reshape(Item item) {
    Integers shape(any_axis(item), 0);
    shape.push_back(-1);
    item.dims.resize(shape.size());
    item.dims.back() = "?";
    return apply(item, "Reshape", ", " + integers(shape));
  }

  /// Shuffles the dimensions and may merge two, as exporters do it: Shape, Gather, Mul, Concat.
  Item computed_reshape(Item item) {
    const std::string shape = apply(item, "Shape").name;
    std::vector<std::string> parts;
    std::vector<std::string> dims;
    for (const int64_t axis : permutation(item)) {
      const std::string size =
          node(fmt::format("Gather({}, {})", shape, integers({spelt(axis, item.rank())})));
      if (!parts.empty() && random_.chance(0.3)) {
        parts.back() = node(fmt::format("Mul({}, {})", parts.back(), size));
        dims.back() = "?";
      } else {
        parts.push_back(size);
        dims.push_back(item.dims[axis]);
      }
    }
    item.dims = dims;
    return apply(item, "Reshape",
                 ", " + node(fmt::format("Concat<axis = 0>({})", fmt::join(parts, ", "))));
  }

  Item elementwise(const Item& item) {
    if (random_.chance(0.4)) {
      const char* op = random_.pick({"Neg", "Abs", "Identity", "Relu"});
      return apply(item, item.type == "int64" ? "Neg" : op);
    }
    const char* op = random_.pick({"Add", "Sub", "Mul"});
    const int number = random_.pick({0, 1, 1, 2, -3});
    const char* shape = random_.pick({"", "[1]"});
    return apply(
        item, op,
        ", " + node(fmt::format("Constant<value = {}{} {{{}}}>()", item.type, shape, number)));
  }

  /// Reads `item` twice, so that what lies before it is shared.
  Item diamond(const Item& item) {
    const Item other = round_trip(item);
    return apply(item, random_.pick({"Add", "Sub"}), ", " + other.name);
  }

  Item branch(Item item) {
    const std::string condition =
        random_.chance(0.6)
            ? "flag"
            : node(fmt::format("Constant<value = bool {{{}}}>()", random_.below(2)));
    std::string outer = std::exchange(nodes_, "");
    std::vector<std::string> bodies;
    for (const char* name : {"then_branch", "else_branch"}) {
      const Item result = round_trip(round_trip(item));
      bodies.push_back(fmt::format("{} = body () => ({}) {{\n{}  }}", name, declaration(result),
                                   std::exchange(nodes_, "")));
    }
    nodes_ = std::move(outer);
    item.name = node(fmt::format("If({}) <{}>", condition, fmt::join(bodies, ", ")));
    return item;
  }

  /// Something of the same type and shape.
  Item round_trip(const Item& item) {
    switch (random_.below(9)) {
      case 0:
      case 1:
      case 2: {
        const Integers perm = permutation(item);
        Integers inverse(perm.size());
        for (int64_t i = 0; i < item.rank(); ++i) inverse[perm[i]] = i;
        const Item turned = transpose(item, perm);
        return transpose(random_.chance(0.5) ? elementwise(turned) : turned, inverse);
      }
      case 3: return cast(any_cast(item), item.type);
      case 4: {
        const int64_t axis = any_axis(item);
        return squeeze(unsqueeze(item, axis), axis);
      }
      case 5: return random_.chance(0.5) ? branch(item) : elementwise(item);
      default: return elementwise(item);
    }
  }

  Item step(const Item& item) {
    switch (random_.below(11)) {
      case 0:
      case 1: return transpose(item, permutation(item));
      case 2: return any_cast(item);
      case 3: return change_rank(item);
      case 4: return slice(item);
      case 5: return reshape(item);
      case 6: return computed_reshape(item);
      case 7: return diamond(item);
      case 8: return branch(item);
      default: return round_trip(item);
    }
  }

  Random random_;
  std::vector<Item> items_;
  std::string nodes_;
  int count_ = 0;
};

TEST_CASE("each case keeps its meaning and meets its claims" * doctest::test_suite("cases")) {
  const std::filesystem::directory_iterator folder(source_path("tests/cases"));
  const std::set<std::filesystem::path> paths(begin(folder), end(folder));
  REQUIRE(paths.size() >= 25);
  for (const std::filesystem::path& path : paths) {
    const std::string text = read_file(path);
    // tests/python/test_cases.py makes the weights and the feeds for these.
    if (has(text, "# weight:") || has(text, "# feed:")) continue;
    if (has(text, "# needs a recent runtime") && std::getenv("REWRITE_RUNTIME")) continue;
    SUBCASE(path.stem().c_str()) {
      CHECK_NOTHROW(check_claims(
          text, soundly_rewritten(built_in_packs(), model_of(text), options_of(text))));
    }
  }
}

// REWRITE_TEST_GRAPHS=10000 makes it a longer search.
TEST_CASE("random graphs keep their outputs" * doctest::test_suite("random-graphs")) {
  const char* wanted = std::getenv("REWRITE_TEST_GRAPHS");
  const int graphs = wanted ? std::stoi(wanted) : 400;
  int64_t before = 0;
  int64_t after = 0;
  for (int seed = 0; seed < graphs; ++seed) {
    const std::string text = GraphWriter(seed).write();
    INFO("seed ", seed, ":\n", text);
    Report report;
    CHECK_NOTHROW(report = soundly_rewritten(built_in_packs(), model_of(text)).report);
    before += report.nodes_before();
    after += report.nodes_after();
  }
  // Otherwise the graphs no longer exercise the rules.
  CHECK(after < before / 2);
}

}  // namespace
}  // namespace rewrite::testing
