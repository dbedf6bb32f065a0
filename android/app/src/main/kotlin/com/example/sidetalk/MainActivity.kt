package com.example.sidetalk

import android.os.Bundle
import androidx.activity.ComponentActivity
import androidx.activity.compose.setContent
import androidx.activity.enableEdgeToEdge
import androidx.activity.viewModels
import androidx.compose.foundation.layout.Arrangement
import androidx.compose.foundation.layout.Column
import androidx.compose.foundation.layout.Row
import androidx.compose.foundation.layout.padding
import androidx.compose.foundation.layout.safeDrawingPadding
import androidx.compose.material3.MaterialTheme
import androidx.compose.material3.Text
import androidx.compose.material3.TextButton
import androidx.compose.runtime.Composable
import androidx.compose.runtime.getValue
import androidx.compose.runtime.mutableStateOf
import androidx.compose.runtime.saveable.rememberSaveable
import androidx.compose.runtime.setValue
import androidx.compose.ui.Modifier
import androidx.compose.ui.unit.dp

class MainActivity : ComponentActivity() {
    private val model: ChatModel by viewModels()

    override fun onCreate(savedInstanceState: Bundle?) {
        super.onCreate(savedInstanceState)
        enableEdgeToEdge()
        setContent { MaterialTheme { Screens(model) } }
    }
}

@Composable
private fun Screens(model: ChatModel) {
    var isChatVisible by rememberSaveable { mutableStateOf(true) }
    Column(Modifier.safeDrawingPadding().padding(12.dp), Arrangement.spacedBy(8.dp)) {
        Row {
            TextButton({ isChatVisible = true }, enabled = !isChatVisible) { Text("Chat") }
            TextButton({ isChatVisible = false }, enabled = isChatVisible) { Text("Benchmark") }
        }
        model.errorMessage?.let { Text(it, color = MaterialTheme.colorScheme.error) }
        if (isChatVisible) ChatScreen(model) else BenchmarkScreen(model)
    }
}
