// swift-tools-version: 6.0

import PackageDescription

var targets: [Target] = [
    .target(
        name: "Sidetalk",
        dependencies: ["SidetalkFFI"],
        path: "ios/Sources/Sidetalk",
        resources: [.copy("PrivacyInfo.xcprivacy")]
    ),
    .target(
        name: "SidetalkStarter",
        dependencies: ["Sidetalk"],
        path: "ios/Sources/SidetalkStarter",
        resources: [.copy("../../../starter/starter.gguf"), .copy("../../../starter/CARD.md")]
    ),
]

// `cargo xtask test-swift` sets this to a host library that includes the test entry points.
if let library = Context.environment["SIDETALK_STATIC_LIBRARY"] {
    targets += [
        .systemLibrary(name: "SidetalkFFI", path: "ios/Sources/SidetalkFFI"),
        .testTarget(
            name: "SidetalkTests",
            dependencies: ["Sidetalk", "SidetalkStarter"],
            path: "ios/Tests/SidetalkTests",
            linkerSettings: [.unsafeFlags(["-Xlinker", library])]
        ),
    ]
} else {
    // `cargo xtask ios` builds it. In a release, .github/tag-swift-package replaces the path with a URL.
    targets.append(.binaryTarget(name: "SidetalkFFI", path: "ios/SidetalkFFI.xcframework"))
}

let package = Package(
    name: "Sidetalk",
    platforms: [.iOS(.v15), .macOS(.v12)],
    products: [
        .library(name: "Sidetalk", targets: ["Sidetalk"]),
        .library(name: "SidetalkStarter", targets: ["SidetalkStarter"]),
    ],
    targets: targets
)
