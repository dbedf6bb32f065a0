package com.example.sidetalk

import androidx.compose.foundation.layout.Arrangement
import androidx.compose.foundation.layout.Column
import androidx.compose.foundation.layout.ColumnScope
import androidx.compose.foundation.layout.Row
import androidx.compose.foundation.layout.fillMaxWidth
import androidx.compose.foundation.layout.padding
import androidx.compose.foundation.lazy.LazyColumn
import androidx.compose.foundation.lazy.items
import androidx.compose.material3.Button
import androidx.compose.material3.Card
import androidx.compose.material3.FilterChip
import androidx.compose.material3.MaterialTheme
import androidx.compose.material3.OutlinedTextField
import androidx.compose.material3.Text
import androidx.compose.material3.TextButton
import androidx.compose.runtime.Composable
import androidx.compose.runtime.getValue
import androidx.compose.runtime.mutableStateOf
import androidx.compose.runtime.remember
import androidx.compose.runtime.setValue
import androidx.compose.ui.Alignment
import androidx.compose.ui.Modifier
import androidx.compose.ui.unit.dp

@Composable
fun ColumnScope.ChatScreen(model: ChatModel) {
    var draft by remember { mutableStateOf(ChatMessage(Speaker.English)) }
    LazyColumn(Modifier.weight(1f), reverseLayout = true) {
        items(model.messages.asReversed().toList()) { item ->
            MessageBubble(item, onEdit = { draft = ChatMessage(item.speaker, item.text, item.id) }, onDelete = { model.deleteMessage(item) })
        }
    }
    Row(horizontalArrangement = Arrangement.spacedBy(8.dp)) {
        for (speaker in Speaker.entries) {
            FilterChip(draft.speaker == speaker, { draft = draft.copy(speaker = speaker) }, { Text(speaker.name) })
        }
    }
    Row(horizontalArrangement = Arrangement.spacedBy(8.dp), verticalAlignment = Alignment.CenterVertically) {
        OutlinedTextField(draft.text, { draft = draft.copy(text = it) }, Modifier.weight(1f))
        Button(
            onClick = {
                model.sendMessage(draft)
                draft = ChatMessage(draft.speaker)
            },
            enabled = model.translator != null && draft.text.isNotBlank(),
        ) { Text("Send") }
    }
}

@Composable
private fun MessageBubble(item: ChatMessage, onEdit: () -> Unit, onDelete: () -> Unit) {
    Card(Modifier.fillMaxWidth().padding(vertical = 4.dp)) {
        Column(Modifier.padding(12.dp)) {
            Text(item.text, style = MaterialTheme.typography.bodySmall)
            Text(item.translation)
            if (item.warnings.isNotEmpty()) Text(item.warnings.joinToString(), color = MaterialTheme.colorScheme.error)
            Row {
                TextButton(onEdit) { Text("Edit") }
                TextButton(onDelete) { Text("Delete") }
            }
        }
    }
}
