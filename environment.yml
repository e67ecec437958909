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
  - cuda-nvcc=13.0
  - cuda-cudart-dev=13.0
  - cuda-cudart-static=13.0
  - libonnx=1.22
  - libprotobuf=7.35
  - libabseil
  - onnxruntime-cpp=1.24.2=*cpu*
  - yaml=0.2.5
  - fmt=12.2
  - doctest=2.5
  - cli11=2.7
  - nlohmann_json=3.12
  - libzip=1
  - python=3
  - ruff
  - mypy
