package:
  name: rewrite
  version: 1.2.0

source:
  path: ../..

build:
  script:
    - >-
      cmake -S . -B conda-build -G Ninja ${CMAKE_ARGS} -DCMAKE_INSTALL_PREFIX=$PREFIX
      -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_PREFIX_PATH=$PREFIX -DCMAKE_BUILD_TYPE=Release
      -DCMAKE_CXX_FLAGS_RELEASE="-O2 -DNDEBUG" -DREWRITE_TESTS=OFF
    - cmake --build conda-build --parallel ${CPU_COUNT}
    - cmake --install conda-build

requirements:
  build:
    - gxx_linux-64 14.*
    - cuda-nvcc 12.9.*
    - cmake
    - ninja
  host:
    - libonnx 1.22.*
    - libprotobuf 7.35.*
    - libabseil
    - onnxruntime-cpp ==1.24.2 *cpu*
    - yaml-cpp 0.8.*
    - fmt 12.2.*
    - cli11 2.7.*
    - nlohmann_json 3.12.*
    - libzip 1.*
    - eigen 5.*
    - libz3 5.1.*
  run:
    - libz3 >=5.1
    - libonnx 1.22.*
    - onnxruntime-cpp >=1.23
  ignore_run_exports:
    # It is loaded when it is needed, so any later release will do.
    from_package: [onnxruntime-cpp, libz3]
    # The CUDA runtime is linked statically, and only a driver is needed to use it.
    by_name: [cuda-version]

tests:
  - script:
      - rewrite lint --strict $(rewrite path rules)/casts.yaml
      - test -f $(rewrite path ops)

about:
  summary: Rewrites ONNX models from YAML rules
