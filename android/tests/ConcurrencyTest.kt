import java.util.concurrent.Executors
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertFalse
import kotlin.test.assertIs
import kotlinx.coroutines.CoroutineStart
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.asCoroutineDispatcher
import kotlinx.coroutines.async
import kotlinx.coroutines.awaitAll
import kotlinx.coroutines.cancelAndJoin
import kotlinx.coroutines.delay
import kotlinx.coroutines.flow.first
import kotlinx.coroutines.flow.map
import kotlinx.coroutines.flow.take
import kotlinx.coroutines.flow.toList
import kotlinx.coroutines.withContext
import org.junit.Test
import sidetalk.Conversation
import sidetalk.Options
import sidetalk.SidetalkException
import sidetalk.Update

class ConcurrencyTest {
    /** A job that was not cancelled would complete before this message and appear in the snapshot. */
    private suspend fun assertStopped(chat: Conversation) {
        assertContains(chat.translate(createMessage("next", "Good morning!"), "de").text, "Morgen")
        assertFalse("house" in chat.snapshot())
    }

    @Test
    fun cancellationStopsTheJob() = withChat { _, chat ->
        startLongCall(chat, "m1").cancelAndJoin()
        assertStopped(chat)
    }

    @Test
    fun abandoningAStreamStopsTheJob() = withChat { _, chat ->
        assertIs<Update.Partial>(chat.stream(createMessage("m1", longText), "de").first())
        assertStopped(chat)
    }

    @Test
    fun anEditSupersedesTheOldText() = withChat { _, chat ->
        val old = startLongCall(chat, "next")
        assertStopped(chat)
        assertFailsWith<SidetalkException.Superseded> { old.await() }
    }

    @Test
    fun closingDuringACallIsSafe() = withChat { translator, chat ->
        for ((conversation, closed) in listOf(translator.conversation().let { it to it }, chat to translator)) {
            val call = startLongCall(conversation, "m1")
            repeat(2) { closed.close() }
            assertFailsWith<SidetalkException.Closed> { call.await() }
            assertFailsWith<SidetalkException.Closed> { conversation.translate(createMessage("m2", "Hello."), "de") }
        }
    }

    @Test
    fun backfillWaitsInTheBackground() = withChat { translator, chat ->
        translator.enterBackground()
        val old = createMessage("m1", "The house is old.").copy(seq = 1.0)
        val backfill = async(start = CoroutineStart.UNDISPATCHED) { chat.translate(old, "de", Options(backfill = true)) }
        delay(200)
        assertStopped(chat)
        translator.releaseMemory()
        translator.enterForeground()
        assertContains(backfill.await().text, "Haus")
    }

    @Test
    fun callsFromTheInferenceThreadDoNotDeadlock() = withChat { _, chat ->
        withContext(Dispatchers.Unconfined) {
            chat.translate(createMessage("m1", "The house is old."), "de")
            chat.delete("m1")
            assertStopped(chat)
        }
    }

    @Test
    fun streamedUpdatesArriveOnOneThread() = withChat { _, chat ->
        // An unconfined collector runs on the thread of the callback that resumes it.
        val threads = withContext(Dispatchers.Unconfined) {
            chat.stream(createMessage("m1", longText), "de").map { Thread.currentThread() }.take(50).toList()
        }
        assertEquals(1, (threads.toSet() - Thread.currentThread()).size)
    }

    @Test
    fun concurrentResultsEqualSequentialResults() = withChat { translator, _ ->
        val nouns = listOf("lamp", "car", "book", "ticket", "phone")
        suspend fun translateDialogue(number: Int) = translator.conversation().use { chat ->
            val texts = listOf("I bought a ${nouns[number % 5]}.", "It costs $number euros.", "Do you like it?")
            texts.mapIndexed { turn, text ->
                val message = createMessage("m$turn", text, speaker = "s${turn % 2}").copy(seq = turn.toDouble())
                chat.translate(message, "de", Options(backfill = number % 3 == 0))
            }
        }
        val sequentialResults = List(50) { translateDialogue(it) }
        Executors.newFixedThreadPool(8).asCoroutineDispatcher().use { threads ->
            assertEquals(sequentialResults, List(50) { async(threads) { translateDialogue(it) } }.awaitAll())
        }
    }
}
