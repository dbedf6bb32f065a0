import kotlin.time.Duration.Companion.minutes
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.Deferred
import kotlinx.coroutines.async
import kotlinx.coroutines.flow.last
import kotlinx.coroutines.flow.onEach
import kotlinx.coroutines.runBlocking
import kotlinx.coroutines.supervisorScope
import kotlinx.coroutines.withTimeout
import sidetalk.Conversation
import sidetalk.Message
import sidetalk.Translator
import sidetalk.Update

val starterPath: String = System.getenv("SIDETALK_STARTER")

/** Takes the starter many seconds to translate, so the job is still running during a test. */
val longText = (1..5000).joinToString(" ") { "The house number $it is very old." }

fun createMessage(id: String, text: String, speaker: String = "anna") = Message(id, speaker, text, from = "en")

/** Runs a test on one thread, as an app's main thread would. */
fun withChat(model: String = starterPath, test: suspend CoroutineScope.(Translator, Conversation) -> Unit) = runBlocking {
    withTimeout(2.minutes) {
        Translator.open(model).use { translator ->
            translator.conversation().use { chat -> supervisorScope { test(translator, chat) } }
        }
    }
}

/** Starts translating `longText`, and returns after the first partial update. */
suspend fun CoroutineScope.startLongCall(chat: Conversation, id: String): Deferred<Update> {
    val started = CompletableDeferred<Unit>()
    val call = async { chat.stream(createMessage(id, longText), "de").onEach { started.complete(Unit) }.last() }
    started.await()
    return call
}
