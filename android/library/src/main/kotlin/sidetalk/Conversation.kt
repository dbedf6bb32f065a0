package sidetalk

import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.withContext

/**
 * The state of one chat, with bounded size.
 *
 * All methods are thread-safe. Cancelling a coroutine stops its translation.
 */
class Conversation internal constructor(private val native: NativeConversation) : AutoCloseable {
    /**
     * Translates a message and stores it with its translation. A known id with new text is an edit:
     * pending calls for the old text fail with [SidetalkException.Superseded].
     */
    suspend fun translate(message: Message, to: String, options: Options = Options()): Translation =
        awaitTranslation { native.submitRequest(RequestMode.TRANSLATE, message.toWellFormed(), to, options, it) }

    /** Like [translate], with one result for each language of `to`. The source is encoded once. */
    suspend fun translate(message: Message, to: List<String>, options: Options = Options()): List<Translation> =
        awaitTranslations { native.submitToLanguages(message.toWellFormed(), to, options, it) }

    /** Like [translate], with partial results. A slow collector may skip updates, except the last. */
    fun stream(message: Message, to: String, options: Options = Options()): Flow<Update> =
        streamResults { native.submitRequest(RequestMode.STREAM, message.toWellFormed(), to, options, UpdateForwarder(it)) }

    /** Translates a message that is being typed, without storing it. Supersedes its earlier previews. */
    suspend fun preview(message: Message, to: String, options: Options = Options()): Translation =
        awaitTranslation { native.submitRequest(RequestMode.PREVIEW, message.toWellFormed(), to, options, it) }

    /** Stores a message with an existing translation, without inference. Returns the message's language. */
    suspend fun restore(
        message: Message,
        to: String,
        translation: String,
        warnings: List<Warning> = emptyList(),
    ): String? = withContext(Dispatchers.Default) {
        mapErrors { native.restoreMessage(message.toWellFormed(), to, translation.toWellFormed(), warnings) }
    }

    /**
     * Removes a message and all state derived from it, and supersedes its pending calls. Returns the
     * number of removed turns.
     */
    fun delete(messageId: String): Int = mapErrors { native.deleteMessage(messageId) }

    /** Deletes all messages of `speaker`, and all state derived from them. Returns their number. */
    fun forget(speaker: String): Int = mapErrors { native.removeSpeaker(speaker) }

    /** Sets the glossary (source term to target term) for later translations into a language. */
    fun setGlossary(to: String, terms: Map<String, String>) = mapErrors { native.setGlossary(to, terms) }

    /** Sets the languages that messages are likely to be in, which detection prefers. */
    fun setLanguages(languages: List<String>) = mapErrors { native.setLanguages(languages) }

    /** Returns the language that `speaker` used most recently. */
    fun languageOf(speaker: String): String? = mapErrors { native.getSpeakerLanguage(speaker) }

    /** Returns the register that `speaker` used most recently. */
    fun registerOf(speaker: String): Register? = mapErrors { native.getSpeakerRegister(speaker) }

    /** Serializes the state for [Translator.resume]. The result contains message text. */
    suspend fun snapshot(): String = withContext(Dispatchers.Default) { mapErrors { native.createSnapshot() } }

    /** Fails pending calls with [SidetalkException.Closed], and frees the conversation state. */
    override fun close() = native.shutDown()
}

private fun Message.toWellFormed() = copy(text = text.toWellFormed(), draft = draft?.toWellFormed())

/** Replaces unpaired surrogates, which UTF-8 cannot encode, with U+FFFD. Offsets are preserved. */
internal fun String.toWellFormed(): String = buildString(length) {
    val text = this@toWellFormed
    text.forEachIndexed { index, unit ->
        val isPaired = text.hasSurrogatePairAt(index) || text.hasSurrogatePairAt(index - 1)
        append(if (unit.isSurrogate() && !isPaired) '\uFFFD' else unit)
    }
}
