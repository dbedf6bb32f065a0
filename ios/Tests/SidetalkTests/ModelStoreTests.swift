import Foundation
import Sidetalk
import XCTest

private let environment = ProcessInfo.processInfo.environment
/// xtask/src/model_server.rs defines the server's paths.
private let serverUrl = URL(string: environment["SIDETALK_MODEL_SERVER"]!)!
private let starterSha256 = environment["SIDETALK_STARTER_SHA256"]!
private let emptySha256 = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

extension ModelStore {
    @discardableResult
    fileprivate func downloadPath(
        _ path: String, sha256: String = starterSha256, onProgress: (DownloadProgress) -> Void = { _ in }
    ) async throws -> InstalledModel {
        try await download(name: "starter", url: serverUrl.appendingPathComponent(path), sha256: sha256, onProgress: onProgress)
    }
}

final class ModelStoreTests: XCTestCase {
    private let directory = FileManager.default.temporaryDirectory.appendingPathComponent("models \(UUID())")
    private var store: ModelStore { ModelStore(directory: directory) }

    override func tearDown() {
        try? FileManager.default.removeItem(at: directory)
    }

    private func listPartialFiles() throws -> [URL] {
        try FileManager.default.contentsOfDirectory(at: directory, includingPropertiesForKeys: nil)
            .filter { $0.pathExtension == "partial" }
    }

    @discardableResult
    private func createPartialFile() async throws -> URL {
        await assertFails("DownloadFailed") { try await store.downloadPath("cut-without-range") }
        assertEqual(try await store.list(), [])
        return try XCTUnwrap(listPartialFiles().first)
    }

    private func assertInstalls(_ path: String) async throws {
        assertEqual(try await store.list(), [])
        let model = try await store.downloadPath(path)
        assertEqual(try await store.list(), [model])
        XCTAssertTrue(FileManager.default.contentsEqual(atPath: model.path, andPath: starterPath))
        assertEqual(try listPartialFiles(), [])
    }

    func testDownloadsListsAndRemoves() async throws {
        var lastProgress: DownloadProgress?
        let model = try await store.downloadPath("model") { lastProgress = $0 }
        assertEqual([model.name, model.sha256], ["starter", starterSha256])
        assertEqual(lastProgress, DownloadProgress(downloadedBytes: model.sizeBytes, totalBytes: model.sizeBytes))
        assertContains(try await greet(modelPath: model.path), "Morgen")
        assertEqual(try await store.downloadPath("missing"), model)
        try await store.remove(name: "starter")
        assertEqual(try await store.list(), [])
    }

    func testCutConnectionsResumeWithinOneCall() async throws {
        try await assertInstalls("cut")
    }

    func testFailedDownloadResumesAcrossARedirect() async throws {
        try await createPartialFile()
        await assertFails("DownloadFailed.*404") { try await store.downloadPath("missing") }
        try await assertInstalls("redirect")
    }

    func testServerWithoutRangesRestartsTheDownload() async throws {
        try await createPartialFile()
        try await assertInstalls("without-range")
    }

    func testRejectedFileIsDeletedAndTheInstalledVersionIsKept() async throws {
        let installed = try await store.downloadPath("model")
        await assertFails("HashMismatch") { try await store.downloadPath("model", sha256: emptySha256) }
        assertEqual(try listPartialFiles(), [])
        await assertFails("InvalidModel") { try await store.downloadPath("empty", sha256: emptySha256) }
        assertEqual(try await store.list(), [installed])
    }

    func testFreeSpaceIsCheckedBeforeWriting() async throws {
        await assertFails("InsufficientSpace") { try await store.downloadPath("huge") }
        assertEqual(try listPartialFiles(), [])
    }

    func testCancelledDownloadResumes() async throws {
        let download = Task { [store] in
            try await store.downloadPath("stall") { if $0.downloadedBytes > 1000 { withUnsafeCurrentTask { $0?.cancel() } } }
        }
        await assertFails("CancellationError") { try await download.value }
        try await assertInstalls("range-only")
    }

    func testConcurrentDownloadsInstallOneFile() async throws {
        let downloads = (0..<3).map { _ in Task { [store] in try await store.downloadPath("cut") } }
        for download in downloads { assertEqual([try await download.value], try await store.list()) }
    }

    func testMalformedArgumentsAreRejected() async throws {
        await assertFails("InvalidArgument.*name") { try await store.download(name: "a/b", url: serverUrl, sha256: starterSha256) }
        await assertFails("InvalidArgument.*url") { try await store.download(name: "a", url: directory, sha256: starterSha256) }
        await assertFails("InvalidArgument.*sha256") { try await store.downloadPath("model", sha256: "abc") }
    }

    // These need /dev/full, and a test bundle that is an executable.
    #if os(Linux)
        func testFullDiskFailsWithoutInstalling() async throws {
            let partialFile = try await createPartialFile()
            try FileManager.default.removeItem(at: partialFile)
            try FileManager.default.createSymbolicLink(atPath: partialFile.path, withDestinationPath: "/dev/full")
            await assertFails("InsufficientSpace") { try await store.downloadPath("model") }
            try FileManager.default.removeItem(at: partialFile)
            try await assertInstalls("model")
        }

        /// Runs itself in a child process, which receives SIGKILL during the download.
        func testKilledDownloadResumes() async throws {
            if let path = environment["SIDETALK_CHILD_STORE"] {
                let store = ModelStore(directory: URL(fileURLWithPath: path))
                try await store.downloadPath("stall") { if $0.downloadedBytes > 1000 { raise(SIGKILL) } }
                return
            }
            let child = Process()
            child.executableURL = URL(fileURLWithPath: CommandLine.arguments[0])
            child.arguments = ["SidetalkTests.ModelStoreTests/testKilledDownloadResumes"]
            child.environment = environment.merging(["SIDETALK_CHILD_STORE": directory.path]) { $1 }
            child.standardOutput = FileHandle.nullDevice
            try child.run()
            child.waitUntilExit()
            assertEqual(child.terminationStatus, SIGKILL)
            try await assertInstalls("range-only")
        }
    #endif
}
