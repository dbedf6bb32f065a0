package sidetalk

/**
 * Derives the app's visibility from its activities' events. It reports the background only when an
 * activity stops, so a process without activities, such as a service's, never pauses its backfill.
 */
internal class ActivityTracker(private val onVisibilityChange: (isVisible: Boolean) -> Unit) {
    private val visibleActivities = mutableSetOf<Any>()

    fun addActivity(activity: Any) {
        visibleActivities += activity
        onVisibilityChange(true)
    }

    /** `activity` may have started before the tracker existed. */
    fun removeActivity(activity: Any, isRestarting: Boolean) {
        visibleActivities -= activity
        if (visibleActivities.isEmpty() && !isRestarting) onVisibilityChange(false)
    }
}
