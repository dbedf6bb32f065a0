import Foundation

extension TextSpan {
    /// Converts `range` of `text` to UTF-16 offsets.
    public init(_ range: Range<String.Index>, in text: String) {
        self.init(
            start: Int32(clamping: range.lowerBound.utf16Offset(in: text)),
            end: Int32(clamping: range.upperBound.utf16Offset(in: text))
        )
    }

    /// Converts the span to a range of `text`, or returns `nil` if it is out of bounds.
    public func range(in text: String) -> Range<String.Index>? {
        guard 0 <= start, start <= end else { return nil }
        return Range(NSRange(location: Int(start), length: Int(end - start)), in: text)
    }
}

extension SidetalkError: LocalizedError {
    public var errorDescription: String? {
        switch self {
        case .UnreadableModel(let message), .InvalidModel(let message),
            .UnsupportedLanguage(let message), .InvalidArgument(let message),
            .InvalidSnapshot(let message), .TimedOut(let message), .Superseded(let message),
            .Closed(let message), .GpuFailed(let message), .Internal(let message):
            message
        }
    }
}

extension ModelStoreError: LocalizedError {
    public var errorDescription: String? {
        switch self {
        case .InvalidArgument(let message), .DownloadFailed(let message), .InsufficientSpace(let message),
            .HashMismatch(let message), .InvalidModel(let message), .StorageFailed(let message):
            message
        }
    }
}
