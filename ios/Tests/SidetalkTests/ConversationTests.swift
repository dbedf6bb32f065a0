import SidetalkStarter
import XCTest

final class ConversationTests: ChatTestCase {
    func testDocumentedExampleRuns() async throws {
        assertContains(try await greet(modelPath: starterPath), "Morgen")
    }

    func testStarterTranslatesTextsAndSeveralLanguages() async throws {
        let starter = try await Translator.starter()
        let texts = ["Good morning!", "The house is old."]
        var expected: [String] = []
        for text in texts { expected.append(try await starter.translate(text, from: "en", to: "de").text) }
        assertContains(expected[0], "Morgen")
        assertEqual(try await starter.translate(texts, from: "en", to: "de").map(\.text), expected)
        assertEqual(try await starter.translate(texts[0], from: "en", to: ["de", "en"]).map(\.text), [expected[0], texts[0]])
        assertEqual(try await chat.translate(createMessage("m1", texts[1]), to: ["de", "en"]).map(\.text), [expected[1], texts[1]])
        assertContains(try await chat.snapshot(), "house")
    }

    func testTranslatesTwoSpeakers() async throws {
        XCTAssertEqual(translator.info.languages, ["de", "en"])
        let message = Message(id: "m1", speaker: "ben", text: "Kannst du mir bitte mit der Lampe helfen?")
        let question = try await chat.translate(message, to: "en")
        XCTAssertEqual([question.from, question.to], ["de", "en"])
        assertContains(question.text, "help")
        XCTAssertEqual(try chat.language(of: "ben"), "de")
        XCTAssertEqual(try chat.register(of: "ben"), .informal)
        assertEqual(try await chat.translate(createMessage("m2", "👍"), to: "de").status, .unchanged)
        try chat.forget(speaker: "ben")
        XCTAssertNil(try chat.language(of: "ben"))
    }

    func testRestoredMessagesAreContextUntilDeleted() async throws {
        try await chat.restore(createMessage("m1", "I bought a lamp."), to: "de", translation: "Ich habe eine Lampe gekauft.")
        let question = createMessage("m2", "It is very old.")
        let resumed = try await translator.resume(snapshot: chat.snapshot())
        assertEqual(try await resumed.preview(question, to: "de").context, ["m1"])
        assertEqual(try await chat.preview(question, to: "de", options: Options(context: .nobody)).context, [])
        XCTAssertEqual(try chat.delete(messageId: "m1"), 1)
        assertEqual(try await chat.translate(question, to: "de").context, [])
    }

    func testAStreamEndsWithTheTranslation() async throws {
        let message = createMessage("m1", (1...40).map { "Room \($0) is free." }.joined(separator: " "))
        let translation = try await translator.conversation().translate(message, to: "de")
        var updates: [Update] = []
        for try await update in chat.stream(message, to: "de") { updates.append(update) }
        XCTAssertGreaterThan(updates.count, 1)
        XCTAssertEqual(updates.last, .done(translation: translation))
        for case .partial(let settled, _) in updates { XCTAssertTrue(translation.text.hasPrefix(settled)) }
    }

    func testAnEditReplacesTheOldText() async throws {
        _ = try await chat.translate(createMessage("m1", "The house is old."), to: "de")
        assertContains(try await chat.translate(createMessage("m1", "Good morning!"), to: "de").text, "Morgen")
        assertEqual(try await chat.snapshot().contains("house"), false)
    }

    func testSpansCountUtf16Units() async throws {
        var message = createMessage("m1", "👩‍👩‍👧 😀 I like good morning very much.")
        message.keepSpans = [TextSpan(try XCTUnwrap(message.text.range(of: "good morning")), in: message.text)]
        XCTAssertEqual(message.keepSpans, [TextSpan(start: 19, end: 31)])
        let translation = try await chat.translate(message, to: "de").text
        for part in ["👩‍👩‍👧 😀", "good morning"] { assertContains(translation, part) }
    }

    func testEntitiesAndAlignmentCountUtf16Units() async throws {
        var message = createMessage("m1", "😀 The dog is here.")
        let dog = TextSpan(start: 7, end: 10)
        message.entities = [TextEntity(span: dog, kind: parseEntityKind(name: "bold"))]
        let translation = try await chat.translate(message, to: "de", options: Options(alignment: true))
        let span = try XCTUnwrap(translation.entities.first).span
        XCTAssertEqual(translation.text[try XCTUnwrap(span.range(in: translation.text))], "Hund")
        XCTAssertTrue(translation.alignment.contains(AlignedSpans(source: dog, target: span)))
        XCTAssertTrue(translation.confidence > 0 && translation.confidence < 1)
    }

    func testDetectionPrefersLikelyLanguages() async throws {
        assertEqual(try await translator.detectLanguage("Ich habe heute keine Zeit."), "de")
        assertEqual(try await translator.detectLanguage("👍"), nil)
        for language in ["de", "en"] {
            assertEqual(try await translator.detectLanguage("Hotel", likely: [language]), language)
            try chat.setLanguages([language])
            assertEqual(try await chat.preview(Message(id: "m1", speaker: "ana", text: "Hotel"), to: language).from, language)
        }
    }

    func testTermsAndRegisterAreFollowed() async throws {
        try chat.setGlossary(to: "de", terms: ["ticket": "Billett"])
        assertContains(try await chat.preview(createMessage("m1", "I have a ticket."), to: "de").text, "Billett")
        var request = createMessage("m1", "Do you have a car?")
        for (register, forbiddenWord) in [(Register.formal, " du "), (.informal, " Sie ")] {
            request.formality = register
            let translation = try await chat.preview(request, to: "de")
            XCTAssertTrue(!translation.text.contains(forbiddenWord) || translation.warnings.contains(.wrongRegister))
        }
    }

    func testWarningsAndAlternativesAreReturned() async throws {
        let message = createMessage("m1", "I would like to order a large pizza.")
        let truncated = try await chat.preview(message, to: "de", options: Options(maxTokens: 2))
        XCTAssertTrue(truncated.warnings.contains(.truncated))
        let withAlternatives = try await chat.preview(message, to: "de", options: Options(alternatives: 3))
        XCTAssertTrue((1...3).contains(withAlternatives.alternatives.count))
    }

    func testBenchmarkReturnsTiming() async throws {
        let timing = try await translator.benchmark(.message, runs: 2)
        XCTAssertEqual(timing.workload, .message)
        XCTAssertGreaterThan(timing.tokensPerSecond, 0)
        XCTAssertEqual([timing.environment.model, timing.environment.kernels], [translator.info.name, translator.info.kernels])
        assertContains(timing.json, timing.environment.cpu)
    }
}
