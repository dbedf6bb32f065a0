package com.example.sidetalk

import androidx.compose.material3.Button
import androidx.compose.material3.Text
import androidx.compose.runtime.Composable

@Composable
fun BenchmarkScreen(model: ChatModel) {
    val translator = model.translator ?: return
    with(translator.info) { Text("$name at $precision, $kernels kernels, $threads threads") }
    Button({ model.runBenchmark(translator) }, enabled = !model.isBenchmarking) { Text("Run") }
    model.timings.firstOrNull()?.environment?.run { Text("$cpu, $cores cores, sidetalk $version") }
    for (timing in model.timings) {
        Text("%s: %.1f ms, %.0f tokens/s".format(timing.workload, timing.medianMs, timing.tokensPerSecond))
        Text(timing.description)
    }
}
