typealias ResultStream<Element> = AsyncThrowingStream<Element, any Error>

/// Calls `start`, and cancels the native call when the stream terminates for any reason.
func streamResults<Element: Sendable>(
    of start: (ResultStream<Element>.Continuation) throws -> NativeCall
) -> ResultStream<Element> {
    ResultStream(bufferingPolicy: .bufferingNewest(1)) { continuation in
        do {
            try Task.checkCancellation()
            let call = try start(continuation)
            continuation.onTermination = { _ in call.cancel() }
        } catch {
            continuation.finish(throwing: error)
        }
    }
}

func awaitTranslation(
    isolation: isolated (any Actor)? = #isolation,
    of start: (any UpdateListener) throws -> NativeCall
) async throws -> Translation {
    try await readFinalTranslation(in: streamResults { try start(Forwarder($0)) })
}

private func readFinalTranslation(in updates: ResultStream<Update>) async throws -> Translation {
    for try await case .done(let translation) in updates { return translation }
    // A stream ends early only when its task is cancelled.
    throw CancellationError()
}

/// Returns the only result of a native call.
func awaitResult<Element: Sendable>(
    isolation: isolated (any Actor)? = #isolation,
    of start: (Forwarder<Element>) throws -> NativeCall
) async throws -> Element {
    try await readFirstResult(in: streamResults { try start(Forwarder($0)) })
}

private func readFirstResult<Element: Sendable>(in results: ResultStream<Element>) async throws -> Element {
    for try await result in results { return result }
    throw CancellationError()
}

/// Sends a native call's results to a stream.
final class Forwarder<Element: Sendable>: Sendable {
    private let continuation: ResultStream<Element>.Continuation

    init(_ continuation: ResultStream<Element>.Continuation) {
        self.continuation = continuation
    }

    fileprivate func sendResult(_ result: Element, isLast: Bool = true) {
        continuation.yield(result)
        if isLast { continuation.finish() }
    }

    func onError(error: SidetalkError) {
        continuation.finish(throwing: error)
    }
}

extension Forwarder: UpdateListener where Element == Update {
    func onUpdate(update: Update) {
        if case .done = update { sendResult(update) } else { sendResult(update, isLast: false) }
    }
}

extension Forwarder: BatchListener where Element == [Translation] {
    func onTranslations(translations: [Translation]) {
        sendResult(translations)
    }
}

extension Forwarder: TimingListener where Element == Timing {
    func onTiming(timing: Timing) {
        sendResult(timing)
    }
}
