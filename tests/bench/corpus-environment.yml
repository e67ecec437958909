# What the export scripts need. Other versions export other graphs.
channels: [conda-forge]
dependencies:
  - python=3.12
  - numpy
  - pyyaml
  - onnx=1.21
  - onnxruntime ==1.24.2 *cpu*
  - onnxscript=0.5.6
  - pytorch-cpu=2.10
  - torchvision=0.25
  - transformers=5.17
  - pip
