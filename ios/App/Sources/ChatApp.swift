import Combine
import SidetalkStarter
import SwiftUI

@main
struct ChatApp: App {
    @State private var model: ChatModel?
    @State private var errorMessage: String?
    @State private var subscriptions: [AnyCancellable] = []

    var body: some Scene {
        WindowGroup {
            if let model {
                TabView {
                    ChatScreen(model: model).tabItem { Label("Chat", systemImage: "bubble") }
                    BenchmarkScreen(model: model).tabItem { Label("Benchmark", systemImage: "stopwatch") }
                }
            } else {
                Text(errorMessage ?? "Opening the model").task { await openModel() }
            }
        }
    }

    private func openModel() async {
        do {
            let translator = try await Translator.starter()
            subscriptions = translator.followApplication()
            model = ChatModel(translator)
        } catch {
            errorMessage = error.localizedDescription
        }
    }
}
