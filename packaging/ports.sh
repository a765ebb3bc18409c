# The part of ./dev that builds for other systems: x86_64 and aarch64 Linux from glibc 2.28, and Windows.
# shellcheck shell=bash
ports=$root/build/ports

# With a micromamba of its own, so that the machine needs no conda.
conda_create() {
  local prefix=$1
  shift
  whole "$root/build/micromamba" python packaging/conda_fetch.py "$root/build/micromamba" 'micromamba 2.9.*'
  "$root/build/micromamba/bin/micromamba" create --yes --quiet --prefix "$prefix" \
    --override-channels --channel conda-forge "$@"
}

# whole FOLDER COMMAND... runs the command unless it has once filled the folder.
whole() {
  local folder=$1
  shift
  [[ ! -e $folder.done ]] || return 0
  rm -rf "$folder"
  mkdir -p "$(dirname "$folder")"
  "$@"
  touch "$folder.done"
}

# From the system's own mirror. apt keeps its lists in a scratch folder, so the system is not changed.
fetch_sources() {
  local suite=$1 scratch mirror
  shift
  scratch=$(mktemp -d)
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Codename: bookworm' 'Origin: Debian' | head -n 1)
  mkdir -p "$scratch/lists/partial" "$ports/sources"
  echo "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] ${mirror:?run apt-get update} $suite main" \
    >"$scratch/sources.list"
  local apt=(apt-get -qq -oDir::Etc::SourceList="$scratch/sources.list" -oDir::Etc::SourceParts=-
    -oDir::State::Lists="$scratch/lists" -oDir::Cache="$scratch" -oAPT::Sandbox::User="$(id -un)")
  "${apt[@]}" update
  (cd "$scratch" && mkdir unpacked && cd unpacked && "${apt[@]}" source "$@" >/dev/null && mv -- */ "$ports/sources")
  rm -rf "$scratch"
}

fetch_all_sources() {
  fetch_sources bookworm fmtlib highway libcsv libzip protobuf pugixml zlib
  # Only the tests use it.
  fetch_sources trixie rapidcheck
}

# Sets `platform`, the wheel's tag, and `port_options`, for CMake.
set_up_port() {
  local port=$1 compiler
  case $port in
    x86_64) platform=manylinux_2_28_x86_64 compiler=(gxx_impl_linux-64=14.3.0 sysroot_linux-64=2.28) ;;
    aarch64) platform=manylinux_2_28_aarch64 compiler=(gxx_impl_linux-aarch64=14.3.0 sysroot_linux-aarch64=2.28) ;;
    windows) platform=win_amd64 compiler=(gxx_impl_win-64=14.3.0) ;;
    *)
      echo "$port is no port. Use x86_64, aarch64 or windows." >&2
      exit 2
      ;;
  esac
  whole "$ports/sources" fetch_all_sources
  whole "$ports/$port/toolchain" conda_create "$ports/$port/toolchain" "${compiler[@]}"
  export PATH=$ports/$port/toolchain/bin:$PATH CMAKE_C_COMPILER_LAUNCHER=ccache
  port_options=(-DCMAKE_TOOLCHAIN_FILE="$root/cmake/ports/$port.cmake" -DWHYDIFF_PORT_SOURCES="$ports/sources"
    -DONNXRUNTIME_INCLUDE_DIR="$(sed -n 's/^ONNXRUNTIME_INCLUDE_DIR:PATH=//p' build/dev/CMakeCache.txt)")
}

configure_port() { configure "$ports/$1/check" -DWHYDIFF_PYTHON=ON "${port_options[@]}"; }

# Leaves the wheel, and an archive of the program alone, in dist.
build_wheel() {
  local port=$1 made=$ports/$1/made
  set_up_port "$port"
  rm -rf "$made"
  CMAKE_ARGS=${port_options[*]} CMAKE_BUILD_PARALLEL_LEVEL=$(nproc) \
    pip wheel -q --no-deps --no-build-isolation --wheel-dir "$made" --config-settings build-dir="$ports/$port/wheel" .
  wheel tags --remove --platform-tag "$platform" "$made"/*.whl >/dev/null
  mkdir -p dist
  cp "$made"/*.whl dist
  python packaging/archive.py "$made"/*.whl dist
}

windows_packages() {
  pip install -q --no-deps --no-compile --only-binary=:all: --platform win_amd64 --python-version 3.11 --target "$@"
}

# A Windows Python, the runtimes' Windows wheels, and a Wine to run them in. Later Pythons need a later Wine.
fetch_windows() {
  local folder=$ports/windows
  whole "$folder/python" conda_create "$folder/python" --platform win-64 python=3.11
  whole "$folder/packages" windows_packages "$folder/packages" -r tests/ports/windows.requirements.txt
  whole "$folder/wine" env WINEPREFIX="$folder/wine" WINEDEBUG=-all wineboot --init
}

fetch_aarch64() {
  whole "$ports/aarch64/packages" pip install -q --no-deps --no-compile --only-binary=:all: --python-version 3.12 \
    --platform=manylinux_2_{17,27,28,31,35}_aarch64 --target "$ports/aarch64/packages" -r tests/ports/aarch64.requirements.txt
}

# The whole suite of a port: its wheel and archive, its C++ tests, and the commands' tests with its program.
test_port() {
  local port=$1
  shift
  build_wheel "$port"
  if [[ $port != x86_64 ]]; then
    configure_port "$port"
    build "$ports/$port/check" cpp_tests
  fi
  case $port in
    windows)
      fetch_windows
      # Intel's driver for the CPU, which comes with Khronos's loader.
      whole "$ports/windows/opencl" windows_packages "$ports/windows/opencl" intel-opencl-rt==2026.2.1 'tbb==2023.*'
      ;;
    aarch64)
      fetch_aarch64
      whole "$ports/aarch64/newer" conda_create "$ports/aarch64/newer" sysroot_linux-aarch64=2.39
      whole "$ports/aarch64/python" conda_create "$ports/aarch64/python" --platform linux-aarch64 python=3.12 pip
      ;;
    x86_64)
      for version in 3.10 3.11 3.12 3.13 3.14; do
        whole "$ports/x86_64/python$version" conda_create "$ports/x86_64/python$version" "python=$version"
      done
      ;;
  esac
  pytest -q "tests/ports/test_$port.py" "$@"
}

# What fits into CI: the Windows wheel under Wine, and the Arm workers under QEMU.
# Arm's tests need only its workers, and Windows' a whole build.
smoke_port() {
  build build/dev whydiff
  if [[ $1 == aarch64 ]]; then
    (set_up_port aarch64 && configure_port aarch64 && build "$ports/aarch64/check" workers)
  else
    (build_wheel "$1")
  fi
  "fetch_$1"
  pytest -q -m smoke "tests/ports/test_$1.py"
}
