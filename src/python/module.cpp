// onnx_rewrite._native: the public header, with options as the words of the command line.

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "src/api/errors.h"
#include "src/pipeline/option_table.h"
#include "src/runtime/library.h"

namespace nb = nanobind;

namespace rewrite {
namespace {

using Path = std::filesystem::path;
using Words = std::vector<std::pair<std::string, std::string>>;

/// Names in a model need not be UTF-8.
nb::object text_of(std::string_view text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

Options options_of(const Words& words, const std::map<std::string, nb::bytes>& arrays) {
  Options options;
  with_public_errors([&] {
    for (const auto& [name, text] : words) {
      const auto spec = std::ranges::find(option_table(), name, &OptionSpec::name);
      if (spec == option_table().end()) throw InputError("there is no option --" + name);
      spec->apply(options, text);
    }
  });
  for (const auto& [name, bytes] : arrays)
    options.input_arrays[name] = {bytes.c_str(), bytes.size()};
  options.progress = [](std::string_view /*stage*/) {
    const nb::gil_scoped_acquire locked;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  };
  return options;
}

void raise_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object type = nb::module_::import_("onnx_rewrite").attr("Error");
    const nb::object raised = type(text_of(error.what()), static_cast<int>(error.kind()));
    PyErr_SetObject(type.ptr(), raised.ptr());
  }
}

}  // namespace
}  // namespace rewrite

NB_MODULE(_native, module) {
  using namespace rewrite;
  using Unlocked = nb::call_guard<nb::gil_scoped_release>;
  nb::register_exception_translator(raise_error);
  module.attr("version") = version();
  module.def("expect_runtime_in", Runtime::expect_in);
  module.def("option_table", [] {
    std::map<std::string_view, std::pair<bool, bool>> table;
    for (const OptionSpec& spec : option_table())
      table[spec.name] = {spec.value.empty(), spec.is_repeatable()};
    return table;
  });

  nb::class_<Options>(module, "Options").def(nb::new_(&options_of));
  nb::class_<Packs>(module, "Packs")
      .def_static(
          "load",
          nb::overload_cast<const std::vector<Path>&, bool, const std::vector<std::string>&>(
              &Packs::load),
          Unlocked());
  nb::class_<Report>(module, "Report")
      .def("json", &Report::json)
      .def("text", [](const Report& report) { return text_of(report.text()); })
      .def("html", [](const Report& report) { return text_of(report.html()); });

  nb::class_<Account>(module, "Account")
      .def_prop_ro("text", [](const Account& account) { return text_of(account.text); })
      .def_ro("json", &Account::json);

  module.def("inspect_file", inspect_file, Unlocked());
  module.def("compare_files", compare_files, Unlocked());
  module.def("rewrite_file", rewrite_file, Unlocked());
  module.def("rewrite_bytes",
             [](const Packs& packs, const nb::bytes& input, const Options& options) {
               const std::string_view bytes(input.c_str(), input.size());
               std::string output;
               Report report;
               {
                 const nb::gil_scoped_release unlocked;
                 report = rewrite_bytes(packs, bytes, output, options);
               }
               return std::pair(nb::bytes(output.data(), output.size()), report);
             });
}
