# JNA finds its own classes, structures' fields, callbacks and native methods by name.
-keep class com.sun.jna.** { *; }
-keep class * extends com.sun.jna.Structure { *; }
-keep class * implements com.sun.jna.Callback { *; }
-keep class sidetalk.UniffiLib { *; }
-keep class sidetalk.IntegrityCheckingUniffiLib { *; }

# An error's class name identifies its cause in logs and crash reports.
-keepnames class sidetalk.** extends java.lang.Exception

# JNA reads the order of a structure's fields from an annotation.
-keepattributes RuntimeVisibleAnnotations

# JNA references desktop classes that Android lacks.
-dontwarn java.awt.**
