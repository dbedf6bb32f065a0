# shellcheck shell=bash
# Installs tools for the scripts that source it, outside the checkout, once.

tools_directory=${SIDETALK_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/sidetalk-tools}
mkdir -p "$tools_directory"

install_python_packages() {
  [ -x "$tools_directory/python/bin/pip" ] || python3 -m venv "$tools_directory/python"
  "$tools_directory/python/bin/pip" install --quiet "$@"
  PATH=$tools_directory/python/bin:$PATH
}

install_debian_packages() {
  dpkg --status "$@" >/dev/null 2>&1 && return
  local as_root=()
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" apt-get install -y -qq "$@"
}

# Installs the minimum supported Rust version with the mobile targets. It needs micromamba.
setup_cross_rust() {
  [ -x "$tools_directory/rust/bin/cargo" ] || micromamba create -q -y -p "$tools_directory/rust" -c conda-forge \
    rust=1.93.1 rust-std-aarch64-{linux-android,apple-ios,unknown-linux-gnu}
  [ -d "$tools_directory/rust/lib/rustlib/src" ] ||
    micromamba install -q -y -p "$tools_directory/rust" -c conda-forge --no-deps rust-src=1.93.1
  install_debian_packages qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross
  export PATH=$tools_directory/rust/bin:$PATH CARGO_TARGET_DIR=$tools_directory/cross-target
  export CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER=cc
  export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
  export CC_aarch64_unknown_linux_gnu=aarch64-linux-gnu-gcc
}

# Installs Kotlin for the JVM, and JNA. It needs micromamba.
setup_kotlin() {
  [ -x "$tools_directory/kotlin/bin/kotlinc" ] ||
    micromamba create -q -y -p "$tools_directory/kotlin" -c conda-forge --no-deps kotlin=2.3.20
  install_debian_packages default-jdk-headless libjna-java junit4
  PATH=$tools_directory/kotlin/libexec/kotlin/bin:$PATH
}

# Installs Dart, cbindgen and pkg-config. It needs micromamba.
setup_ffi_tools() {
  [ -x "$tools_directory/dart/bin/dart" ] ||
    micromamba create -q -y -p "$tools_directory/dart" -c conda-forge --no-deps dart-sdk
  [ -x "$tools_directory/cbindgen/bin/cbindgen" ] ||
    cargo install --quiet --locked --debug --root "$tools_directory/cbindgen" cbindgen@0.29.4
  install_debian_packages g++ pkgconf
  PATH=$tools_directory/dart/bin:$tools_directory/cbindgen/bin:$PATH
}

# Installs packages from Debian 13, in a chroot that .ci/bin/debian13 enters. It needs the root user.
install_debian13_packages() {
  export SIDETALK_DEBIAN_ROOT=$tools_directory/trixie PATH=$PWD/.ci/bin:$PATH
  if [ ! -x "$SIDETALK_DEBIAN_ROOT/usr/bin/apt-get" ]; then
    install_debian_packages debootstrap
    debootstrap --variant=minbase trixie "$SIDETALK_DEBIAN_ROOT" >/dev/null
  fi
  chroot "$SIDETALK_DEBIAN_ROOT" dpkg --status "$@" >/dev/null 2>&1 ||
    DEBIAN_FRONTEND=noninteractive chroot "$SIDETALK_DEBIAN_ROOT" apt-get install -y -qq \
      --no-install-recommends "$@" >/dev/null
}

setup_swift() {
  install_debian13_packages swiftlang swiftlang-dev libc6-dev libstdc++-14-dev git
}

# Installs android.jar for API level 23, which Debian packages only in release 11.
setup_android_jar() {
  export SIDETALK_JARS=$tools_directory/android/usr/lib/android-sdk/platforms/android-23
  [ ! -f "$SIDETALK_JARS/android.jar" ] || return 0
  local directory=$tools_directory/android mirror
  mkdir -p "$directory"/{lists,cache/archives}/partial
  # shellcheck disable=SC2016 # apt expands the placeholder.
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror bullseye main" >"$directory/sources.list"
  local options=(-qq -o Dir::Etc::sourcelist="$directory/sources.list" -o Dir::Etc::sourceparts=-
    -o Dir::State::lists="$directory/lists" -o Dir::Cache="$directory/cache" -o Dir::State::status=/dev/null
    -o APT::Sandbox::User=root)
  apt-get "${options[@]}" update
  (cd "$directory" && apt-get "${options[@]}" download libandroid-23-java && dpkg --extract ./*.deb .)
}

# Sets `random_checkpoint` to a checkpoint with M2M100-418M's shape and tokenizer, and random weights.
create_random_checkpoint() {
  random_checkpoint=$tools_directory/m2m100-418m-shape
  install_python_packages torch transformers sentencepiece
  if [ ! -d "$random_checkpoint" ]; then
    python benches/peers/make_checkpoint.py "$1" "$random_checkpoint.partial"
    mv "$random_checkpoint.partial" "$random_checkpoint"
  fi
}

# Builds the commands and examples. Cargo unifies features across the selected targets, so the
# scripts share this selection to compile the dependencies once.
build_release_programs() {
  cargo build --release --locked --bins --examples
}

setup_ggml() {
  install_debian_packages cmake g++ libclang-dev jq
}

# Installs the shader compiler and the Vulkan headers. It needs micromamba.
setup_vulkan() {
  setup_ggml
  # Later glslang versions emit SPIR-V that the packaged spirv-tools cannot parse.
  [ -x "$tools_directory/vulkan/bin/glslc" ] || micromamba create -q -y -p "$tools_directory/vulkan" -c conda-forge \
    shaderc=2025.5 'glslang<16.2' libvulkan-headers libvulkan-loader spirv-headers
  export VULKAN_SDK=$tools_directory/vulkan
}

# Makes lavapipe, which runs on the CPU, the only Vulkan driver. It needs micromamba.
setup_lavapipe() {
  [ -d "$tools_directory/lavapipe" ] ||
    micromamba create -q -y -p "$tools_directory/lavapipe" -c conda-forge mesa-lavapipe libvulkan-loader
  VK_DRIVER_FILES=$(echo "$tools_directory"/lavapipe/share/vulkan/icd.d/lvp_icd.*.json)
  # ggml ignores software drivers unless GGML_VK_VISIBLE_DEVICES selects them.
  export VK_DRIVER_FILES GGML_VK_VISIBLE_DEVICES=0 LD_LIBRARY_PATH=$tools_directory/lavapipe/lib
}

# Installs the CUDA compiler, and selects one architecture (default: H100). It needs micromamba.
setup_cuda() {
  setup_ggml
  [ -f "$tools_directory/cuda/targets/x86_64-linux/include/curand.h" ] ||
    micromamba create -q -y -p "$tools_directory/cuda" -c conda-forge cuda-version=13.0 \
      cuda-nvcc cuda-cudart-dev cuda-driver-dev cuda-nvrtc-dev libcublas-dev libcurand-dev
  export PATH=$PATH:$tools_directory/cuda/bin CUDAToolkit_ROOT=$tools_directory/cuda/targets/x86_64-linux
  export CMAKE_CUDA_ARCHITECTURES=${CMAKE_CUDA_ARCHITECTURES:-90-real}
}

# Fills target/gpu with the commands and the GPU tests. $1 lists the back ends, separated by commas.
# $2... are cargo's options.
build_gpu_programs() {
  local cargo_messages features=sidetalk/${1//,/,sidetalk/}
  cargo_messages=$(cargo build --locked --workspace --features "$features" "${@:2}" \
    --bin sidetalk --bin sidetalk-quantize --test gpu --message-format json-render-diagnostics)
  rm -rf target/gpu && mkdir -p target/gpu
  jq -r 'select(.executable) | .executable, (.target.name | sub("^gpu$"; "tests"))' <<<"$cargo_messages" |
    while read -r program && read -r name; do cp "$program" "target/gpu/$name"; done
}
