import org.jetbrains.kotlin.gradle.dsl.JvmTarget

plugins {
    id("com.android.library")
    id("org.jetbrains.kotlin.android")
}

android {
    namespace = "sidetalk.android"
    compileSdk = 36

    defaultConfig {
        minSdk = providers.gradleProperty("apiLevel").getOrElse("26").toInt()
        consumerProguardFiles("consumer-rules.pro")
    }

    // src/main runs on any JVM and src/android needs the SDK. `cargo xtask android` writes ../generated.
    sourceSets.getByName("main") {
        kotlin.srcDirs("src/android/kotlin", "../generated/kotlin")
        jniLibs.srcDir("../generated/aar/jni")
        assets.srcDir("../generated/aar/assets")
    }

    compileOptions {
        sourceCompatibility = JavaVersion.VERSION_17
        targetCompatibility = JavaVersion.VERSION_17
    }
}

kotlin.compilerOptions.jvmTarget.set(JvmTarget.JVM_17)

dependencies {
    file("dependencies.txt").readLines().filterNot { it.startsWith("#") }.forEach { api(it) }
}
