# The peers, and what the benchmark needs to judge their results.
channels: [conda-forge]
dependencies:
  - python=3.12
  - numpy
  - pyyaml
  - matplotlib-base
  - onnx
  - onnxruntime ==1.24.2 *cpu*
  - pip
  # conda-forge lacks the first two, and these releases of the others.
  - pip:
      - onnxsim==0.8.1
      - onnxoptimizer==0.4.2
      - onnxslim==0.1.98
      - onnxscript==0.7.2
