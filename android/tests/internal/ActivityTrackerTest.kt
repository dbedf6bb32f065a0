import kotlin.test.assertEquals
import org.junit.Test
import sidetalk.ActivityTracker

class ActivityTrackerTest {
    @Test
    fun backgroundStartsOnlyWhenTheLastActivityStops() {
        var isVisible: Boolean? = null
        val tracker = ActivityTracker { isVisible = it }
        assertEquals(null, isVisible)
        tracker.addActivity("chat")
        tracker.removeActivity("started before the tracker", isRestarting = false)
        tracker.removeActivity("chat", isRestarting = true)
        assertEquals(true, isVisible)
        tracker.addActivity("rotated chat")
        tracker.removeActivity("rotated chat", isRestarting = false)
        assertEquals(false, isVisible)
    }
}
