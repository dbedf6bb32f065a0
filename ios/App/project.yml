# XcodeGen generates the Xcode project from this file.
name: SidetalkChat
packages:
  Sidetalk:
    path: ../..
targets:
  SidetalkChat:
    type: application
    platform: iOS
    deploymentTarget: "17.0"
    sources:
      - Sources
    dependencies:
      - package: Sidetalk
        products: [Sidetalk, SidetalkStarter]
    scheme: {}
    settings:
      PRODUCT_BUNDLE_IDENTIFIER: com.example.sidetalk
      CURRENT_PROJECT_VERSION: 1
      MARKETING_VERSION: "1.0"
      SWIFT_VERSION: "6.0"
      GENERATE_INFOPLIST_FILE: YES
      INFOPLIST_KEY_UILaunchScreen_Generation: YES
