import Foundation
import Sidetalk
import XCTest

let starterPath = ProcessInfo.processInfo.environment["SIDETALK_STARTER"]!

/// Takes the starter many seconds to translate, so the job is still running during a test.
let longText = (1...5000).map { "The house number \($0) is very old." }.joined(separator: " ")

func createMessage(_ id: String, _ text: String) -> Message {
    Message(id: id, speaker: "anna", text: text, from: "en")
}

/// Gives each test a translator and a conversation.
class ChatTestCase: XCTestCase {
    var translator: Translator!
    var chat: Conversation!

    override func setUp() async throws {
        translator = try await Translator.open(path: starterPath)
        chat = translator.conversation()
    }

    override func tearDown() {
        translator.close()
    }
}

// XCTest's own assertions cannot await.

func assertEqual<Value: Equatable>(_ value: Value, _ expected: Value, file: StaticString = #filePath, line: UInt = #line) {
    XCTAssertEqual(value, expected, file: file, line: line)
}

func assertContains(_ text: String, _ part: String, file: StaticString = #filePath, line: UInt = #line) {
    XCTAssertTrue(text.contains(part), "\(text) does not contain \(part)", file: file, line: line)
}

/// Asserts that `call` throws an error whose description matches `pattern`.
func assertFails(
    _ pattern: String, file: StaticString = #filePath, line: UInt = #line, _ call: () async throws -> Any
) async {
    do {
        XCTFail("expected an error, but the call returned \(try await call())", file: file, line: line)
    } catch {
        XCTAssertNotNil("\(error)".range(of: pattern, options: .regularExpression), "\(error)", file: file, line: line)
    }
}
