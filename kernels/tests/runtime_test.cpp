// The library inside ONNX Runtime, against the unfused graph. Arguments: the library, and the
// rewrite program.
#include <onnx/defs/parser.h>
#include <onnxruntime_cxx_api.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "kernels/tests/halves.h"

namespace rewrite::kernels {
namespace {

using Dims = std::vector<int64_t>;

struct Case {
  std::string op;
  std::string nodes;
  /// Empty for "either".
  std::string from;
  std::string to;
};

class Checker {
 public:
  Checker(const char* library, char* program) : library_(library), program_(program) {
    std::filesystem::create_directory(folder_);
  }
  ~Checker() { std::filesystem::remove_all(folder_); }

  bool agrees(const Case& test, const std::string& from, const std::string& to) {
    const std::string text = "<ir_version: 10, opset_import: [\"\": 18]> g (" + from +
                             "[N,67] a, " + from + "[67] b, " + from + "[N,1] c) => (" + to +
                             "[?,?] y) {" + test.nodes + "}";
    save(text, "plain.onnx");
    const std::string plain = folder_ / "plain.onnx";
    const std::vector<double> want = run(plain, false, from);
    bool good = true;
    for (const bool stored : {true, false}) {
      const std::string fused = folder_ / "fused.onnx";
      good &= rewrite({"--quiet", "--target", "cuda", plain, "-o", fused,
                       stored ? "--check" : "--no-definitions"});
      // The profile names the kernels that ran; a stored function shows as its own nodes.
      good &= near(want, run(fused, true, from)) &&
              profile_.find("\"" + test.op + "\"") != std::string::npos;
      if (stored)
        good &= near(want, run(fused, false, from)) &&
                profile_.find("\"" + test.op + "\"") == std::string::npos;
    }
    std::printf("%s: %s of %s\n", good ? "ok" : "FAILED", test.op.c_str(), from.c_str());
    return good;
  }

  bool refuses(const std::string& attribute) {
    save(
        "<ir_version: 10, opset_import: [\"\": 18, \"onnx_extended.ortops.optim.cuda\": 1]> g "
        "(float[N,67] a, float[67] b, float[N,1] c) => (float[?,?] y)"
        "{ y = onnx_extended.ortops.optim.cuda.SubMul<" +
            attribute + " = 1>(a, b, c) }",
        "plain.onnx");
    try {
      run(folder_ / "plain.onnx", true, "float");
    } catch (const Ort::Exception& error) {
      if (std::string(error.what()).find(attribute) != std::string::npos) return true;
    }
    std::printf("FAILED: the attribute %s is not refused\n", attribute.c_str());
    return false;
  }

 private:
  static bool near(const std::vector<double>& want, const std::vector<double>& got) {
    return std::ranges::equal(
        want, got, [](double x, double y) { return std::abs(x - y) <= 2e-3 * (1 + std::abs(x)); });
  }

  void save(const std::string& text, const char* name) const {
    onnx::ModelProto model;
    if (!onnx::OnnxParser::Parse(model, text.c_str()).IsOK())
      throw std::runtime_error("cannot parse " + text);
    std::ofstream(folder_ / name, std::ios::binary) << model.SerializeAsString();
  }

  bool rewrite(std::vector<std::string> words) const {
    std::vector<char*> arguments{program_};
    for (std::string& word : words) arguments.push_back(word.data());
    arguments.push_back(nullptr);
    pid_t child = 0;
    int status = 1;
    return posix_spawn(&child, program_, nullptr, nullptr, arguments.data(), environ) == 0 &&
           waitpid(child, &status, 0) == child && status == 0;
  }

  std::vector<double> run(const std::string& model, bool with_library, const std::string& type) {
    Ort::SessionOptions options;
    options.EnableProfiling((folder_ / "profile").c_str());
    if (with_library) options.RegisterCustomOpsLibrary(library_);
    Ort::Session session(environment_, model.c_str(), options);
    Ort::AllocatorWithDefaultOptions allocator;
    std::vector<Ort::Value> inputs;
    for (const Dims& shape : {Dims{1031, 67}, Dims{67}, Dims{1031, 1}}) {
      const auto element = type == "float" ? ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT
                                           : ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16;
      Ort::Value& input = inputs.emplace_back(
          Ort::Value::CreateTensor(allocator, shape.data(), shape.size(), element));
      for (size_t i = 0, count = input.GetTensorTypeAndShapeInfo().GetElementCount(); i < count;
           ++i) {
        const float value = static_cast<float>((i * 37 + inputs.size() * 11) % 61) / 16 - 2;
        if (type == "float") input.GetTensorMutableData<float>()[i] = value;
        if (type != "float") input.GetTensorMutableData<Half>()[i] = narrow<Half>(value);
      }
    }
    const char* names[] = {"a", "b", "c", "y"};
    const Ort::Value output =
        std::move(session.Run(Ort::RunOptions(), names, inputs.data(), 3, names + 3, 1)[0]);
    std::ifstream profile(session.EndProfilingAllocated(allocator).get());
    std::getline(profile, profile_, '\0');
    const auto info = output.GetTensorTypeAndShapeInfo();
    std::vector<double> values(info.GetElementCount());
    const bool is_float = info.GetElementType() == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
    for (size_t i = 0; i < values.size(); ++i)
      values[i] =
          is_float ? output.GetTensorData<float>()[i] : value_of(output.GetTensorData<Half>()[i]);
    return values;
  }

  const char* library_;
  char* program_;
  std::filesystem::path folder_ =
      std::filesystem::temp_directory_path() / ("rewrite-ops-" + std::to_string(getpid()));
  Ort::Env environment_{ORT_LOGGING_LEVEL_FATAL};
  std::string profile_;
};

}  // namespace
}  // namespace rewrite::kernels

int main(int argc, char** argv) {
  using namespace rewrite::kernels;
  if (argc != 3) return 2;
  Checker checker(argv[1], argv[2]);
  std::vector<Case> cases{
      {"Transpose2DCastFP16", "t = Transpose(a) y = Cast<to=10>(t)", "float", "float16"},
      {"Transpose2DCastFP32", "t = Cast<to=1>(a) y = Transpose<perm=[1,0]>(t)", "float16", "float"},
      {"MulMulAdd", "s = Mul(a, b) t = Mul(a, c) y = Add(s, t)"},
      {"MulSigmoid", "s = Sigmoid(a) y = Mul(a, s)"},
      {"MulMulSigmoid", "s = Sigmoid(a) t = Mul(a, s) y = Mul(t, c)"},
      {"NegXplus1", "k = Constant<value=float {1}>() one = CastLike(k, a) y = Sub(one, a)"}};
  for (const std::string op : {"AddAdd", "MulMul", "AddMul", "MulAdd", "SubMul", "MulSub"}) {
    cases.push_back({op, "t = " + op.substr(0, 3) + "(a, b) y = " + op.substr(3) + "(t, c)"});
  }
  bool good = checker.refuses("negative") && checker.refuses("transposeMiddle");
  for (const Case& test : cases) {
    if (!test.from.empty()) good &= checker.agrees(test, test.from, test.to);
    if (test.from.empty())
      good &= checker.agrees(test, "float", "float") && checker.agrees(test, "float16", "float16");
  }
  return good ? 0 : 1;
}
