//! Checks the import graph: no cycle between files, and no import from a higher layer.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use syn::visit::{self, Visit};
use syn::{Item, UseTree, Visibility};

/// The layers of the `sidetalk` crate as path prefixes, lowest first.
const LAYERS: &str = "sorting.rs token.rs language.rs interrupt.rs device.rs format/ integrity/ tokenizer/ text/ \
    network/ search/ context/ backend/ model.rs alignment/ confidence/ worker/ conversation/ translator/translation.rs \
    translator/options.rs translator/parameters.rs translator/pipeline/segment \
    translator/pipeline/select_context translator/pipeline/decode translator/pipeline/validate \
    translator/pipeline/retry translator/pipeline/assemble translator/pipeline/mod.rs \
    translator/scheduler/ translator/ benchmark testing lib.rs";

/// The layers of the `sidetalk-train` crate.
const TRAINER_LAYERS: &str = "validation.rs error.rs rng.rs markdown.rs checksum.rs device.rs \
    kernels/ network/ optimizer.rs augmentation/ masking/ recipe/ data/ checkpoint/ inference.rs \
    distillation/ review/ run/ compare/ lib.rs";

type ItemPath = Vec<String>;
/// Maps each file to the files that define the items it uses.
type ImportGraph = BTreeMap<PathBuf, BTreeSet<PathBuf>>;

#[derive(Default)]
struct Module {
    file: PathBuf,
    /// The path of each name that a `use` declaration introduces.
    aliases: BTreeMap<String, ItemPath>,
    /// The paths in private imports and in code. A re-export alone is not a use.
    references: Vec<ItemPath>,
}

impl Module {
    fn add_imports(&mut self, tree: &UseTree, mut path: ItemPath, is_private: bool) {
        let (name, alias) = match tree {
            UseTree::Path(inner) => {
                path.push(inner.ident.to_string());
                return self.add_imports(&inner.tree, path, is_private);
            }
            UseTree::Group(group) => {
                let trees = group.items.iter();
                return trees.for_each(|tree| self.add_imports(tree, path.clone(), is_private));
            }
            UseTree::Name(leaf) => (leaf.ident.to_string(), None),
            UseTree::Rename(leaf) => (leaf.ident.to_string(), Some(leaf.rename.to_string())),
            UseTree::Glob(_) => ("*".to_owned(), Some(String::new())),
        };
        path.extend((name != "self").then_some(name));
        self.references.extend(is_private.then(|| path.clone()));
        self.aliases.insert(alias.unwrap_or_else(|| path.last().unwrap().clone()), path);
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_imports(&item.tree, Vec::new(), matches!(item.vis, Visibility::Inherited));
    }

    fn visit_visibility(&mut self, _: &Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        self.references.push(path.segments.iter().map(|part| part.ident.to_string()).collect());
        visit::visit_path(self, path);
    }
}

/// The modules of one crate, without its test modules.
#[derive(Default)]
struct ModuleTree(BTreeMap<ItemPath, Module>);

impl ModuleTree {
    fn add_file(&mut self, path: ItemPath, file: &Path, directory: &Path) {
        let items = syn::parse_file(&fs::read_to_string(file).unwrap()).unwrap().items;
        self.add_module(path, file, directory, &items);
    }

    fn add_module(&mut self, path: ItemPath, file: &Path, directory: &Path, items: &[Item]) {
        let mut module = Module { file: file.to_owned(), ..Module::default() };
        for item in items {
            let Item::Mod(child) = item else {
                module.visit_item(item);
                continue;
            };
            let name = child.ident.to_string();
            let (directory, path) =
                (directory.join(&name), [path.clone(), vec![name.clone()]].concat());
            if name.ends_with("tests") {
                continue;
            } else if let Some((_, items)) = &child.content {
                self.add_module(path, file, &directory, items);
            } else {
                let files = [directory.with_extension("rs"), directory.join("mod.rs")];
                self.add_file(path, files.iter().find(|file| file.exists()).unwrap(), &directory);
            }
        }
        self.0.insert(path, module);
    }

    /// Returns the file that defines the item at `path`, which is relative to `scope`. Returns
    /// `None` for a module or another crate's item.
    fn resolve_path(&self, scope: &[String], path: &[String], depth: usize) -> Option<&Path> {
        let (name, rest) = path.split_first().filter(|_| depth < 32)?;
        let (module, child) = (&self.0[scope], [scope, &path[..1]].concat());
        let next_scope = match (name.as_str(), module.aliases.get(name)) {
            ("crate", _) => &[],
            ("self", _) => scope,
            ("super", _) => &scope[..scope.len() - 1],
            (_, alias) if self.0.contains_key(&child) && !(alias.is_some() && rest.is_empty()) => {
                &child
            }
            (_, Some(alias)) => {
                let is_local = ["crate", "self", "super"].contains(&alias[0].as_str())
                    || self.0.contains_key(&[scope, &alias[..1]].concat());
                return is_local
                    .then(|| self.resolve_path(scope, &[alias, rest].concat(), depth + 1))?;
            }
            _ => return Some(&module.file),
        };
        self.resolve_path(next_scope, rest, depth + 1)
    }
}

fn build_import_graph(root_file: &Path) -> ImportGraph {
    let mut tree = ModuleTree::default();
    tree.add_file(Vec::new(), root_file, root_file.parent().unwrap());
    let mut graph = ImportGraph::new();
    for (scope, Module { file, references, .. }) in &tree.0 {
        let targets = references.iter().filter_map(|path| tree.resolve_path(scope, path, 0));
        let targets = targets.filter(|target| target != file).map(Path::to_owned);
        graph.entry(file.clone()).or_default().extend(targets);
    }
    graph
}

/// Returns the part of `graph` that lies on or between cycles.
fn find_cycles(mut graph: ImportGraph) -> ImportGraph {
    loop {
        let previous = graph.clone();
        graph.retain(|file, targets| {
            targets.retain(|target| previous.contains_key(target));
            !targets.is_empty() && previous.values().any(|targets| targets.contains(file))
        });
        if graph == previous {
            return graph;
        }
    }
}

#[test]
fn no_crate_has_import_cycle() {
    let directories = fs::read_dir(".").unwrap().map(|entry| entry.unwrap().path());
    let root_files = (directories.chain([".".into()]))
        .flat_map(|directory| ["src/lib.rs", "src/main.rs"].map(|file| directory.join(file)))
        .filter(|file| file.exists());
    let cycles =
        ImportGraph::from_iter(root_files.flat_map(|file| find_cycles(build_import_graph(&file))));
    assert!(cycles.is_empty(), "{cycles:#?}");
}

#[test]
fn no_file_imports_from_higher_layer() {
    assert_imports_follow_layers(Path::new("src"), LAYERS);
    assert_imports_follow_layers(Path::new("train/src"), TRAINER_LAYERS);
}

fn assert_imports_follow_layers(directory: &Path, layers: &str) {
    let find_layer = |file: &Path| {
        let path = file.strip_prefix(directory).unwrap().to_str().unwrap().replace('\\', "/");
        let layer = layers.split(' ').position(|prefix| path.starts_with(prefix));
        layer.unwrap_or_else(|| panic!("{path} is in no layer of {directory:?}"))
    };
    let graph = build_import_graph(&directory.join("lib.rs"));
    let imports =
        graph.iter().flat_map(|(file, targets)| targets.iter().map(move |target| (file, target)));
    let violations =
        Vec::from_iter(imports.filter(|(file, target)| find_layer(target) > find_layer(file)));
    assert!(violations.is_empty(), "{violations:#?}");
}

#[test]
fn cycle_through_reexport_is_detected() {
    let directory = tempfile::tempdir().unwrap();
    for (name, source) in [
        ("lib.rs", "mod a; mod b; mod c; pub use a::A;"),
        ("a.rs", "pub struct A(super::b::B);"),
        ("b.rs", "use crate::{A, c::C}; pub struct B;"),
        ("c.rs", "pub struct C; #[cfg(test)] mod tests { use crate::A; }"),
    ] {
        fs::write(directory.path().join(name), source).unwrap();
    }
    let cycles = find_cycles(build_import_graph(&directory.path().join("lib.rs")));
    assert!(cycles.into_keys().eq(["a.rs", "b.rs"].map(|name| directory.path().join(name))));
}
