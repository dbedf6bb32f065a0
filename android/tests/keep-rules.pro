# The tests' own rules for `cargo xtask test-aar`. They keep nothing of the library.
-keep class *Test { public *; }
-keep class *TestKt { public static void main(java.lang.String[]); }
# The tests and JNA reference JDK classes that android.jar lacks.
-dontwarn **
-dontnote **
