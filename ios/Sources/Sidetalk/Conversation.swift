/// The state of one chat, with bounded size.
///
/// All methods are thread-safe. Cancelling a task stops its translation. A translation is
/// queued on the caller's actor, so an edit is always ordered after the text that it replaces.
public final class Conversation: Sendable {
    private let native: NativeConversation

    init(_ native: NativeConversation) {
        self.native = native
    }

    /// Translates a message and stores it with its translation. A known id with new text is an edit:
    /// pending calls for the old text fail with `SidetalkError.Superseded`.
    public func translate(
        _ message: Message, to language: String, options: Options = Options(),
        isolation: isolated (any Actor)? = #isolation
    ) async throws -> Translation {
        try await awaitTranslation {
            try native.submitRequest(mode: .translate, message: message, to: language, options: options, listener: $0)
        }
    }

    /// Like `translate`, with one result for each of `languages`. The source is encoded once.
    public func translate(
        _ message: Message, to languages: [String], options: Options = Options(),
        isolation: isolated (any Actor)? = #isolation
    ) async throws -> [Translation] {
        try await awaitResult {
            try native.submitToLanguages(message: message, targets: languages, options: options, listener: $0)
        }
    }

    /// Like `translate`, with partial results. It starts immediately, and stops when the stream is
    /// dropped. A slow consumer may skip updates, except the last.
    public func stream(
        _ message: Message, to language: String, options: Options = Options()
    ) -> AsyncThrowingStream<Update, any Error> {
        streamResults {
            try native.submitRequest(mode: .stream, message: message, to: language, options: options, listener: Forwarder($0))
        }
    }

    /// Translates a message that is being typed, without storing it. Supersedes its earlier
    /// previews.
    public func preview(
        _ message: Message, to language: String, options: Options = Options(),
        isolation: isolated (any Actor)? = #isolation
    ) async throws -> Translation {
        try await awaitTranslation {
            try native.submitRequest(mode: .preview, message: message, to: language, options: options, listener: $0)
        }
    }

    /// Stores a message with an existing translation, without inference. Returns the message's
    /// language.
    @discardableResult
    public func restore(
        _ message: Message, to language: String, translation: String, warnings: [Warning] = []
    ) async throws -> String? {
        try native.restoreMessage(message: message, to: language, translation: translation, warnings: warnings)
    }

    /// Removes a message and all state derived from it, and supersedes its pending calls. Returns
    /// the number of removed turns.
    @discardableResult
    public func delete(messageId: String) throws -> Int {
        Int(try native.deleteMessage(messageId: messageId))
    }

    /// Deletes all messages of `speaker`, and all state derived from them. Returns their number.
    @discardableResult
    public func forget(speaker: String) throws -> Int {
        Int(try native.removeSpeaker(speaker: speaker))
    }

    /// Sets the glossary (source term to target term) for later translations into a language.
    public func setGlossary(to language: String, terms: [String: String]) throws {
        try native.setGlossary(to: language, terms: terms)
    }

    /// Sets the languages that messages are likely to be in, which detection prefers.
    public func setLanguages(_ languages: [String]) throws {
        try native.setLanguages(languages: languages)
    }

    /// Returns the language that `speaker` used most recently.
    public func language(of speaker: String) throws -> String? {
        try native.getSpeakerLanguage(speaker: speaker)
    }

    /// Returns the register that `speaker` used most recently.
    public func register(of speaker: String) throws -> Register? {
        try native.getSpeakerRegister(speaker: speaker)
    }

    /// Serializes the state for ``Translator/resume(snapshot:)``. The result contains message text.
    public func snapshot() async throws -> String {
        try native.createSnapshot()
    }

    /// Fails pending calls with `SidetalkError.Closed`, and frees the conversation state.
    public func close() {
        native.shutDown()
    }
}
