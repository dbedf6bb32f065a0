//! Checks that a conversation overwrites its text before freeing it.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use sidetalk::{Conversation, Message};

const SECRET: &str = "Geheimnisverratsanzeigebearbeitungsstellenleitung";

thread_local! {
    static FREED_SECRET_COUNT: Cell<usize> = const { Cell::new(0) };
}

/// Counts the freed blocks that still equal `SECRET`.
struct InspectingAllocator;

// SAFETY: All calls are forwarded to the system allocator.
unsafe impl GlobalAlloc for InspectingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: The caller's contract is the same.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        if layout == Layout::for_value(SECRET) {
            // SAFETY: The block is still allocated, has this size, and was initialized in `alloc`.
            let bytes = unsafe { std::slice::from_raw_parts(pointer, SECRET.len()) };
            FREED_SECRET_COUNT
                .set(FREED_SECRET_COUNT.get() + usize::from(bytes == SECRET.as_bytes()));
        }
        // SAFETY: The caller's contract is the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: InspectingAllocator = InspectingAllocator;

fn count_freed_secrets(operation: impl FnOnce()) -> usize {
    FREED_SECRET_COUNT.set(0);
    operation();
    FREED_SECRET_COUNT.get()
}

fn restore_message(conversation: &mut Conversation, id: usize, text: &str) {
    let message = Message { from: "de".parse().ok(), ..Message::new(id.to_string(), "ana", text) };
    conversation.restore(&message, "en".parse().unwrap(), text, &[]).unwrap();
}

#[test]
fn removed_text_is_overwritten() {
    assert_eq!(count_freed_secrets(|| drop(std::hint::black_box(SECRET.to_owned()))), 1);
    let operations: [fn(&mut Conversation); 5] = [
        |conversation| _ = conversation.delete(&"0".into()),
        |conversation| _ = conversation.forget(&"ana".into()),
        |conversation| restore_message(conversation, 0, "Lampe"),
        |conversation| (1..100).for_each(|id| restore_message(conversation, id, "Lampe")),
        |conversation| *conversation = Conversation::new(),
    ];
    for (index, operation) in operations.into_iter().enumerate() {
        let mut conversation = Conversation::new();
        restore_message(&mut conversation, 0, SECRET);
        // The text, its translation, and the term in both languages.
        assert_eq!(conversation.snapshot().matches(SECRET).count(), 4);
        assert_eq!(count_freed_secrets(|| operation(&mut conversation)), 0, "operation {index}");
        assert!(!conversation.snapshot().contains(SECRET), "operation {index}");
    }
}
