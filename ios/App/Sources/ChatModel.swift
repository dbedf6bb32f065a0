import Foundation
import Observation
import Sidetalk

enum Speaker: String, CaseIterable {
    case english = "en"
    case german = "de"

    var recipient: Speaker { self == .english ? .german : .english }
}

struct ChatMessage: Identifiable {
    var id = UUID().uuidString
    var speaker = Speaker.english
    var text = ""
    var translation = ""
    var warnings: [Warning] = []
}

@MainActor @Observable
final class ChatModel {
    let translator: Translator
    private(set) var messages: [ChatMessage] = []
    private(set) var timings: [Timing] = []
    private(set) var isBenchmarking = false
    private(set) var errorMessage: String?
    private let chat: Conversation

    init(_ translator: Translator) {
        self.translator = translator
        chat = translator.conversation()
    }

    /// An `item` with a known id edits that message.
    func sendMessage(_ item: ChatMessage) {
        if messages.contains(where: { $0.id == item.id }) { updateMessage(item) } else { messages.append(item) }
        let language = item.speaker.rawValue
        let message = Message(id: item.id, speaker: language, text: item.text, from: language)
        let updates = chat.stream(message, to: item.speaker.recipient.rawValue)
        launchTask {
            var item = item
            for try await update in updates {
                switch update {
                case .partial(let settled, let tentative): item.translation = settled + tentative
                case .done(let done): (item.translation, item.warnings) = (done.text, done.warnings)
                }
                self.updateMessage(item)
            }
        }
    }

    func deleteMessage(_ item: ChatMessage) {
        messages.removeAll { $0.id == item.id }
        launchTask { try self.chat.delete(messageId: item.id) }
    }

    func runBenchmark() {
        (timings, isBenchmarking) = ([], true)
        launchTask {
            defer { self.isBenchmarking = false }
            for workload in Workload.allCases {
                self.timings.append(try await self.translator.benchmark(workload))
            }
        }
    }

    private func updateMessage(_ item: ChatMessage) {
        if let index = messages.firstIndex(where: { $0.id == item.id }) { messages[index] = item }
    }

    private func launchTask(_ operation: @escaping @MainActor () async throws -> Void) {
        errorMessage = nil
        Task {
            do {
                try await operation()
            } catch SidetalkError.Superseded {
                // The call for the edited text updates the message.
            } catch {
                errorMessage = error.localizedDescription
            }
        }
    }
}
