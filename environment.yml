# Every tool and library that the project builds with. `./dev` installs it into .dev/env.
name: libmonitor
channels:
  - conda-forge
dependencies:
  # Tools
  - gxx_linux-64=16
  - gxx=16
  - sysroot_linux-64=2.28
  - cmake=4.4
  - ninja=1.13
  - patchelf=0.19
  # Core
  - libboost-headers=1.91
  - yaml-cpp=0.8
  - libhwy=1.4
  - libsqlite=3.54.1=h0737f62_*  # the other build links 37 MiB of ICU
  - sqlitecpp=3.3
  - zstd=1.5
  - spdlog=1.17
  - cli11=2.7
  - rapidjson=1.1
  - cpp-httplib=0.43
  - libcurl=8
  - prometheus-cpp=1.3
  # Dashboard
  - imgui=1.92.3  # the one that ImPlot is built against
  - implot=0.17
  - glfw=3.5
  - libgl-devel=1
  - libpng=1.6
  - font-ttf-source-code-pro=2
  # Python
  - python=3.13  # the one that PyTorch is built for
  - dlpack=1.3
  - wheel
  - pip
  - pip:  # what conda-forge has only in older releases
      - cuda-toolkit[nvcc,cudart,cccl]==13.5.*
      - nanobind==3.*
      # Tests and checks. A wheel's build leaves out the rest of this file.
      - transformers==5.*
      - accelerate==1.*
      - lightning==2.*
      - jax==0.12.*
      - optax==0.2.*
      - tensorboard==2.*
      - pytest==9.*
      - ruff==0.17.*
      - mypy==2.*
  - numpy=2
  - pytorch-cpu=2.14
  - catch2=3.16
  - nlohmann_json=3.12  # a parser other than the one that wrote the text
  - pandas=3
  - jsonschema=4
  - pyyaml=6
  - clang-format=22
  - clang-tools=22
  - clang-22  # the headers that clang-tidy needs for CUDA and intrinsics
