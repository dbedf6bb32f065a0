//! The compiler accepts a remote copy of a non-exhaustive enum that lacks a variant, and the
//! conversion of that variant then panics.

use std::fs;
use std::path::Path;

use syn::{Item, ItemEnum};

/// Returns the top-level enums of all source files under `path`.
fn parse_enums(path: &Path) -> Vec<ItemEnum> {
    if path.is_dir() {
        let entries = fs::read_dir(path).unwrap();
        return entries.flat_map(|entry| parse_enums(&entry.unwrap().path())).collect();
    }
    if path.extension().is_none_or(|extension| extension != "rs") {
        return Vec::new();
    }
    let items = syn::parse_file(&fs::read_to_string(path).unwrap()).unwrap().items.into_iter();
    items.filter_map(|item| if let Item::Enum(item) = item { Some(item) } else { None }).collect()
}

fn list_variants(item: &ItemEnum) -> Vec<String> {
    let mut names = Vec::from_iter(item.variants.iter().map(|variant| variant.ident.to_string()));
    names.sort();
    names
}

#[test]
fn remote_enums_have_all_variants() {
    let [mut copies, originals] = ["src", "../src"].map(|path| parse_enums(path.as_ref()));
    copies.retain(|item| {
        let mut segments = item.attrs.iter().flat_map(|attribute| &attribute.path().segments);
        segments.any(|segment| segment.ident == "remote")
    });
    assert!(copies.iter().any(|item| item.ident == "Warning"));
    for copy in copies {
        let is_public = |item: &&ItemEnum| matches!(item.vis, syn::Visibility::Public(_));
        let original = originals.iter().filter(is_public).find(|item| item.ident == copy.ident);
        assert_eq!(original.map(list_variants), Some(list_variants(&copy)), "{}", copy.ident);
    }
}
