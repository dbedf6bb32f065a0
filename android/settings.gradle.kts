pluginManagement {
    repositories {
        google()
        mavenCentral()
        gradlePluginPortal()
    }
}

dependencyResolutionManagement {
    repositories {
        google()
        mavenCentral()
        // `cargo xtask android` writes this repository.
        exclusiveContent {
            forRepository { maven(rootDir.resolve("generated/maven").toURI()) }
            filter { includeGroup("sidetalk") }
        }
    }
}

rootProject.name = "sidetalk"
include(":library", ":app")
