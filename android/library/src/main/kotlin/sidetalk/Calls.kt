package sidetalk

import com.sun.jna.Native
import java.nio.charset.CharacterCodingException
import kotlinx.coroutines.channels.Channel
import kotlinx.coroutines.channels.SendChannel
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.emitAll
import kotlinx.coroutines.flow.filterIsInstance
import kotlinx.coroutines.flow.flow
import kotlinx.coroutines.flow.single

/** Calls [start] on collection. When collection ends for any reason, the native call is cancelled. */
internal fun <T> streamResults(start: (SendChannel<T>) -> NativeCall): Flow<T> = flow {
    val channel = Channel<T>(Channel.CONFLATED)
    mapErrors { start(channel) }.use { emitAll(channel) }
}

internal suspend fun awaitTranslation(start: (UpdateListener) -> NativeCall): Translation =
    streamResults { start(UpdateForwarder(it)) }.filterIsInstance<Update.Done>().single().translation

internal suspend fun awaitTranslations(start: (BatchListener) -> NativeCall): List<Translation> =
    streamResults { start(BatchForwarder(it)) }.single()

/** Stores the records of verified models in the app's cache directory, which only the JVM knows. */
internal fun configureCacheDirectory() = setCacheDirectory(System.getProperty("java.io.tmpdir")!!)

/** Converts the exceptions of the generated code to [SidetalkException]. */
internal fun <T> mapErrors(call: () -> T): T = try {
    call()
} catch (_: CharacterCodingException) {
    throw SidetalkException.InvalidArgument("an argument contains an unpaired surrogate")
} catch (_: InternalException) {
    throw SidetalkException.Internal("sidetalk panicked")
}

/** Sends a native call's results to a channel. */
internal abstract class Forwarder<T>(private val channel: SendChannel<T>) {
    /** Runs only on the inference thread. */
    protected fun sendResult(result: T, isLast: Boolean = true) {
        // By default, JNA attaches the thread to the JVM as a new Java thread for each callback.
        Native.detach(false)
        channel.trySend(result)
        if (isLast) channel.close()
    }

    fun onError(error: SidetalkException) {
        channel.close(error)
    }
}

internal class UpdateForwarder(channel: SendChannel<Update>) : Forwarder<Update>(channel), UpdateListener {
    override fun onUpdate(update: Update) = sendResult(update, isLast = update is Update.Done)
}

internal class BatchForwarder(channel: SendChannel<List<Translation>>) : Forwarder<List<Translation>>(channel), BatchListener {
    override fun onTranslations(translations: List<Translation>) = sendResult(translations)
}

internal class TimingForwarder(channel: SendChannel<Timing>) : Forwarder<Timing>(channel), TimingListener {
    override fun onTiming(timing: Timing) = sendResult(timing)
}
