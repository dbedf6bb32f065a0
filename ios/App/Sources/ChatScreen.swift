import Sidetalk
import SwiftUI

struct ChatScreen: View {
    let model: ChatModel
    @State private var draft = ChatMessage()

    var body: some View {
        VStack {
            List(model.messages) { item in
                MessageBubble(item: item).swipeActions {
                    Button("Delete", role: .destructive) { model.deleteMessage(item) }
                    Button("Edit") { draft = ChatMessage(id: item.id, speaker: item.speaker, text: item.text) }
                }
            }
            if let errorMessage = model.errorMessage { Text(errorMessage).foregroundStyle(.red) }
            HStack {
                Picker("Speaker", selection: $draft.speaker) {
                    ForEach(Speaker.allCases, id: \.self) { Text($0.rawValue) }
                }
                TextField("Message", text: $draft.text).textFieldStyle(.roundedBorder)
                Button("Send") {
                    model.sendMessage(draft)
                    draft = ChatMessage(speaker: draft.speaker)
                }
                .disabled(draft.text.isEmpty)
            }
            .padding()
        }
    }
}

private struct MessageBubble: View {
    let item: ChatMessage

    var body: some View {
        VStack(alignment: .leading) {
            Text(item.text).font(.caption)
            Text(item.translation)
            ForEach(item.warnings, id: \.self) { Text(String(describing: $0)).foregroundStyle(.red) }
        }
    }
}
