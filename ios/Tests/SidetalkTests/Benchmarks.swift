import Foundation
import Sidetalk
import XCTest

private func measureMilliseconds(of operation: () async throws -> Void) async rethrows -> Double {
    let start = DispatchTime.now().uptimeNanoseconds
    try await operation()
    return Double(DispatchTime.now().uptimeNanoseconds - start) / 1e6
}

private func sleepFor(milliseconds: UInt64) async throws {
    try await Task.sleep(nanoseconds: milliseconds * 1_000_000)
}

final class Benchmarks: ChatTestCase {
    func testCallOverheadIsUnder300Microseconds() async throws {
        let baseline = try Baseline(path: starterPath)
        var overheads: [Double] = []
        for number in 0..<1000 {
            let message = createMessage("m\(number)", "Room \(number) is free.")
            // Let each translator's worker threads stop spinning before the other one runs.
            try await sleepFor(milliseconds: 2)
            let baselineMs = try baseline.timeTranslation(message: message, to: "de")
            try await sleepFor(milliseconds: 2)
            overheads.append(try await measureMilliseconds { _ = try await chat.translate(message, to: "de") } - baselineMs)
        }
        let median = overheads.sorted()[overheads.count / 2]
        print(String(format: "A call adds %.3f ms at the median", median))
        XCTAssertLessThan(median, 0.3)
    }

    func testCancellingTakesAtMostFiftyMilliseconds() async throws {
        let path = try XCTUnwrap(ProcessInfo.processInfo.environment["SIDETALK_LARGE_MODEL"])
        let largeChat = try await Translator.open(path: path).conversation()
        _ = try await largeChat.translate(createMessage("m0", "This reads the model's file."), to: "de")
        let message = createMessage("m1", String(longText.prefix(8000)))
        var times: [Double] = []
        for round in 0..<UInt64(30) {
            let task = Task { try await largeChat.translate(message, to: "de") }
            try await sleepFor(milliseconds: 20 + round * 17)
            // The next message needs no inference, but completes only once the inference thread is free.
            let time = try await measureMilliseconds {
                task.cancel()
                _ = try await largeChat.translate(createMessage("m2", "👍"), to: "de")
            }
            times.append(time)
            await assertFails("CancellationError") { try await task.value }
        }
        times.sort()
        let (median, maximum) = (times[times.count / 2], times[times.count - 1])
        print(String(format: "Cancelling takes %.1f ms at the median and %.1f ms at most", median, maximum))
        XCTAssertLessThanOrEqual(maximum, 50)
    }
}
