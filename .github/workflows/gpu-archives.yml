# Builds the commands with each GPU back end. release.yml calls it and publishes the archives.
name: GPU archives

on:
  workflow_call:
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        backend: [cuda, vulkan]
    # The oldest Ubuntu gives the binaries that run on the most systems.
    runs-on: ubuntu-22.04
    env:
      # Turing to Blackwell. Later GPUs compile the PTX of the last entry on first use.
      CMAKE_CUDA_ARCHITECTURES: 75-real;80-real;86-real;89-real;120a-real;90
    steps:
      - uses: actions/checkout@v5
      - uses: dtolnay/rust-toolchain@stable
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Build and pack
        run: |
          source .ci/tools.sh
          setup_${{ matrix.backend }}
          install_debian_packages libvulkan1
          cargo build --release --locked --package sidetalk-cli --package sidetalk-quantize \
            --features sidetalk-cli/${{ matrix.backend }}
          .github/archive target/release sidetalk-x86_64-unknown-linux-gnu-${{ matrix.backend }}
      - uses: actions/upload-artifact@v4
        with:
          name: release-${{ matrix.backend }}
          path: target/release/archives/*
          if-no-files-found: error
