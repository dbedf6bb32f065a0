import Sidetalk
import XCTest

final class ConcurrencyTests: ChatTestCase {
    /// A job that was not cancelled would complete before this message and appear in the snapshot.
    private func assertStopped(line: UInt = #line) async throws {
        assertContains(try await chat.translate(createMessage("next", "Good morning!"), to: "de").text, "Morgen", line: line)
        assertEqual(try await chat.snapshot().contains("house"), false, line: line)
    }

    /// Starts translating `longText`, and returns after the first partial update.
    private func startLongCall(in chat: Conversation, id: String) async throws -> AsyncThrowingStream<Update, any Error> {
        let updates = chat.stream(createMessage(id, longText), to: "de")
        _ = try await updates.first { _ in true }
        return updates
    }

    private func drainStream(_ updates: AsyncThrowingStream<Update, any Error>) async throws {
        for try await _ in updates {}
    }

    func testCancellationStopsTheJob() async throws {
        let task = Task { [chat] in try await chat!.translate(createMessage("m1", longText), to: "de") }
        try await Task.sleep(nanoseconds: 100_000_000)
        task.cancel()
        await assertFails("CancellationError") { try await task.value }
        try await assertStopped()
    }

    func testAbandoningAStreamStopsTheJob() async throws {
        _ = try await startLongCall(in: chat, id: "m1")
        try await assertStopped()
    }

    func testAnEditSupersedesTheOldText() async throws {
        let old = try await startLongCall(in: chat, id: "next")
        try await assertStopped()
        await assertFails("Superseded") { try await drainStream(old) }
    }

    func testClosingDuringACallIsSafe() async throws {
        let other = translator.conversation()
        for (conversation, close) in [(other, other.close), (chat!, translator.close)] {
            let updates = try await startLongCall(in: conversation, id: "m1")
            close()
            close()
            await assertFails("Closed") { try await drainStream(updates) }
            await assertFails("Closed") { try await conversation.translate(createMessage("m2", "Hello."), to: "de") }
        }
    }

    func testAConversationKeepsItsTranslatorAlive() async throws {
        let retainedChat = try await Translator.open(path: starterPath).conversation()
        assertContains(try await retainedChat.translate(createMessage("m1", "Good morning!"), to: "de").text, "Morgen")
    }

    func testBackfillWaitsInTheBackground() async throws {
        translator.enterBackground()
        var old = createMessage("m1", "The house is old.")
        old.seq = 1
        let backfill = chat.stream(old, to: "de", options: Options(backfill: true))
        try await Task.sleep(nanoseconds: 200_000_000)
        try await assertStopped()
        translator.releaseMemory()
        translator.enterForeground()
        try await drainStream(backfill)
        assertContains(try await chat.snapshot(), "Haus")
    }

    func testConcurrentResultsEqualSequentialResults() async throws {
        let translateDialogue = { @Sendable [translator] (number: Int) async throws -> [Translation] in
            let chat = translator!.conversation()
            let noun = ["lamp", "car", "book", "ticket", "phone"][number % 5]
            var translations: [Translation] = []
            for (turn, text) in ["I bought a \(noun).", "It costs \(number) euros.", "Do you like it?"].enumerated() {
                let message = Message(id: "m\(turn)", speaker: "s\(turn % 2)", text: text, from: "en", seq: Double(turn))
                let options = Options(backfill: number % 3 == 0)
                translations.append(try await chat.translate(message, to: "de", options: options))
            }
            return translations
        }
        var sequentialResults: [[Translation]] = []
        for number in 0..<50 { sequentialResults.append(try await translateDialogue(number)) }
        let tasks = (0..<50).map { number in Task { try await translateDialogue(number) } }
        for (task, expected) in zip(tasks, sequentialResults) { assertEqual(try await task.value, expected) }
    }
}
