#include "interpreter/codec/decode.h"
#include "interpreter/codec/encode.h"
#include "interpreter/graph/traversal.h"
#include "tests/harness.h"

namespace rewrite::testing {
namespace {

namespace fs = std::filesystem;

/// Not a multiple of the page size, and large enough that the file is mapped.
constexpr int64_t weight_bytes = 80'000;

std::string weights(char fill) { return std::string(weight_bytes, fill); }

/// A model whose first weight is dead, so that a rewrite moves the other two.
std::string whole_model() {
  Model model = decode_model(model_of(R"(
    g (float[20000] x) => (float[20000] y) <float a = {1}, float b = {2}, float c = {3}> {
      unread = Sub(x, a)
      sum = Add(x, b)
      y = Mul(sum, c)
    })"));
  for_each_node(*model.graph, [](const Node& node) {
    Value& weight = *node.inputs[1];
    const char fill = static_cast<char>('A' + weight.name[0] - 'a');
    set_constant(weight,
                 make_tensor(ElementType::float32, {weight_bytes / 4}, Bytes::own(weights(fill))));
  });
  return encode_model(model).flatten();
}

/// The same with each weight where `place` puts it, given its letter.
std::string model_reading(const std::function<ExternalPlace(char)>& place) {
  return encode_model(decode_model(whole_model()),
                      {.place = [&](const Tensor& tensor) { return place(tensor.data.view[0]); }})
      .flatten();
}

std::string model_reading(const std::string& location) {
  return model_reading(
      [&](char fill) { return ExternalPlace{location, (fill - 'A') * weight_bytes}; });
}

Files project(const std::string& data = "weights.bin") {
  return {{"m.onnx", model_reading(data)},
          {data, weights('A') + weights('B') + weights('C')},
          {"none.yaml", pack_text("")}};
}

/// Reads a model's data files, and notes the offsets that it asks for.
struct DataFiles final : TensorSource {
  fs::path folder;
  std::vector<int64_t> offsets;

  Bytes external(const ExternalPlace& place) override {
    offsets.push_back(place.offset);
    return Bytes::own(
        read_file(folder / place.location).substr(place.offset, place.length.value()));
  }
};

/// Checks that a rewritten model has its two weights, whole and aligned, in a data file.
void check_weights(const fs::path& path) {
  DataFiles data;
  data.folder = path.parent_path();
  const Model model = decode_model(Bytes::own(read_file(path)), data);
  const std::vector<Node*> nodes = sorted_nodes(*model.graph);
  REQUIRE(nodes.size() == 2);
  CHECK((nodes[0]->inputs[1]->constant->data.view == weights('B')));
  CHECK((nodes[1]->inputs[1]->constant->data.view == weights('C')));
  CHECK(data.offsets.size() == 2);
  for (const int64_t offset : data.offsets) CHECK(offset % 4096 == 0);
}

TEST_SUITE_BEGIN("external-data");

TEST_CASE("external data stays external, and the input is untouched") {
  const Scratch scratch(project());
  scratch.succeed("--rules none.yaml m.onnx -o out.onnx --check");
  check_weights(scratch.path("out.onnx"));
  Files left = scratch.files();
  CHECK(left.erase("out.onnx") + left.erase("out.onnx.data") == 2);
  CHECK((left == project()));
}

TEST_CASE("weights leave the model only when asked") {
  const Scratch scratch(Files{{"m.onnx", whole_model()}, {"none.yaml", pack_text("")}});
  scratch.succeed("--rules none.yaml m.onnx -o inside.onnx");
  CHECK_FALSE(fs::exists(scratch.path("inside.onnx.data")));
  CHECK(has(scratch.read("inside.onnx"), weights('C')));
  scratch.succeed("--rules none.yaml m.onnx -o outside.onnx --external-data");
  check_weights(scratch.path("outside.onnx"));
}

TEST_CASE("a long list of sizes stays in the model, where shape inference reads it") {
  const Scratch scratch(
      Files{{"none.yaml", pack_text("")},
            {"m.onnxtxt", "g (float[200] x) => (seq(float[1]) y) <int64[200] s = {1" +
                              repeated(", 1", 199) + "}> { y = SplitToSequence(x, s) }"}});
  scratch.succeed("--rules none.yaml m.onnxtxt -o out.onnx --external-data");
  CHECK_FALSE(fs::exists(scratch.path("out.onnx.data")));
}

TEST_CASE("a file for each tensor, at an odd offset") {
  const Scratch scratch(project());
  for (const char fill : {'A', 'B', 'C'})
    scratch.write(std::string("parts/") + fill, "..." + weights(fill));
  scratch.write("m.onnx", model_reading([](char fill) {
                  return ExternalPlace{std::string("parts/") + fill, 3};
                }));
  scratch.succeed("--rules none.yaml m.onnx -o out.onnx --check");
  check_weights(scratch.path("out.onnx"));
}

TEST_CASE("the links of a Hugging Face cache are followed, and never written through") {
  Files files = project();
  const Scratch scratch(Files{{"blobs/1", files["m.onnx"]},
                              {"blobs/2", files["weights.bin"]},
                              {"none.yaml", pack_text("")}});
  fs::create_directory(scratch.path("snapshot"));
  fs::create_symlink("../blobs/1", scratch.path("snapshot/m.onnx"));
  fs::create_symlink("../blobs/2", scratch.path("snapshot/weights.bin"));
  scratch.succeed("--rules none.yaml snapshot/m.onnx -o snapshot/m.onnx");
  check_weights(scratch.path("snapshot/m.onnx"));
  CHECK((scratch.read("blobs/1") == files["m.onnx"]));
  CHECK((scratch.read("blobs/2") == files["weights.bin"]));
}

TEST_CASE("a bad location is refused even though the file is there") {
  const Scratch scratch(project());
  for (const auto& [location, message] : Files{{scratch.path("weights.bin"), "is absolute"},
                                               {"../weights.bin", "climbs out"},
                                               {"a/../../weights.bin", "climbs out"},
                                               {"absent.bin", "absent.bin: cannot read it"},
                                               {"", "no valid location"}}) {
    scratch.write("inner/m.onnx", model_reading(location));
    CHECK_HAS(scratch.refuse(2, "--rules none.yaml inner/m.onnx"), message);
  }
}

TEST_CASE("a short data file and a length that contradicts the shape are refused") {
  const Scratch scratch(project());
  fs::resize_file(scratch.path("weights.bin"), 3 * weight_bytes - 1);
  CHECK_HAS(scratch.refuse(2, "--rules none.yaml m.onnx"), "weights.bin is too short");
  std::string model = scratch.read("m.onnx");
  model.replace(model.find("80000", model.find("length")), 5, "70000");
  scratch.write("m.onnx", model);
  CHECK_HAS(scratch.refuse(2, "--rules none.yaml m.onnx"), "float[20000] takes 80000");
}

TEST_CASE("rewriting in place leaves the new model, its data and nothing else") {
  const Scratch scratch(project("m.onnx.data"));
  for (int run = 0; run < 2; ++run) {
    scratch.succeed("--rules none.yaml m.onnx -o m.onnx");
    check_weights(scratch.path("m.onnx"));
    CHECK(scratch.files().size() == 3);
  }
}

TEST_CASE("the output never takes the place of the input's data") {
  const Scratch scratch(project("out.onnx.data"));
  CHECK_HAS(scratch.refuse(2, "--rules none.yaml m.onnx -o out.onnx.data"), "holds the weights");
  scratch.succeed("--rules none.yaml m.onnx -o out.onnx");
  check_weights(scratch.path("out.onnx"));
  CHECK((scratch.read("out.onnx.data") == project()["weights.bin"]));
}

TEST_CASE("a full disk leaves every file as it was") {
  const Scratch scratch(project("m.onnx.data"));
  scratch.write("whole.onnx", whole_model());
  scratch.succeed("--rules none.yaml m.onnx -o old.onnx");
  for (const std::string arguments : {"m.onnx -o m.onnx", "m.onnx -o old.onnx",
                                      "m.onnx -o new.onnx", "whole.onnx -o whole.onnx"}) {
    CHECK_HAS(scratch.refuse(2, "--rules none.yaml " + arguments, "ulimit -f 100"),
              "cannot write it");
  }
}

TEST_CASE("bytes in memory cannot have external data") {
  CHECK_HAS(failure_of(Error::Kind::bad_input, packs_of(""), model_reading("weights.bin")),
            "not read from a folder");
}

TEST_SUITE_END();

}  // namespace
}  // namespace rewrite::testing
