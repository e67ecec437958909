# The tool chain for a wheel. The libraries are those of ../../../environment.yml.
channels: [conda-forge]
dependencies:
  # A newer compiler would need a newer C++ library than the systems that the wheel is for.
  - gxx=12
  # Later ones mark a program as needing more than the plain x86-64, which auditwheel refuses.
  - sysroot_linux-64=2.28
  - cmake=4
  - ninja
  - ccache
  - cuda-nvcc=12.9
  - cuda-cudart-dev=12.9
  - cuda-cudart-static=12.9
  - libonnx=1.22
  - libprotobuf=7.35
  - libabseil
  - onnxruntime-cpp ==1.24.2 *cpu*
  - yaml-cpp=0.8
  - fmt=12.2
  - cli11=2.7
  - nlohmann_json=3.12
  - libzip=1
  - eigen=5
  - libz3=5.1.0
