import Foundation
@_exported import Sidetalk

extension Translator {
    /// Opens the English-German model that this module bundles.
    public static func starter(threads: Int32? = nil) async throws -> Translator {
        guard let path = Bundle.module.path(forResource: "starter", ofType: "gguf") else {
            throw SidetalkError.UnreadableModel(message: "starter.gguf is missing from \(Bundle.module.bundlePath)")
        }
        return try await open(path: path, threads: threads)
    }
}
