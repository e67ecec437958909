#include "src/measure/npz.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <zip.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <deque>

#include "src/model/files.h"

namespace rewrite {
namespace {

constexpr uint64_t max_array_bytes = uint64_t{4} << 30;

/// The text between `open` and `close` after a key of the header's dictionary.
std::string_view header_value(std::string_view header, std::string_view key, char open,
                              char close) {
  const size_t at = header.find(key);
  const size_t begin = at == std::string_view::npos ? at : header.find(open, at + key.size());
  if (begin == std::string_view::npos) throw InputError("its header is damaged");
  return header.substr(begin + 1, header.find(close, begin + 1) - begin - 1);
}

/// Empty for a type that NumPy lacks.
std::string dtype_of(ElementType type) {
  if (!is_plain(type) || type == ElementType::bfloat16) return "";
  char letter = is_signed(type) ? 'i' : 'u';
  if (is_real(type)) letter = 'f';
  if (type == ElementType::boolean) letter = 'b';
  return fmt::format("{}{}{}", bit_width(type) == 8 ? '|' : '<', letter, bit_width(type) / 8);
}

ElementType type_of(std::string_view description) {
  for (const ElementType type : TypeSet::all().members()) {
    if (!description.empty() && description == dtype_of(type)) return type;
  }
  throw InputError(fmt::format("its dtype {} is not a little-endian number or bool", description));
}

/// Brings an array whose first axis varies fastest into C order.
std::string from_fortran_order(std::string_view bytes, const std::vector<int64_t>& dims,
                               size_t width) {
  std::string result;
  for (size_t i = 0; i < bytes.size() / width; ++i) {
    size_t rest = i;
    size_t source = 0;
    for (size_t axis = dims.size(); axis-- > 0; rest /= dims[axis])
      source = source * dims[axis] + rest % dims[axis];
    result += bytes.substr(source * width, width);
  }
  return result;
}

}  // namespace

TensorPtr parse_npy(std::string_view bytes) {
  if (bytes.size() < 12 || !bytes.starts_with("\x93NUMPY"))
    throw InputError("it is no NumPy array");
  const size_t length_width = bytes[6] == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, bytes.data() + 8, length_width);
  const std::string_view header = bytes.substr(8 + length_width, length);
  const std::string_view data = bytes.substr(8 + length_width + header.size());
  const ElementType type = type_of(header_value(header, "'descr':", '\'', '\''));
  std::vector<int64_t> dims;
  const std::string_view shape = header_value(header, "'shape':", '(', ')');
  for (const char* at = shape.begin(); at < shape.end(); ++at) {
    if (*at >= '0' && *at <= '9') at = std::from_chars(at, shape.end(), dims.emplace_back()).ptr;
  }
  const auto count = element_count(dims);
  if (!count || byte_count(type, *count) != std::ssize(data))
    throw InputError("its data does not fit its shape");
  const bool fortran = header.find("'fortran_order': True") != std::string_view::npos;
  return make_tensor(type, dims,
                     Bytes::own(fortran ? from_fortran_order(data, dims, bit_width(type) / 8)
                                        : std::string(data)));
}

bool fits_npy(const Tensor& tensor) { return !tensor.opaque && !dtype_of(tensor.type).empty(); }

std::string npy_bytes(const Tensor& tensor) {
  constexpr size_t preamble = 10;
  std::string header = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{})}}",
                                   dtype_of(tensor.type), fmt::join(tensor.dims, ", "),
                                   tensor.dims.size() == 1 ? "," : "");
  header.append(63 - (preamble + header.size()) % 64, ' ').append("\n");
  const std::string lengths{1, 0, static_cast<char>(header.size()),
                            static_cast<char>(header.size() >> 8)};
  return "\x93NUMPY" + lengths + header + std::string(tensor.data.view);
}

std::string npz_bytes(const Feed& arrays) {
  // libzip writes no archive that has no entry.
  std::string bytes = "PK\x05\x06" + std::string(18, '\0');
  const std::unique_ptr<zip_source_t, decltype(&zip_source_free)> buffer(
      zip_source_buffer_create(nullptr, 0, 0, nullptr), zip_source_free);
  zip_source_keep(buffer.get());
  zip_t* archive = zip_open_from_source(buffer.get(), ZIP_TRUNCATE, nullptr);
  std::deque<std::string> members;
  for (const auto& [name, tensor] : arrays) {
    if (!fits_npy(*tensor)) continue;
    const std::string& member = members.emplace_back(npy_bytes(*tensor));
    const zip_int64_t index =
        zip_file_add(archive, (name + ".npy").c_str(),
                     zip_source_buffer(archive, member.data(), member.size(), 0), 0);
    zip_set_file_compression(archive, index, ZIP_CM_STORE, 0);
  }
  if (zip_close(archive) != 0) throw InputError("the arrays cannot be packed");
  if (zip_stat_t size{}; !members.empty() && zip_source_stat(buffer.get(), &size) == 0) {
    bytes.resize(size.size);
    zip_source_open(buffer.get());
    zip_source_read(buffer.get(), bytes.data(), bytes.size());
    zip_source_close(buffer.get());
  }
  return bytes;
}

Feed read_npz(const std::filesystem::path& path, const std::set<std::string>& wanted) {
  const Bytes file = map_file(path);
  zip_source_t* source = zip_source_buffer_create(file.view.data(), file.view.size(), 0, nullptr);
  const std::unique_ptr<zip_t, decltype(&zip_discard)> archive(
      zip_open_from_source(source, ZIP_RDONLY, nullptr), zip_discard);
  if (!archive) {
    zip_source_free(source);
    throw InputError(path.string() + ": this is no .npz file; write one with numpy.savez");
  }
  Feed feed;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    zip_stat_t entry{};
    zip_stat_index(archive.get(), i, 0, &entry);
    std::string name = entry.name ? entry.name : "";
    if (name.ends_with(".npy")) name.resize(name.size() - 4);
    feed[name] = nullptr;
    if (!wanted.contains(name)) continue;
    try {
      if (entry.size > max_array_bytes) throw InputError("it is larger than the limit of 4 GiB");
      std::string bytes(entry.size, '\0');
      const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> member(
          zip_fopen_index(archive.get(), i, 0), zip_fclose);
      if (!member || zip_fread(member.get(), bytes.data(), bytes.size()) != std::ssize(bytes))
        throw InputError("it cannot be unpacked");
      // The checksum is compared only at a read past the end.
      if (char more = 0; zip_fread(member.get(), &more, 1) != 0)
        throw InputError("it is damaged, as its checksum is wrong");
      feed[name] = parse_npy(bytes);
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: array \"{}\": {}", path.string(), name, error.what()));
    }
  }
  return feed;
}

}  // namespace rewrite
