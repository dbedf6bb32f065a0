# A tag such as v0.1.0 builds the commands, the wheels, the phone packages and their sample apps,
# and drafts a release with them. A manual run only builds.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  desktop:
    strategy:
      fail-fast: false
      matrix:
        include:
          # The container's older glibc gives binaries that run on more systems than the runner's.
          - { runner: ubuntu-24.04, container: "buildpack-deps:jammy", target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, container: "buildpack-deps:jammy", target: aarch64-unknown-linux-gnu }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: windows-2022, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    steps:
      - uses: actions/checkout@v5
      - uses: dtolnay/rust-toolchain@stable
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: cargo build --release --locked --package sidetalk-cli --package sidetalk-quantize
      - run: .github/archive target/release sidetalk-${{ matrix.target }}
      - run: cargo xtask wheel
      - run: cp target/wheels/*.whl target/release/archives
      - uses: actions/upload-artifact@v4
        with:
          name: release-${{ matrix.target }}
          path: target/release/archives/*
          if-no-files-found: error

  android:
    # The runner has the SDK, the NDK, Gradle and JDK 17.
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: dtolnay/rust-toolchain@stable
        with:
          targets: aarch64-linux-android, x86_64-linux-android
      - run: cargo xtask android --app
      - run: |
          mkdir archives
          cp android/app/build/outputs/apk/release/app-release.apk archives/sidetalk-sample.apk
          cd android/generated && zip -r ../../archives/sidetalk-android.zip maven
      - uses: actions/upload-artifact@v4
        with:
          name: release-android
          path: archives/*
          if-no-files-found: error

  ios:
    runs-on: macos-15
    steps:
      - uses: actions/checkout@v5
      - uses: dtolnay/rust-toolchain@stable
        with:
          targets: aarch64-apple-ios, aarch64-apple-ios-sim, aarch64-apple-darwin, x86_64-apple-ios, x86_64-apple-darwin
      - run: brew install xcodegen
      - run: cargo xtask ios --app
      - run: ios/check-privacy-manifest ios/SidetalkFFI.xcframework/ios-arm64/SidetalkFFI.framework
      - run: zip -r --symlinks sidetalk-ios.xcframework.zip SidetalkFFI.xcframework
        working-directory: ios
      - uses: actions/upload-artifact@v4
        with:
          name: release-ios
          path: ios/sidetalk-ios.xcframework.zip
          if-no-files-found: error
      - uses: actions/upload-artifact@v4
        with:
          name: generated-swift
          path: ios/Sources/Sidetalk/Generated
          if-no-files-found: error

  gpu:
    uses: ./.github/workflows/gpu-archives.yml

  release:
    if: github.ref_type == 'tag'
    needs: [desktop, android, ios, gpu]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v4
        with:
          pattern: release-*
          path: archives
          merge-multiple: true
      - uses: actions/download-artifact@v4
        with:
          name: generated-swift
          path: ios/Sources/Sidetalk/Generated
      - run: sha256sum -- sidetalk-* > SHA256SUMS
        working-directory: archives
      - name: Take the tag's section of the changelog
        run: |
          awk -v version="${GITHUB_REF_NAME#v}" '/^## / { in_section = $2 == version; next } in_section' CHANGELOG.md > notes.md
          test -s notes.md
      - run: gh release create "$GITHUB_REF_NAME" archives/* --draft --notes-file notes.md
        env:
          GH_TOKEN: ${{ github.token }}
      - name: Tag the Swift package
        run: |
          git config user.name "$GITHUB_ACTOR"
          git config user.email "$GITHUB_ACTOR@users.noreply.github.com"
          archive=sidetalk-ios.xcframework.zip
          .github/tag-swift-package "${GITHUB_REF_NAME#v}" "archives/$archive" \
            "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME/$archive"
          git push origin "refs/tags/${GITHUB_REF_NAME#v}"
