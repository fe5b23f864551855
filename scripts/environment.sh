# The part of ./dev that keeps .dev/env in step with environment.yml.

state=$root/.dev
prefix=$state/env
cuda=$prefix/cuda

# Runs a pip command without the user's settings that would refuse it or install elsewhere.
plain_pip() {
  PIP_USER=0 PIP_REQUIRE_VIRTUALENV=0 PIP_ROOT_USER_ACTION=ignore PIP_DISABLE_PIP_VERSION_CHECK=1 "$@"
}

# The part of environment.yml that this command needs.
specification() {
  if [[ $command == wheel ]]; then sed '/# Tests and checks/,$d'; else cat; fi <"$root/environment.yml"
}

# Its packages from conda-forge, and those from PyPI, which are indented further.
conda_packages() { specification | sed -En '/^dependencies:/,$ s/^  - ([^ :]+)( .*)?$/\1/p'; }
pypi_packages() { specification | sed -En 's/^      - ([^ ]+).*/\1/p'; }

# py-rattler, from the conda project, can install micromamba. `pip install --target` is allowed even where
# the system's Python is externally managed.
fetch_micromamba() {
  echo "dev: no micromamba, mamba or conda on PATH, so getting micromamba"
  local packages=$state/rattler venv=$state/venv pip=(python3 -m pip)
  if ! "${pip[@]}" --version &>/dev/null; then
    if python3 -m venv --clear "$venv" &>/dev/null; then
      pip=("$venv/bin/python" -m pip)
    elif command -v uv >/dev/null; then
      pip=(uv pip)
    else
      fail "getting micromamba needs python3 with pip or venv, or uv. Put one of them, or micromamba" \
        "itself, on PATH (Debian and Ubuntu: the package python3-pip)"
    fi
  fi
  plain_pip "${pip[@]}" install --quiet --upgrade --target "$packages" 'py-rattler>=0.9,<1'
  PYTHONPATH=$packages python3 "$root/scripts/get_micromamba.py" "$state/micromamba"
  rm -rf "$packages" "$venv"
}

install_environment() {
  if [[ -f $state/prefix && $(<"$state/prefix") != "$prefix" ]]; then
    echo "dev: the checkout has moved, and the environment and builds hold its old path: starting afresh"
    rm -rf "$prefix" "$state/installed.yml" "$state/prefix" "$root/build"
  fi
  if [[ -d $prefix && -f $state/installed.yml && $(<"$state/installed.yml") == "$(specification)"* ]]; then return; fi
  [[ $root != *[[:space:]]* ]] ||
    fail "conda's compilers do not work under '$root': move the checkout to a path without spaces"

  local tool packages
  if ! tool=$(type -P micromamba || type -P mamba || type -P conda); then
    tool=$state/micromamba/bin/micromamba
    [[ -x $tool ]] || fetch_micromamba
  fi
  # Afresh, since an update would keep the packages that are no longer listed, and their constraints.
  rm -rf "$prefix" "$state/installed.yml"
  echo "dev: installing the packages of environment.yml into $prefix"
  # The three tools agree on this form. Their `env` commands differ, above all in which channels they add.
  mapfile -t packages < <(conda_packages)
  "$tool" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${packages[@]}"
  mapfile -t packages < <(pypi_packages)
  plain_pip "$prefix/bin/python" -m pip install --quiet "${packages[@]}"
  ln -sr "$prefix"/lib/python3.??/site-packages/nvidia/cu13 "$cuda"
  ln -s libcudart.so.13 "$cuda/lib/libcudart.so" # without it, CMake takes the runtime of another toolkit
  printf %s "$prefix" >"$state/prefix"
  specification >"$state/installed.yml"
}

# What `conda activate` does, without needing the tool. The packages' scripts select the compilers.
activate_environment() {
  [[ ${CONDA_PREFIX:-} != "$prefix" ]] || return 0
  export CONDA_PREFIX=$prefix PATH=$prefix/bin:$cuda/bin:$PATH CUDACXX=$cuda/bin/nvcc CUDAToolkit_ROOT=$cuda
  local script
  set +eu
  for script in "$prefix"/etc/conda/activate.d/*.sh; do source "$script"; done
  set -eu
  export CUDAHOSTCXX=$CXX
}
