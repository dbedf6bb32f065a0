import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFalse
import kotlin.test.assertIs
import kotlin.test.assertNull
import kotlin.test.assertTrue
import kotlinx.coroutines.flow.toList
import kotlinx.coroutines.runBlocking
import org.junit.Test
import sidetalk.ContextPolicy
import sidetalk.EntityKind
import sidetalk.Message
import sidetalk.Options
import sidetalk.Register
import sidetalk.Status
import sidetalk.TextEntity
import sidetalk.TextSpan
import sidetalk.Update
import sidetalk.Warning
import sidetalk.Workload
import sidetalk.parseEntityKind

class ConversationTest {
    @Test
    fun documentedExampleRuns() = runBlocking { assertContains(greet(starterPath), "Morgen") }

    @Test
    fun translatesTextsAndSeveralLanguages() = withChat { translator, chat ->
        val texts = listOf("Good morning!", "The house is old.")
        val expected = texts.map { translator.translate(it, from = "en", to = "de").text }
        assertContains(expected[0], "Morgen")
        assertEquals(expected, translator.translate(texts, from = "en", to = "de").map { it.text })
        val targets = listOf("de", "en")
        assertEquals(listOf(expected[0], texts[0]), translator.translate(texts[0], from = "en", to = targets).map { it.text })
        assertEquals(listOf(expected[1], texts[1]), chat.translate(createMessage("m1", texts[1]), to = targets).map { it.text })
        assertContains(chat.snapshot(), "house")
    }

    @Test
    fun translatesTwoSpeakers() = withChat { translator, chat ->
        assertEquals(listOf("de", "en"), translator.info.languages)
        val question = chat.translate(Message("m1", "ben", "Kannst du mir bitte mit der Lampe helfen?"), to = "en")
        assertEquals(Triple(Status.TRANSLATED, "de", "en"), Triple(question.status, question.from, question.to))
        assertContains(question.text, "help")
        assertEquals("de" to Register.INFORMAL, chat.languageOf("ben") to chat.registerOf("ben"))
        assertEquals(Status.UNCHANGED, chat.translate(createMessage("m2", "👍"), "de").status)
        chat.forget("ben")
        assertNull(chat.languageOf("ben"))
    }

    @Test
    fun restoredMessagesAreContextUntilDeleted() = withChat { translator, chat ->
        assertEquals("en", chat.restore(createMessage("m1", "I bought a lamp."), "de", "Ich habe eine Lampe gekauft."))
        val question = createMessage("m2", "It is very old.")
        assertEquals(listOf("m1"), translator.resume(chat.snapshot()).preview(question, "de").context)
        assertEquals(emptyList(), chat.preview(question, "de", Options(context = ContextPolicy.NOBODY)).context)
        assertEquals(listOf(1, 0), List(2) { chat.delete("m1") })
        assertEquals(emptyList(), chat.translate(question, "de").context)
    }

    @Test
    fun aStreamEndsWithTheTranslation() = withChat { translator, chat ->
        val message = createMessage("m1", (1..40).joinToString(" ") { "Room $it is free." })
        val updates = chat.stream(message, "de").toList()
        val translation = assertIs<Update.Done>(updates.last()).translation
        assertEquals(translator.conversation().translate(message, "de"), translation)
        assertTrue(updates.size > 1)
        updates.dropLast(1).forEach { assertTrue(translation.text.startsWith(assertIs<Update.Partial>(it).settled)) }
    }

    @Test
    fun anEditReplacesTheOldText() = withChat { _, chat ->
        chat.translate(createMessage("m1", "The house is old."), "de")
        assertContains(chat.translate(createMessage("m1", "Good morning!"), "de").text, "Morgen")
        assertFalse("house" in chat.snapshot())
    }

    @Test
    fun spansCountUtf16Units() = withChat { _, chat ->
        val text = "👩‍👩‍👧 😀 I like good morning very much."
        val start = text.indexOf("good")
        val message = createMessage("m1", text).copy(keepSpans = listOf(TextSpan(start, start + "good morning".length)))
        val translation = chat.translate(message, "de").text
        listOf("👩‍👩‍👧 😀", "good morning").forEach { assertContains(translation, it) }
    }

    @Test
    fun entitiesAndAlignmentCountUtf16Units() = withChat { _, chat ->
        val dog = TextSpan(7, 10)
        val message = createMessage("m1", "😀 The dog is here.").copy(entities = listOf(TextEntity(dog, EntityKind.STYLE)))
        val translation = chat.translate(message, "de", Options(alignment = true))
        val entity = translation.entities.single()
        assertEquals("Hund" to 0, translation.text.substring(entity.span.start, entity.span.end) to entity.sourceIndex)
        assertContains(translation.alignment.map { it.source to it.target }, dog to entity.span)
        assertTrue(translation.confidence > 0 && translation.confidence < 1)
    }

    @Test
    fun spoilerIsNotStreamed() = withChat { _, chat ->
        val spoiler = TextEntity(TextSpan(4, 7), parseEntityKind("spoiler"))
        val message = createMessage("m1", "The dog is here. Good morning!").copy(entities = listOf(spoiler))
        assertIs<Update.Done>(chat.stream(message, "de").toList().single())
    }

    @Test
    fun detectionPrefersLikelyLanguages() = withChat { translator, chat ->
        assertEquals("de", translator.detectLanguage("Ich habe heute keine Zeit."))
        assertNull(translator.detectLanguage("👍"))
        for (language in listOf("de", "en")) {
            assertEquals(language, translator.detectLanguage("Hotel", likely = listOf(language)))
            chat.setLanguages(listOf(language))
            assertEquals(language, chat.preview(Message("m1", "ana", "Hotel"), language).from)
        }
    }

    @Test
    fun unpairedSurrogateIsReplaced() = withChat { _, chat ->
        assertContains(chat.translate(createMessage("m1", "😀 Good morning! \uD83D"), "de").text, "Morgen")
        assertContains(chat.snapshot(), "😀 Good morning! \uFFFD")
    }

    @Test
    fun termsAndRegisterAreFollowed() = withChat { _, chat ->
        chat.setGlossary("de", mapOf("ticket" to "Billett"))
        val ticket = createMessage("m1", "I have a ticket.")
        assertContains(chat.preview(ticket, "de").text, "Billett")
        assertContains(chat.preview(ticket.copy(glossary = mapOf("ticket" to "Fahrausweis")), "de").text, "Fahrausweis")
        assertContains(chat.preview(createMessage("m1", "I like the house.").copy(keep = listOf("house")), "de").text, "house")
        for ((register, forbiddenWord) in listOf(Register.FORMAL to " du ", Register.INFORMAL to " Sie ")) {
            val translation = chat.preview(createMessage("m1", "Do you have a car?").copy(formality = register), "de")
            assertTrue(forbiddenWord !in translation.text || Warning.WRONG_REGISTER in translation.warnings)
        }
    }

    @Test
    fun warningsAndAlternativesAreReturned() = withChat { _, chat ->
        val message = createMessage("m1", "I would like to order a large pizza.")
        assertContains(chat.preview(message, "de", Options(maxTokens = 2)).warnings, Warning.TRUNCATED)
        assertContains(1..3, chat.preview(message, "de", Options(alternatives = 3)).alternatives.size)
    }

    @Test
    fun benchmarkReturnsTiming() = withChat { translator, _ ->
        val timing = translator.benchmark(Workload.MESSAGE, runs = 2)
        assertEquals(Workload.MESSAGE, timing.workload)
        assertTrue(timing.medianMs > 0 && timing.tokensPerSecond > 0)
        assertEquals(translator.info.name to translator.info.kernels, timing.environment.model to timing.environment.kernels)
        assertContains(timing.json, timing.environment.cpu)
    }
}
