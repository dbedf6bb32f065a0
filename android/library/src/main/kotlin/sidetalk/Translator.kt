package sidetalk

import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.flow.single
import kotlinx.coroutines.withContext

/**
 * A model and the threads that run it. An app needs one, for all of its conversations.
 *
 * All methods are thread-safe. Failures are [SidetalkException]s.
 */
class Translator private constructor(internal val native: NativeTranslator) : AutoCloseable {
    /** The model's metadata and runtime configuration. */
    val info: ModelInfo = native.getInfo()

    /** The device that currently runs the model, with the reason for a CPU fallback. */
    val deviceStatus: DeviceStatus get() = native.getDeviceStatus()

    /**
     * Returns the language of `text`, or null if it is unknown or the model lacks it. Prefers the
     * `likely` languages.
     */
    suspend fun detectLanguage(text: String, likely: List<String> = emptyList()): String? =
        withContext(Dispatchers.Default) { mapErrors { native.detectLanguage(text.toWellFormed(), likely) } }

    /** Translates a text outside any conversation. A null `from` is detected. */
    suspend fun translate(text: String, from: String?, to: String, options: Options = Options()): Translation =
        translate(listOf(text), from, to, options).single()

    /** Translates independent texts in batches. The results have the order of `texts`. */
    suspend fun translate(texts: List<String>, from: String?, to: String, options: Options = Options()): List<Translation> =
        awaitTranslations { native.submitTexts(texts.map(String::toWellFormed), from, listOf(to), options, it) }

    /** Returns one translation for each language of `to`. The source is encoded once. */
    suspend fun translate(text: String, from: String?, to: List<String>, options: Options = Options()): List<Translation> =
        awaitTranslations { native.submitTexts(listOf(text.toWellFormed()), from, to, options, it) }

    /** Creates an empty conversation. */
    fun conversation(): Conversation = Conversation(native.createConversation())

    /** Restores a conversation from a [Conversation.snapshot]. */
    suspend fun resume(snapshot: String): Conversation =
        withContext(Dispatchers.Default) { Conversation(mapErrors { native.resumeConversation(snapshot) }) }

    /** Runs a workload once, and then [runs] more times. It runs at backfill priority. */
    suspend fun benchmark(workload: Workload, runs: Int = 5): Timing =
        streamResults { native.runBenchmark(workload, runs, TimingForwarder(it)) }.single()

    /** Frees the working memory after the running translation completes. */
    fun releaseMemory() = native.releaseMemory()

    /** Switches to the CPU at the next decoding step, and frees the GPU. Does not block. */
    fun leaveGpu() = native.setGpuAllowed(false)

    /** Reopens the GPU for the next message. */
    fun resumeGpu() = native.setGpuAllowed(true)

    /** Pauses backfill, releases the GPU, and frees the working memory after each message. */
    fun enterBackground() = native.setBackground(true)

    /** Resumes backfill and GPU use. */
    fun enterForeground() = native.setBackground(false)

    /** Fails all calls with [SidetalkException.Closed], and frees the model. Does not block. */
    override fun close() = native.shutDown()

    companion object {
        init {
            configureCacheDirectory()
        }

        /** Memory-maps a model file. `threads` defaults to the number of performance cores. */
        suspend fun open(
            path: String,
            threads: Int? = null,
            device: Device = Device.CPU,
            placement: Placement = Placement.WHOLE,
        ): Translator = openNative { NativeTranslator.fromPath(path, RuntimeOptions(threads, device, placement)) }

        /**
         * Memory-maps an uncompressed model within a larger file. `offset` must be a multiple of 4. The
         * caller owns `descriptor`, and may close it afterwards.
         */
        suspend fun open(
            descriptor: Int,
            offset: Long,
            length: Long,
            threads: Int? = null,
            device: Device = Device.CPU,
            placement: Placement = Placement.WHOLE,
        ): Translator =
            openNative { NativeTranslator.fromDescriptor(descriptor, offset, length, RuntimeOptions(threads, device, placement)) }

        /** Hashes a model file, and throws [SidetalkException.InvalidModel] if it is corrupt. */
        suspend fun verify(path: String): Integrity = withContext(Dispatchers.IO) { mapErrors { verifyModel(path) } }

        /** Lists the GPUs that this variant of the library can use. */
        suspend fun gpus(): List<Gpu> = withContext(Dispatchers.IO) { mapErrors(::listGpus) }

        private suspend fun openNative(open: () -> NativeTranslator) =
            withContext(Dispatchers.IO) { Translator(mapErrors(open)) }
    }
}
