# Every tool and library that the project builds with. `./dev` installs it into .dev/env.
name: libmonitor
channels:
  - conda-forge
dependencies:
  # Tools
  - gxx=14
  - sysroot_linux-64=2.28
  - cmake=4
  - ninja=1
  - patchelf=0.17
  - cuda-version=13.0
  - cuda-nvcc=13.0
  - cuda-cudart-static=13.0
  - cuda-cccl=13.0
  # Core
  - libboost-headers=1.91
  - yaml-cpp=0.8
  - libhwy=1.4
  - libsqlite=3.54=h0737f62_*  # the other build links 37 MiB of ICU
  - sqlitecpp=3.3
  - zstd=1.5
  - spdlog=1.17
  - cli11=2
  - rapidjson=1.1
  - cpp-httplib=0.43
  - libcurl=8
  - prometheus-cpp=1.3
  # Dashboard
  - imgui=1.92.3
  - implot=0.17
  - glfw=3
  - libgl-devel=1
  - libpng=1.6
  - font-ttf-source-code-pro=2
  # Python
  - python=3.12
  - nanobind=2
  - dlpack=1
  - wheel
  # Tests and checks. A wheel's build leaves out the rest of this file.
  - numpy=2
  - pytorch-cpu=2
  - catch2=3
  - nlohmann_json=3.12  # a parser other than the one that wrote the text
  - pytest=9
  - pandas=3
  - jsonschema=4
  - pyyaml=6
  - transformers=5
  - accelerate=1
  - lightning=2
  - clang-format=22
  - clang-tools=22
  - clang-22  # the headers that clang-tidy needs for CUDA and intrinsics
  - ruff=0.16
  - mypy=1
  - pip
  - pip:  # conda-forge's jaxlib and TensorBoard need other versions of Abseil than its PyTorch
      - jax==0.12.*
      - optax==0.2.*
      - tensorboard==2.*
