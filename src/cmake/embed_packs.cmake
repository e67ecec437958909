# Writes OUTPUT, a source file that holds the packs in the folder RULES. A rule's tests are left
# out, as only lint reads them and they would slow every start; their lines stay, empty.
file(GLOB packs "${RULES}/*.yaml")
set(entries "")
foreach(pack IN LISTS packs)
  get_filename_component(name "${pack}" NAME)
  file(READ "${pack}" text)
  while(text MATCHES "\n    tests:(\n      [^\n]*|\n)*")
    set(tests "${CMAKE_MATCH_0}")
    string(REGEX REPLACE "[^\n]+" "" blank "${tests}")
    string(FIND "${text}" "${tests}" start)
    string(LENGTH "${tests}" length)
    math(EXPR end "${start} + ${length}")
    string(SUBSTRING "${text}" 0 ${start} before)
    string(SUBSTRING "${text}" ${end} -1 after)
    set(text "${before}${blank}${after}")
  endwhile()
  string(APPEND entries "      {\"${name}\", R\"pack(${text})pack\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"src/job/pack_files.h\"

std::span<const rewrite::EmbeddedPack> rewrite::embedded_packs() {
  static constexpr EmbeddedPack packs[]{
${entries}  };
  return packs;
}
")
