# Everything that building, testing and linting need. `./dev` creates it.
channels: [conda-forge]
dependencies:
  - gxx=14
  - cmake=4
  - ninja
  - ccache
  - mold
  - clang-tools=22.1.0
  - clang-22
  # Its static runtime works with the drivers of CUDA 12 and 13, and so with every GPU wheel of ONNX Runtime.
  - cuda-nvcc=12.9
  - cuda-cudart-dev=12.9
  - cuda-cudart-static=12.9
  - cuda-cuobjdump=12.9
  - libonnx=1.22
  - libprotobuf=7.35
  - libabseil
  # For its headers. The library is loaded when it is needed, and by default it is pip's.
  - onnxruntime-cpp ==1.24.2 *cpu*
  - yaml-cpp=0.8
  - fmt=12.2
  - doctest=2.5
  - cli11=2.7
  - nlohmann_json=3.12
  - libzip=1
  - eigen=5
  - libz3=5.1.0
  - python=3.11
  - ruff=0.16
  - mypy=2.3
  - pip
  - pip:
      # Not pinned: this is what a user installs today.
      - onnxruntime
      # As libonnx, since the meanings of the prover are held to its operator tests.
      - onnx==1.22.*
      - nanobind==3.1.0
      - nanobind-backend
      - pytest
