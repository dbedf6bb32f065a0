import Foundation
import XCTest

@testable import Sidetalk

/// `Superseded` and `Closed` are in ``ConcurrencyTests``.
final class ErrorTests: ChatTestCase {
    private let hello = createMessage("m1", "😀 Good morning!")

    func testEmbeddedModelOpensOnlyAtItsOffset() async throws {
        let model = try Data(contentsOf: URL(fileURLWithPath: starterPath))
        let archive = FileManager.default.temporaryDirectory.appendingPathComponent(UUID().uuidString)
        try (Data(count: 12) + model).write(to: archive)
        let file = try FileHandle(forReadingFrom: archive)
        try FileManager.default.removeItem(at: archive)
        func open(at offset: Int64) async throws -> Translator {
            try await Translator.open(descriptor: file.fileDescriptor, offset: offset, length: Int64(model.count))
        }
        await assertFails("InvalidModel") { try await open(at: 8) }
        await assertFails("InvalidArgument") { try await open(at: 11) }
        let embedded = try await open(at: 12)
        try file.close()
        assertContains(try await embedded.conversation().translate(hello, to: "de").text, "Morgen")
    }

    func testErrorsNameTheirCause() async throws {
        await assertFails("UnreadableModel.*missing.gguf") { try await Translator.open(path: "missing.gguf") }
        await assertFails("GpuFailed.*metal") { try await Translator.open(path: starterPath, device: .metal) }
        await assertFails("UnsupportedLanguage.*ja") { try await chat.translate(hello, to: "ja") }
        await assertFails("InvalidArgument.*German") { try await chat.translate(hello, to: "German") }
        await assertFails("InvalidSnapshot.*corrupt") { try await translator.resume(snapshot: "{") }
        await assertFails("TimedOut") {
            try await chat.translate(createMessage("m1", longText), to: "de", options: Options(timeLimitMs: 20))
        }
        var split = hello
        split.keepSpans = [TextSpan(start: 1, end: 4)]
        await assertFails("InvalidArgument.*keepSpans") { try await chat.translate(split, to: "de") }
        XCTAssertEqual(SidetalkError.Closed(message: "why").localizedDescription, "why")
    }

    func testAutoDeviceFallsBackToCpuWithReason() async throws {
        assertEqual(translator.deviceStatus, .onCpu)
        assertEqual(try await Translator.gpus(), [])
        let automatic = try await Translator.open(path: starterPath, device: .auto)
        automatic.leaveGpu()
        automatic.resumeGpu()
        assertContains(try await automatic.conversation().translate(hello, to: "de").text, "Morgen")
        assertEqual(automatic.deviceStatus, .fellBack(reason: "this build has no GPU back end"))
    }

    func testCorruptModelFailsToVerifyAndToOpen() async throws {
        let path = try XCTUnwrap(ProcessInfo.processInfo.environment["SIDETALK_CHECKSUMMED_MODEL"])
        assertEqual(try await Translator.verify(path: path), .intact)
        var bytes = try Data(contentsOf: URL(fileURLWithPath: path))
        bytes[bytes.count / 2] ^= 1
        let file = FileManager.default.temporaryDirectory.appendingPathComponent(UUID().uuidString)
        try bytes.write(to: file)
        await assertFails("InvalidModel") { try await Translator.verify(path: file.path) }
        await assertFails("InvalidModel") { try await Translator.open(path: file.path) }
        try FileManager.default.removeItem(at: file)
    }

    func testPanicBecomesErrorAndLaterCallsSucceed() async throws {
        await assertFails("Internal.*panicked") {
            try await awaitTranslation { try triggerPanic(translator: translator.native, listener: $0) }
        }
        assertContains(try await chat.translate(hello, to: "de").text, "Morgen")
    }
}
