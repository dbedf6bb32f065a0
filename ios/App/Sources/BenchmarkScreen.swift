import Sidetalk
import SwiftUI

struct BenchmarkScreen: View {
    let model: ChatModel

    var body: some View {
        let info = model.translator.info
        List {
            Text(verbatim: "\(info.name) at \(info.precision), \(info.kernels) kernels, \(info.threads) threads")
            Button("Run") { model.runBenchmark() }.disabled(model.isBenchmarking)
            if let errorMessage = model.errorMessage { Text(errorMessage).foregroundStyle(.red) }
            if let environment = model.timings.first?.environment {
                Text(verbatim: "\(environment.cpu), \(environment.cores) cores, sidetalk \(environment.version)")
            }
            ForEach(model.timings, id: \.workload) { timing in
                LabeledContent(
                    String(describing: timing.workload),
                    value: String(format: "%.1f ms, %.0f tokens/s", timing.medianMs, timing.tokensPerSecond)
                )
                Text(timing.description).font(.caption)
            }
        }
    }
}
