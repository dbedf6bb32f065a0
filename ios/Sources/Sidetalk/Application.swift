#if os(iOS)
    import Combine
    import UIKit

    extension Translator {
        /// Forwards memory warnings and lifecycle events while the returned subscriptions are retained.
        @available(iOSApplicationExtension, unavailable)
        @MainActor
        public func followApplication() -> [AnyCancellable] {
            if UIApplication.shared.applicationState == .background { enterBackground() }
            let handlers: [Notification.Name: () -> Void] = [
                UIApplication.didReceiveMemoryWarningNotification: releaseMemory,
                UIApplication.didEnterBackgroundNotification: enterBackground,
                UIApplication.didBecomeActiveNotification: enterForeground,
            ]
            return handlers.map { name, handler in
                NotificationCenter.default.publisher(for: name).sink { _ in handler() }
            }
        }
    }
#endif
