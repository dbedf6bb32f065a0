package com.example.sidetalk

import android.app.Application
import androidx.compose.runtime.getValue
import androidx.compose.runtime.mutableStateListOf
import androidx.compose.runtime.mutableStateOf
import androidx.compose.runtime.setValue
import androidx.lifecycle.AndroidViewModel
import androidx.lifecycle.viewModelScope
import java.util.UUID
import kotlinx.coroutines.launch
import sidetalk.Conversation
import sidetalk.Message
import sidetalk.SidetalkException
import sidetalk.Timing
import sidetalk.Translator
import sidetalk.Update
import sidetalk.Warning
import sidetalk.Workload
import sidetalk.followApplication
import sidetalk.starter

enum class Speaker(val sourceLanguage: String, val targetLanguage: String) {
    English("en", "de"),
    German("de", "en"),
}

data class ChatMessage(
    val speaker: Speaker,
    val text: String = "",
    val id: String = UUID.randomUUID().toString(),
    val translation: String = "",
    val warnings: List<Warning> = emptyList(),
)

class ChatModel(application: Application) : AndroidViewModel(application) {
    val messages = mutableStateListOf<ChatMessage>()
    val timings = mutableStateListOf<Timing>()
    var translator by mutableStateOf<Translator?>(null)
        private set
    var errorMessage by mutableStateOf<String?>(null)
        private set
    var isBenchmarking by mutableStateOf(false)
        private set
    private lateinit var chat: Conversation

    init {
        launchTask {
            Translator.starter(application).use {
                chat = it.conversation()
                translator = it
                it.followApplication(application)
            }
        }
    }

    /** An `item` with a known id edits that message. */
    fun sendMessage(item: ChatMessage) = launchTask {
        if (messages.none { it.id == item.id }) messages += item else updateMessage(item)
        val message = Message(item.id, item.speaker.name, item.text, from = item.speaker.sourceLanguage)
        chat.stream(message, to = item.speaker.targetLanguage).collect { update ->
            when (update) {
                is Update.Partial -> updateMessage(item.copy(translation = update.settled + update.tentative))
                is Update.Done -> with(update.translation) { updateMessage(item.copy(translation = text, warnings = warnings)) }
            }
        }
    }

    fun deleteMessage(item: ChatMessage) = launchTask {
        messages.removeAll { it.id == item.id }
        chat.delete(item.id)
    }

    fun runBenchmark(translator: Translator) = launchTask {
        timings.clear()
        isBenchmarking = true
        try {
            Workload.entries.forEach { timings += translator.benchmark(it) }
        } finally {
            isBenchmarking = false
        }
    }

    private fun updateMessage(item: ChatMessage) {
        val index = messages.indexOfFirst { it.id == item.id }
        if (index >= 0) messages[index] = item
    }

    private fun launchTask(operation: suspend () -> Unit) {
        errorMessage = null
        viewModelScope.launch {
            try {
                operation()
            } catch (error: SidetalkException) {
                if (error !is SidetalkException.Superseded) errorMessage = error.message
            }
        }
    }
}
