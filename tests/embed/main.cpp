#include <rewrite/rewrite.h>

#include <fstream>
#include <iostream>
#include <iterator>

// Rewrites a model from a file, then the result from bytes, then something that is no model.
int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const rewrite::Packs packs = rewrite::Packs::built_in();
  const rewrite::Report first = rewrite::rewrite_file(packs, argv[1], argv[2]);
  std::ifstream file(argv[2], std::ios::binary);
  const std::string written(std::istreambuf_iterator<char>(file), {});
  std::string again;
  const rewrite::Report second = rewrite::rewrite_bytes(packs, written, again);
  if (first.nodes_after() >= first.nodes_before() || !second.rewrites().empty() || again != written)
    return 1;
  try {
    rewrite::rewrite_bytes(packs, "no model", again);
  } catch (const rewrite::Error& error) {
    std::cout << first.nodes_before() << " nodes became " << first.nodes_after() << "\n";
    return error.kind() == rewrite::Error::Kind::bad_input ? 0 : 1;
  }
  return 1;
}
