import Foundation

#if canImport(FoundationNetworking)
    import FoundationNetworking
#endif

private let timeoutSeconds: TimeInterval = 30
private let lockPollIntervalNanoseconds: UInt64 = 100_000_000

/// Downloads, lists and removes the models in a directory.
///
/// All methods are safe across threads and processes. Failures are ``ModelStoreError``s, or
/// `CancellationError`.
public final class ModelStore: Sendable {
    private let native: NativeModelStore

    /// Uses `directory`, which the first download creates.
    public init(directory: URL) {
        native = NativeModelStore(directory: directory.path)
    }

    /// Uses a directory in Application Support, and excludes it from backups.
    public convenience init() throws {
        let manager = FileManager.default
        let parent = try manager.url(for: .applicationSupportDirectory, in: .userDomainMask, appropriateFor: nil, create: true)
        let directory = parent.appendingPathComponent("sidetalk-models")
        try manager.createDirectory(at: directory, withIntermediateDirectories: true)
        #if canImport(Darwin)
            try (directory as NSURL).setResourceValue(true, forKey: .isExcludedFromBackupKey)
        #endif
        self.init(directory: directory)
    }

    /// Returns the model `name`, and downloads it first unless it is installed with this `sha256`. It
    /// resumes an interrupted download, and replaces another version only once the new one is verified.
    /// `onProgress` runs on the caller's actor, and skips updates if it is slow.
    @discardableResult
    public func download(
        name: String, url: URL, sha256: String,
        isolation: isolated (any Actor)? = #isolation,
        onProgress: (DownloadProgress) -> Void = { _ in }
    ) async throws -> InstalledModel {
        guard ["http", "https"].contains(url.scheme?.lowercased()) else {
            throw ModelStoreError.InvalidArgument(message: "url must be an http or https URL")
        }
        let download = try await startDownload(name: name, sha256: sha256)
        while true {
            if let model = try download.getInstalledModel() { return model }
            for try await progress in sendRequest(to: url, for: download) { onProgress(progress) }
            try Task.checkCancellation()
        }
    }

    /// Returns the installed models, sorted by name.
    public func list() async throws -> [InstalledModel] {
        try native.listModels()
    }

    /// Removes the model `name` and its partial download. An open ``Translator`` keeps working.
    public func remove(name: String) async throws {
        try native.removeModel(name: name)
    }

    private func startDownload(name: String, sha256: String) async throws -> NativeDownload {
        while true {
            if let download = try native.tryStartDownload(name: name, sha256: sha256) { return download }
            try await Task.sleep(nanoseconds: lockPollIntervalNanoseconds)
        }
    }
}

/// Passes one response to `download`, and cancels the request when the stream terminates.
private func sendRequest(to url: URL, for download: NativeDownload) -> ResultStream<DownloadProgress> {
    ResultStream(bufferingPolicy: .bufferingNewest(1)) { continuation in
        var request = URLRequest(url: url, timeoutInterval: timeoutSeconds)
        // Ranges and lengths must refer to the uncompressed file.
        request.setValue("identity", forHTTPHeaderField: "Accept-Encoding")
        request.setValue(download.getRangeHeader(), forHTTPHeaderField: "Range")
        let configuration = URLSessionConfiguration.default
        configuration.urlCache = nil
        let session = URLSession(configuration: configuration, delegate: ResponseForwarder(download, continuation), delegateQueue: nil)
        let task = session.dataTask(with: request)
        continuation.onTermination = { _ in task.cancel() }
        task.resume()
    }
}

/// The session calls it on a serial queue.
private final class ResponseForwarder: NSObject, URLSessionDataDelegate, @unchecked Sendable {
    /// Released when the request completes, so that its lock does not depend on the session's lifetime.
    private var download: NativeDownload?
    private let continuation: ResultStream<DownloadProgress>.Continuation

    init(_ download: NativeDownload, _ continuation: ResultStream<DownloadProgress>.Continuation) {
        self.download = download
        self.continuation = continuation
    }

    func urlSession(
        _ session: URLSession, dataTask: URLSessionDataTask, didReceive response: URLResponse,
        completionHandler: @escaping @Sendable (URLSession.ResponseDisposition) -> Void
    ) {
        let response = response as? HTTPURLResponse
        forwardError {
            try download?.acceptResponse(
                status: Int32(clamping: response?.statusCode ?? 0),
                contentLength: response?.value(forHTTPHeaderField: "Content-Length"),
                contentRange: response?.value(forHTTPHeaderField: "Content-Range")
            )
        }
        completionHandler(.allow)
    }

    func urlSession(_ session: URLSession, dataTask: URLSessionDataTask, didReceive data: Data) {
        forwardError {
            if let progress = try download?.writeChunk(chunk: data) { continuation.yield(progress) }
        }
    }

    func urlSession(_ session: URLSession, task: URLSessionTask, didCompleteWithError error: (any Error)?) {
        forwardError { try download?.finishRequest(connectionError: error?.localizedDescription) }
        download = nil
        continuation.finish()
        session.finishTasksAndInvalidate()
    }

    private func forwardError(of operation: () throws -> Void) {
        do {
            try operation()
        } catch {
            continuation.finish(throwing: error)
        }
    }
}
