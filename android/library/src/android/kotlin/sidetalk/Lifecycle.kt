package sidetalk

import android.app.Activity
import android.app.Application
import android.content.ComponentCallbacks2
import android.content.Context
import android.content.res.Configuration
import android.os.Bundle
import kotlinx.coroutines.awaitCancellation

/** Forwards memory pressure and lifecycle events to the translator until the coroutine is cancelled. */
suspend fun Translator.followApplication(context: Context) {
    val application = context.applicationContext as Application
    val callbacks = ApplicationCallbacks(this)
    application.registerComponentCallbacks(callbacks)
    application.registerActivityLifecycleCallbacks(callbacks)
    try {
        awaitCancellation()
    } finally {
        application.unregisterActivityLifecycleCallbacks(callbacks)
        application.unregisterComponentCallbacks(callbacks)
    }
}

private class ApplicationCallbacks(private val translator: Translator) : ComponentCallbacks2, Application.ActivityLifecycleCallbacks {
    private val tracker = ActivityTracker { isVisible -> if (isVisible) translator.enterForeground() else translator.enterBackground() }

    override fun onTrimMemory(level: Int) = translator.releaseMemory()

    @Deprecated("Android 14 and later never call it")
    override fun onLowMemory() = translator.releaseMemory()

    override fun onActivityStarted(activity: Activity) = tracker.addActivity(activity)

    override fun onActivityResumed(activity: Activity) = tracker.addActivity(activity)

    override fun onActivityStopped(activity: Activity) = tracker.removeActivity(activity, activity.isChangingConfigurations)

    override fun onConfigurationChanged(configuration: Configuration) = Unit

    override fun onActivityCreated(activity: Activity, state: Bundle?) = Unit

    override fun onActivityPaused(activity: Activity) = Unit

    override fun onActivitySaveInstanceState(activity: Activity, state: Bundle) = Unit

    override fun onActivityDestroyed(activity: Activity) = Unit
}
