import org.jetbrains.kotlin.gradle.dsl.JvmTarget

plugins {
    id("com.android.application")
    id("org.jetbrains.kotlin.android")
    id("org.jetbrains.kotlin.plugin.compose")
}

android {
    namespace = "com.example.sidetalk"
    compileSdk = 36

    defaultConfig {
        minSdk = providers.gradleProperty("apiLevel").getOrElse("26").toInt()
        targetSdk = 36
        versionCode = 1
        // JNA ships more ABIs than sidetalk supports.
        ndk.abiFilters += listOf("arm64-v8a", "x86_64")
    }

    buildTypes.getByName("release") {
        isMinifyEnabled = true
        proguardFiles(getDefaultProguardFile("proguard-android-optimize.txt"))
        signingConfig = signingConfigs.getByName("debug")
    }

    buildFeatures.compose = true

    compileOptions {
        sourceCompatibility = JavaVersion.VERSION_17
        targetCompatibility = JavaVersion.VERSION_17
    }
}

kotlin.compilerOptions.jvmTarget.set(JvmTarget.JVM_17)

dependencies {
    implementation("sidetalk:sidetalk-android:+")
    implementation("sidetalk:sidetalk-starter:+")
    implementation(platform("androidx.compose:compose-bom:2025.09.01"))
    implementation("androidx.activity:activity-compose:1.11.0")
    implementation("androidx.compose.material3:material3")
}
