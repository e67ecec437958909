# The files that `rewrite kernels` builds every library with, laid out as `--source` writes them.
set(kit ${PROJECT_BINARY_DIR}/kit)
file(GLOB kit_sources CONFIGURE_DEPENDS kernels/kit/*.h kernels/kit/*.cpp kernels/kit/*.cu)
foreach(source IN LISTS kit_sources)
  file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${source})
  configure_file(${source} ${kit}/${name} COPYONLY)
endforeach()
configure_file(kernels/kit/CMakeLists.txt ${kit}/CMakeLists.txt COPYONLY)
# PyPI's onnxruntime comes without its headers.
foreach(name IN ITEMS c_api ep_c_api cxx_api cxx_inline float16)
  configure_file(${ONNXRUNTIME_INCLUDE_DIR}/onnxruntime_${name}.h ${kit}/onnxruntime/onnxruntime_${name}.h COPYONLY)
endforeach()
