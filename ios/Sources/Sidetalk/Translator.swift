/// A model and the threads that run it. An app needs one, for all of its conversations.
///
/// All methods are thread-safe. Failures are ``SidetalkError``s, or `CancellationError`.
public final class Translator: Sendable {
    /// The model's metadata and runtime configuration.
    public let info: ModelInfo
    let native: NativeTranslator

    private init(_ native: NativeTranslator) {
        self.native = native
        info = native.getInfo()
    }

    /// Memory-maps a model file. `threads` defaults to the number of performance cores.
    public static func open(
        path: String, threads: Int32? = nil, device: Device = .cpu, placement: Placement = .whole
    ) async throws -> Translator {
        let options = RuntimeOptions(threads: threads, device: device, placement: placement)
        return try Translator(.fromPath(path: path, options: options))
    }

    /// Memory-maps an uncompressed model within a larger file. `offset` must be a multiple of 4. The
    /// caller owns `descriptor`, and may close it afterwards.
    public static func open(
        descriptor: Int32, offset: Int64, length: Int64, threads: Int32? = nil,
        device: Device = .cpu, placement: Placement = .whole
    ) async throws -> Translator {
        let options = RuntimeOptions(threads: threads, device: device, placement: placement)
        return try Translator(
            .fromDescriptor(descriptor: descriptor, offset: offset, length: length, options: options)
        )
    }

    /// Hashes a model file, and throws `SidetalkError.InvalidModel` if it is corrupt.
    @discardableResult
    public static func verify(path: String) async throws -> Integrity {
        try verifyModel(path: path)
    }

    /// Lists the GPUs that this variant of the library can use.
    public static func gpus() async throws -> [Gpu] {
        try listGpus()
    }

    /// The device that currently runs the model, with the reason for a CPU fallback.
    public var deviceStatus: DeviceStatus {
        native.getDeviceStatus()
    }

    /// Returns the language of `text`, or `nil` if it is unknown or the model lacks it. Prefers the
    /// `likely` languages.
    public func detectLanguage(_ text: String, likely: [String] = []) async throws -> String? {
        try native.detectLanguage(text: text, likely: likely)
    }

    /// Translates a text outside any conversation. A `nil` source language is detected.
    public func translate(
        _ text: String, from source: String?, to target: String, options: Options = Options()
    ) async throws -> Translation {
        try await translate([text], from: source, to: target, options: options)[0]
    }

    /// Translates independent texts in batches. The results have the order of `texts`.
    public func translate(
        _ texts: [String], from source: String?, to target: String, options: Options = Options()
    ) async throws -> [Translation] {
        try await awaitResult {
            try native.submitTexts(texts: texts, from: source, targets: [target], options: options, listener: $0)
        }
    }

    /// Returns one translation for each of `targets`. The source is encoded once.
    public func translate(
        _ text: String, from source: String?, to targets: [String], options: Options = Options()
    ) async throws -> [Translation] {
        try await awaitResult {
            try native.submitTexts(texts: [text], from: source, targets: targets, options: options, listener: $0)
        }
    }

    /// Creates an empty conversation.
    public func conversation() -> Conversation {
        Conversation(native.createConversation())
    }

    /// Restores a conversation from a ``Conversation/snapshot()``.
    public func resume(snapshot: String) async throws -> Conversation {
        try Conversation(native.resumeConversation(snapshot: snapshot))
    }

    /// Runs a workload once, and then `runs` more times. It runs at backfill priority.
    public func benchmark(_ workload: Workload, runs: Int32 = 5) async throws -> Timing {
        try await awaitResult { try native.runBenchmark(workload: workload, runCount: runs, listener: $0) }
    }

    /// Frees the working memory after the running translation completes.
    public func releaseMemory() {
        native.releaseMemory()
    }

    /// Switches to the CPU at the next decoding step, and frees the GPU. Does not block.
    public func leaveGpu() {
        native.setGpuAllowed(isAllowed: false)
    }

    /// Reopens the GPU for the next message.
    public func resumeGpu() {
        native.setGpuAllowed(isAllowed: true)
    }

    /// Pauses backfill, releases the GPU, and frees the working memory after each message.
    public func enterBackground() {
        native.setBackground(inBackground: true)
    }

    /// Resumes backfill and GPU use.
    public func enterForeground() {
        native.setBackground(inBackground: false)
    }

    /// Fails all calls with `SidetalkError.Closed`, and frees the model. Does not block.
    ///
    /// Without it, the model is freed with the last reference to it or to its conversations.
    public func close() {
        native.shutDown()
    }
}
