# The peers, and what the benchmark needs to judge their results.
channels: [conda-forge]
dependencies:
  - python=3.12
  - pip
  - pip:
      - numpy
      - pyyaml
      - matplotlib
      # Not pinned: these are what a user installs today.
      - onnx
      - onnxruntime
      # For onnxruntime.transformers and onnxruntime.quantization.
      - packaging
      - sympy
      - onnxsim==0.8.1
      - onnxoptimizer==0.4.2
      - onnxslim==0.1.99
      - onnxscript==0.7.2
