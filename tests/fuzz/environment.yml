channels: [conda-forge]
dependencies:
  - clangxx=23
  - compiler-rt=23
  - libstdcxx-devel_linux-64=14
  - libgcc-devel_linux-64=14
