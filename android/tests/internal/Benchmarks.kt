import kotlin.test.assertFalse
import kotlin.test.assertTrue
import kotlin.time.DurationUnit
import kotlin.time.measureTime
import kotlinx.coroutines.cancelAndJoin
import kotlinx.coroutines.delay
import kotlinx.coroutines.launch
import org.junit.Test
import sidetalk.Baseline

private inline fun measureMilliseconds(block: () -> Unit) = measureTime(block).toDouble(DurationUnit.MILLISECONDS)

class Benchmarks {
    @Test
    fun callOverheadIsUnder300Microseconds() = withChat { _, chat ->
        val baseline = Baseline(starterPath)
        val overheads = List(1000) { number ->
            val message = createMessage("m$number", "Room $number is free.")
            // Let each translator's worker threads stop spinning before the other one runs.
            delay(2)
            val baselineMs = baseline.timeTranslation(message, "de")
            delay(2)
            measureMilliseconds { chat.translate(message, "de") } - baselineMs
        }
        val median = overheads.sorted()[overheads.size / 2]
        println("A call adds %.3f ms at the median".format(median))
        assertTrue(median < 0.3)
    }

    @Test
    fun cancellingTakesAtMostFiftyMilliseconds() = withChat(System.getenv("SIDETALK_LARGE_MODEL")) { _, chat ->
        chat.translate(createMessage("m0", "This reads the model's file."), "de")
        val text = longText.take(8000)
        val times = List(30) { round ->
            val call = launch { chat.translate(createMessage("m1", text), "de") }
            delay(20 + round * 17L)
            assertFalse(call.isCompleted)
            // The next message needs no inference, but completes only once the inference thread is free.
            measureMilliseconds {
                call.cancelAndJoin()
                chat.translate(createMessage("m2", "👍"), "de")
            }
        }.sorted()
        println("Cancelling takes %.1f ms at the median and %.1f ms at most".format(times[times.size / 2], times.last()))
        assertTrue(times.last() <= 50)
    }
}
