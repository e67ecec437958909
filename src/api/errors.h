#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "interpreter/graph/error.h"
#include "interpreter/language/source.h"
#include "rewrite/rewrite.h"

namespace rewrite {

/// The diagnostics one below the other, cut short after the first hundred.
std::string join_diagnostics(std::span<const Diagnostic> diagnostics);

/// Runs some work, and turns what it throws into the one public exception.
template <class Work>
auto with_public_errors(const Work& work) {
  try {
    return work();
  } catch (const PackError& error) {
    throw Error(Error::Kind::bad_input, error.diagnostic.text());
  } catch (const InputError& error) {
    throw Error(Error::Kind::bad_input, std::string("error: ") + error.what());
  } catch (const std::filesystem::filesystem_error& error) {
    throw Error(Error::Kind::bad_input,
                "error: " + error.path1().string() + ": " + error.code().message());
  }
}

}  // namespace rewrite
