#pragma once

#include <cstdint>

// Field numbers of onnx.proto. Fields that are not named here pass through as they are.
namespace rewrite::fields {

namespace model {
constexpr uint32_t ir_version = 1, graph = 7, opset_import = 8, training_info = 20, functions = 25;
}
namespace opset {
constexpr uint32_t domain = 1, version = 2;
}
namespace graph {
constexpr uint32_t node = 1, name = 2, initializer = 5, doc_string = 10, input = 11, output = 12,
                   value_info = 13, quantization_annotation = 14, sparse_initializer = 15;
}
namespace function {
constexpr uint32_t name = 1, input = 4, output = 5, attribute = 6, node = 7, opset_import = 9,
                   domain = 10, attribute_proto = 11, value_info = 12, overload = 13;
}
namespace node {
constexpr uint32_t input = 1, output = 2, name = 3, op_type = 4, attribute = 5, doc_string = 6,
                   domain = 7, overload = 8, metadata_props = 9, device_configurations = 10;
}
namespace device_configuration {
constexpr uint32_t sharding_spec = 2;
}
namespace sharding_spec {
constexpr uint32_t tensor_name = 1;
}
namespace attribute {
constexpr uint32_t name = 1, f = 2, i = 3, s = 4, t = 5, g = 6, floats = 7, ints = 8, strings = 9,
                   tensors = 10, graphs = 11, type = 20, ref_attr_name = 21, sparse_tensor = 22,
                   sparse_tensors = 23;
}
namespace tensor {
constexpr uint32_t dims = 1, data_type = 2, segment = 3, float_data = 4, int32_data = 5,
                   string_data = 6, int64_data = 7, name = 8, raw_data = 9, double_data = 10,
                   uint64_data = 11, external_data = 13, data_location = 14;
}
namespace sparse_tensor {
constexpr uint32_t values = 1, indices = 2;
}
namespace annotation {
constexpr uint32_t tensor_name = 1, parameters = 2;
}
namespace entry {
constexpr uint32_t key = 1, value = 2;
}
namespace value_info {
constexpr uint32_t name = 1, type = 2;
}
namespace type {
constexpr uint32_t tensor = 1, sequence = 4, map = 5, sparse_tensor = 8, optional = 9;
}
namespace tensor_type {
constexpr uint32_t elem_type = 1, shape = 2;
}
namespace shape {
constexpr uint32_t dim = 1;
}
namespace dimension {
constexpr uint32_t value = 1, param = 2;
}

}  // namespace rewrite::fields
